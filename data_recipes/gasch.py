"""Gasch's yeast stress responses, from Bioconductor's gaschYHS. GEO's GSE18 has other rows and arrays."""

from anndata import AnnData

from annimpute._core import slots
from annimpute.datasets._labels import add_labels
from annimpute.datasets._store import RemoteFile, build_github_url
from annimpute.io import read

CITATION = (
    "Gasch et al. (2000). Genomic expression programs in the response of yeast cells to environmental "
    "changes. Molecular Biology of the Cell 11, 4241-4257."
)
EXPRESSION_SET = RemoteFile(
    "gaschYHS.rda",
    "f61cf42ed7a11f989bc82724571275305ae345076eba8ede393a50be193098f9",
    [build_github_url("bioc/gaschYHS", "06aa4e87d1a9ea8964636ea8657ac876182a9ed2", "data/gaschYHS.rda")],
)


def gasch() -> AnnData:
    """Log ratios of 6,152 yeast genes under environmental stress, on 173 arrays with 32,022 missing values.

    Returns
    -------
    adata
        - `obs["group"]`: the treatment, as gaschYHS labels it. Its other columns are kept, such as `time` and
          `timeUnits`.
    """
    adata = read(EXPRESSION_SET.fetch_path())
    treatments = slots.load_annotation(adata.obs).pop("trt")
    return add_labels(adata, "gasch", CITATION, treatments, list(dict.fromkeys(treatments)))
