"""Probabilistic PCA (Tipping and Bishop 1999) by exact EM, with genes as cases."""

import numpy as np

from annimpute._core.arrays import Floats, compute_column_means
from annimpute._core.centering import Centering
from annimpute._core.citations import TIPPING
from annimpute._core.options import Count, Positive
from annimpute.impute._low_rank import conditional
from annimpute.impute._low_rank.conditional import IterativeImputation, LowRankModel
from annimpute.impute._method import Estimate, Task, declare_method


@declare_method(
    "with their expected values under probabilistic PCA", TIPPING, has_factors=True, bytes_per_cell=32
)
def ppca(
    task: Task,
    *,
    n_components: Count | None = None,
    centered: bool | None = None,
    max_iter: Count = 1000,
    tol: Positive = 5e-3,
) -> Estimate:
    """Impute missing values with their expectation under probabilistic PCA.

    A gene is y = μ + Wx + noise. Exact EM finds the maximum-likelihood W and noise variance, from a fixed start.

    Parameters
    ----------
    n_components
        The number of components. By default, the one with the best Bayesian information criterion.
    max_iter
        The maximum number of iterations. Reaching it gives a `ConvergenceWarning`.
    tol
        Stop when an iteration changes the imputed values by less than this fraction of a gene's standard deviation.
    """
    genes = conditional.select_training_genes(task)
    model, details = fit_ppca(
        task, genes, Centering.from_values(genes, centered), n_components, max_iter, tol
    )
    if not details["converged"]:
        conditional.warn_of_nonconvergence(task, max_iter)
    return Estimate(model.predict(task), details)


def fit_ppca(
    task: Task, genes: Floats, centering: Centering, n_components: int | None, max_iter: int, tol: float
) -> tuple[LowRankModel, dict[str, int]]:
    means = compute_column_means(task.source)
    imputation = IterativeImputation(genes - means, task.pool)
    # The first iteration imputes each gene near its mean, which saves many iterations on intensities.
    precision = np.linalg.inv(np.eye(len(means)) + 1) / imputation.variance
    for iteration in task.pool.track(range(1, max_iter + 1), "fitting"):
        moments, change = imputation.update_imputed(precision, add_covariance=True)
        eigenvalues, eigenvectors = conditional.decompose_covariance(centering.reduce_covariance(moments))
        rank = _select_rank(eigenvalues, len(genes), n_components)
        precision = estimate_precision(centering, eigenvalues, eigenvectors, rank)
        if converged := iteration > 1 and imputation.has_converged(change, tol):
            break
    details = {"n_components": rank, "n_iter": iteration, "converged": converged}
    return LowRankModel(lambda _: means, precision), details


def estimate_precision(centering: Centering, eigenvalues: Floats, eigenvectors: Floats, rank: int) -> Floats:
    """The maximum-likelihood model replaces the eigenvalues after the first `rank` with their mean."""
    noise = eigenvalues[rank:].sum() / max(len(eigenvalues) - rank, 1)
    reduced = eigenvectors / np.where(np.arange(len(eigenvalues)) < rank, eigenvalues, noise) @ eigenvectors.T
    return centering.expand_precision(reduced, float(eigenvalues.sum()) or 1)


def _select_rank(eigenvalues: Floats, n_genes: int, n_components: int | None) -> int:
    """Return `n_components`, limited by the shape of the data, or else the rank with the lowest BIC."""
    n_dimensions = len(eigenvalues)
    if n_components or n_dimensions < 2:
        return max(0, min(n_components or 0, n_dimensions - 1, n_genes - 1))
    ranks = np.arange(min(n_dimensions - 1, n_genes // 2) + 1)
    leading_log_sums = np.concatenate([[0], np.log(eigenvalues).cumsum()])[ranks]
    noise = eigenvalues[::-1].cumsum()[::-1][ranks] / (n_dimensions - ranks)
    log_determinants = leading_log_sums + (n_dimensions - ranks) * np.log(noise)
    n_parameters = ranks * n_dimensions - ranks * (ranks - 1) / 2
    return int(np.argmin(n_genes * log_determinants + n_parameters * np.log(n_genes)))
