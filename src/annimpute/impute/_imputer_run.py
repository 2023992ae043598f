"""Running a method's kernel on a `Matrix`, and making every imputed value finite and within the scale's bounds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annimpute._core.arrays import Z_90, Floats, Indices, Mask, compute_quantiles, take_submatrix
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_count
from annimpute._core.options import get_per_sample_options
from annimpute._core.scale import Scale, subsample_features
from annimpute._core.threads import Pool
from annimpute._core.warnings import FallbackWarning, warn
from annimpute.impute._method import Estimate, Method, Task

_MAX_SILENT_FALLBACK_FRACTION = 0.1  # Fewer fallbacks are counted in the record, without a warning.

type Cells = tuple[Indices, Indices]
"""Sample indices and gene indices."""


@dataclass(frozen=True)
class ImputerRun:
    method: Method
    options: dict[str, Any]
    seed: int
    pool: Pool

    def build_task(self, values: Floats, target_mask: Mask, scale: Scale) -> Task:
        """`values` and `target_mask` are samples × genes."""
        rng = np.random.default_rng(self.seed)
        return Task(values.T, target_mask.T, scale, self.method.name, rng, self.pool)

    def subset_options(self, samples: Mask) -> dict[str, Any]:
        """Restrict the options that have one value per sample to `samples`."""
        names = get_per_sample_options(self.method.kernel)
        subsets = {name: self.options[name][samples] for name in names if self.options[name] is not None}
        return self.options | subsets

    def impute_cells(self, matrix: Matrix, target_mask: Mask) -> tuple[Cells, Estimate]:
        """Outlier genes and samples are imputed in a second run, so that they cannot affect the inliers."""
        samples, genes = matrix.find_inliers()
        cells, estimate = self._run_kernel(matrix.values, target_mask, matrix.scale, samples, genes)
        if len(estimate.values) == np.count_nonzero(target_mask):
            return cells, estimate
        outlier_cells, outliers = self._impute_outliers(matrix, target_mask & ~(samples[:, None] & genes))
        cells = np.concatenate([cells[0], outlier_cells[0]]), np.concatenate([cells[1], outlier_cells[1]])
        return cells, Estimate.from_parts([estimate, outliers]) if len(estimate.values) else outliers

    def _run_kernel(
        self, values: Floats, target_mask: Mask, scale: Scale, samples: Mask, genes: Mask
    ) -> tuple[Cells, Estimate]:
        values, target_mask = (take_submatrix(array, samples, genes) for array in (values, target_mask))
        task, estimate = self.build_task(values, target_mask, scale), Estimate(np.empty(0))
        if target_mask.any():
            estimate = self.method.kernel(task, **self.subset_options(samples))
        if n_failed := int(np.count_nonzero(~np.isfinite(estimate.values))):
            warn_of_fallback(self.method.name, n_failed, len(estimate.values))
            estimate = estimate.apply_fallback(task.gene_means[task.cells[0]])
        estimate = clip_estimate(estimate, scale, values, task.cells[0])
        return (_to_full_indices(task.cells[1], samples), _to_full_indices(task.cells[0], genes)), estimate

    def _impute_outliers(self, matrix: Matrix, target_mask: Mask) -> tuple[Cells, Estimate]:
        """Quantile-normalise each outlier sample and gene to the inliers, impute, and invert the normalisation."""
        inlier_samples, inlier_genes = matrix.find_inliers()
        inliers = take_submatrix(matrix.values, inlier_samples, inlier_genes)
        values, transforms = np.array(matrix.values, dtype=float), []
        for sample in np.flatnonzero(matrix.outlier_samples & matrix.nonempty_samples):
            genes = inlier_genes & ~np.isnan(values[sample])
            reference = subsample_features(inliers[:, genes[inlier_genes]] if genes.any() else inliers)
            transforms.append((0, sample, _match_quantiles(values[sample], reference.ravel(), genes)))
        subsample = subsample_features(inliers)
        range_order = np.argsort(np.fmax.reduce(subsample) - np.fmin.reduce(subsample))
        reference = subsample[:, range_order[len(range_order) // 2]]
        for gene in np.flatnonzero(matrix.outlier_features & matrix.nonempty_features):
            samples = inlier_samples & ~np.isnan(values[:, gene])
            transforms.append((1, gene, _match_quantiles(values[:, gene], reference, samples)))
        nonempty_axes = matrix.nonempty_samples, matrix.nonempty_features
        cells, estimate = self._run_kernel(values, target_mask, matrix.scale, *nonempty_axes)
        interval = []
        if estimate.sd is not None:
            interval = [estimate.values - Z_90 * estimate.sd, estimate.values + Z_90 * estimate.sd]
        stacked = np.array([estimate.values, *estimate.draws, *interval])
        for axis, index, (original_knots, reference_knots) in reversed(transforms):
            selected = cells[axis] == index
            stacked[:, selected] = np.interp(stacked[:, selected], reference_knots, original_knots)
        sd = (stacked[-1] - stacked[-2]) / (2 * Z_90) if interval else None
        draws = list(stacked[1 : 1 + len(estimate.draws)])
        return cells, replace(estimate, values=stacked[0], sd=sd, draws=draws)


def _match_quantiles(vector: Floats, reference: Floats, fit_mask: Mask) -> tuple[Floats, Floats]:
    """Give `vector` the distribution of `reference`, in place. Return the knots before and after."""
    knots, counts = np.unique(vector[fit_mask if fit_mask.any() else ~np.isnan(vector)], return_counts=True)
    quantiles = compute_quantiles(reference[None], (np.cumsum(counts) - counts / 2) / counts.sum())[:, 0]
    vector[:] = np.where(np.isnan(vector), np.nan, np.interp(vector, knots, quantiles))
    return knots, quantiles


def _to_full_indices(subset_indices: Indices, subset_mask: Mask) -> Indices:
    return subset_indices if subset_mask.all() else np.flatnonzero(subset_mask)[subset_indices]


def clip_estimate(estimate: Estimate, scale: Scale, values: Floats, genes: Indices) -> Estimate:
    draws = [scale.clip_to_bounds(draw, values, genes) for draw in estimate.draws]
    return replace(estimate, values=scale.clip_to_bounds(estimate.values, values, genes), draws=draws)


def warn_of_fallback(method: str, n_failed: int, n_missing: int) -> None:
    if n_failed > _MAX_SILENT_FALLBACK_FRACTION * n_missing:
        summary = f"{method} fell back to a mean for {format_count(n_failed, 'missing value')}."
        warn(FallbackWarning, summary, "Another method may be more accurate.")
