"""Processing a matrix in blocks of features, whether it is in memory or a Dask array."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices, split_range
from annimpute._core.matrix import Matrix
from annimpute._core.outliers import warn_of_outlier_count
from annimpute._core.threads import Pool

FEATURES_PER_BLOCK = 8192
# A model is sent to the workers whole, by design.
LARGE_GRAPH_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1GB"}

type BlockFunction[Result] = Callable[[Floats, slice], Result]


def map_feature_blocks[Result](
    function: BlockFunction[Result], values: Any, size: int, pool: Pool
) -> list[Result]:
    """Call `function` with the values and the column slice of each block of at most `size` features, in order."""
    if not slots.is_lazy(values):
        return pool.map(
            lambda columns: function(values[:, columns], columns), split_range(values.shape[1], size)
        )
    import dask

    chunks = values.rechunk((-1, FEATURES_PER_BLOCK)).to_delayed()[0]
    delayed_function = dask.delayed(function, traverse=False)
    tasks = [
        dask.delayed(_map_chunk)(delayed_function, chunk, index * FEATURES_PER_BLOCK, size)
        for index, chunk in enumerate(chunks)
    ]
    with dask.config.set(LARGE_GRAPH_CONFIG):
        return [result for results in dask.compute(*tasks) for result in results]


def _map_chunk[Result](
    function: BlockFunction[Result], chunk: Floats, offset: int, size: int
) -> list[Result]:
    with Pool(1):
        return [
            function(chunk[:, columns], slice(offset + columns.start, offset + columns.stop))
            for columns in split_range(chunk.shape[1], size)
        ]


class FeatureCounts(NamedTuple):
    usable: Indices
    missing: Indices
    outliers: Indices
    first_outlier_row: Indices
    is_outlier_feature: Indices


def count_values(
    matrix: Matrix, get_usable_values: Callable[[Matrix], Floats], purpose: str
) -> FeatureCounts:
    """One pass over a lazy matrix, with a warning for the cells that `get_usable_values` sets to NaN."""
    scale, bounds = matrix.scale, matrix.bounds  # The closure must not send the Dask arrays to the workers.

    def count_block(values: Floats, _: slice) -> Indices:
        if np.isinf(values).any():
            raise ValueError("The matrix has infinite values, usually the log of 0. Set them to NaN first.")
        block = Matrix.from_values(values, scale, bounds)
        usable, missing = ~np.isnan(get_usable_values(block)), np.isnan(values)
        outliers = ~usable & ~missing
        counts = (mask.sum(axis=0) for mask in (usable, missing, outliers))
        return np.array([*counts, outliers.argmax(axis=0), block.outlier_features], dtype=np.int32)

    counts = FeatureCounts(
        *np.hstack(map_feature_blocks(count_block, matrix.measured, FEATURES_PER_BLOCK, Pool(1)))
    )
    if counts.outliers.any():
        column = int(np.flatnonzero(counts.outliers)[0])
        row = int(counts.first_outlier_row[column])
        example = matrix.obs.index[row], matrix.var.index[column], float(matrix.measured[row, column])
        warn_of_outlier_count(int(counts.outliers.sum()), purpose, *example)
    return counts
