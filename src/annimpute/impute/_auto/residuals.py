"""Predictors of a missing value's residual from other genes, which the mixtures assume to be independent.

A gene's residuals correlate with those of its most correlated neighbours (such as its other probes), and often with
those of the genes at fixed lags in the matrix (printing order, or genomic position).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import fft

from annimpute._core import cholesky
from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.compiled import compile_kernel
from annimpute._core.distances import find_most_correlated
from annimpute.impute._auto.ensemble import EnsemblePrediction, EnsembleTrainer

# These were tuned on randomly held-out cells of the accuracy panel.
_MAX_LAG, _MAX_LAG_COUNT, _MIN_LAG_Z, _LAG_RIDGE = 256, 20, 4.5, 0.05
_N_NEIGHBORS, _NEIGHBOR_RIDGES, _SIMILARITY_EXPONENT = 24, (0.4, 3.0), 12
_WHITENING_RIDGE = 0.3
_OUTLIER_THRESHOLDS = (0, 1.5)


class StandardizedResiduals(NamedTuple):
    scores: Floats  # Genes × samples: the residuals over `scales`, with unit variance by sample and by gene.
    scales: Floats
    profiles: Floats  # Whitened unit vectors, whose correlations the mixtures do not explain.


class ResidualStandardizer(NamedTuple):
    sample_sds: Floats
    mean: Floats
    whitening: Floats

    def transform(self, prediction: EnsemblePrediction, missing: Mask) -> StandardizedResiduals:
        scores = prediction.residuals / self.sample_sds
        counts = (~missing).sum(axis=1, keepdims=True, dtype=np.float32)
        gene_sds = np.sqrt(((scores**2).sum(axis=1, keepdims=True) + 2) / (counts + 2))
        deviations = prediction.completed - self.mean
        profiles = (deviations - deviations.mean(axis=1, keepdims=True)) @ self.whitening
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + np.float32(1e-12)
        return StandardizedResiduals(scores / gene_sds, gene_sds * self.sample_sds, profiles)


class PredictedGenes(NamedTuple):
    rows: Indices  # The sorted indices of these genes in the matrix.
    missing: Mask
    prediction: EnsemblePrediction
    residuals: StandardizedResiduals


@dataclass(frozen=True)
class ResidualPredictors:
    standardizer: ResidualStandardizer
    slopes: Floats  # Column j is the regression of sample j on the others.
    lags: Indices
    lag_weights: Floats  # Lags × samples.
    donor_rows: Indices
    donors: StandardizedResiduals

    @classmethod
    def fit(cls, trainer: EnsembleTrainer, rows: Indices, donors: Indices) -> tuple[Self, PredictedGenes]:
        """The training genes are at `rows` of the matrix. `donors` indexes the training genes."""
        root, missing, prediction = trainer.root, trainer.missing.mask, trainer.predict_training_genes()
        precision, mean = root.components.precisions[0], root.components.means[0]
        sds = np.sqrt((prediction.residuals**2).sum(axis=0) / ((~missing).sum(axis=0) + 1e-9) + 1e-12)
        eigenvalues, eigenvectors = np.linalg.eigh(root.centering.inflate_covariance(root.covariances[0]))
        ridge = _WHITENING_RIDGE * np.median(1 / np.diag(precision))
        whitening = eigenvectors / np.sqrt(np.maximum(eigenvalues, 0) + ridge)
        standardizer = ResidualStandardizer(sds.astype(np.float32), mean, whitening.astype(np.float32))
        residuals = standardizer.transform(prediction, missing)
        slopes = (np.eye(len(precision)) - precision / np.diag(precision)).astype(np.float32)
        lags, lag_weights = _fit_lags(residuals.scores)
        donor_residuals = StandardizedResiduals(*(array[donors] for array in residuals))
        model = cls(standardizer, slopes, lags, lag_weights, donor_rows=rows[donors], donors=donor_residuals)
        return model, PredictedGenes(rows, missing, prediction, residuals)

    def predict(self, predicted: PredictedGenes, targets: Indices, cells: Mask) -> Floats:
        """Return cells × predictors. `targets` indexes `predicted`, and `cells` is targets × samples."""
        rows, _, prediction, residuals = predicted
        scores, scales, profiles = (array[targets] for array in residuals)
        lag_scores = np.zeros_like(scores)
        for lag, weights in zip(self.lags, self.lag_weights, strict=True):
            for lagged_rows in (rows[targets] - lag, rows[targets] + lag):
                indices = _find_indices(rows, lagged_rows)
                lag_scores += residuals.scores[indices] * weights * (indices >= 0)[:, None]
        self_indices = _find_indices(self.donor_rows, rows[targets])
        neighbors = find_most_correlated(profiles, self.donors.profiles, _N_NEIGHBORS, self_indices)
        neighbor_scores = _combine_neighbors(profiles, neighbors, self.donors, np.array(_NEIGHBOR_RIDGES))
        # These predictors limit the influence of an outlying cell on the gene's other samples.
        excesses = [(scores - scores.clip(-limit, limit)) * scales for limit in _OUTLIER_THRESHOLDS]
        outlier_effects = [excess @ self.slopes for excess in excesses]
        nonlinear_effect = prediction.completed[targets] - prediction.root_completed[targets]
        predictors = [lag_scores * scales, *(neighbor_scores * scales), *outlier_effects, nonlinear_effect]
        return np.stack([predictor[cells] for predictor in predictors], axis=1).astype(float)


def _find_indices(sorted_rows: Indices, rows: Indices) -> Indices:
    """Return the index of each of `rows` in `sorted_rows`, or -1."""
    indices = np.minimum(np.searchsorted(sorted_rows, rows), len(sorted_rows) - 1)
    return np.where(sorted_rows[indices] == rows, indices, -1)


def _fit_lags(scores: Floats) -> tuple[Indices, Floats]:
    """Return the lags at which `scores` are significantly autocorrelated, and their weights in each sample."""
    n_genes = len(scores)
    max_lag, fft_length = min(_MAX_LAG, n_genes // 4), fft.next_fast_len(n_genes + 2 * _MAX_LAG)
    power_spectra = np.abs(fft.rfft(scores, fft_length, axis=0)) ** 2
    autocovariances = fft.irfft(power_spectra, fft_length, axis=0)[: 2 * max_lag + 1]
    correlations = autocovariances / (autocovariances[0] + 1e-12)
    pooled = correlations.mean(axis=1, dtype=float)
    lags = 1 + np.argsort(-pooled[1 : max_lag + 1])[:_MAX_LAG_COUNT]
    lags = lags[pooled[lags] > _MIN_LAG_Z / np.sqrt(scores.size)]
    # Each sample's autocorrelation is shrunk toward the pooled one, as in the James–Stein estimator.
    deviations = correlations - pooled[:, None]
    reliability = max(0, 1 - 1.3 / (n_genes * np.mean(deviations[lags] ** 2) + 1e-12)) if len(lags) else 0
    shrunk = pooled[:, None] + reliability * deviations
    systems = (shrunk[np.abs(lags[:, None] - lags)] + shrunk[lags[:, None] + lags]).transpose(2, 0, 1)
    weights = np.linalg.solve(systems + _LAG_RIDGE * np.eye(len(lags)), shrunk[lags].T[:, :, None])
    return lags, weights[:, :, 0].T.astype(np.float32)


@compile_kernel
def _combine_neighbors(
    profiles: Floats, neighbors: Indices, donors: StandardizedResiduals, ridges: Floats
) -> Floats:
    """Return weighted sums of the neighbours' scores: one per ridge regression of the profiles, and one more."""
    result = np.zeros((len(ridges) + 1, len(profiles), donors.scores.shape[1]), np.float32)
    size = neighbors.shape[1]
    system, weights, similarities = np.empty((size, size)), np.empty(size), np.empty(size)
    stacked = np.empty((size + 1, profiles.shape[1]), np.float32)
    for gene in range(len(profiles) if size else 0):
        for row in range(size + 1):
            source = donors.profiles[neighbors[gene, row]] if row < size else profiles[gene]
            for sample in range(len(source)):
                stacked[row, sample] = source[sample]
        gram = np.dot(stacked, stacked.T)
        for predictor in range(len(ridges) + 1):
            if predictor < len(ridges):
                for row in range(size):
                    weights[row] = gram[size, row]
                    for column in range(row + 1):
                        system[row, column] = gram[row, column]
                    system[row, row] += ridges[predictor]
                cholesky.factorize_in_place(system, size)
                cholesky.solve_in_place(system, size, weights)
            else:  # The last predictor uses only the nearest neighbours, and only if they are highly correlated.
                total = 1e-30
                for row in range(size):
                    similarities[row] = max(gram[size, row], 0.0)
                    total += similarities[row] ** _SIMILARITY_EXPONENT
                for row in range(size):
                    weights[row] = similarities[row] ** (_SIMILARITY_EXPONENT + 3) / total
            for row in range(size):
                weight, source = np.float32(weights[row]), donors.scores[neighbors[gene, row]]
                for sample in range(len(source)):
                    result[predictor, gene, sample] += weight * source[sample]
    return result
