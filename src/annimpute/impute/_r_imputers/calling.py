"""Calling an R imputer on a matrix.

R's results are returned unchanged. Genes for which its packages are known to fail, or to return spurious zeros, are
not passed to R, and are imputed with their mean.
"""

from typing import Any

import numpy as np

from annimpute._core.arrays import Floats, Indices
from annimpute._core.messages import format_imputer_call
from annimpute.impute._method import Estimate, Task

BYTES_PER_CELL = 160


def impute_in_r(
    task: Task, name: str, genes: Indices, options: dict[str, Any], genes_in_columns: bool = False
) -> Estimate:
    """Pass `genes` to R, in that order, with the samples in which at least one of them is measured."""
    from annimpute._bridge import session

    imputed: Floats = np.repeat(task.gene_means[:, None], task.values.shape[1], axis=1)
    subset = genes[:, None], np.flatnonzero(task.measured_mask[genes].any(axis=0))
    values, n_fallback = task.values[subset], np.count_nonzero(task.target_mask)
    if min(values.shape) > 1 and np.isnan(values).any():
        seed = int(task.rng.integers(2**31))
        r_matrix = values.T if genes_in_columns else values
        try:
            result = session.call_r("runRImputer", name, r_matrix, options, seed)
        except RuntimeError as error:
            message = f"R's {name} failed on this matrix: {error}. Try {format_imputer_call('auto')}."
            raise RuntimeError(message) from None
        imputed[subset] = result.T if genes_in_columns else result
        n_fallback -= np.count_nonzero(task.target_mask[subset])
    return Estimate(imputed[task.cells], {"r_options": options}, n_fallback=int(n_fallback))
