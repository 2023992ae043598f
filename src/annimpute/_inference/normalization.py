"""Whether samples need to be normalised."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from annimpute._core.arrays import Floats
from annimpute._core.matrix import Matrix

type SkipReason = Literal["fractions", "declared_normalized", "few_features", "samples_agree"]

MIN_FEATURE_COUNT, MIN_LOG2_OFFSET = 100, 0.05


def infer_skip_reason(
    matrix: Matrix,
    has_batches: bool,
    is_declared_normalized: bool,
    estimate_offsets: Callable[[Floats], Floats],
) -> SkipReason | None:
    """`estimate_offsets` gives each sample's offset from log values."""
    if matrix.scale.is_fraction:
        return "fractions"
    if has_batches:
        return None
    if is_declared_normalized:
        return "declared_normalized"
    if matrix.values.shape[1] < MIN_FEATURE_COUNT:
        return "few_features"
    offsets = estimate_offsets(matrix.scale.to_log2(matrix.values).astype(float))
    return "samples_agree" if np.abs(offsets).max() < MIN_LOG2_OFFSET else None
