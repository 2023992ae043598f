"""SVD imputation (Troyanskaya et al. 2001): each gene is regressed on the leading eigengenes."""

import numpy as np

from annimpute._core.arrays import Floats, subsample_indices
from annimpute._core.centering import Centering
from annimpute._core.citations import TROYANSKAYA
from annimpute._core.options import Count, Positive
from annimpute.impute._low_rank import conditional
from annimpute.impute._low_rank.conditional import MIN_RELATIVE_VARIANCE, IterativeImputation, LowRankModel
from annimpute.impute._low_rank.ppca import estimate_precision
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._tuning import hold_out_cells, search_geometric_grid

# With few missing values, the whole matrix changes little even before the imputed values converge.
_MIN_ITERATIONS = 6


@declare_method(
    "by iterated regression of each {kind} on the leading singular vectors",
    TROYANSKAYA,
    has_factors=True,
    bytes_per_cell=40,
)
def svd(
    task: Task,
    *,
    n_components: Count | None = None,
    regularize: bool = True,
    centered: bool | None = None,
    max_iter: Count = 100,
    tol: Positive = 0.01,
) -> Estimate:
    """Impute missing values by regressing each gene on the leading eigengenes, alternating with a new SVD.

    `centered=False, regularize=False` gives the result of pcaMethods' `svdImpute` with genes in columns.

    Parameters
    ----------
    n_components
        The number of eigengenes. By default it is chosen by the error on held-out cells.
    regularize
        Shrink each coefficient by the ratio of the noise variance to its eigengene's. Without this, a gene with
        about as many measured values as there are eigengenes can get extreme imputed values.
    centered
        The method centres each gene, and by default treats the gene's offset as unknown. False uses the
        mean of its measured values as the true mean, as the textbook method does.
    max_iter
        The maximum number of iterations. Reaching it gives a `ConvergenceWarning`.
    tol
        Stop, from the sixth iteration on, when one changes the centred matrix by less than this fraction.
    """
    genes = conditional.select_training_genes(task)
    # The method centres each gene itself, so the correction is needed even if the input is not centred.
    centering = Centering.from_values(genes, centered is not False)
    gene_centering = centering or Centering(np.zeros(genes.shape[1], dtype=int))
    max_rank = max(1, min(len(genes), centering.contrasts.shape[1]) - 1)

    def compute_means(values: Floats) -> Floats:
        return gene_centering.compute_block_means(values, ~np.isnan(values))

    def fit_model(values: Floats, rank: int) -> tuple[LowRankModel, int, bool]:
        imputation = IterativeImputation(values - compute_means(values), task.pool)
        moments, min_iterations = imputation.gram / len(values), min(_MIN_ITERATIONS, max_iter)
        eigenvalues, eigenvectors = conditional.decompose_covariance(centering.reduce_covariance(moments))
        for iteration in task.pool.track(range(1, max_iter + 1), f"rank {rank}"):
            precision = _compute_precision(centering, eigenvalues, eigenvectors, rank, regularize)
            squared_norm = np.trace(moments) * len(values)
            moments, change = imputation.update_imputed(precision, add_covariance=False)
            eigenvalues, eigenvectors = conditional.decompose_covariance(centering.reduce_covariance(moments))
            if converged := iteration >= min_iterations and bool(change <= tol**2 * squared_norm):
                break
        basis = eigenvectors[:, :rank]
        smoother = None if regularize else centering.expand_matrix(basis @ basis.T, offset_eigenvalue=1)
        return LowRankModel(compute_means, precision, smoother), iteration, converged

    if n_components is None:
        truth = genes[subsample_indices(len(genes), max(2000, 20 * genes.shape[1]))]
        training, holdout_mask = hold_out_cells(truth, 0.03, task.rng)

        def compute_error(rank: int) -> float:
            return np.sum((fit_model(training, rank)[0].impute_genes(training) - truth)[holdout_mask] ** 2)

        n_components = search_geometric_grid(compute_error, 1, max_rank, ratio=1.6)
    rank = min(n_components, max_rank)
    model, n_iter, converged = fit_model(genes, rank)
    if not converged:
        conditional.warn_of_nonconvergence(task, max_iter)
    return Estimate(model.predict(task), {"n_components": rank, "n_iter": n_iter, "converged": converged})


def _compute_precision(
    centering: Centering, eigenvalues: Floats, eigenvectors: Floats, rank: int, regularize: bool
) -> Floats:
    """Return the precision whose conditional mean is the ridge or least-squares regression on the eigengenes."""
    if regularize:
        return estimate_precision(centering, eigenvalues, eigenvectors, rank)
    # A tiny ridge gives the minimum-norm solution for a gene with fewer measured values than `rank`.
    weights = np.where(np.arange(len(eigenvalues)) < rank, MIN_RELATIVE_VARIANCE, 1)
    return centering.expand_precision(eigenvectors * weights @ eigenvectors.T, 1 / MIN_RELATIVE_VARIANCE)
