"""Bioconductor's impute package."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Lt

from annimpute._core.citations import TROYANSKAYA
from annimpute._core.options import Count, Fraction
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._r_imputers.calling import BYTES_PER_CELL, impute_in_r


@declare_method(
    "with impute.knn from Bioconductor's impute package",
    TROYANSKAYA,
    bytes_per_cell=BYTES_PER_CELL,
    r_package="impute",
)
def impute_knn(
    task: Task,
    *,
    k: Count = 10,
    rowmax: Fraction = 0.5,
    maxp: Count | None = 1500,
    rng_seed: Annotated[int, Ge(0), Lt(2**31)] = 362436069,
) -> Estimate:
    """Impute missing values with `impute.knn` from Bioconductor's impute package, at its defaults.

    Unlike in R, a sample may have any fraction of missing values, and R's random state does not change.

    Parameters
    ----------
    k
        The number of neighbours. If there are fewer genes, all are used.
    rowmax
        Genes with a larger fraction of missing values are not donors. They are imputed with their mean, where
        R uses the sample's mean or 0.
    maxp
        Split the genes into blocks of at most this many, and search only within a block. None searches all.
    rng_seed
        The seed of that split, R's `rng.seed`.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.r.impute_knn(adata, k=10)
    >>> adata.uns["impute"]["X"]["n_filled"]
    1440
    """
    genes = np.flatnonzero(
        (~task.measured_mask).sum(axis=1) <= np.floor(rowmax * task.measured_mask.shape[1])
    )
    options = {"k": min(k, len(genes) - 1), "rowmax": 1.0, "colmax": 1.0, "maxp": maxp or len(genes)}
    return impute_in_r(task, "impute.knn", genes, options | {"rng.seed": rng_seed})
