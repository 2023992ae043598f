"""Distances between profiles with missing values, and sorted lists of nearest neighbours."""

import numpy as np

from annimpute._core.arrays import Floats, Indices, split_range
from annimpute._core.compiled import compile_kernel

_TILE_TARGETS, _TILE_DONORS = 256, 1024  # A tile of correlations fits in the CPU cache.


@compile_kernel
def sum_squared_differences(x: Floats, y: Floats) -> tuple[float, int]:
    """Return the sum over the samples that both `x` and `y` measure, and the number of those samples."""
    total, count = 0.0, 0
    for sample in range(len(x)):
        difference = x[sample] - y[sample]
        is_measured = difference == difference
        total += difference * difference if is_measured else 0.0
        count += is_measured
    return total, count


@compile_kernel
def insert_neighbor(donors: Indices, distances: Floats, query: int, donor: int, distance: float) -> None:
    index = donors.shape[1]
    while index > 0 and (
        distance < distances[query, index - 1]
        or (distance == distances[query, index - 1] and donor < donors[query, index - 1])
    ):
        if index < donors.shape[1]:
            donors[query, index] = donors[query, index - 1]
            distances[query, index] = distances[query, index - 1]
        index -= 1
    if index < donors.shape[1]:
        donors[query, index], distances[query, index] = donor, distance


def find_most_correlated(targets: Floats, donors: Floats, k: int, excluded: Indices) -> Indices:
    """Return each target's `k` most correlated donors but its `excluded` one. Rows are complete, with unit norm."""
    k = min(k, len(donors) - 1)
    neighbors, distances = np.full((len(targets), k), -1), np.full((len(targets), k), np.inf)
    buffer = np.empty(_TILE_TARGETS * _TILE_DONORS, np.result_type(targets, donors))
    for rows in split_range(len(targets), _TILE_TARGETS):
        for columns in split_range(len(donors) if k else 0, _TILE_DONORS):
            n_rows, n_columns = rows.stop - rows.start, columns.stop - columns.start
            tile = buffer[: n_rows * n_columns].reshape(n_rows, n_columns)
            np.matmul(targets[rows], donors[columns].T, out=tile)
            _merge_tile(tile, columns.start, excluded[rows], neighbors[rows], distances[rows])
    return neighbors


@compile_kernel
def _merge_tile(tile: Floats, offset: int, excluded: Indices, neighbors: Indices, distances: Floats) -> None:
    for target in range(len(tile)):
        threshold = np.float32(-distances[target, -1])
        for start in range(0, tile.shape[1], 32):
            correlations, n_candidates = tile[target, start : start + 32], 0
            for index in range(len(correlations)):
                n_candidates += correlations[index] > threshold
            for index in range(len(correlations) if n_candidates else 0):
                donor = offset + start + index
                if correlations[index] > threshold and donor != excluded[target]:
                    insert_neighbor(neighbors, distances, target, donor, -np.float64(correlations[index]))
                    threshold = np.float32(-distances[target, -1])
