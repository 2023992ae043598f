"""Whether a zero encodes a missing value."""

import numpy as np

from annimpute._core.arrays import Floats, compute_median
from annimpute._core.scale import MAX_NEGATIVE_FRACTION, Scale, subsample_features


def are_zeros_missing(nonzero_values: Floats, scale: Scale) -> bool:
    """`nonzero_values` has NaN in place of the zeros, and this `scale`."""
    subsample = subsample_features(nonzero_values)
    measured = subsample[~np.isnan(subsample)]
    if scale.is_fraction or not len(measured) or np.mean(measured < 0) > MAX_NEGATIVE_FRACTION:
        return False
    # Among logs, 0 is a sentinel only if it lies far under all other values.
    return not scale.logged or bool(np.quantile(measured, 0.001) > compute_median(measured) / 4)
