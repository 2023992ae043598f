"""Weighted least squares for every gene at once, over its measured values. Matrices are samples × genes."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, subsample_indices
from annimpute._core.compiled import compile_kernel

_ALIASING_TOLERANCE = 1e-9  # The fraction of a column's squared norm that earlier columns must leave.
_ESTIMABILITY_TOLERANCE = 1e-6
_MAX_TRAINING_GENES, _MIN_TRAINING_GENES = 3000, 50
_WEIGHT_ITERATIONS, _PRIOR_GENE_COUNT = 2, 100
_TOLERATED_LOG_VARIANCE = 0.5  # Over the median sample's.


class LeastSquaresFit(NamedTuple):
    """Every array has a row for each gene. The coefficient of an aliased column is 0."""

    coefficients: Floats
    inverse: Floats
    """The inverse of the normal matrix, with zeros for aliased columns."""
    null_space: Floats
    """Its columns span the combinations that cannot be estimated."""
    variance: Floats
    df: Floats
    log_determinant: Floats
    """The terms of the restricted likelihood that do not contain the variance."""

    def estimate_contrast(self, weights: Floats) -> tuple[Floats, Floats]:
        """The estimates, or NaN, and their unscaled variances. Each gene may have its own `weights`."""
        weights = np.broadcast_to(weights, self.coefficients.shape)
        is_estimable = (abs(np.einsum("gi,gij->gj", weights, self.null_space)) < _ESTIMABILITY_TOLERANCE).all(
            axis=1
        )
        unscaled = np.einsum("gi,gij,gj->g", weights, self.inverse, weights)
        estimate = np.where(
            is_estimable & (unscaled > 0), np.einsum("gi,gi->g", weights, self.coefficients), np.nan
        )
        return estimate, np.where(unscaled > 0, unscaled, np.nan)


@dataclass(frozen=True)
class LinearModel:
    matrix: Floats
    sample_weights: Floats
    subjects: Indices | None = None
    correlation: float = 1.0
    """The correlation within a subject. At 1, each subject has a fixed effect."""

    def fit(self, values: Floats) -> LeastSquaresFit:
        matrix, (sample_count, size) = self.matrix, self.matrix.shape
        is_measured = ~np.isnan(values)
        weights = is_measured * self.sample_weights[:, None]
        values = np.where(is_measured, values, 0).astype(float, copy=False)
        weighted_values = weights * values
        # For each gene, the cross-products of the model's columns and then the values.
        products = np.empty((values.shape[1], size + 1, size + 1))
        column_pairs = (matrix[:, :, None] * matrix[:, None]).reshape(sample_count, -1)
        products[:, :-1, :-1] = (weights.T @ column_pairs).reshape(-1, size, size)
        products[:, :-1, -1] = products[:, -1, :-1] = weighted_values.T @ matrix
        products[:, -1, -1] = np.einsum("sg,sg->g", weighted_values, values)
        min_pivots = _ALIASING_TOLERANCE * np.einsum("gii->gi", products)
        df, log_determinant = is_measured.sum(axis=0, dtype=float), np.zeros(values.shape[1])
        ridge = 1 / self.correlation - 1
        for subject in [] if self.subjects is None else np.unique(self.subjects):
            rows = self.subjects == subject
            total_weight = weights[rows].sum(axis=0)
            sums = np.column_stack([weights[rows].T @ matrix[rows], weighted_values[rows].sum(axis=0)])
            _subtract_outer_products(products, sums, np.maximum(total_weight + ridge, 1e-300))
            if ridge:
                log_determinant += np.log1p(total_weight / ridge)
            else:
                df -= total_weight > 0
        is_swept = _sweep_columns(products, min_pivots, log_determinant)
        df -= is_swept.sum(axis=1)
        swept = np.where(is_swept[:, :, None], products[:, :-1, :-1], 0)
        inverse, null_space = -swept * is_swept[:, None], (np.eye(size) - swept) * ~is_swept[:, None]
        variance = np.maximum(products[:, -1, -1], 0) / np.where(df > 0, df, np.nan)
        return LeastSquaresFit(
            products[:, :-1, -1] * is_swept, inverse, null_space, variance, df, log_determinant
        )

    def estimate_correlation(self, values: Floats) -> Self:
        """One correlation for all genes, by restricted maximum likelihood (after Smyth et al. 2005)."""
        from scipy.optimize import minimize_scalar

        training = values[:, subsample_indices(values.shape[1], _MAX_TRAINING_GENES)]

        def compute_deviance(correlation: float) -> float:
            fit = replace(self, correlation=correlation).fit(training)
            return float(np.nansum(fit.df * np.log(fit.variance + 1e-12) + fit.log_determinant))

        optimum = minimize_scalar(compute_deviance, bounds=(0.01, 0.99), options={"xatol": 0.005})
        return replace(self, correlation=float(optimum.x))

    def estimate_sample_weights(self, values: Floats) -> Self:
        """From each sample's fraction of the squared residuals, over many genes (after Ritchie et al. 2006)."""
        training, model = values[:, subsample_indices(values.shape[1], _MAX_TRAINING_GENES)], self
        if self.subjects is not None or training.shape[1] < _MIN_TRAINING_GENES:
            return self
        for _ in range(_WEIGHT_ITERATIONS):
            fit, weights = model.fit(training), model.sample_weights[:, None]
            leverages = weights * np.einsum("si,gis->sg", self.matrix, fit.inverse @ self.matrix.T)
            usable = ~np.isnan(training) & (fit.df > 1) & (fit.variance > 1e-12)
            with np.errstate(divide="ignore", invalid="ignore"):
                squares = weights * (training - self.matrix @ fit.coefficients.T) ** 2 / fit.variance
            observed, expected = (
                terms.sum(axis=1, where=usable) + _PRIOR_GENE_COUNT for terms in (squares, 1 - leverages)
            )
            updated = model.sample_weights * expected / observed
            model = replace(model, sample_weights=updated / np.exp(np.log(updated).mean()))
        # Samples that share a latent factor look precise, so only clearly noisy ones lose weight.
        log_variances = np.log(np.median(model.sample_weights) / model.sample_weights)
        return replace(self, sample_weights=np.exp(-np.maximum(log_variances - _TOLERATED_LOG_VARIANCE, 0)))


@compile_kernel
def _subtract_outer_products(products: Floats, vectors: Floats, divisors: Floats) -> None:
    for gene in range(len(products)):
        for row in range(products.shape[1]):
            for column in range(products.shape[1]):
                products[gene, row, column] -= vectors[gene, row] * vectors[gene, column] / divisors[gene]


@compile_kernel
def _sweep_columns(products: Floats, min_pivots: Floats, log_determinant: Floats) -> Mask:
    """The sweep operator (Goodnight 1979) on each column but the last, unless earlier ones explain it."""
    size = products.shape[1]
    is_swept, pivot_row = np.zeros((len(products), size - 1), dtype=np.bool_), np.empty(size)
    for gene in range(len(products)):
        for index in range(size - 1):
            pivot = products[gene, index, index]
            if pivot <= min_pivots[gene, index]:
                continue
            is_swept[gene, index] = True
            log_determinant[gene] += np.log(pivot)
            for row in range(size):
                pivot_row[row] = products[gene, index, row]
            for row in range(size):
                for column in range(size):
                    products[gene, row, column] -= pivot_row[row] / pivot * pivot_row[column]
            for row in range(size):
                products[gene, row, index] = products[gene, index, row] = pivot_row[row] / pivot
            products[gene, index, index] = -1 / pivot
    return is_swept
