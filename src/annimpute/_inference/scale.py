"""The scale of a matrix: from its record or, without a valid one, from the bulk of its values.

The thresholds were set manually, and checked on the logged and unlogged forms of the real matrices in the tests.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from annimpute._core.arrays import Floats, Mask, compute_median, compute_quantiles
from annimpute._core.records import get_scale_entry
from annimpute._core.scale import BulkRange, Scale, ScaleKind, subsample_features

_MAX_LOG_VALUE = 50  # No intensity reaches 2⁵⁰.
_MAX_EXPORTED_LOG_VALUE = 64  # This bounds every cell, and not only the bulk.
_LONG_TAIL_RATIO = 5  # The top of raw intensities, over their median.
_MIN_FEATURE_COUNT = 12
# The slope of log IQR on log median is about 1 in raw data, and at most 0 in the logs of abundant features.
_PROPORTIONAL_SLOPES, _MAX_FLAT_SLOPE = (0.7, 1.3), 0.25
_MIN_SMALL_COUNT_FRACTION = 0.02


def resolve_scale(data: Any, layer: str | None, values: Floats) -> Scale:
    """The recorded scale of `values`, unless they have since been transformed without a record."""
    if record := get_scale_entry(data, layer):
        bulk, kind = BulkRange.from_rows(subsample_features(values)), record["kind"]
        if _is_record_valid(record, bulk):
            skewed = bool(record.get("skewed", kind == "raw"))
            return Scale(kind, skewed, _is_positive(kind, bulk), float(record["base"]), recorded=True)
    return infer_scale(values)


def infer_scale(values: Floats) -> Scale:
    subsample = subsample_features(values)
    bulk = BulkRange.from_rows(subsample)
    skewed = _is_skewed(subsample, bulk)
    kind = _infer_kind(subsample, bulk, skewed)
    return Scale(kind, skewed, _is_positive(kind, bulk))


def is_unlogged_export(intensities: Floats) -> bool:
    """Headings do not show the scale of a vendor's export, because Perseus keeps them when it takes logs."""
    return bool(np.fmax.reduce(intensities, None, initial=0) > _MAX_EXPORTED_LOG_VALUE)


def reject_raw_counts(values: Floats, scale: Scale, hint: str) -> None:
    """Sequencing counts are whole numbers, with many zeros and many small values."""
    if scale.kind != "raw":
        return
    subsample = np.asarray(subsample_features(values))
    measured = subsample[~np.isnan(subsample)]
    if not len(measured) or measured.min() != 0 or (measured % 1).any():
        return
    if min(np.mean(measured == 0), np.mean((measured >= 1) & (measured <= 5))) >= _MIN_SMALL_COUNT_FRACTION:
        raise ValueError(
            "These look like raw sequencing counts, which need a count model: use PyDESeq2, or DESeq2 or "
            f"edgeR in R. If they are intensities, {hint}."
        )


def _is_record_valid(record: Mapping[str, Any], bulk: BulkRange) -> bool:
    """Subsetting keeps each median within the other range. Logs and powers do not."""
    if "bulk" not in record:
        return bulk.high < _MAX_LOG_VALUE
    recorded = BulkRange(*record["bulk"])
    return recorded.low <= bulk.median <= recorded.high and bulk.low <= recorded.median <= bulk.high


def _is_positive(kind: ScaleKind, bulk: BulkRange) -> bool:
    return kind != "signed" and (kind != "log" or bool(bulk.low >= 0))


def _is_skewed(subsample: Floats, bulk: BulkRange) -> bool:
    """Raw values have a long upper tail, or spreads in proportion to the features' medians."""
    has_long_tail = bulk.median >= 0 and bulk.high > _LONG_TAIL_RATIO * max(bulk.median, -bulk.low)
    lower, medians, upper = compute_quantiles(subsample.T, [0.25, 0.5, 0.75])
    usable = np.flatnonzero((medians > 0) & (upper > lower))
    if len(usable) < _MIN_FEATURE_COUNT:
        return has_long_tail
    terciles = np.array_split(usable[np.argsort(medians[usable])], 3)
    median_increments, iqr_increments = (
        np.diff([np.log(compute_median(statistic[tercile])) for tercile in terciles])
        for statistic in (medians, upper - lower)
    )
    upper_slope = iqr_increments[1] / max(median_increments[1], 1e-9)
    if has_long_tail:  # log(x + 1) has one too, but its abundant features vary no more than the others.
        return not (median_increments[1] > np.log(2) and upper_slope < _MAX_FLAT_SLOPE)
    if median_increments.sum() <= np.log(3) or bulk.low < 0:
        return False
    slope = iqr_increments.sum() / median_increments.sum()
    return bool(_PROPORTIONAL_SLOPES[0] < slope < _PROPORTIONAL_SLOPES[1] and upper_slope > _MAX_FLAT_SLOPE)


def _infer_kind(subsample: Floats, bulk: BulkRange, skewed: bool) -> ScaleKind:
    inliers = np.where(abs(subsample) < 5 * max(bulk.high, 1), subsample, np.nan)
    if bulk.low >= 0 and _are_isolated(inliers < 0):
        if bulk.high <= 1 and _are_isolated(inliers > 1):
            return "fraction"
        if bulk.high <= 100 and _are_isolated(inliers > 100) and not _are_isolated(inliers > 90):
            return "percentage"
    if not skewed and 0 < bulk.low < 1 and 0.8 < bulk.median < 1.25 and _are_isolated(inliers <= 0):
        return "ratio"
    if skewed or bulk.high > max(_MAX_LOG_VALUE, -2 * bulk.low):
        return "raw"
    return "signed" if bulk.low < -bulk.high / 3 else "log"


def _are_isolated(mask: Mask) -> bool:
    """Whether the masked cells lie in at most one feature and one sample. In a tiny matrix every cell counts."""
    for axis in (0, 1):
        if mask.shape[1 - axis] >= _MIN_FEATURE_COUNT:
            mask = np.delete(mask, mask.sum(axis=axis).argmax(), axis=1 - axis)
    return not mask.any()
