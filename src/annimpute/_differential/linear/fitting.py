"""Each gene's contrasts with their moderated standard errors, from one matrix or pooled over imputations."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from annimpute._core.arrays import Floats, Mask
from annimpute._core.blocks import map_feature_blocks
from annimpute._core.threads import Pool
from annimpute._differential.linear.evidence import Estimates
from annimpute._differential.linear.least_squares import LeastSquaresFit
from annimpute._differential.linear.moderation import VariancePrior, moderate_variances
from annimpute._differential.linear.regression import Regression

_NUMBERS_PER_BLOCK = 500_000


class ModeratedFit(NamedTuple):
    estimates: list[Estimates]
    """One for each contrast."""
    residual_sd: Floats
    f_test: Floats
    """Two rows: the moderated F of all contrasts together, and its p-value."""


def fit_contrasts(data: Regression, prior: VariancePrior, pool: Pool) -> ModeratedFit:
    if not data.draws:
        return _fit_values(data.values, data, prior, pool)
    draws = (np.where(np.isnan(data.values), np.nan, draw) for draw in data.draws)
    return pool_imputations([_fit_values(draw, data, prior, pool) for draw in draws])


def _fit_values(values: Floats, data: Regression, prior: VariancePrior, pool: Pool) -> ModeratedFit:
    model, class_count = data.model, len(data.design.classes)
    contrasts = [contrast.weights for contrast in data.contrasts]

    def fit_block(block: Floats, _: slice) -> Floats:
        fit, weights = model.fit(block), contrasts
        if len(contrasts) > 1 and class_count:
            has_values = ~np.isnan(block).T @ model.matrix[:, :class_count] > 0
            weights = [_restrict_rest(contrast, has_values) for contrast in contrasts]
        changes, variances = zip(*map(fit.estimate_contrast, weights), strict=True)
        joint = (
            _sum_contrast_squares(fit, weights, changes)
            if len(weights) > 1
            else np.full((2, len(fit.df)), np.nan)
        )
        return np.array([fit.variance, fit.df, *joint, *changes, *variances])

    size = max(16, _NUMBERS_PER_BLOCK // (len(values) + model.matrix.shape[1] ** 2))
    variance, df, sum_of_squares, rank, *rows = np.hstack(map_feature_blocks(fit_block, values, size, pool))
    variance, df = moderate_variances(variance, df, prior)
    variance = np.maximum(variance, 1e-300)
    pairs = zip(rows[: len(contrasts)], rows[len(contrasts) :], strict=True)
    estimates = [Estimates(change, np.sqrt(variance * unscaled), df) for change, unscaled in pairs]
    f = sum_of_squares / rank / variance
    return ModeratedFit(estimates, np.sqrt(variance), np.array([f, fdtrc(rank, df, f)]))


def _restrict_rest(weights: Floats, has_values: Mask) -> Floats:
    """Weights for each gene, with "the rest" as the classes in which it was measured."""
    if np.count_nonzero(weights < 0) < 2:
        return weights
    rest = np.pad(has_values, ((0, 0), (0, len(weights) - has_values.shape[1]))) & (weights < 0)
    rest_counts = rest.sum(axis=1, keepdims=True)
    return np.where(rest_counts > 0, weights.clip(0) - rest / rest_counts.clip(1), weights)


def _sum_contrast_squares(fit: LeastSquaresFit, weights: list[Floats], changes: tuple[Floats, ...]) -> Floats:
    """Two rows: the sum of squares of the contrasts that a gene can estimate, and their rank."""
    is_estimable = ~np.isnan(changes).T
    contrasts = np.stack([np.broadcast_to(row, fit.coefficients.shape) for row in weights], axis=1)
    contrasts = contrasts * is_estimable[:, :, None]
    covariance = contrasts @ fit.inverse @ contrasts.transpose(0, 2, 1)
    sds = np.sqrt(np.where(is_estimable, np.einsum("gii->gi", covariance), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / sds[:, None] / sds[:, :, None])
    is_nonzero = eigenvalues > 1e-8
    projections = np.einsum("gi,gij->gj", np.nan_to_num(np.transpose(changes)) / sds, eigenvectors)
    sum_of_squares = (projections**2 / np.where(is_nonzero, eigenvalues, np.inf)).sum(axis=1)
    return np.array([sum_of_squares, np.where(is_nonzero.any(axis=1), is_nonzero.sum(axis=1), np.nan)])


def pool_imputations(fits: list[ModeratedFit]) -> ModeratedFit:
    """By Rubin's rules, with Barnard and Rubin's (1999) degrees of freedom."""
    pooled = []
    for estimates in zip(*(fit.estimates for fit in fits), strict=True):
        changes, errors, dfs = np.array(estimates).transpose(1, 0, 2)
        between_variance, complete_df = (1 + 1 / len(fits)) * changes.var(axis=0, ddof=1), dfs.mean(axis=0)
        total_variance = np.mean(errors**2, axis=0) + between_variance
        missing_information = between_variance / total_variance
        correction = np.where(missing_information > 1e-9, (complete_df + 1) / (complete_df + 3), 1)
        observed_df = complete_df * (1 - missing_information) * correction
        df = 1 / (missing_information**2 / (len(fits) - 1) + 1 / observed_df)
        pooled.append(Estimates(changes.mean(axis=0), np.sqrt(total_variance), df))
    residual_sd = np.mean([fit.residual_sd for fit in fits], axis=0)
    return ModeratedFit(pooled, residual_sd, np.full_like(fits[0].f_test, np.nan))
