"""Hard detection limits, as in Olink, targeted assays and qPCR, at which the measured values are truncated.

`censored_rates` is each gene's fraction of values that are missing and not MCAR.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, polygamma

from annimpute._core.arrays import Floats, compute_median, compute_quantiles

_MIN_VALUES, _MIN_GENES = 10, 5
_NONNORMALITY_VARIANCE = 0.1  # The variance of the sharpness among real genes, beyond that of normal samples.
_MIN_CENSORED_RATE, _MAX_UNCENSORED_RATE = 0.08, 0.04
# Relative sharpness is 0 for a normal and 1 for a truncated one. Real soft limits reach 0.5, and hard ones about 1.
_SOFT_SHARPNESS, _HARD_SHARPNESS, _MIN_Z = 0.5, 0.85, 2
_MAX_GENE_FRACTION = 0.98
# The spacing of the lowest pooled values over that of the next ones is 1 at a limit, and about 3 in a tail.
_MAX_SPACING_RATIO, _MIN_TAIL_SIZE = 1.6, 25
_PRIOR_DOF = 5


@dataclass(frozen=True)
class HardLimits:
    gene_fraction: float = 0.0  # The fraction of the genes that have a hard limit.
    common_limit: float = np.nan

    @classmethod
    def fit(cls, values: Floats, censored_rates: Floats, within_sd: float = 0) -> Self:
        """A nonzero `within_sd`, the within-gene SD, enables the search for a limit common to all genes."""
        observed, expected, _ = _compute_sharpness(values, censored_rates)
        censored = ~np.isnan(observed) & (censored_rates >= _MIN_CENSORED_RATE)
        uncensored = ~np.isnan(observed) & (censored_rates < _MAX_UNCENSORED_RATE)
        # Right skew raises the sharpness of every gene.
        baseline = max(compute_median(observed[uncensored]), 0) if uncensored.sum() >= _MIN_GENES else 0
        relative = (observed[censored] - baseline) / expected[censored]
        median = margin = np.nan
        if len(relative) >= _MIN_GENES:
            lower_quartile, median, upper_quartile = np.quantile(relative, [0.25, 0.5, 0.75])
            margin = _MIN_Z * (upper_quartile - lower_quartile) / np.sqrt(len(relative))
        is_soft = median + margin < _SOFT_SHARPNESS
        if within_sd and not is_soft and _has_common_limit(values, censored_rates, within_sd):
            return cls(1.0, float(np.nanmin(values)))
        if median - margin > _SOFT_SHARPNESS:
            return cls(float(np.interp(median, (_SOFT_SHARPNESS, _HARD_SHARPNESS), (0, _MAX_GENE_FRACTION))))
        return cls()

    def compute_probabilities(self, values: Floats, censored_rates: Floats) -> Floats:
        """Return each gene's posterior probability of a hard limit."""
        if self.gene_fraction in (0, 1):
            return np.full(values.shape[1], self.gene_fraction)
        observed, expected, variance = _compute_sharpness(values, censored_rates)
        log_likelihood_ratio = (observed**2 - (observed - expected) ** 2) / (2 * variance)
        return expit(logit(self.gene_fraction) + np.nan_to_num(log_likelihood_ratio))

    def fit_normals(self, values: Floats, censored_rates: Floats, within_sd: float) -> tuple[Floats, ...]:
        """Return each gene's limit, and the mean and SD of the normal that it truncates at `censored_rates`."""
        limits = np.fmin(self.common_limit, np.fmin.reduce(values))
        z = ndtri(np.clip(censored_rates, 0.5 / len(values), 1 - 0.5 / len(values)))
        dof = np.count_nonzero(~np.isnan(values), axis=0) - (1 if np.isnan(self.common_limit) else 0)
        # The median is used because the values above a high limit have a long upper tail.
        sds = (compute_quantiles(values.T, 0.5) - limits) / (ndtri((1 + ndtr(z)) / 2) - z)
        sds = within_sd * np.maximum(sds / within_sd, 0.1) ** (dof / (dof + _PRIOR_DOF))
        return limits, limits - z * sds, sds


def _has_common_limit(values: Floats, censored_rates: Floats, within_sd: float) -> bool:
    """Whether the pooled values are truncated, at a level that the censored genes reach."""
    pooled = np.sort(values[~np.isnan(values)])
    n_tail = max(_MIN_TAIL_SIZE, len(pooled) // 300)
    if 10 * n_tail > len(pooled):
        return False
    if 2 * (pooled[n_tail] - pooled[0]) >= _MAX_SPACING_RATIO * (pooled[3 * n_tail] - pooled[n_tail]):
        return False
    censored = values[:, censored_rates >= _MIN_CENSORED_RATE]
    tolerance = within_sd * (0.1 + 3 / np.sqrt(np.count_nonzero(~np.isnan(censored), axis=0)))
    return compute_median((np.fmin.reduce(censored) - pooled[0]) / tolerance) < 1


def _compute_sharpness(values: Floats, censored_rates: Floats) -> Floats:
    """Return each gene's observed sharpness, its expectation under a hard limit, and its variance.

    Sharpness is the log of the gene's range over the range of its lowest eighth, minus the same for a normal.
    """
    counts, ordered = np.count_nonzero(~np.isnan(values), axis=0), np.sort(values, axis=0)
    # Tied minima indicate a substituted constant, not truncation.
    genes = np.flatnonzero((counts >= _MIN_VALUES) & (ordered[min(2, len(values) - 1)] > ordered[0]))
    counts = counts[genes]
    ranks = np.array([np.zeros_like(counts), np.maximum(2, counts // 8), counts * 9 // 10 - 1])
    rates = np.maximum(censored_rates[genes], 0)
    normal, truncated = (ndtri(rate + (1 - rate) * (ranks + 0.625) / (counts + 0.25)) for rate in (0, rates))
    observed, normal, truncated = (
        np.log((high - minimum) / (low - minimum))
        for minimum, low, high in (ordered[ranks, genes], normal, truncated)
    )
    result = np.full((3, values.shape[1]), np.nan)
    result[:, genes] = observed - normal, truncated - normal, polygamma(1, ranks[1]) + _NONNORMALITY_VARIANCE
    return result
