"""Singh's prostate tumours, from a copy in Orange's tab format."""

from anndata import AnnData

from annimpute._core import slots
from annimpute.datasets._labels import add_labels
from annimpute.datasets._store import RemoteFile, build_github_url
from annimpute.io import read

CITATION = (
    "Singh et al. (2002). Gene expression correlates of clinical prostate cancer behavior. "
    "Cancer Cell 1, 203-209."
)
COMMIT = "1b24a06d664e16fd0289886dc580f4d7853d52ee"
TABLE = RemoteFile(
    "05_prostata.tab",
    "c3c2e576d196ea7d7eac439289c30bc54edfc2f6ac6f0346e42dc420410fa876",
    [build_github_url("mmayo888/GeneExpressionDatasets", COMMIT, "biolab/tab/05_prostata.tab")],
)
CLASSES = ["normal", "tumor"]


def prostate() -> AnnData:
    """Intensities of 12,533 probes in 102 prostate samples, unlogged, partly negative and complete.

    Returns
    -------
    adata
        - `obs["group"]`: normal (50) or tumor (52).
    """
    adata = read(TABLE.fetch_path())
    return add_labels(adata, "prostate", CITATION, slots.load_annotation(adata.obs).pop("class"), CLASSES)
