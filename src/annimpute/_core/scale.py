"""The scale of a matrix, and the transforms and bounds that follow from it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Floats, Mask, compute_median, subsample_indices

type ScaleKind = Literal["log", "signed", "raw", "ratio", "fraction", "percentage"]

_SUBSAMPLE_SIZE = 500
_MIN_SAMPLES_FOR_SIGN, _SIGNED_NEGATIVE_FRACTION = 10, 0.2
MAX_NEGATIVE_FRACTION = 0.01
"""More negative values than this indicate that a background was subtracted."""


def subsample_features(values: Floats) -> Floats:
    """Enough evenly spaced features to infer the properties of a matrix."""
    return values[:, subsample_indices(values.shape[1], _SUBSAMPLE_SIZE)].astype(float)


class BulkRange(NamedTuple):
    """The trimmed range of a typical row's distinct values, among which a sentinel counts once."""

    low: float
    median: float
    high: float

    @classmethod
    def from_rows(cls, rows: Floats) -> Self:
        distinct = np.sort(rows, axis=1)
        distinct[:, 1:][distinct[:, 1:] == distinct[:, :-1]] = np.nan
        distinct.sort(axis=1)
        counts = np.count_nonzero(~np.isnan(distinct), axis=1)
        trim_counts = np.minimum(counts // 6, 2 + counts // 100)
        indices = np.clip([trim_counts, (counts - 1) // 2, counts - 1 - trim_counts], 0, None)
        return cls(*map(compute_median, distinct[np.arange(len(counts)), indices]))


@dataclass(frozen=True)
class Scale:
    kind: ScaleKind
    """`signed` values lie around 0, as log ratios and z-scores do, and a `ratio` around 1."""
    skewed: bool = False
    """Whether noise grows with the mean, so that the values are best modelled as logs. Units have no effect."""
    positive: bool = False
    base: float = 2.0
    """The base of the logarithms."""
    recorded: bool = False

    def to_record(self, values: Floats) -> dict[str, Any]:
        bulk = np.array(BulkRange.from_rows(subsample_features(values)))
        return {"kind": self.kind, "skewed": self.skewed, "base": self.base, "bulk": bulk}

    @property
    def logged(self) -> bool:
        """Whether a change is a difference, and not a ratio."""
        return self.kind in ("log", "signed")

    @property
    def upper_bound(self) -> float:
        return {"fraction": 1.0, "percentage": 100.0}.get(self.kind, np.inf)

    @property
    def is_fraction(self) -> bool:
        """Whether the values are proportions, such as methylation betas, and not merely small intensities."""
        return self.upper_bound < np.inf and not self.skewed

    @property
    def needs_log(self) -> bool:
        return not (self.logged or self.is_fraction)

    def override_logged(self, logged: bool | None) -> Scale:
        """This scale, unless the caller's option `logged` contradicts it."""
        return self if logged in (None, self.logged) else Scale("log" if logged else "raw")

    def to_log2(self, values: Floats) -> Floats:
        """Values that have no logarithm are raised to the noise floor."""
        if self.logged:
            return values if self.base == 2 else values * np.log2(self.base)
        return np.log2(np.maximum(values, estimate_noise_floor(values), dtype=float))

    def find_signed_features(self, values: Floats) -> Mask:
        """The features that lie around 0 in an unlogged panel of mixed units.

        Background subtraction does not qualify: it leaves features with every fraction of negative values.
        """
        if self.logged or len(values) < _MIN_SAMPLES_FOR_SIGN:
            return np.full(values.shape[1], self.kind == "signed")
        negative_counts = np.count_nonzero(values < 0, axis=0)
        signed = negative_counts > _SIGNED_NEGATIVE_FRACTION * np.count_nonzero(~np.isnan(values), axis=0)
        return signed & (signed.sum() >= 0.9 * np.count_nonzero(negative_counts))

    def clip_to_bounds(self, imputed: Floats, values: Floats, features: Any) -> Floats:
        """Clip the imputed values of `features`, except where a feature's own `values` exceed the bound."""
        imputed = np.array(imputed, dtype=float)
        if len(too_high := np.flatnonzero(imputed > self.upper_bound)):
            maxima = np.fmax.reduce(values)[features[too_high]]
            imputed[too_high[maxima <= self.upper_bound]] = self.upper_bound
        if self.positive and len(negative := np.flatnonzero(imputed < 0)):
            minima = np.fmin.reduce(values)[features[negative]]
            floors = values.min(axis=0, where=values > 0, initial=np.inf)[features[negative]] / 2
            imputed[negative] = np.where(minima < 0, imputed[negative], np.nan_to_num(floors, posinf=0))
        return imputed


def estimate_noise_floor(values: Floats) -> float:
    """The median size of the negative values or, without those, half of the smallest positive value."""
    subsample = subsample_features(values)
    if np.count_nonzero(subsample < 0) > MAX_NEGATIVE_FRACTION * subsample.size:
        return compute_median(-subsample[subsample < 0])
    return float(np.nan_to_num(values.min(where=values > 0, initial=np.inf), posinf=2) / 2)
