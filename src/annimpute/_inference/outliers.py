"""The bounds beyond which a value, a feature or a sample is an outlier.

The thresholds were set manually, so that the heavy tails of the real matrices in the tests stay inside.
"""

import numpy as np

from annimpute._core.arrays import Floats, Mask, compute_median, compute_quantiles
from annimpute._core.outliers import OutlierBounds, is_outside
from annimpute._core.scale import BulkRange, Scale, subsample_features

# In widths of the bulk. Log ratios have heavy tails, but no feature is extreme in most samples.
_CELL_MARGIN, _FEATURE_MARGIN = 10, 3
_MAX_RAW_RATIO = 1000  # Raw intensities, over the top of their bulk.
_MAX_SAMPLE_SHIFT_IQRS, _MAX_SAMPLE_RATIO = 5, 30
_MIN_DISTINCT_VALUES = 20


def infer_outlier_bounds(values: Floats, scale: Scale) -> OutlierBounds:
    subsample = subsample_features(values)
    sample_mask = _find_outlier_samples(subsample, scale.skewed)
    subsample = subsample[~sample_mask]
    distinct = np.unique(subsample[~np.isnan(subsample)])
    if len(distinct) < _MIN_DISTINCT_VALUES:
        return OutlierBounds(sample_mask)
    if is_multiplicative := scale.skewed or scale.kind == "ratio":
        cell_range = feature_range = _compute_raw_range(distinct, BulkRange.from_rows(subsample).high)
    else:
        low, high = _grow_bulk_range(distinct)
        cell_range, feature_range = (
            (low - margin * (high - low), high + margin * (high - low))
            for margin in (_CELL_MARGIN, _FEATURE_MARGIN)
        )
    outside = is_outside(subsample, cell_range)
    once_per_feature = np.unique([subsample[outside], np.nonzero(outside)[1]], axis=1)[0]
    extremes, feature_counts = np.unique(once_per_feature, return_counts=True)
    sentinels = extremes[feature_counts > 1]
    return OutlierBounds(
        sample_mask, cell_range, feature_range, sentinels, _MAX_RAW_RATIO * is_multiplicative
    )


def _grow_bulk_range(distinct: Floats) -> tuple[float, float]:
    """Expand the interquartile range iteratively, which tolerates outliers in a tenth of the values."""
    low, high = distinct[len(distinct) // 4], distinct[-1 - len(distinct) // 4]
    for _ in range(4):
        margin = _FEATURE_MARGIN * (high - low)
        inside = distinct[np.searchsorted(distinct, low - margin) : np.searchsorted(distinct, high + margin)]
        low, high = inside[len(inside) // 100], inside[-1 - len(inside) // 100]
    return low, high


def _compute_raw_range(distinct: Floats, bulk_high: float) -> tuple[float, float]:
    """Negative intensities are noise if there are many, and typos or sentinels if there are a few."""
    negative = distinct[distinct < 0]
    noise = -float(negative[len(negative) // 10 + 1]) if len(negative) > 3 else 0.0
    return -min(100 * noise, _CELL_MARGIN * bulk_high), _MAX_RAW_RATIO * bulk_high


def _find_outlier_samples(subsample: Floats, skewed: bool) -> Mask:
    """The samples whose location or dispersion is extreme, even relative to the variation between samples."""
    if len(subsample) < 3 or subsample.shape[1] < 5:
        return np.zeros(len(subsample), dtype=bool)
    mostly_negative = (subsample < 0).sum(axis=1) > 9 * (subsample >= 0).sum(axis=1)
    if skewed:
        subsample = np.log(np.where(subsample > 0, subsample, np.nan))
    shifts = compute_quantiles(subsample - compute_quantiles(subsample.T, 0.5), 0.5)
    if skewed:
        return _is_extreme(shifts, np.log(_MAX_SAMPLE_RATIO)) | mostly_negative
    lower, upper = compute_quantiles(subsample, [0.25, 0.75])
    threshold = _MAX_SAMPLE_SHIFT_IQRS * compute_median(upper - lower)
    return _is_extreme(shifts, threshold) | _is_extreme(upper - lower, threshold)


def _is_extreme(statistics: Floats, threshold: float) -> Mask:
    deviations = abs(statistics - compute_median(statistics))
    return (deviations > threshold + 10 * compute_median(deviations)) & (threshold > 0)
