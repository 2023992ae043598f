"""Tuning a method's single hyperparameter by its error on held-out cells."""

from collections.abc import Callable

import numpy as np

from annimpute._core.arrays import Floats, Mask
from annimpute._core.holdout import choose_holdout_mask

# Later candidates cost more, so they must reduce the squared error by at least this fraction.
_MIN_IMPROVEMENT = 0.003


def hold_out_cells(genes: Floats, rate: float, rng: np.random.Generator) -> tuple[Floats, Mask]:
    """Return `genes` with NaN in the held-out cells, and their mask. With few samples, each gene has about one."""
    mask = choose_holdout_mask(genes.T, max(rate, 1 / genes.shape[1]), rng, stratified=True).T
    return np.where(mask, np.nan, genes), mask


def search_geometric_grid(
    compute_error: Callable[[int], float], first: int, last: int, ratio: float, max_stalls: float = 2
) -> int:
    """Return the candidate with the lowest error. Stop after `max_stalls` in a row without improvement."""
    n_intervals = int(np.ceil(abs(np.log(last / first)) / np.log(ratio)))
    best, min_error, n_stalls = first, np.inf, 0
    for candidate in dict.fromkeys(np.geomspace(first, last, n_intervals + 1).round().astype(int).tolist()):
        if (error := compute_error(candidate)) < (1 - _MIN_IMPROVEMENT) * min_error:
            best, min_error, n_stalls = candidate, error, 0
        elif (n_stalls := n_stalls + 1) == max_stalls:
            break
    return best
