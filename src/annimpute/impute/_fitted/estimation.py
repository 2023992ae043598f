"""Estimating a `FactorModel` from an imputed reference, with its shrinkage and intervals cross-validated.

Matrices are samples × genes. The constants were chosen on held-out samples of seven real cohorts.
"""

from typing import NamedTuple

import numpy as np

from annimpute._core import arrays
from annimpute._core.arrays import Z_90, Floats, Indices, Mask, compute_quantiles, subsample_indices
from annimpute._core.distances import find_most_correlated
from annimpute._core.threads import Pool
from annimpute.impute._fitted.factors import MAX_Z_SCORE, FactorModel, ResidualModel

FOLD_COUNT = 5
_FOLDS = [np.s_[first::FOLD_COUNT] for first in range(FOLD_COUNT)]
_MAX_FACTORS = 150
_RIDGES = 2.0 ** np.arange(-2, 8)
_TUNING_GENE_COUNT, _CALIBRATION_GENE_COUNT = 2000, 600
_NEIGHBOR_COUNT, _NEIGHBOR_RIDGE, _RIDGE_EXPONENT = 20, 4, 8
_MAX_SEARCH_OPERATIONS, _MIN_DONORS = 1e12, 2000  # The operations are genes × donors × samples.
_PRIOR_SAMPLE_COUNT = 4


class _FoldFit(NamedTuple):
    """A fit without one fold of the samples, and their normal equations without each fold of the genes."""

    means: Floats
    loadings: Floats
    grams: Floats
    projections: Floats

    def predict(self, ridge: float, genes: Indices) -> Floats:
        factors = np.linalg.solve(self.grams + ridge * np.eye(self.grams.shape[1]), self.projections)
        predictions = np.empty((factors.shape[2], len(genes)), np.float32)
        for fold, fold_factors in enumerate(factors):
            in_fold = genes % FOLD_COUNT == fold
            predictions[:, in_fold] = (self.loadings[genes[in_fold]] @ fold_factors).T
        return predictions + self.means[genes]


def fit_factor_model(
    values: Floats, imputed_mask: Mask, rank: int | None, use_neighbors: bool, offset_sd: float, pool: Pool
) -> tuple[FactorModel, Floats, Floats]:
    """Return the model, each cell's cross-validated error, and each sample's distances, as in its `predict`.

    `offset_sd` is the prior standard deviation of a shift of a whole sample.
    """
    n_samples, n_genes = values.shape
    means = values.mean(axis=0)
    deviations = (values - means).astype(np.float32)
    variances = deviations.var(axis=0, dtype=float)
    variances = np.maximum(variances, 1e-12 * (np.median(variances) or variances.max() or 1))
    initial_rank = max(1, min(n_samples, n_genes) // 6)
    initial_loadings = _compute_loadings(deviations, _add_floor(variances, variances), initial_rank)
    unexplained = np.maximum(variances - (initial_loadings**2).sum(axis=1), 0)
    noise = _add_floor(unexplained + 0.05 * variances, variances)
    # With fewer factors than half the samples, no sample's row lies in the span of the loadings.
    n_factors = min((n_samples - 1) // 2, n_genes, _MAX_FACTORS if rank is None else rank)
    offset_loadings = np.full((n_genes, int(offset_sd > 0)), offset_sd, np.float32)

    def fit_fold(held_out: slice) -> _FoldFit:
        training = np.delete(deviations, held_out, axis=0)
        fold_means = training.mean(axis=0)
        loadings = np.hstack([_compute_loadings(training - fold_means, noise, n_factors), offset_loadings])
        projections = _project_without_folds(loadings, deviations[held_out] - fold_means, noise)
        grams = _project_without_folds(loadings, loadings.T, noise)
        return _FoldFit(fold_means, loadings, grams, projections)

    fold_fits = pool.map(fit_fold, _FOLDS, "factors")

    def compute_errors(ridge: float, genes: Indices) -> Floats:
        errors = np.empty((n_samples, len(genes)), np.float32)
        for held_out, fold_fit in zip(_FOLDS, fold_fits, strict=True):
            errors[held_out] = deviations[held_out][:, genes] - fold_fit.predict(ridge, genes)
        return errors

    def compute_loss(ridge: float) -> float:
        genes = subsample_indices(n_genes, _TUNING_GENE_COUNT)
        squares = np.where(imputed_mask[:, genes], np.nan, compute_errors(ridge, genes)) ** 2
        return float(np.nansum(np.log(arrays.compute_column_means(squares) + 1e-6 * variances[genes])))

    ridge = float(min(_RIDGES, key=compute_loss))
    errors = compute_errors(ridge, np.arange(n_genes))
    measured_errors = np.where(imputed_mask, np.nan, errors)
    loadings = np.hstack([_compute_loadings(deviations, noise, n_factors), offset_loadings])
    n_neighbors = _NEIGHBOR_COUNT if use_neighbors else 0
    residuals = _fit_residual_model(measured_errors, noise, np.arange(n_genes), n_neighbors, pool)
    baselines = np.empty(n_genes, np.float32)
    for genes, gram in zip(_FOLDS, _project_without_folds(loadings, loadings.T, noise), strict=True):
        covariance = np.linalg.inv(gram + ridge * np.eye(len(gram)))
        baselines[genes] = ridge * np.einsum("ij,ij->i", loadings[genes] @ covariance, loadings[genes])
    sds = np.sqrt(np.maximum(variances, residuals.variances))
    sd_inflation = _calibrate_sd_inflation(measured_errors, noise, n_neighbors, pool)
    measured_deviations = np.where(imputed_mask, np.nan, deviations)
    z_scores = measured_deviations / sds, measured_errors / np.sqrt(residuals.variances)
    distances = np.transpose([compute_quantiles(abs(scores), 0.5) for scores in z_scores])
    sds, noise = sds.astype(np.float32), noise.astype(np.float32)
    model = FactorModel(means, sds, loadings, noise, ridge, residuals, baselines, sd_inflation)
    return model, errors, distances


def _add_floor(variances: Floats, total_variances: Floats) -> Floats:
    """The floor limits the weight of a low-variance gene, and `total_variances` caps it for one in small units."""
    return variances + np.minimum(0.1 * np.median(variances), total_variances)


def _compute_loadings(centered: Floats, noise: Floats, rank: int) -> Floats:
    """Return the leading principal axes of the noise-scaled genes, times the factors' standard deviations."""
    noise_sds = np.sqrt(noise).astype(np.float32)
    scaled = centered / noise_sds
    if len(scaled) <= scaled.shape[1]:
        eigenvectors = np.linalg.eigh((scaled @ scaled.T).astype(float))[1]
        loadings = centered.T @ eigenvectors[:, ::-1][:, :rank].astype(np.float32)
    else:
        eigenvalues, eigenvectors = np.linalg.eigh((scaled.T @ scaled).astype(float))
        axes = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        loadings = noise_sds[:, None] * axes[:, ::-1][:, :rank]
    return (loadings / np.sqrt(len(centered))).astype(np.float32)


def _project_without_folds(loadings: Floats, rows: Floats, noise: Floats) -> Floats:
    """Return the precision-weighted products of `loadings` and `rows`, without each fold of the genes in turn."""
    products = np.array([(loadings[genes].T / noise[genes]) @ rows[:, genes].T for genes in _FOLDS])
    return products.sum(axis=0) - products


def _fit_residual_model(
    errors: Floats, noise: Floats, targets: Indices, n_neighbors: int, pool: Pool
) -> ResidualModel:
    """Only the genes in `targets` get neighbours."""
    n_samples, n_genes = errors.shape
    counts, squares = np.count_nonzero(~np.isnan(errors), axis=0), np.nansum(errors**2, axis=0, dtype=float)
    ratio = np.nan_to_num(arrays.compute_median((squares / noise)[counts > 0] / counts[counts > 0])) or 1
    variances = (squares + _PRIOR_SAMPLE_COUNT * ratio * noise) / (counts + _PRIOR_SAMPLE_COUNT)
    z_scores = np.nan_to_num(errors / np.sqrt(variances)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    profiles = np.ascontiguousarray((z_scores / (np.linalg.norm(z_scores, axis=0) + 1e-12)).T, np.float32)
    donors = subsample_indices(n_genes, max(_MIN_DONORS, int(_MAX_SEARCH_OPERATIONS / errors.size)))
    donor_profiles, donor_rows = profiles[donors], np.full(n_genes, -1)
    donor_rows[donors] = np.arange(len(donors))
    k = min(n_neighbors, len(donors) - 1)
    neighbors, weights = np.zeros((n_genes, k), np.int32), np.zeros((n_genes, k), np.float32)
    explained_fractions = np.zeros(n_genes, np.float32)
    # A neighbour's penalty falls as its correlation exceeds the largest that is expected among unrelated donors.
    null_correlation = np.tanh(np.sqrt(2 * np.log(len(donors) + 1) / n_samples))

    def regress_block(block: slice) -> None:
        genes = targets[block]
        neighbors[genes] = donors[find_most_correlated(profiles[genes], donor_profiles, k, donor_rows[genes])]
        inputs = profiles[neighbors[genes]]
        correlations = (inputs @ profiles[genes, :, None]).astype(float)
        evidence = (np.maximum(correlations, 0) / null_correlation) ** _RIDGE_EXPONENT
        penalties = np.eye(k) * (_NEIGHBOR_RIDGE / (evidence + 1e-6) + 0.01)
        slopes = np.linalg.solve(inputs @ inputs.transpose(0, 2, 1) + penalties, correlations)
        weights[genes] = slopes[:, :, 0]
        explained_fractions[genes] = (slopes * correlations).sum(axis=(1, 2)).clip(0, 0.95)

    pool.map(regress_block, arrays.split_range(len(targets) if k else 0, 256), "neighbours")
    return ResidualModel(variances.astype(np.float32), neighbors, weights, explained_fractions)


def _calibrate_sd_inflation(errors: Floats, noise: Floats, n_neighbors: int, pool: Pool) -> float:
    """Return the factor on standard deviations that gives 90% intervals their coverage in held-out samples."""
    targets, z_scores = subsample_indices(errors.shape[1], _CALIBRATION_GENE_COUNT), []
    for held_out in _FOLDS:
        training = np.delete(errors, held_out, axis=0)
        residuals = _fit_residual_model(training, noise, targets, n_neighbors, pool)
        for sample in errors[held_out]:
            means, variances = residuals.predict(sample / np.sqrt(residuals.variances), targets)
            z_scores.append(abs(sample[targets] - means) / np.sqrt(variances))
    return float(np.nan_to_num(compute_quantiles(np.concatenate(z_scores)[None], 0.9)[0], nan=Z_90)) / Z_90
