"""The complete matrices on which Wang et al. (2006) hid cells, made from Spellman's and Gasch's data."""

import numpy as np
from anndata import AnnData
from annimpute.datasets._recipes.gasch import gasch
from annimpute.datasets._recipes.spellman import spellman

from annimpute._core.options import Seed, validate_options

CITATION = (
    "Wang et al. (2006). Missing value estimation for DNA microarray gene expression data by Support Vector "
    "Regression imputation and orthogonal coding scheme. BMC Bioinformatics 7, 32."
)
MATRIX_NAMES = ("A", "E", "G", "C")
MAX_MISSING_FRACTION = 0.08
N_ARRAYS_OF_G = 44


@validate_options
def wang(matrix: str, *, rng: Seed = 0) -> AnnData:
    """A complete matrix, prepared as in Wang et al. (2006).

    Parameters
    ----------
    matrix
        - A and E: Spellman's alpha and elu courses, with the 4,304 genes that are complete in both.
        - G: 44 random arrays of Gasch. Arrays over 8% missing are dropped first, which leaves 2,990 complete genes.
        - C: the cell-cycle genes that are complete in the elu course.
    rng
        A seed or a NumPy generator for the arrays of G. The paper does not say which it drew.
    """
    if matrix not in MATRIX_NAMES:
        raise ValueError(f"matrix={matrix!r} is invalid. Choose one of {', '.join(MATRIX_NAMES)}.")
    if matrix == "G":
        adata = gasch()
        missing_fractions = np.isnan(np.asarray(adata.X)).mean(axis=1)
        adata = _select_complete_genes(adata[missing_fractions <= MAX_MISSING_FRACTION])
        adata = adata[np.random.default_rng(rng).choice(adata.n_obs, N_ARRAYS_OF_G, replace=False)]
    elif matrix == "C":
        adata = spellman("elu")
        adata = _select_complete_genes(adata[:, adata.var["cell_cycle"]])
    else:
        adata = spellman()
        adata = _select_complete_genes(adata[adata.obs["group"].isin(["alpha", "elu"])])
        adata = adata[adata.obs["group"] == {"A": "alpha", "E": "elu"}[matrix]]
    adata = adata.copy()
    citation = f"{adata.uns['dataset']['citation']} {CITATION}"
    adata.uns["dataset"] = {"name": f"wang-{matrix.lower()}", "citation": citation}
    return adata


def _select_complete_genes(adata: AnnData) -> AnnData:
    return adata[:, ~np.isnan(np.asarray(adata.X)).any(axis=0)]
