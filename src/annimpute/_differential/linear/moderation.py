"""Empirical-Bayes variances (Smyth 2004), with a trend, and robust to outlier genes (Phipson et al. 2016)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, fdtr, fdtrc, fdtri, polygamma

from annimpute._core.arrays import Floats, Indices, Mask

_MIN_RELATIVE_VARIANCE = 1e-5
_INFINITE_DF = 1e8
_WINSOR_QUANTILES = 0.05, 0.9
_LOWESS_SPAN, _LOWESS_BINS, _ROBUST_ITERATIONS = 0.4, 128, 3
_MIN_GENES_FOR_TREND = 30


class VariancePrior(NamedTuple):
    covariates: Sequence[Floats]
    """The prior variance is a smooth function of these."""
    robust: bool
    is_outlier: Mask
    """Outlier genes are on another scale, so they do not inform the prior, and keep their own variance."""


def moderate_variances(variance: Floats, df: Floats, settings: VariancePrior) -> tuple[Floats, Floats]:
    """Each gene's posterior variance and its degrees of freedom."""
    covariates, robust, is_outlier = settings
    training = np.flatnonzero((df > 0) & ~is_outlier)
    if len(training) < 3:
        return variance, np.where(df > 0, df, np.nan)
    min_variance = _MIN_RELATIVE_VARIANCE * (np.median(variance[training]) or 1)
    log_variances = np.log(np.maximum(variance[training], min_variance))
    covariates = covariates if len(training) >= _MIN_GENES_FOR_TREND else []
    prior, prior_df = _fit_prior_by_moments(log_variances, df, training, covariates)
    if robust and len(training) >= _MIN_GENES_FOR_TREND:
        equalized = _convert_to_max_df(log_variances, df[training], prior[training], prior_df[0])
        prior, prior_df = _fit_robust_prior(equalized, df, training, covariates)
    prior_df[is_outlier & (df > 0)] = 0
    posterior = (prior_df * prior + df * np.nan_to_num(variance)) / (prior_df + df)
    return posterior, np.minimum(prior_df + df, df.sum())


def _fit_prior_by_moments(
    log_variances: Floats, df: Floats, training: Indices, covariates: Sequence[Floats]
) -> tuple[Floats, Floats]:
    shapes, shape_index, counts = np.unique(df[training] / 2, return_inverse=True, return_counts=True)
    unbiased = log_variances - (digamma(shapes) - np.log(shapes))[shape_index]
    trend = _fit_trend(unbiased, training, covariates, len(df), iterations=0)
    excess_variance = np.var(unbiased - trend[training], ddof=1) - counts @ polygamma(1, shapes) / len(
        training
    )
    if excess_variance <= 2 / _INFINITE_DF:
        prior = np.exp(trend) if covariates else np.full(len(df), np.exp(log_variances).mean())
        return prior, np.full(len(df), _INFINITE_DF)
    log_shape = brentq(
        lambda x: polygamma(1, np.exp(x)) - excess_variance, -10, np.log(_INFINITE_DF), xtol=1e-12
    )
    shape = np.exp(log_shape)
    return np.exp(trend + digamma(shape) - np.log(shape)), np.full(len(df), 2 * shape)


def _convert_to_max_df(log_variances: Floats, df: Floats, prior: Floats, prior_df: float) -> Floats:
    """The log variances that would lie at the same quantiles if every gene had the largest df."""
    log_ratios, grid = log_variances - np.log(prior), np.sinh(np.linspace(-3.2, 2.5, 40))
    for gene_df in np.unique(df)[:-1]:
        probabilities = fdtr(gene_df, prior_df, np.exp(grid))
        usable = (probabilities > 1e-12) & (probabilities < 1 - 1e-12)
        shifts = np.log(fdtri(df.max(), prior_df, probabilities[usable])) - grid[usable]
        log_ratios[df == gene_df] += np.interp(log_ratios[df == gene_df], grid[usable], shifts)
    return log_ratios + np.log(prior)


def _fit_robust_prior(
    log_variances: Floats, df: Floats, training: Indices, covariates: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Matches winsorised moments to those of log F. A gene with an outlier variance gets a weaker prior."""
    max_df, (low, high) = df[training].max(), _WINSOR_QUANTILES
    trend = _fit_trend(log_variances, training, covariates, len(df), _ROBUST_ITERATIONS)
    residuals = log_variances - trend[training]
    winsorized = np.clip(residuals, *np.quantile(residuals, _WINSOR_QUANTILES))
    nodes, node_weights = np.polynomial.legendre.leggauss(16)
    probabilities = np.r_[low, low + (high - low) * (nodes + 1) / 2, high]
    weights = np.r_[low, (high - low) * node_weights / 2, 1 - high]

    def compute_moments(prior_df: float) -> tuple[float, float]:
        quantiles = np.log(fdtri(max_df, prior_df, probabilities))
        return weights @ quantiles, weights @ (quantiles - weights @ quantiles) ** 2

    def compute_excess(log_df: float) -> float:
        return compute_moments(np.exp(log_df))[1] - winsorized.var(ddof=1)

    lower, upper = np.log([0.2, 1e4])
    if compute_excess(upper) > 0:
        common_df = np.exp(upper)
    else:
        common_df = np.exp(
            lower if compute_excess(lower) < 0 else brentq(compute_excess, lower, upper, xtol=1e-4)
        )
    trend += winsorized.mean() - compute_moments(common_df)[0]

    ratios = np.exp(log_variances - trend[training])
    order = np.argsort(-ratios)
    p_values = np.maximum(fdtrc(max_df, common_df, ratios[order]), 1e-300)
    p_inlier = np.minimum(p_values * len(order) / (np.arange(len(order)) + 0.5), 1)
    outlier_df = common_df
    for _ in range(2):  # Toward the prior under which the largest variance is the median one.
        outlier_df *= np.log(0.5) / np.log(np.clip(fdtrc(max_df, outlier_df, ratios.max()), 1e-300, 0.5))
    gene_df = p_inlier * common_df + (1 - p_inlier) * outlier_df
    # A larger variance never gets a stronger prior.
    running_means = np.cumsum(gene_df) / np.arange(1, len(gene_df) + 1)
    gene_df[: running_means.argmin() + 1] = running_means.min()
    prior_df = np.full(len(df), common_df)
    prior_df[training[order]] = np.maximum.accumulate(gene_df)
    return np.exp(trend), prior_df


def _fit_trend(
    values: Floats, training: Indices, covariates: Sequence[Floats], gene_count: int, iterations: int
) -> Floats:
    """For every gene, a sum of smooth curves, each fitted to the residuals of the earlier ones."""
    trend = np.full(gene_count, values.mean())
    for covariate in covariates:
        if np.ptp(covariate[training]) > 0:
            trend += np.interp(
                covariate, *_fit_lowess(covariate[training], values - trend[training], iterations)
            )
    return trend


def _fit_lowess(x: Floats, y: Floats, iterations: int) -> tuple[Floats, Floats]:
    """Cleveland's (1979) local regression, evaluated at the means of narrow bins, which makes the cost linear."""
    bins = np.rint((x - x.min()) / np.ptp(x) * _LOWESS_BINS).astype(int)
    bins = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]
    counts = np.bincount(bins)
    knots = np.bincount(bins, x) / counts
    offsets = knots - knots[:, None]
    by_distance = np.argsort(abs(offsets), axis=1)
    span_ends = (counts[by_distance].cumsum(axis=1) >= _LOWESS_SPAN * len(x)).argmax(axis=1)
    radii = abs(knots[by_distance[np.arange(len(knots)), span_ends]] - knots) + np.ptp(x) / (2 * _LOWESS_BINS)
    tricube = np.maximum(1 - (abs(offsets) / radii[:, None]) ** 3, 0) ** 3
    robustness = np.ones(len(x))
    for _ in range(iterations + 1):
        weights = tricube * (np.bincount(bins, robustness) + 1e-9)
        weighted_y = tricube * np.bincount(bins, robustness * y)
        total_weight = weights.sum(axis=1)
        mean_offset = (weights * offsets).sum(axis=1) / total_weight
        centered = offsets - mean_offset[:, None]
        x_squares = (weights * centered**2).sum(axis=1) + 1e-4 * total_weight * radii**2
        slopes = (weighted_y * centered).sum(axis=1) / x_squares
        curve = weighted_y.sum(axis=1) / total_weight - slopes * mean_offset
        residuals = abs(y - curve[bins])
        robustness = np.maximum(1 - (residuals / (6 * np.median(residuals) + 1e-12)) ** 2, 0) ** 2
    return knots, curve
