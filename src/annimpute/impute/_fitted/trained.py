"""Imputation of samples outside the training set, each from the training data and itself only.

The dataclasses here are stored in pickles, so their field names are stored keys: see `io._archive`.
"""

import hashlib
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from annimpute._core import slots
from annimpute._core.arrays import Floats, Mask, compute_column_means, take_submatrix
from annimpute._core.matrix import Matrix, warn_of_empty_axes
from annimpute._core.messages import format_count
from annimpute._core.new_samples import SCALE_MISMATCH_HINT, ReferenceRange
from annimpute._core.options import Jobs, get_options, get_per_sample_options, resolve_options
from annimpute._core.outliers import MODEL_FITTING, is_outside, warn_of_outlier_cells
from annimpute._core.scale import Scale
from annimpute._core.threads import Pool
from annimpute._core.warnings import (
    ExclusionWarning,
    OutlierWarning,
    ReferenceMismatchWarning,
    ignore_warnings,
    warn,
)
from annimpute._inference.matrix import build_matrix
from annimpute.impute._fitted.model import MIN_SAMPLES, Model, fit_model
from annimpute.impute._imputer_run import ImputerRun
from annimpute.impute._registry import get_imputer
from annimpute.io._archive import decode_state


def list_method_options(method: str) -> list[str]:
    """Return the options that apply to new samples, which have no annotation and are imputed once."""
    kernel = get_imputer(method).method.kernel
    return [name for name in get_options(kernel) if name not in (*get_per_sample_options(kernel), "draws")]


def resolve_method_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate `options`, and add the defaults of the method's other options."""
    kernel = get_imputer(method).method.kernel
    return resolve_options(kernel, options, excluded=get_options(kernel).keys() - list_method_options(method))


@dataclass(frozen=True)
class _InstanceImputer:
    """Imputes new samples with a method that needs the training samples themselves."""

    method: str
    options: dict[str, Any]
    seed: int
    training_values: Floats
    scale: Scale
    cell_range: tuple[float, float]
    inlier_features: Mask
    extension: Any
    """An instance of the method's `extender`, or None if it has none."""

    def __post_init__(self) -> None:
        # `decode_state` leaves the extension as a dict, because its class depends on `method`.
        if isinstance(self.extension, dict):
            extender: Any = get_imputer(self.method).method.extender
            object.__setattr__(self, "extension", decode_state(extender, self.extension))

    @classmethod
    def fit(cls, matrix: Matrix, run: ImputerRun) -> Self:
        samples, features = matrix.find_inliers()
        inliers = take_submatrix(matrix.values, samples, features)
        task = run.build_task(inliers, np.isnan(inliers), matrix.scale)
        extender: Any = run.method.extender
        extension = extender and extender.fit(task, **run.options)
        # A copy, because a pickle changes the memory order of a strided view, and with it the rounding of sums.
        training_values = np.array(matrix.values)
        settings = run.method.name, run.options, run.seed
        return cls(*settings, training_values, matrix.scale, matrix.bounds.cell_range, features, extension)

    def impute_samples(self, values: Floats, target_mask: Mask, means: Floats, pool: Pool) -> Floats:
        """`means` has each feature's training mean, which is the fallback."""
        inliers = self._mask_outliers(values)
        completed = np.where(target_mask, means, inliers)
        if self.extension is None:
            run = ImputerRun(get_imputer(self.method).method, self.options, self.seed, pool)
            training_padding = ((len(self.training_values), 0), (0, 0))
            for row in pool.track(range(len(inliers)), "new samples"):
                matrix = build_matrix(np.vstack([self.training_values, inliers[row]]))
                (_, columns), estimate = run.impute_cells(
                    matrix, np.pad(target_mask[[row]], training_padding)
                )
                completed[row, columns] = estimate.values
            return completed
        features = self.inlier_features
        completed[:, features] = self.extension.impute_samples(inliers[:, features].T, pool).T
        imputed = np.where(np.isfinite(completed), completed, means)[target_mask]
        columns = np.nonzero(target_mask)[1]
        completed[target_mask] = self.scale.clip_to_bounds(imputed, self.training_values, columns)
        return completed

    def _mask_outliers(self, values: Floats) -> Floats:
        """Set the cells outside `cell_range` to NaN, unless they are at least half of their sample."""
        outliers = is_outside(values, self.cell_range) & self.inlier_features
        outliers &= 2 * outliers.sum(axis=1, keepdims=True) < (~np.isnan(values)).sum(axis=1, keepdims=True)
        warn_of_outlier_cells(slots.get_axis_names(values), MODEL_FITTING, outliers, values)
        return np.where(outliers, np.nan, values.astype(float))


@dataclass(init=False, repr=False, eq=False)
class TrainedImputer:
    """An imputer that was trained on samples × genes. With `genes`, other genes keep their missing values."""

    n_jobs: Jobs
    nonempty_features: Mask
    target_features: Mask
    reference_range: ReferenceRange
    feature_means: Floats
    training_imputations: dict[str, Floats]
    """The imputed values of each training sample, under its digest."""
    model: Model | None = None
    instance_imputer: _InstanceImputer | None = None
    """Exactly one of this and `model` is set."""

    def __init__(
        self,
        training: Any,
        method: str,
        options: Mapping[str, Any],
        seed: int,
        n_jobs: Jobs,
        genes: Mask | None = None,
    ) -> None:
        matrix = build_matrix(training)
        n_samples = matrix.find_inliers()[0].sum()
        warn_of_empty_axes(matrix.nonempty_samples, matrix.nonempty_features)
        matrix.warn_of_outliers(MODEL_FITTING)
        self.n_jobs = n_jobs
        self.nonempty_features = matrix.nonempty_features
        self.target_features = matrix.nonempty_features if genes is None else matrix.nonempty_features & genes
        self.reference_range = ReferenceRange.fit(matrix)
        self.feature_means = compute_column_means(matrix.values[~matrix.outlier_samples])
        with Pool(n_jobs, method) as pool:
            run = ImputerRun(get_imputer(method).method, resolve_method_options(method, options), seed, pool)
            if run.method.has_factors and n_samples >= MIN_SAMPLES:
                self.model, completed = fit_model(training, matrix, run, self.target_features)
            else:
                self.instance_imputer = _InstanceImputer.fit(matrix, run)
                completed = np.array(matrix.values)
                target_mask = np.isnan(completed) & matrix.nonempty_samples[:, None] & self.target_features
                cells, estimate = run.impute_cells(matrix, target_mask)
                completed[cells] = estimate.values
        self.training_imputations = {
            _hash_sample(sample): row[np.isnan(sample)]
            for sample, row in zip(matrix.measured, completed, strict=True)
            if np.isnan(sample).any()
        }

    def impute_samples(
        self, values: Floats, names: pd.Index | None = None, assayed: Mask | None = None
    ) -> Floats:
        """Impute samples × genes. `names` label the samples, and `assayed` marks the genes that are not absent.

        A training sample gets its imputed values from training, so that it cannot be its own donor.
        """
        names = pd.RangeIndex(len(values)) if names is None else names
        is_empty = np.asarray(np.isnan(values[:, self.nonempty_features]).all(axis=1))
        if is_empty.any():
            count = format_count(is_empty.sum(), "sample")
            warn(ExclusionWarning, f"No measured value in {count}: left as NaN.")
        target_mask = np.isnan(values) & self.target_features & ~is_empty[:, None]
        completed, new_rows = np.array(values), []
        for row in np.flatnonzero(target_mask.any(axis=1)):
            if (imputed := self.training_imputations.get(_hash_sample(values[row]))) is None:
                new_rows.append(row)
            else:
                completed[row, np.isnan(values[row])] = imputed
        mismatched = self.reference_range.find_scale_mismatches(values, self.feature_means)
        if mismatched.any():  # An error would abort a whole cross-validation.
            summary = self.reference_range.describe_mismatch(names[mismatched])
            warn(ReferenceMismatchWarning, summary, SCALE_MISMATCH_HINT)
        with ignore_warnings(OutlierWarning) if mismatched.any() else nullcontext():
            if new_rows and (model := self.model):
                columns = model.features.indices
                cells = np.ix_(new_rows, columns)
                samples = pd.DataFrame(completed[cells], names[new_rows], model.features.names)
                assayed = np.ones(len(columns), bool) if assayed is None else assayed[columns]
                result = model.impute_aligned(samples, model.output_mask, assayed, self.n_jobs)
                completed[cells] = result.values
            elif new_rows and (imputer := self.instance_imputer):
                new_values, new_targets, means = values[new_rows], target_mask[new_rows], self.feature_means
                with Pool(self.n_jobs, imputer.method) as pool:
                    completed[new_rows] = imputer.impute_samples(new_values, new_targets, means, pool)
        return np.where(target_mask, completed, values)


def _hash_sample(sample: Floats) -> str:
    """Equal samples have equal digests, whatever their dtype, the sign of their zeros and their NaN payloads."""
    canonical = np.where(np.isnan(sample), np.nan, sample + 0.0).astype(float)
    return hashlib.sha256(canonical.tobytes()).hexdigest()
