"""Equal-frequency bins."""

import numpy as np

from annimpute._core.arrays import Floats, Indices


def assign_quantile_bins(columns: Floats, n_bins: int, reference: Floats | None = None) -> Indices:
    """Return each value's 0-based bin in its column, or in that of `reference`. Ties get one bin, and NaN gets -1."""
    sorted_columns = np.sort((columns if reference is None else reference).T, axis=1)
    ranks = np.transpose([np.searchsorted(*pair) for pair in zip(sorted_columns, columns.T, strict=True)])
    counts = np.maximum(np.count_nonzero(~np.isnan(sorted_columns), axis=1), 1)
    return np.where(np.isnan(columns), -1, np.minimum(ranks, counts - 1) * n_bins // counts)
