"""A factor model: a sample is the genes' means, plus factors, plus residuals that correlated genes share."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, require_shapes

# Student-t reweighting keeps one aberrant gene from shifting the other genes' imputed values.
_REWEIGHTING_ITERATIONS, _DEGREES_OF_FREEDOM = 3, 6
PRIOR_GENE_COUNT = 20
MAX_Z_SCORE = 3.0


class ResidualModel(NamedTuple):
    """The distribution of the factor model's residuals in held-out samples."""

    variances: Floats
    neighbors: Indices
    """Genes × their most correlated genes."""
    weights: Floats
    """The regression coefficients of the neighbours' standardised residuals."""
    explained_fractions: Floats
    """The fraction of each variance that the neighbours explain."""

    def predict(self, z_scores: Floats, genes: Indices) -> tuple[Floats, Floats]:
        """Return the means and variances of the residuals of `genes`. `z_scores` is NaN for a missing value."""
        inputs, weights = z_scores[self.neighbors[genes]], self.weights[genes]
        coverage = (weights**2 * ~np.isnan(inputs)).sum(axis=1) / ((weights**2).sum(axis=1) + 1e-30)
        means = (weights * np.nan_to_num(inputs).clip(-2 * MAX_Z_SCORE, 2 * MAX_Z_SCORE)).sum(axis=1)
        variances = self.variances[genes] * (1 - coverage * self.explained_fractions[genes])
        return means * np.sqrt(self.variances[genes]), variances * _estimate_variance_ratio(z_scores)


@dataclass(frozen=True)
class FactorModel:
    means: Floats
    sds: Floats
    loadings: Floats
    """Genes × factors."""
    noise_variances: Floats = field(metadata={"alias": "noise"})
    """Their inverses weight the genes in the estimate of a sample's factors."""
    ridge: float
    residuals: ResidualModel
    baseline_variances: Floats = field(metadata={"alias": "usual_doubt"})
    """The part of `residuals.variances` that is due to the uncertainty of the factors."""
    sd_inflation: float = field(metadata={"alias": "widening"})

    def __post_init__(self) -> None:
        n_genes, neighbors = len(self.means), self.residuals.neighbors
        vector, matrix = (n_genes,), (n_genes, neighbors.shape[-1])
        require_shapes(self, means=vector, sds=vector, noise_variances=vector, baseline_variances=vector)
        require_shapes(self, loadings=(n_genes, self.loadings.shape[-1]))
        require_shapes(self.residuals, variances=vector, explained_fractions=vector)
        require_shapes(self.residuals, neighbors=matrix, weights=matrix)
        if neighbors.dtype.kind != "i" or ((neighbors < 0) | (neighbors >= n_genes)).any():
            raise ValueError(f"'neighbors' must hold integers from 0 to {n_genes - 1}.")

    def predict(self, sample: Floats, genes: Indices) -> tuple[Floats, Floats, Floats]:
        """Return the means and standard deviations of `genes`, which are missing in `sample`, and two distances.

        These are the sample's median absolute z-scores around the genes' means and around the fitted values.
        """
        measured = ~np.isnan(sample)
        loadings, deviations = self.loadings[measured].astype(float), (sample - self.means)[measured]
        z_scores = deviations / self.sds[measured]
        for _ in range(_REWEIGHTING_ITERATIONS):
            squares = z_scores**2 / _estimate_variance_ratio(z_scores)
            t_weights = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + squares)
            weights = t_weights / self.noise_variances[measured]
            weighted = loadings * weights[:, None]
            covariance = np.linalg.inv(weighted.T @ loadings + self.ridge * np.eye(loadings.shape[1]))
            factors = covariance @ (deviations @ weighted)
            # The residuals are leave-one-out, because a missing value takes no part in the fit either.
            fit_variances = np.einsum("ij,ij->i", loadings @ covariance, loadings)
            one_minus_leverage = np.maximum(1 - weights * fit_variances, 1e-3)
            excess = self._compute_excess_variances(fit_variances / one_minus_leverage, measured)
            residual_sds = np.sqrt(self.residuals.variances[measured] + excess)
            z_scores = (deviations - loadings @ factors) / (one_minus_leverage * residual_sds)
        all_z_scores = np.full(len(sample), np.nan)
        all_z_scores[measured] = z_scores
        residuals, variances = self.residuals.predict(all_z_scores, genes)
        target_loadings = self.loadings[genes].astype(float)
        fit_variances = np.einsum("ij,ij->i", target_loadings @ covariance, target_loadings)
        sds = np.sqrt(self.sd_inflation**2 * variances + self._compute_excess_variances(fit_variances, genes))
        distances = np.median(abs(np.array([deviations / self.sds[measured], z_scores])), axis=1)
        return self.means[genes] + target_loadings @ factors + residuals, sds, distances

    def _compute_excess_variances(self, fit_variances: Floats, genes: Indices | Mask) -> Floats:
        return np.maximum(self.ridge * fit_variances - self.baseline_variances[genes], 0)


def _estimate_variance_ratio(z_scores: Floats) -> float:
    """Return the ratio of a sample's residual variance to the reference's, shrunk towards 1."""
    squares = np.minimum(z_scores[~np.isnan(z_scores)] ** 2, MAX_Z_SCORE**2)
    return float((squares.sum() + PRIOR_GENE_COUNT) / (len(squares) + PRIOR_GENE_COUNT))
