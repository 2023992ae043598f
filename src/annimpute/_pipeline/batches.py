"""Whether the test can adjust for a batch and, if not, whether it is valid without."""

from typing import Literal

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Mask
from annimpute._core.messages import format_option
from annimpute._differential.design import Design

_MAX_SHRINKAGE = 0.1


def find_reason_to_omit_batch(
    design: Design,
    column: str,
    channels: Mask,
    *,
    is_aligned: bool,
    is_linear_model: bool,
    is_batch_kept: bool,
) -> Literal["nested", "unsupported"] | None:
    """`column` is the batch of `design`. It is not kept if aggregation merges samples across it."""
    if not is_aligned:
        return None
    is_compared = (design.codes >= 0) & ~channels
    classes_per_batch = pd.Series(design.codes[is_compared]).groupby(design.batch[is_compared]).nunique()
    if design.kind == "classes" and classes_per_batch.max() == 1:
        if channels.any():
            return "nested"
        raise ValueError(
            f"{design.name!r} is confounded with {column!r}: each batch holds one group, so aligning them would "
            "erase the differences. Name their reference channels, or omit the batch if it has no effect."
        )
    if is_linear_model and is_batch_kept:
        return None
    if not channels.any() and _compute_shrinkage(design).max() > _MAX_SHRINKAGE:
        hint = (
            f"Use {format_option('method', 'auto')}" if is_batch_kept else "Do not aggregate across batches"
        )
        raise ValueError(
            f"The groups are spread unevenly over {column!r}, so the test must adjust for it. {hint}."
        )
    return "unsupported"


def _compute_shrinkage(design: Design) -> Floats:
    """For each contrast, the fraction of it that lies between batches, and is lost by subtracting their means."""
    included = design.codes >= 0
    contrasts = np.array([*design.contrast_weights.values()])
    sample_weights = pd.DataFrame((contrasts @ np.linalg.pinv(design.terms[included])).T)
    batch_means = sample_weights.groupby(design.batch[included]).transform("mean")
    return ((batch_means**2).sum() / (sample_weights**2).sum()).to_numpy()
