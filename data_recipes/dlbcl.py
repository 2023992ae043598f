"""Shipp's lymphomas, from a copy in Orange's tab format."""

from anndata import AnnData

from annimpute._core import slots
from annimpute.datasets._labels import add_labels
from annimpute.datasets._store import RemoteFile, build_github_url
from annimpute.io import read

CITATION = (
    "Shipp et al. (2002). Diffuse large B-cell lymphoma outcome prediction by gene-expression profiling "
    "and supervised machine learning. Nature Medicine 8, 68-74."
)
COMMIT = "1b24a06d664e16fd0289886dc580f4d7853d52ee"
TABLE = RemoteFile(
    "04_DLBCL.tab",
    "e52881b7c56fde08eb5292786fae07fde94192519a8e98a047fd6a5bd94d82f4",
    [build_github_url("mmayo888/GeneExpressionDatasets", COMMIT, "biolab/tab/04_DLBCL.tab")],
)
CLASSES = ["FL", "DLBCL"]


def dlbcl() -> AnnData:
    """Intensities of 7,070 probes in 77 lymphomas, unlogged, partly negative and complete.

    Returns
    -------
    adata
        - `obs["group"]`: FL, follicular lymphoma (19), or DLBCL, diffuse large B-cell lymphoma (58).
    """
    adata = read(TABLE.fetch_path())
    return add_labels(adata, "dlbcl", CITATION, slots.load_annotation(adata.obs).pop("class"), CLASSES)
