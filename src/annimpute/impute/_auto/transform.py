"""The scale on which `auto` works: logs for raw intensities, logits for fractions. Matrices are genes × samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from annimpute._core.arrays import (
    Z_90,
    Floats,
    Indices,
    compute_column_means,
    compute_quantiles,
    subsample_indices,
)
from annimpute._core.messages import format_option
from annimpute._core.scale import BulkRange, Scale

_LOGIT_MARGIN = 0.01  # Keeps the logit of 0 and 1 finite.
_SUBSAMPLE_SIZE = 4000
_LOW_QUANTILE, _NOISE_QUANTILE = 0.02, 0.05
_LINEAR_FACTOR = 100  # A cofactor of this multiple of a gene's magnitude makes the transform nearly linear.
# Deviating from the default scale requires this many samples, and this gain in log likelihood per value.
_MIN_SAMPLES, _MIN_GAIN = 30, 0.03


@dataclass(frozen=True)
class Transform:
    """The "log" kind is `level + slope * arsinh(x / cofactor)`, which is defined for zero and negative x."""

    kind: str
    ceiling: float
    cofactor: Floats  # Like `slope` and `level`, it is 1 × samples or, in a panel, genes × 1.
    slope: Floats
    level: Floats

    @classmethod
    def fit(cls, genes: Floats, scale: Scale, kind: str, is_panel: bool) -> Self:
        if kind == "logit" and scale.upper_bound == np.inf:
            option = format_option("transform", kind)
            raise ValueError(f"{option} is for fractions and percentages, not {scale.kind} values. Omit it.")
        subsample = genes[subsample_indices(len(genes), _SUBSAMPLE_SIZE)]
        test_each = kind == "auto" and scale.kind != "log" and genes.shape[1] >= _MIN_SAMPLES
        kind = _select_kind(scale, BulkRange.from_rows(subsample.T)) if kind == "auto" else kind
        if is_panel and (kind == "log" or (kind == "none" and test_each)):
            return cls._fit_per_gene(genes, scale, kind == "log", test_each)
        cofactor = _estimate_cofactors(subsample)[None] if kind == "log" else np.ones((1, genes.shape[1]))
        return cls(kind, scale.upper_bound, cofactor, slope=np.ones_like(cofactor), level=np.log(cofactor))

    @classmethod
    def _fit_per_gene(cls, genes: Floats, scale: Scale, default_log: bool, test_each: bool) -> Self:
        """Each gene is logged or linear. At its median, it has the level and slope of the default scale."""
        medians = compute_quantiles(genes, 0.5)
        signed = scale.find_signed_features(genes.T) & (np.fmin.reduce(genes, axis=1) < 0)
        rms = np.sqrt(compute_column_means(genes.T**2))
        magnitudes = np.where(signed | (medians <= 0), np.where(rms > 0, rms, 1), medians)
        linear = _LINEAR_FACTOR * magnitudes  # The cofactors of the genes that are not logged.
        cofactors = linear.copy()
        cofactors[~signed] = _estimate_cofactors(genes[~signed].T)
        gain = np.zeros(len(genes))
        if test_each:
            gain = _compute_log_likelihoods(genes, cofactors) - _compute_log_likelihoods(genes, linear)
        logged = (gain > (-_MIN_GAIN if default_log else _MIN_GAIN)) & ~signed
        if not (logged.any() or default_log):
            return cls("none", scale.upper_bound, *np.ones((3, 1, genes.shape[1])))
        cofactors = np.where(logged, cofactors, linear)
        slopes = np.hypot(medians, cofactors) / (magnitudes if default_log else 1)
        levels = (np.log(magnitudes) if default_log else medians) - slopes * np.arcsinh(medians / cofactors)
        return cls("log", scale.upper_bound, cofactors[:, None], slope=slopes[:, None], level=levels[:, None])

    def transform(self, values: Floats, genes: Indices, samples: Indices) -> Floats:
        """`genes` and `samples` broadcast with `values`."""
        if self.kind == "log":
            cofactor, slope, level = self._get_parameters(genes, samples)
            return level + slope * np.arcsinh(values / cofactor)
        if self.kind == "logit":
            return logit(_LOGIT_MARGIN + (1 - 2 * _LOGIT_MARGIN) * np.clip(values / self.ceiling, 0, 1))
        return values

    def transform_rows(self, values: Floats, rows: Indices) -> Floats:
        return self.transform(np.asarray(values, dtype=float), rows[:, None], np.arange(values.shape[1]))

    def inverse_transform(self, values: Floats, genes: Indices, samples: Indices) -> Floats:
        if self.kind == "log":
            cofactor, slope, level = self._get_parameters(genes, samples)
            return cofactor * np.sinh(np.clip((values - level) / slope, -100, 100))
        if self.kind == "logit":
            return self.ceiling * np.clip((expit(values) - _LOGIT_MARGIN) / (1 - 2 * _LOGIT_MARGIN), 0, 1)
        return values

    def inverse_transform_with_sds(
        self, means: Floats, sds: Floats, genes: Indices, samples: Indices
    ) -> tuple[Floats, Floats]:
        """Return medians, and standard deviations that preserve the width of the 90% interval."""
        quantiles = (means + z * sds for z in (-Z_90, 0, Z_90))
        low, median, high = (self.inverse_transform(quantile, genes, samples) for quantile in quantiles)
        return median, (high - low) / (2 * Z_90)

    def _get_parameters(self, genes: Indices, samples: Indices) -> list[Floats]:
        indices = genes if len(self.cofactor) > 1 else np.minimum(samples, self.cofactor.size - 1)
        return [parameter.ravel()[indices] for parameter in (self.cofactor, self.slope, self.level)]


def _select_kind(scale: Scale, bulk: BulkRange) -> str:
    """Fractions that stay far from their bounds gain nothing from logits."""
    has_wide_range = bulk.high > scale.upper_bound / 2 and bulk.low < bulk.high / 3
    if has_wide_range or bulk.high > 0.9 * scale.upper_bound:
        return "logit"
    return "log" if scale.skewed else "none"


def _estimate_cofactors(values: Floats) -> Floats:
    """A column's cofactor is near its lowest positive values, or the magnitude of its negative noise."""
    medians = np.nan_to_num(compute_quantiles(np.where(values > 0, values, np.nan).T, 0.5), nan=1)
    ratios = (values / medians)[~np.isnan(values)]
    low_ratio = np.quantile(ratios[ratios > 0], _LOW_QUANTILE) if (ratios > 0).any() else 1
    return medians * max(low_ratio, -np.quantile(np.append(ratios, 0), _NOISE_QUANTILE))


def _compute_log_likelihoods(genes: Floats, cofactors: Floats) -> Floats:
    """Return each gene's mean log likelihood, if arsinh(x / cofactor) is normal."""
    transformed = np.arcsinh(genes.T / cofactors)
    variances = compute_column_means((transformed - compute_column_means(transformed)) ** 2) + 1e-30
    return -np.log(variances) / 2 - compute_column_means(np.log(np.hypot(genes.T, cofactors)))
