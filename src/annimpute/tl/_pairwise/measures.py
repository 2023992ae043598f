"""Measures between the rows of a matrix, each pair over the columns measured in both."""

import numpy as np

from annimpute._core.arrays import Floats, Indices, split_range
from annimpute._core.compiled import compile_kernel
from annimpute._core.distances import sum_squared_differences
from annimpute._core.threads import Pool

PEARSON, SPEARMAN, COVARIANCE, EUCLIDEAN = range(4)


def compare_rows(rows: Floats, measure: int, min_overlap: int, pool: Pool) -> Floats:
    rows = np.ascontiguousarray(rows, dtype=float)
    orders = np.argsort(rows if measure == SPEARMAN else rows[:, :0], axis=1)
    result = np.empty((len(rows), len(rows)))

    def compare_block(block: slice) -> None:
        _compare_row_range(rows, orders, block.start, block.stop, measure, min_overlap, result)

    pool.map(compare_block, split_range(len(rows), min(64, 10**7 // max(rows.size, 1))))
    return result


@compile_kernel
def _compare_row_range(
    rows: Floats, orders: Indices, start: int, stop: int, measure: int, min_overlap: int, result: Floats
) -> None:
    ranks = np.empty((2, rows.shape[1]))
    for second in range(stop):
        for first in range(max(start, second), stop):
            x, y = rows[first], rows[second]
            if measure == SPEARMAN:
                _rank_shared_values(x, y, orders[first], ranks[0])
                _rank_shared_values(y, x, orders[second], ranks[1])
                x, y = ranks[0], ranks[1]
            if measure == EUCLIDEAN:
                sum_of_squares, n_shared = sum_squared_differences(x, y)
                value = np.sqrt(sum_of_squares * len(x) / n_shared)
            else:
                value, n_shared = _compute_association(x, y, measure == COVARIANCE)
                if first == second and measure != COVARIANCE:
                    value = np.ceil(value)  # The diagonal is exactly 1, or NaN.
            result[first, second] = result[second, first] = value if n_shared >= min_overlap else np.nan


@compile_kernel
def _compute_association(x: Floats, y: Floats, as_covariance: bool) -> tuple[float, int]:
    # Sums about one shared pair of values avoid cancellation, and are exactly 0 for a constant.
    origin = 0
    while origin < len(x) and np.isnan(x[origin] + y[origin]):
        origin += 1
    if origin == len(x):
        return np.nan, 0
    n_shared, sum_x, sum_y, xx, yy, xy = _sum_moments(x, y, x[origin], y[origin])
    xy -= sum_x * sum_y / n_shared
    if as_covariance:
        return xy / (n_shared - 1) if n_shared > 1 else np.nan, n_shared
    norm_product = np.sqrt(xx - sum_x**2 / n_shared) * np.sqrt(yy - sum_y**2 / n_shared)
    return min(max(xy / norm_product, -1.0), 1.0) if norm_product > 0 else np.nan, n_shared


@compile_kernel
def _sum_moments(x: Floats, y: Floats, x0: float, y0: float) -> tuple[int, float, float, float, float, float]:
    n_shared, sum_x, sum_y, xx, yy, xy = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(len(x)):
        dx, dy = x[index] - x0, y[index] - y0
        is_shared = not np.isnan(dx * dy)
        dx, dy = dx if is_shared else 0.0, dy if is_shared else 0.0
        n_shared += is_shared
        sum_x, sum_y = sum_x + dx, sum_y + dy
        xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
    return n_shared, sum_x, sum_y, xx, yy, xy


@compile_kernel
def _rank_shared_values(values: Floats, other: Floats, order: Indices, ranks: Floats) -> None:
    """Rank the values that `other` also has, with ties averaged. `order` sorts `values`, with NaN last."""
    start, n_lower = 0, 0
    while start < len(order):
        stop, n_tied = start + 1, int(not np.isnan(other[order[start]]))
        while stop < len(order) and values[order[stop]] == values[order[start]]:
            n_tied += not np.isnan(other[order[stop]])
            stop += 1
        for index in range(start, stop):
            ranks[order[index]] = np.nan if np.isnan(values[order[index]]) else n_lower + n_tied / 2
        start, n_lower = stop, n_lower + n_tied
