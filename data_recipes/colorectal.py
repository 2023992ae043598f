"""Colorectal tumours with paired normal tissue. NCBI revises its files, so there is no checksum."""

from anndata import AnnData

from annimpute.datasets._geo import geo
from annimpute.datasets._labels import add_labels

CITATION = "NCBI Gene Expression Omnibus, DataSet GDS4382, from series GSE32323."
ACCESSION = "GDS4382"
NORMAL_PATTERN = "(?i)normal|non.?(?:cancer|tumou?r)|control"
N_PATIENTS = 17


def colorectal() -> AnnData:
    """17 colorectal tumours, each with normal tissue of the same patient.

    Returns
    -------
    adata
        - `obs["group"]`: normal or tumor.
        - `obs["individual"]`: the patient.
    """
    adata = geo(ACCESSION)
    # Take the labels from the column that has N_PATIENTS normal samples, whatever its name.
    for name in reversed(adata.obs.columns):
        is_normal = adata.obs[name].astype(str).str.contains(NORMAL_PATTERN)
        if is_normal.sum() == N_PATIENTS == (~is_normal).sum():
            groups = is_normal.map({True: "normal", False: "tumor"})
            return add_labels(adata, "colorectal", CITATION, groups, ["normal", "tumor"])
    raise ValueError(
        f"{ACCESSION} does not have {N_PATIENTS} normal and {N_PATIENTS} other samples, as this recipe expects. "
        f"Load it with ai.datasets.geo({ACCESSION!r}) and label it from obs."
    )
