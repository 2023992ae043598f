"""The conditional mean of a gene's missing values, under one precision matrix between samples.

BPCA, PPCA and SVD imputation differ only in how they estimate that matrix. With precision P and observed samples o,
the missing values m are −P[m, m]⁻¹ P[m, o] y[o], so a gene needs one system of the size of m, whatever the rank.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from annimpute._core import cholesky
from annimpute._core.arrays import Floats, Indices, MissingIndex, split_range, subsample_indices
from annimpute._core.compiled import compile_kernel
from annimpute._core.messages import format_count
from annimpute._core.threads import Pool
from annimpute._core.warnings import ConvergenceWarning, warn
from annimpute.impute._method import Task

# Variances are at least this fraction of the largest, so that the covariance of identical samples is invertible.
MIN_RELATIVE_VARIANCE = 1e-10
_TRAINING_GENES, _TRAINING_GENES_PER_SAMPLE = 30_000, 100


def select_training_genes(task: Task) -> Floats:
    """Return all genes, or an evenly spaced subsample that is large enough to give the same fit."""
    n_genes, n_samples = task.source.shape
    indices = subsample_indices(n_genes, max(_TRAINING_GENES, _TRAINING_GENES_PER_SAMPLE * n_samples))
    genes = np.array(task.source[indices], dtype=float, order="C")
    iteration_cost = _count_operations(np.isnan(genes).sum(axis=1), n_samples) + 4.0 * n_samples**3
    task.require_feasible(operations=50 * iteration_cost, n_bytes=160 * n_samples**2)
    return genes


def _count_operations(missing_counts: Indices, n_samples: int) -> float:
    return np.sum(missing_counts * (4 * n_samples + missing_counts.astype(float) ** 2))


class IterativeImputation:
    """Genes × samples deviations from the mean, and the current estimates of their missing values."""

    def __init__(self, deviations: Floats, pool: Pool) -> None:
        missing = MissingIndex(np.isnan(deviations))
        self._zero_filled = np.where(missing.mask, 0, deviations)
        self.gram = self._zero_filled.T @ self._zero_filled
        self._starts, self._samples = missing.starts, missing.samples
        self._imputed = np.zeros(len(self._samples))
        self._pool = pool
        n_genes, n_samples = deviations.shape
        measured_counts = n_samples - np.diff(self._starts)
        total_squares = np.trace(self.gram)
        within_squares = total_squares - np.sum(self._zero_filled.sum(axis=1) ** 2 / measured_counts)
        # Convergence is relative to the variance within genes, which needs a floor for constant genes.
        self.variance = max(within_squares, 1e-4 * total_squares) / measured_counts.sum() or 1.0
        operations = _count_operations(np.diff(self._starts), n_samples)
        # Each chunk returns a samples × samples matrix, so there are few chunks if there are many samples.
        n_chunks = int(np.clip(operations / 3e6, 1, max(2, 2e7 / n_samples**2)))
        self._chunks = split_range(n_genes, -(-n_genes // n_chunks))

    def has_converged(self, change: float, tol: float) -> bool:
        """Whether the imputed values changed by less than `tol` times a gene's standard deviation."""
        return bool(change < tol**2 * self.variance * max(len(self._imputed), 1))

    def update_imputed(self, precision: Floats, *, add_covariance: bool) -> tuple[Floats, float]:
        """Return the imputed genes' second moments, and the imputed values' summed squared change.

        `add_covariance` adds the conditional covariance of the missing values, which makes this the E step of EM.
        """
        imputed = np.empty_like(self._imputed)

        def impute_chunk(chunk: slice) -> Floats:
            genes, starts = self._zero_filled[chunk], self._starts[chunk.start : chunk.stop + 1]
            return _solve_conditionals(genes, starts, self._samples, precision, add_covariance, imputed)

        half = sum(self._pool.map(impute_chunk, self._chunks, stage=None), np.zeros_like(precision))
        change = float(np.sum((imputed - self._imputed) ** 2))
        self._imputed = imputed
        return (self.gram + half + half.T) / len(self._zero_filled), change


@dataclass(frozen=True)
class LowRankModel:
    compute_means: Callable[[Floats], Floats]
    """Takes genes × samples, and returns the means to subtract from them."""
    precision: Floats
    smoother: Floats | None = None
    """If set, the imputed values are taken from the completed gene times this matrix."""

    def impute_genes(self, genes: Floats) -> Floats:
        genes = np.array(genes, dtype=float, order="C")
        missing, means = MissingIndex(np.isnan(genes)), self.compute_means(genes)
        deviations = np.where(missing.mask, 0, genes - means)
        imputed = np.empty(len(missing.samples))
        _solve_conditionals(deviations, missing.starts, missing.samples, self.precision, False, imputed)
        deviations[missing.mask] = imputed
        fitted = deviations if self.smoother is None else deviations @ self.smoother
        return np.where(missing.mask, means + fitted, genes)

    def predict(self, task: Task) -> Floats:
        def impute_chunk(chunk: slice) -> Floats:
            genes = task.target_genes[chunk]
            return self.impute_genes(task.source[genes])[task.target_mask[genes]]

        chunks = split_range(len(task.target_genes), 2**16 // len(self.precision))
        return np.concatenate(task.pool.map(impute_chunk, chunks))


def decompose_covariance(covariance: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues, positive and in descending order, and the eigenvectors as columns."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    floor = MIN_RELATIVE_VARIANCE * (eigenvalues.max(initial=0) or 1)
    return np.maximum(eigenvalues[::-1], floor), np.ascontiguousarray(eigenvectors[:, ::-1])


def warn_of_nonconvergence(task: Task, max_iter: int) -> None:
    summary = f"{task.method} did not converge in {format_count(max_iter, 'iteration')}."
    warn(ConvergenceWarning, f"{summary} Its imputed values may be inaccurate.", "Raise max_iter or tol.")


@compile_kernel
def _solve_conditionals(
    genes: Floats, starts: Indices, samples: Indices, precision: Floats, add_covariance: bool, imputed: Floats
) -> Floats:
    """Write `imputed` for the zero-filled `genes`. The result plus its transpose is the update of their Gram matrix."""
    n_genes, n_samples = genes.shape
    half = np.zeros((n_samples, n_samples))
    system, scratch = np.empty((n_samples, n_samples)), np.empty((n_samples, n_samples))
    solution = np.empty(n_samples)
    for gene in range(n_genes):
        start, size = starts[gene], starts[gene + 1] - starts[gene]
        for row in range(size):
            sample = samples[start + row]
            solution[row] = -cholesky.dot_rows(precision, genes, sample, gene, 0, n_samples)
            for column in range(row + 1):
                system[row, column] = precision[sample, samples[start + column]]
        cholesky.factorize_in_place(system, size)
        cholesky.solve_in_place(system, size, solution)
        if add_covariance:
            cholesky.invert_in_place(system, size, scratch)
        for row in range(size):
            sample, value = samples[start + row], solution[row]
            imputed[start + row] = value
            for column in range(n_samples):
                half[sample, column] += value * genes[gene, column]
            for column in range(row + 1):
                product = value * solution[column] + (system[row, column] if add_covariance else 0.0)
                half[sample, samples[start + column]] += product / 2 if column == row else product
    return half
