"""The fuzzy difference vector (FDV) search, for donors that increase and decrease with the target."""

import numpy as np

from annimpute._core.arrays import Floats, Mask
from annimpute._core.compiled import compile_kernel
from annimpute.impute._local_regression.donors import Donors, Search


def make_fdv_search(theta: float, donors: Donors) -> Search:
    """The search selects the donors whose membership grade, over the target's measured samples, exceeds `theta`."""
    transposed = donors.transposed
    return lambda targets, excluded: _select_by_grade(targets, transposed, theta) & ~excluded


@compile_kernel
def _select_by_grade(targets: Floats, donors: Floats, theta: float) -> Mask:
    n_samples, n_donors = donors.shape
    selected = np.empty((len(targets), n_donors), np.bool_)
    for target in range(len(targets)):
        match_counts, previous, n_differences = np.zeros(n_donors, np.int64), -1, 0
        for sample in range(n_samples):
            if np.isnan(targets[target, sample]):
                continue
            if previous >= 0:
                n_differences += 1
                target_difference = targets[target, sample] - targets[target, previous]
                increases, decreases = target_difference > 0, target_difference < 0
                for donor in range(n_donors):
                    difference = donors[sample, donor] - donors[previous, donor]
                    match_counts[donor] += ((difference > 0) == increases) & ((difference < 0) == decreases)
            previous = sample
        # Without the epsilon, rounding could accept a grade that equals theta.
        threshold = int(theta * n_differences + 1e-9)
        for donor in range(n_donors):
            selected[target, donor] = match_counts[donor] > threshold
    return selected
