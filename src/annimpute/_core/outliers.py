"""Values that cannot be measurements like the rest: a sentinel, an unlogged value or sample, a row of totals."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Mask, compute_quantiles
from annimpute._core.messages import format_count, format_mark_missing_call, format_names
from annimpute._core.warnings import OutlierWarning, warn

type AxisNames = tuple[pd.Index, pd.Index]

MODEL_FITTING = "model fitting"
"""A `purpose` in the warnings below: what the outliers were excluded from."""


@dataclass(frozen=True)
class OutlierBounds:
    sample_mask: Mask
    """The samples that are on another scale than the rest."""
    cell_range: tuple[float, float] = (-np.inf, np.inf)
    feature_range: tuple[float, float] = (-np.inf, np.inf)
    sentinels: Floats = field(default_factory=lambda: np.empty(0))
    """Values outside `cell_range` that recur in several features."""
    max_median_ratio: float = 0
    """A value under this multiple of its feature's median is no outlier, whatever the ranges."""

    def find_outliers(self, values: Floats) -> tuple[Mask | None, Mask]:
        """The outlier cells, or None, and features. Only sentinels are marked in outlier features and samples."""
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        candidates = np.flatnonzero(is_outside(extremes, self.feature_range).any(axis=0))
        candidate_values = values[:, candidates]
        is_sentinel = np.isin(candidate_values, self.sentinels)
        informative = ~self.sample_mask[:, None] & ~is_sentinel & ~np.isnan(candidate_values)
        outside_counts = (informative & is_outside(candidate_values, self.feature_range)).sum(axis=0)
        features = np.zeros(values.shape[1], dtype=bool)
        features[candidates] = 2 * outside_counts > informative.sum(axis=0)
        # A very abundant feature may have a few values over the bound.
        medians = compute_quantiles(np.where(informative, candidate_values, np.nan).T, 0.5)
        is_plausible = (candidate_values > 0) & (candidate_values < self.max_median_ratio * medians)
        is_extreme = is_outside(candidate_values, self.cell_range) & ~is_plausible
        is_outlier = is_sentinel | (informative & is_extreme & ~features[candidates])
        if not is_outlier.any():
            return None, features
        cells = np.zeros(values.shape, dtype=bool)
        cells[:, candidates] = is_outlier
        return cells, features


def is_outside(values: Floats, bounds: tuple[float, float]) -> Mask:
    return (values < np.float64(bounds[0])) | (values > np.float64(bounds[1]))


def warn_of_outlier_cells(names: AxisNames, purpose: str, mask: Mask, values: Floats) -> int:
    """Returns the number of cells in `mask`."""
    if count := int(np.count_nonzero(mask)):
        sample, feature = np.argwhere(mask)[0]
        warn_of_outlier_count(count, purpose, names[0][sample], names[1][feature], values[sample, feature])
    return count


def warn_of_outlier_count(count: int, purpose: str, sample: object, feature: object, value: float) -> None:
    warn(
        OutlierWarning,
        f"Excluded {format_count(count, 'outlier value')} from {purpose}, such as {value:g} at sample "
        f"{str(sample)!r}, gene {str(feature)!r}.",
        f"If it encodes a missing value, use {format_mark_missing_call(str(value).removesuffix('.0'))}.",
    )


def warn_of_outlier_axes(names: AxisNames, purpose: str, samples: Mask, features: Mask | None = None) -> None:
    for noun, labels, mask in zip(("sample", "gene"), names, (samples, features), strict=True):
        if mask is not None and mask.any():
            count = format_count(mask.sum(), f"outlier {noun}")
            hint = "Remove non-measurements, such as totals or dates, and put the rest on one scale."
            warn(OutlierWarning, f"Excluded {count} from {purpose}: {format_names(labels[mask])}.", hint)
