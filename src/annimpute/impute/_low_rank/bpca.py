"""Bayesian PCA (Oba et al. 2003), with genes as cases."""

import numpy as np

from annimpute._core.arrays import Floats, compute_column_means
from annimpute._core.centering import Centering
from annimpute._core.citations import OBA
from annimpute._core.options import Count, NonNegative
from annimpute.impute._low_rank import conditional
from annimpute.impute._low_rank.conditional import MIN_RELATIVE_VARIANCE, IterativeImputation, LowRankModel
from annimpute.impute._method import Estimate, Task, declare_method

# Oba's stopping rule: log10 of the noise variance changes by less than the tolerance between two checks.
_ITERATIONS_PER_CHECK, _LOG_NOISE_TOLERANCE = 10, 1e-4


@declare_method(
    "by Bayesian PCA, which prunes the components that the data does not support",
    OBA,
    has_factors=True,
    bytes_per_cell=32,
)
def bpca(
    task: Task,
    *,
    n_components: Count | None = None,
    centered: bool | None = None,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-3,
) -> Estimate:
    """Impute missing values by Bayesian PCA, which prunes the components that the data does not support.

    A gene is y = μ + Wx + noise. Variational EM estimates W, with a prior on each of its columns, and the imputed
    values are those of μ + Wx. `centered=False, max_iter=100, tol=0` gives the result of pcaMethods' `bpca`
    with genes in rows.

    Parameters
    ----------
    n_components
        The maximum number of components. By default one fewer than the samples, and at most half the genes.
    max_iter
        The maximum number of iterations. Reaching it gives a `ConvergenceWarning`, unless `tol` is 0.
    tol
        Stop when an iteration changes the imputed values by less than this fraction of a gene's standard
        deviation. The fit also stops when the noise variance has converged, which is Oba's rule.
    """
    genes = conditional.select_training_genes(task)
    centering, means = Centering.from_values(genes, centered), compute_column_means(task.source)
    imputation = IterativeImputation(genes - means, task.pool)
    n_genes = len(genes)
    covariance = centering.reduce_covariance(imputation.gram) / max(n_genes - 1, 1)
    max_rank = max(0, min(len(covariance), n_genes) - 1)
    rank = min(max_rank, n_components or n_genes // 2)
    posterior = _VariationalPosterior(covariance, rank, n_genes)

    previous_noise = np.inf
    for iteration in task.pool.track(range(1, max_iter + 1), "fitting"):
        precision = centering.expand_precision(posterior.compute_precision(), posterior.total_variance)
        moments, change = imputation.update_imputed(precision, add_covariance=True)
        smoother = posterior.update_parameters(centering.reduce_covariance(moments))
        converged = imputation.has_converged(change, tol)
        if iteration % _ITERATIONS_PER_CHECK == 0:
            converged |= bool(abs(np.log10(previous_noise / posterior.noise)) < _LOG_NOISE_TOLERANCE)
            previous_noise = posterior.noise
        if converged:
            break
    if tol and not converged:
        conditional.warn_of_nonconvergence(task, max_iter)
    model = LowRankModel(lambda _: means, precision, centering.expand_matrix(smoother, offset_eigenvalue=1))
    return Estimate(model.predict(task), {"n_components": rank, "n_iter": iteration, "converged": converged})


class _VariationalPosterior:
    """The posterior of the loadings W and the noise variance 1/τ, under vague priors."""

    def __init__(self, covariance: Floats, rank: int, n_genes: int) -> None:
        eigenvalues, eigenvectors = conditional.decompose_covariance(covariance)
        self.n_genes, self.n_dimensions = n_genes, len(covariance)
        self.total_variance = float(eigenvalues.sum()) or 1.0
        self.loadings = eigenvectors[:, :rank] * np.sqrt(eigenvalues[:rank])
        self.noise = float(eigenvalues[rank:].sum()) or 1.0
        self.loading_covariance = np.eye(rank)
        self.prior_precisions = self.n_dimensions * self.noise / eigenvalues[:rank]

    def compute_precision(self) -> Floats:
        """Return the precision between samples that the posterior implies."""
        scaled = np.linalg.solve(np.eye(self.loadings.shape[1]) + self.loading_covariance, self.loadings.T)
        return np.linalg.inv(self.loadings @ scaled + self.noise * np.eye(self.n_dimensions))

    def update_parameters(self, moments: Floats) -> Floats:
        """Run one iteration on the genes' expected second moments. Return the matrix that maps a gene to its fit."""
        loadings, identity = self.loadings, np.eye(self.loadings.shape[1])
        score_precision = identity + loadings.T @ loadings / self.noise + self.loading_covariance
        score_covariance = np.linalg.inv(score_precision)
        projection = loadings @ score_covariance / self.noise
        cross_moments = moments @ projection
        score_moments = score_covariance + projection.T @ cross_moments
        inverse_moments = np.linalg.inv(score_moments + np.diag(self.prior_precisions / self.n_genes))
        self.loadings = cross_moments @ inverse_moments
        # The loadings of pruned components decay indefinitely, and subnormal numbers are very slow.
        self.loadings[np.abs(self.loadings) < 1e-50 * np.sqrt(self.total_variance)] = 0
        residual = np.trace(moments) - np.sum(cross_moments * self.loadings)
        self.noise = max(residual / max(self.n_dimensions, 1), MIN_RELATIVE_VARIANCE * self.total_variance)
        self.loading_covariance = inverse_moments * self.n_dimensions / self.n_genes
        squared_norms = np.sum(self.loadings**2, axis=0) / self.noise + np.diag(self.loading_covariance)
        self.prior_precisions = self.n_dimensions / squared_norms
        return projection @ self.loadings.T
