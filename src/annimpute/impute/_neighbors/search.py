"""Exact nearest genes under the mean squared difference over the samples that are measured in both.

A lower bound from each gene's mean and standard deviation prunes whole tiles of donors. One float32 matrix product,
with a margin for its rounding error, screens the remaining pairs. The distances of the few that pass are computed
in float64. Memory is linear in the size of the matrix.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, split_range
from annimpute._core.compiled import compile_kernel, compile_strict_kernel
from annimpute._core.distances import insert_neighbor, sum_squared_differences
from annimpute._core.limits import require_time
from annimpute._core.messages import format_imputer_call, format_option
from annimpute._core.threads import Pool

ANY_SAMPLE = -1
_TILE_SIZE = 128
_MAX_BLOCK_SIZE = 256
_NO_OVERLAP_DISTANCE = 1e300


class Neighbors(NamedTuple):
    """Each query has a row of donors, nearest first, which is padded with -1 at an infinite distance."""

    queries: Indices
    donors: Indices
    distances: Floats


class _TileMoments(NamedTuple):
    min_means: Floats
    max_means: Floats
    max_sds: Floats
    min_counts: Indices


class _ScreenedMatrix(NamedTuple):
    values: Floats
    scaled: Floats
    """`values`, centred and divided by `unit`, in float32 and with 0 for NaN."""
    unit: float
    margin: np.float32
    min_shared: Indices
    donor_genes: Indices
    donor_terms: Floats
    """For each donor's scaled values y: -2y, y² and the mask of measured samples."""
    ordered_sums: bool


def find_neighbors[Result](
    values: Floats,
    cells: tuple[Indices, Indices],
    k: int,
    on_block: Callable[[Neighbors], Result],
    pool: Pool,
    min_overlap: float,
    donor_mask: Mask | None = None,
    ordered_sums: bool = False,
) -> list[Result]:
    """For each query, find the `k` nearest genes that were measured in its sample. Ties go to the earlier gene.

    `cells` has the queries' genes, which are sorted, and their samples. With `ANY_SAMPLE` a gene finds itself too.
    A donor must share `min_overlap` of the target's measured samples. `on_block` receives each block of results.
    `ordered_sums` adds from left to right, so that rounding breaks ties as it does in R.
    """
    genes, samples = cells
    targets, first_queries, query_counts = np.unique(genes, return_index=True, return_counts=True)
    require_time(
        float(len(targets)) * values.size,
        f"Finding exact neighbours for {len(targets):,} of {len(values):,} genes",
        f"Use {format_imputer_call('auto')}, whose time is linear in genes, or name the genes with "
        f"{format_option('genes')}.",
    )
    measured = ~np.isnan(values)
    n_measured = measured.sum(axis=1)
    means = values.sum(axis=1, where=measured) / n_measured
    sds = np.sqrt(((values - means[:, None]) ** 2).sum(axis=1, where=measured) / n_measured)
    # Distances are invariant to a shift of each sample, and float32 is most precise near 0.
    subsample = np.ma.masked_invalid(values[:: 1 + len(values) // 200])
    scaled = values - np.ma.median(subsample, axis=0).filled(0)
    scaled[~measured] = 0
    unit = max(scaled.max(), -scaled.min()) or 1.0
    scaled = (scaled / unit).astype(np.float32)
    margin = np.float32((3 * values.shape[1] + 8) * np.finfo(np.float32).eps)

    order = _order_by_moments(means, sds, n_measured)
    donors = order if donor_mask is None else order[donor_mask[order]]
    terms = np.hstack([-2 * scaled[donors], (1 - margin) * scaled[donors] ** 2, measured[donors]])
    min_shared = np.ceil(min_overlap * n_measured).astype(int)
    matrix = _ScreenedMatrix(values, scaled, unit, margin, min_shared, donors, terms, ordered_sums)
    starts = np.arange(0, len(donors), _TILE_SIZE)
    tiles = _TileMoments(
        np.minimum.reduceat(means[donors], starts),
        np.maximum.reduceat(means[donors], starts),
        np.maximum.reduceat(sds[donors], starts),
        np.minimum.reduceat(n_measured[donors], starts),
    )
    k = min(k, len(donors))
    target_order = np.argsort(np.argsort(order)[targets])

    def search_block(rows: slice) -> Result:
        indices = target_order[rows]
        block, counts = targets[indices], query_counts[indices]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        queries = np.repeat(first_queries[indices] - offsets[:-1], counts) + np.arange(offsets[-1])
        lower_bounds = _bound_distances(means[block], sds[block], n_measured[block], values.shape[1], tiles)
        mean_differences = np.abs((tiles.min_means + tiles.max_means) / 2 - means[block].mean())
        tile_order = np.argsort(mean_differences + np.abs(tiles.max_sds - sds[block].max()))
        neighbors = Neighbors(queries, np.full((len(queries), k), -1), np.full((len(queries), k), np.inf))
        _scan_tiles(matrix, block, offsets, samples[queries], tile_order, lower_bounds, neighbors)
        return on_block(neighbors)

    block_size = min(_MAX_BLOCK_SIZE, 4_000_000 // (k * int(query_counts.max())))
    return pool.map(search_block, split_range(len(targets), block_size), "neighbours")


def _order_by_moments(means: Floats, sds: Floats, counts: Indices) -> Indices:
    """Order the genes so that those in a tile have similar statistics, which makes its lower bound tight."""
    strata = np.searchsorted(np.quantile(sds, [0.4, 0.7, 0.9]), sds)
    strata[counts < np.quantile(counts, 0.05)] = -1
    return np.lexsort((means, strata))


def _bound_distances(
    means: Floats, sds: Floats, counts: Indices, n_samples: int, tiles: _TileMoments
) -> Floats:
    """Return a tiles × targets matrix of lower bounds on the distance to any donor in the tile.

    The distance is at least the squared difference of the two means over the shared samples, and dropping r
    of n values moves a mean by at most their standard deviation times the root of r / (n - r).
    """

    def bound_shift(sd: Floats, count: Indices, dropped_count: Indices) -> Floats:
        return sd * np.sqrt(dropped_count / np.maximum(count - dropped_count, 1))

    separation = np.maximum(tiles.min_means[:, None] - means, means - tiles.max_means[:, None])
    separation -= 1e-12 * np.abs(means)
    separation -= bound_shift(sds, counts, n_samples - tiles.min_counts[:, None])
    separation -= bound_shift(tiles.max_sds[:, None], tiles.min_counts[:, None], n_samples - counts)
    return np.maximum(separation, 0) ** 2 * (1 - 1e-9)


@compile_strict_kernel
def _compute_ordered_distance(x: Floats, y: Floats, n_shared: int) -> float:
    total = 0.0
    for sample in range(len(x)):
        if not np.isnan(x[sample] - y[sample]):
            total += (x[sample] - y[sample]) ** 2
    return total / n_shared


@compile_kernel
def _scan_tiles(
    matrix: _ScreenedMatrix,
    block: Indices,
    offsets: Indices,
    samples: Indices,
    tile_order: Indices,
    lower_bounds: Floats,
    neighbors: Neighbors,
) -> None:
    """Write to `neighbors`. The queries of gene `block[i]` are those from `offsets[i]` to `offsets[i + 1]`."""
    values, scaled, unit, margin, min_shared, donor_genes, donor_terms, ordered_sums = matrix
    _, donors, distances = neighbors
    n = values.shape[1]
    kth_distances = np.full(len(samples), np.inf)
    radii = np.full(len(block), np.inf)  # The largest of `kth_distances` among each target's queries.
    active_targets, accepting_queries = np.empty(len(block), np.int64), np.empty(n + 1, np.int64)
    target_terms = np.empty((len(block), 3 * n), np.float32)
    for tile in tile_order:
        start, end = tile * _TILE_SIZE, min((tile + 1) * _TILE_SIZE, len(donor_genes))
        # The screen rejects nothing until the radii are finite, so the first tile is scanned in small steps.
        step = _TILE_SIZE // 4 if tile == tile_order[0] else _TILE_SIZE
        for first in range(start, end, step):
            n_active = 0
            for target in range(len(block)):
                if lower_bounds[tile, target] <= radii[target]:
                    gene, terms = block[target], target_terms[n_active]
                    limit = np.float32(min(radii[target] / unit / unit, 8.0) * (1 + margin) + 1e-30)
                    for sample in range(n):
                        x, mask = scaled[gene, sample], np.float32(not np.isnan(values[gene, sample]))
                        terms[sample], terms[n + sample] = x, mask
                        terms[2 * n + sample] = (np.float32(1) - margin) * x * x - limit * mask
                    active_targets[n_active] = target
                    n_active += 1
            if n_active == 0:
                continue
            # This is Σ ((x − y)² − radius) over the shared samples.
            excess = np.dot(target_terms[:n_active], donor_terms[first : min(first + step, end)].T)
            for row in range(n_active):
                target = active_targets[row]
                gene, n_passed = block[target], 0
                for column in range(excess.shape[1]):
                    n_passed += excess[row, column] <= 0
                for column in range(excess.shape[1] if n_passed else 0):
                    if excess[row, column] > 0:
                        continue
                    donor = donor_genes[first + column]
                    total, n_shared = sum_squared_differences(values[gene], values[donor])
                    distance = total / n_shared if n_shared else _NO_OVERLAP_DISTANCE
                    if n_shared < min_shared[gene] or distance > radii[target] * (1 + 1e-9):
                        continue
                    if ordered_sums and n_shared:
                        distance = _compute_ordered_distance(values[gene], values[donor], n_shared)
                    n_accepting = 0  # Most queries reject the donor, so this loop has no branch.
                    for query in range(offsets[target], offsets[target + 1]):
                        value = 0.0 if samples[query] == ANY_SAMPLE else values[donor, samples[query]]
                        accepting_queries[n_accepting] = query
                        n_accepting += (distance <= kth_distances[query]) & (value == value)
                    for index in range(n_accepting):
                        insert_neighbor(donors, distances, accepting_queries[index], donor, distance)
                        kth_distances[accepting_queries[index]] = distances[accepting_queries[index], -1]
                    radius = 0.0
                    for query in range(offsets[target], offsets[target + 1]):
                        radius = max(radius, kth_distances[query])
                    radii[target] = radius
