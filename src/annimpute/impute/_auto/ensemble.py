"""An ensemble of mixtures with different initialisations, whose average predicts better than any member."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, MissingIndex, subsample_indices
from annimpute._core.centering import OFFSET_VARIANCE_RATIO, Centering
from annimpute._core.threads import Pool
from annimpute.impute._auto.expectation import Components, Posterior
from annimpute.impute._auto.mixture import Mixture, run_e_step


class _MemberConfig(NamedTuple):
    embedding: str  # The space of the initial clustering.
    dof: float
    n_components: int
    shrinkage: float  # The weight of the root's covariance in a component's, in genes per sample.


class _Schedule(NamedTuple):
    n_members: int
    n_iterations: int
    n_initial_candidates: int  # The components evaluated per gene in the first iteration.
    n_candidates: int


# The constants below were tuned on randomly held-out cells of the accuracy panel. The diversity of the members
# matters more than their settings. A large matrix uses only the first few.
_MEMBER_CONFIGS = (
    _MemberConfig("whitened", 15, 32, 2),
    _MemberConfig("raw", 15, 32, 2),
    _MemberConfig("shape", 20, 24, 1.5),
    _MemberConfig("size", 30, 16, 1),
    _MemberConfig("whitened", 10, 48, 2),
    _MemberConfig("raw", 8, 48, 2),
    _MemberConfig("shape", 30, 48, 2),
    _MemberConfig("whitened", 20, 16, 1),
)
_MIN_COMPONENTS, _BASE_COMPONENTS, _COMPONENT_FACTOR, _GENES_PER_COMPONENT = 4, 32, 2.2, 50
_ROOT_DOF, _ROOT_ITERATIONS = 15.0, 4
# With few samples the components overlap, so more iterations and candidates are needed, and they are cheap.
_SMALL_SCHEDULE, _LARGE_SCHEDULE = _Schedule(8, 4, 16, 8), _Schedule(6, 2, 8, 3)
_MAX_SMALL_SAMPLES, _MAX_SMALL_CELLS = 40, 400_000
_STRIDE, _MIN_GENES_FOR_STRIDE = 3, 3000
_SHRINKAGE_GRID = np.array([0.1, 0.3, 1, 3, 10])  # In genes per sample.
_MAX_CORRELATION = 0.9
# The weights of a gene's mean, log norm and log expected precision in an embedding, relative to its shape.
_SUMMARY_WEIGHTS = {"shape": [0.4, 0.3, 0], "size": [1.4, 1.4, 1.4]}
_MAX_OPERATIONS = 1.2e11  # For all members together: under half a minute on one core.


class EnsemblePrediction(NamedTuple):
    """The first three fields are those of `Posterior`."""

    completed: Floats
    variances: Floats
    residuals: Floats
    correlations: Floats  # For each gene, the mean correlation between its missing values.
    root_completed: Floats

    @classmethod
    def average_posteriors(
        cls, root: Posterior, members: list[Posterior], missing: MissingIndex, centering: Centering
    ) -> Self:
        members = members or [root]
        completed, variances, residuals, sum_variances = (
            reduce(np.add, (getattr(member, name) for member in members)) / len(members)
            for name in ("completed", "variances", "residuals", "sum_variances")
        )
        for member in members:
            deviations = member.completed - completed
            variances += deviations**2 / len(members)
            sum_variances += deviations.sum(axis=1) ** 2 / len(members)
        if_independent, if_collinear = variances.sum(axis=1), np.sqrt(variances).sum(axis=1) ** 2
        correlations = (sum_variances - if_independent) / np.maximum(if_collinear - if_independent, 1e-20)
        correlations[np.diff(missing.starts) <= 1] = 0.5
        empty_blocks = centering.find_empty_blocks(missing.mask)
        variances[empty_blocks] /= OFFSET_VARIANCE_RATIO
        correlations[empty_blocks.any(axis=1)] = 0
        completed = np.where(missing.mask, completed, root.completed)
        return cls(completed, variances, residuals, correlations.clip(0, _MAX_CORRELATION), root.completed)


@dataclass
class EnsembleTrainer:
    root: Mixture  # A single t distribution, from which the members are initialised.
    members: list[Mixture]
    missing: MissingIndex

    @classmethod
    def fit_root(cls, values: Floats, centering: Centering, pool: Pool) -> Self:
        """The root's covariance is shrunk toward a diagonal one."""
        missing, completed = MissingIndex(np.isnan(values)), _impute_gene_means(values)
        n_genes, n_samples = values.shape
        noise_variances = np.full(n_samples, np.median(completed.var(axis=1)) + 1e-6)
        root = Mixture(
            centering=centering,
            dof=_ROOT_DOF,
            target=np.diag(noise_variances),
            shrinkage=n_samples,
            completed=completed,
            responsibilities=np.ones((n_genes, 1), np.float32),
            weights=np.ones((n_genes, 1), np.float32),
            missing_scatter=np.diag(missing.mask.sum(axis=0) * noise_variances)[None],
        )
        for iteration in pool.track(range(_ROOT_ITERATIONS), "covariance"):
            if iteration == 2 and n_genes < _GENES_PER_COMPONENT * n_samples:
                root.shrinkage = _select_shrinkage(root, missing, pool)
            root.run_iteration(missing, pool)
            sum_squares = (root.posterior.residuals**2 * root.weights).sum(axis=0, dtype=float)
            noise_variances = (sum_squares + np.median(noise_variances)) / ((~missing.mask).sum(axis=0) + 1)
            root.target = np.diag(noise_variances)
        return cls(root, [], missing)

    def fit_members(self, n_new_genes: int, rng: np.random.Generator, pool: Pool) -> None:
        """Fit as many members as `_MAX_OPERATIONS` allows, including the prediction of `n_new_genes`."""
        n_genes, n_samples = self.root.completed.shape
        is_small = n_samples <= _MAX_SMALL_SAMPLES and n_genes * n_samples <= _MAX_SMALL_CELLS
        n_members, n_iterations, n_initial, n_candidates = _SMALL_SCHEDULE if is_small else _LARGE_SCHEDULE
        n_supported = max(_MIN_COMPONENTS, round(_COMPONENT_FACTOR * np.sqrt(n_genes / n_samples)))
        base_size = min(_BASE_COMPONENTS, n_supported, n_genes // _GENES_PER_COMPONENT, 10**6 // n_samples**2)
        solve_cost, gradient_cost = 3 * np.mean(np.diff(self.missing.starts) ** 3.0), n_samples**2 / 5
        inversion_cost = n_iterations * base_size * n_samples**3
        cost = (n_iterations + 1) * n_genes * (n_candidates * gradient_cost + solve_cost)
        cost += n_new_genes * (base_size * gradient_cost + solve_cost) + inversion_cost
        configs = _MEMBER_CONFIGS[: min(n_members, int(_MAX_OPERATIONS / cost))] if base_size > 1 else ()
        rngs = rng.spawn(len(configs))

        def create_member(index: int) -> Mixture:
            embedding, dof, n_components, shrinkage = configs[index]
            n_components = max(2, n_components * base_size // _BASE_COMPONENTS)
            nearest = _rank_centroids(_embed_genes(self.root, embedding), n_components, rngs[index])
            return self.root.create_child(
                nearest[:, :n_initial], self.missing, float(dof), shrinkage * n_samples, n_candidates
            )

        self.members = pool.map(create_member, range(len(configs)), None)
        stride = _STRIDE if not is_small and n_genes >= _MIN_GENES_FOR_STRIDE else 1
        for iteration in pool.track(range(n_iterations if configs else 0), "mixtures"):
            self._update_members(pool, stride if iteration < n_iterations - 1 else 1)

    def _update_members(self, pool: Pool, stride: int = 1) -> None:
        pool.map(lambda member: member.run_iteration(self.missing, None, stride), self.members, None)

    def restore_holdout(self, values: Floats, pool: Pool) -> None:
        """Run one more iteration on `values`, which include the held-out cells."""
        self.missing = MissingIndex(np.isnan(values))
        for mixture in (self.root, *self.members):
            mixture.completed = np.where(self.missing.mask, mixture.completed, values)
        self.root.run_iteration(self.missing, pool)
        self._update_members(pool)

    def predict_training_genes(self) -> EnsemblePrediction:
        root, posteriors = self.root, [member.posterior for member in self.members]
        return EnsemblePrediction.average_posteriors(root.posterior, posteriors, self.missing, root.centering)


def predict_new_genes(
    values: Floats, missing: MissingIndex, root: Components, members: list[Components], centering: Centering
) -> EnsemblePrediction:
    initial, _ = run_e_step(root, _impute_gene_means(values), missing)
    # Residuals refer to the imputed values at the start of a step, so a root without members takes a second step.
    posteriors = [run_e_step(components, initial.completed, missing)[0] for components in members or [root]]
    return EnsemblePrediction.average_posteriors(initial, posteriors, missing, centering)


def _impute_gene_means(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nanmean(values, axis=1, keepdims=True), values)


def _select_shrinkage(root: Mixture, missing: MissingIndex, pool: Pool) -> float:
    """Maximise the leave-one-out likelihood of a subsample of the genes."""
    rows = subsample_indices(len(root.completed), 400)
    missing = MissingIndex(missing.mask[rows])

    def compute_log_likelihood(shrinkage: float) -> float:
        trial = replace(root, shrinkage=shrinkage)
        trial.run_m_step()
        posterior, _ = run_e_step(trial.components, root.completed[rows], missing, trial.self_weights[rows])
        return float(posterior.log_likelihood.sum())

    shrinkages = list(root.shrinkage * _SHRINKAGE_GRID)
    return shrinkages[np.argmax(pool.map(compute_log_likelihood, shrinkages, None))]


def _embed_genes(root: Mixture, embedding: str) -> Floats:
    """Return the genes as points to cluster. Different embeddings lead EM to different, equally good optima."""
    deviations = root.completed - root.components.means
    if embedding == "raw":
        return deviations
    if embedding == "whitened":
        eigenvalues, eigenvectors = np.linalg.eigh(root.covariances[0])
        whitening = eigenvectors * np.maximum(eigenvalues, 1e-3 * np.median(eigenvalues)) ** -0.25
        deviations = deviations @ whitening.astype(np.float32)
        return deviations / (np.linalg.norm(deviations, axis=1, keepdims=True) + 1e-9)
    means = deviations.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(deviations - means, axis=1, keepdims=True) + 1e-9
    summaries = np.hstack([means, np.log(norms), np.log(root.weights + 1e-9)])
    summaries = (summaries - summaries.mean(axis=0)) / (summaries.std(axis=0) + 1e-2)
    shapes = (deviations - means) / norms
    return np.hstack([shapes, summaries * _SUMMARY_WEIGHTS[embedding]], dtype=np.float32)


def _rank_centroids(points: Floats, n_components: int, rng: np.random.Generator) -> Indices:
    """Run two iterations of k-means, and return the nonempty clusters by distance from each point."""
    centroids = points[rng.choice(len(points), n_components, replace=False)]
    for _ in range(2):
        labels = ((centroids**2).sum(axis=1) - 2 * points @ centroids.T).argmin(axis=1)
        membership = (labels == np.unique(labels)[:, None]).astype(points.dtype)
        centroids = membership @ points / membership.sum(axis=1, keepdims=True)
    distances = (centroids**2).sum(axis=1) - 2 * points @ centroids.T
    return np.argsort(distances[:, np.unique(distances.argmin(axis=1))]).astype(np.int32)
