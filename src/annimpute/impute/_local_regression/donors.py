"""The donor genes on which the local regression methods are fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, split_range, subsample_indices
from annimpute._core.centering import Centering
from annimpute._core.messages import format_option
from annimpute.impute._local_regression.regression import TrainingSet, impute_by_regression
from annimpute.impute._low_rank.conditional import select_training_genes
from annimpute.impute._low_rank.ppca import fit_ppca
from annimpute.impute._method import Task

type Search = Callable[[Floats, Mask], Mask]
"""Takes targets × samples and a targets × donors mask of excluded donors. Returns the mask of selected donors."""

# More donors than the maximum cost time and barely improve accuracy.
_MIN_DONORS, _MAX_DONORS = 3000, 6000
_PRIOR_GENES_PER_SAMPLE = 4.0


@dataclass
class Donors:
    genes: Indices
    profiles: Floats
    """The complete donors × samples matrix that the searches use."""
    sample_means: Floats
    """These were subtracted from `profiles` to make `training`."""
    training: TrainingSet

    @classmethod
    def from_task(cls, task: Task, regularize: bool, centered: bool | None) -> Self:
        """Select the complete genes. If they are few, `regularize` adds nearly complete ones, imputed by PPCA."""
        n_samples = task.source.shape[1]
        missing_counts = n_samples - task.measured_mask.sum(axis=1)
        genes = np.flatnonzero(missing_counts == 0)
        if regularize:
            genes = genes[subsample_indices(len(genes), _MAX_DONORS)]
            if len(genes) < _MIN_DONORS:
                genes = np.argsort(missing_counts, kind="stable")[:_MIN_DONORS]
        elif not len(genes):
            raise ValueError(
                f"With {format_option('regularize', False)}, {task.method} is fitted only on complete genes, and "
                f"there is none. Use {format_option('regularize', True)}."
            )
        require_feasible_regression(task, len(genes), len(task.target_genes))
        training_genes = select_training_genes(task)
        centering = Centering.from_values(training_genes, centered)
        profiles = np.array(task.source[genes], dtype=float, order="C")
        means: Floats = np.zeros(n_samples)
        prior: Floats = np.zeros((n_samples, n_samples))
        if regularize:
            model, _ = fit_ppca(task, training_genes, centering, n_components=None, max_iter=50, tol=0.02)
            profiles, means = model.impute_genes(profiles), model.compute_means(profiles)
            reduced_prior = np.linalg.inv(centering.reduce_covariance(model.precision))
            prior = centering.expand_matrix(reduced_prior, offset_eigenvalue=0)
        offsets = np.ascontiguousarray(centering.make_offset_features(np.mean((profiles - means) ** 2)))
        prior_weight = _PRIOR_GENES_PER_SAMPLE * n_samples if regularize else 0.0
        training = TrainingSet(profiles - means, np.zeros(len(genes)), offsets, prior, prior_weight)
        return cls(genes, profiles, means, training)

    @cached_property
    def transposed(self) -> Floats:
        """The profiles as samples × donors, so that a search can vectorise over the donors."""
        return np.ascontiguousarray(self.profiles.T)

    def reserve_rows(self, genes: Indices) -> Self:
        """Return a copy with a row of zeros appended for each of `genes`."""
        padding = (0, len(genes)), (0, 0)
        values, noise = np.pad(self.training.values, padding), np.pad(self.training.noise, padding[0])
        training = self.training._replace(values=values, noise=noise)
        profiles = np.pad(self.profiles, padding)
        return replace(self, genes=np.append(self.genes, genes), profiles=profiles, training=training)

    def set_profile(self, index: int, profile: Floats) -> None:
        self.profiles[index] = self.transposed[:, index] = profile
        self.training.values[index] = profile - self.sample_means

    def impute_genes(self, targets: Floats, genes: Indices, search: Search, intercept: bool) -> Floats:
        """`targets` are the profiles of `genes`. No gene is its own donor."""
        targets, means = np.ascontiguousarray(targets, dtype=float), self.sample_means
        selected = search(targets, genes[:, None] == self.genes)
        return means + impute_by_regression(targets - means, selected, self.training, intercept)

    def split_targets(self, n_targets: int) -> list[slice]:
        return split_range(n_targets, min(64, int(2e9 / (self.profiles.size * len(self.sample_means)))))

    def predict(self, task: Task, search: Search, intercept: bool) -> Floats:
        def impute_chunk(chunk: slice) -> Floats:
            genes = task.target_genes[chunk]
            return self.impute_genes(task.source[genes], genes, search, intercept)[task.target_mask[genes]]

        return np.concatenate(task.pool.map(impute_chunk, self.split_targets(len(task.target_genes))))


def require_feasible_regression(task: Task, n_donors: int, n_targets: int) -> None:
    n_samples = task.source.shape[1]
    operations_per_target = n_samples**2 * (n_donors / 4 + n_samples / 3) + 4.0 * n_donors * n_samples
    n_bytes = 8 * (4 + task.pool.n_threads) * n_samples * (n_donors + 2 * n_samples)
    task.require_feasible(operations=n_targets * operations_per_target, n_bytes=n_bytes)
