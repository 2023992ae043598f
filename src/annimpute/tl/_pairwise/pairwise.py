"""`ai.tl.pairwise`."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from annimpute._core.docstrings import public
from annimpute._core.limits import require_memory
from annimpute._core.options import Count, Jobs
from annimpute._core.threads import Pool
from annimpute._inference.matrix import build_matrix
from annimpute.tl._pairwise import measures

_MEASURES = {
    "pearson": measures.PEARSON,
    "spearman": measures.SPEARMAN,
    "covariance": measures.COVARIANCE,
    "correlation_distance": measures.PEARSON,
    "euclidean": measures.EUCLIDEAN,
}


@public
def pairwise(
    data: Any,
    *,
    metric: Literal["pearson", "spearman", "covariance", "correlation_distance", "euclidean"] = "pearson",
    between: Literal["samples", "genes"] = "samples",
    min_overlap: Count = 3,
    use_imputed: bool = False,
    layer: str | None = None,
    n_jobs: Jobs = None,
) -> pd.DataFrame:
    """Compare every two samples, or genes, over the values that both have.

    The results are those of R's `cor` and `cov` with `use = "pairwise.complete.obs"`, and of `dist`. Each
    pair uses different values, so the matrix need not be positive definite.

    Parameters
    ----------
    metric
        "correlation_distance" is 1 − Pearson's r. "euclidean" is scaled up from the shared values to
        all, so that missing values do not bring a pair closer.
    between
        What to compare.
    min_overlap
        A pair that shares fewer values gets NaN. Two values always correlate perfectly.
    use_imputed
        Treat imputed cells as values, and not as missing.

    Returns
    -------
    table
        A symmetric table with the names on both axes. A correlation with a constant is NaN.

    Examples
    --------
    >>> values = np.array([[0, 0, 0, 0], [1, 1, 1, np.nan]])
    >>> ai.tl.pairwise(values, metric="euclidean")
         0    1
    0  0.0  2.0
    1  2.0  0.0
    """
    matrix = build_matrix(data, layer, use_imputed=use_imputed)
    matrix.warn_of_outliers(cells_only=True)
    rows = matrix.values if between == "samples" else matrix.values.T
    names = matrix.obs.index if between == "samples" else matrix.var.index
    n_bytes = 8 * len(rows) ** 2 + 16 * rows.size
    require_memory(n_bytes, f"A table of {len(rows):,} {between}", f"Take a subset of the {between}.")
    with Pool(n_jobs, "pairwise") as pool:
        result = measures.compare_rows(rows, _MEASURES[metric], min_overlap, pool)
    if metric == "correlation_distance":
        np.subtract(1, result, out=result)
    return pd.DataFrame(result, index=names, columns=names, copy=False)
