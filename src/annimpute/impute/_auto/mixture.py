"""Mixtures of Student-t distributions over genes, fitted by EM with every covariance shrunk to a target."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from annimpute._core.arrays import Floats, Indices, MissingIndex, split_range
from annimpute._core.centering import Centering
from annimpute._core.compiled import compile_kernel
from annimpute._core.threads import Pool
from annimpute.impute._auto.expectation import Components, Posterior, compute_gradients, condition_on_measured

_VARIANCE_JITTER = 1e-6  # Keeps the covariance of identical samples invertible in float32.
# A component's target has extra independent noise, since local slopes are less certain. Tuned on held-out cells.
_EXTRA_NOISE_FRACTION = 0.4
_GRADIENTS_PER_BLOCK = 4096


def run_e_step(
    components: Components,
    completed: Floats,
    missing: MissingIndex,
    self_weights: Floats | None = None,
    pool: Pool | None = None,
    stride: int = 1,
    candidates: Indices | None = None,
    n_candidates: int = 0,
) -> tuple[Posterior, Floats]:
    """Return the posterior, and each component's summed conditional covariance of the missing values.

    Each gene is evaluated under its `candidates` (by default, all components), and keeps the best `n_candidates`.
    """
    n_genes, n_components = len(completed), len(components.means)
    if self_weights is None:
        self_weights = np.zeros((n_genes, n_components), np.float32)
    if candidates is None:
        candidates = np.tile(np.arange(n_components, dtype=np.int32), (n_genes, 1))
    posterior = Posterior(
        completed=completed.copy(),
        responsibilities=np.zeros((n_genes, n_components), np.float32),
        weights=np.zeros((n_genes, n_components), np.float32),
        variances=np.zeros(completed.shape, np.float32),
        residuals=np.zeros(completed.shape, np.float32),
        sum_variances=np.zeros(n_genes),
        log_likelihood=np.zeros(n_genes),
        candidates=np.empty((n_genes, n_candidates), np.int32),
    )
    precisions = components.precisions.astype(np.float32)
    block_size = _GRADIENTS_PER_BLOCK // candidates.shape[1]

    def process_chunk(chunk: slice) -> Floats:
        scatter = np.zeros_like(components.precisions)
        buffer = np.empty((block_size, candidates.shape[1], completed.shape[1]), np.float32)
        for start in range(chunk.start, chunk.stop, block_size):
            rows = slice(start, min(start + block_size, chunk.stop))
            gradients = buffer[: rows.stop - start]
            compute_gradients(completed[rows], candidates[rows], components.means, precisions, gradients)
            block = completed[rows], missing.starts[start : rows.stop + 1], missing.samples, candidates[rows]
            out = Posterior._make(array[rows] for array in posterior)
            condition_on_measured(*block, gradients, self_weights[rows], components, out, scatter, stride)
        return scatter

    if pool is None:
        scatter = process_chunk(slice(0, n_genes))
    else:
        chunks = split_range(n_genes, max(512, -(-n_genes // 8)))
        scatter = np.sum(pool.map(process_chunk, chunks, None), axis=0)
    return posterior, scatter + np.tril(scatter, -1).transpose(0, 2, 1)


@dataclass
class Mixture:
    """The state of a mixture during EM."""

    centering: Centering
    dof: float
    target: Floats  # The covariance toward which each component is shrunk.
    shrinkage: float  # The weight of `target`, in genes.
    completed: Floats
    responsibilities: Floats
    weights: Floats
    missing_scatter: Floats
    parent: Mixture | None = None  # The root that gave `target`. Each component then rescales `target`.
    candidates: Indices | None = None
    n_candidates: int = 0
    components: Components = field(init=False)
    covariances: Floats = field(init=False)
    self_weights: Floats = field(init=False)
    posterior: Posterior = field(init=False)

    def run_m_step(self) -> None:
        n_samples = self.completed.shape[1]
        counts = self.responsibilities.sum(axis=0, dtype=float) + 1e-3
        weight_sums = self.weights.sum(axis=0, dtype=float) + 1e-9
        means = (self.weights.T @ self.completed / weight_sums[:, None]).astype(np.float32)
        buffer = np.empty((1024, n_samples), np.float32 if self.parent else float)
        scatter = self.missing_scatter + _compute_scatter(self.completed, self.weights, means, buffer)
        if self.centering:
            projector = self.centering.contrasts @ self.centering.contrasts.T
            scatter = projector @ scatter @ projector
        if self.parent is None:
            shrinkages, totals = np.full(1, self.shrinkage), weight_sums + self.shrinkage
            gene_weights = self.weights
        else:
            # Weights with a mean of 1 give each component's scale in one iteration, where plain EM needs many.
            normalizers = counts / (weight_sums + 1e-3)
            scatter *= normalizers[:, None, None]
            traces = np.tensordot(scatter, self.parent.components.precisions[0]) / n_samples
            shrinkages, totals = self.shrinkage * (traces + 1) / (counts + 1), counts + self.shrinkage
            weights_in_target = self.parent.self_weights * shrinkages.astype(np.float32)
            gene_weights = self.weights * normalizers.astype(np.float32) + weights_in_target
        self.self_weights = gene_weights / totals.astype(np.float32)
        self.covariances = (scatter + shrinkages[:, None, None] * self.target) / totals[:, None, None]
        self.covariances += _VARIANCE_JITTER * np.eye(n_samples)
        precisions, log_determinants = _invert_matrices(self.centering.inflate_covariance(self.covariances))
        log_weights = np.log(counts / counts.sum()) - log_determinants / 2
        self.components = Components(means, precisions, log_weights, self.dof)

    def run_iteration(self, missing: MissingIndex, pool: Pool | None = None, stride: int = 1) -> None:
        self.run_m_step()
        state = self.components, self.completed, missing, self.self_weights, pool
        self.posterior, self.missing_scatter = run_e_step(*state, stride, self.candidates, self.n_candidates)
        self.responsibilities, self.weights = self.posterior.responsibilities, self.posterior.weights
        self.completed = self.posterior.completed
        self.candidates = self.posterior.candidates if self.parent else None

    def create_child(
        self, candidates: Indices, missing: MissingIndex, dof: float, shrinkage: float, n_candidates: int
    ) -> Mixture:
        """Initialise a mixture from this distribution, with each gene in the first of its `candidates`."""
        responsibilities = (candidates[:, :1] == np.arange(candidates.max() + 1)).astype(np.float32)
        missing_fractions = np.diff(missing.starts) @ responsibilities / max(len(missing.samples), 1)
        partial_variances = 1 / np.diag(self.components.precisions[0])
        return Mixture(
            centering=self.centering,
            dof=dof,
            target=self.covariances[0] + _EXTRA_NOISE_FRACTION * np.diag(partial_variances),
            shrinkage=shrinkage,
            completed=self.completed,
            responsibilities=responsibilities,
            weights=responsibilities * self.weights,
            missing_scatter=self.missing_scatter * missing_fractions[:, None, None],
            parent=self,
            candidates=np.ascontiguousarray(candidates),
            n_candidates=n_candidates,
        )


def _invert_matrices(covariances: Floats) -> tuple[Floats, Floats]:
    """Return the inverses and log determinants, from one Cholesky factorisation of each matrix."""
    factors = np.linalg.cholesky(covariances)
    inverses = np.array([lapack.dtrtri(factor, lower=True)[0] for factor in factors])
    return inverses.transpose(0, 2, 1) @ inverses, 2 * np.log(np.einsum("kii->ki", factors)).sum(axis=1)


@compile_kernel
def _compute_scatter(completed: Floats, weights: Floats, means: Floats, buffer: Floats) -> Floats:
    """The dtype of `buffer` sets the precision of the products."""
    n_genes, n_samples = completed.shape
    scatter = np.zeros((len(means), n_samples, n_samples))
    for k in range(len(means)):
        count = 0
        for gene in range(n_genes):
            if weights[gene, k] > 0:
                sqrt_weight = np.sqrt(weights[gene, k])
                for sample in range(n_samples):
                    buffer[count, sample] = sqrt_weight * (completed[gene, sample] - means[k, sample])
                count += 1
            if count == len(buffer) or (count and gene == n_genes - 1):
                product = np.dot(buffer[:count].T, buffer[:count])
                for row in range(n_samples):
                    for column in range(n_samples):
                        scatter[k, row, column] += product[row, column]
                count = 0
    return scatter
