"""The values and the model of a regression, over the samples that are in the design and have a value."""

from dataclasses import dataclass

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means, subsample_indices
from annimpute._core.blocks import FEATURES_PER_BLOCK, map_feature_blocks
from annimpute._core.matrix import NO_VALUE_MESSAGE, Matrix
from annimpute._core.missingness.model import MAX_FIT_FEATURES
from annimpute._core.threads import Pool
from annimpute._differential.design import Contrast, Design
from annimpute._differential.inputs import to_effect_scale
from annimpute._differential.linear.least_squares import LinearModel
from annimpute._differential.linear.model_matrix import build_model, pad_weights


@dataclass(frozen=True)
class Regression:
    design: Design
    model: LinearModel
    is_between_subjects: bool
    values: Floats
    """On the scale of the fold change. It may be a Dask array."""
    subsample: Floats
    """The genes on which shared parameters are estimated, in memory."""
    draws: list[Floats]
    imputed_mask: Mask | None

    @property
    def contrasts(self) -> list[Contrast]:
        return [
            item._replace(weights=pad_weights(item.weights, self.model)) for item in self.design.contrasts
        ]

    @property
    def effective_sample_fraction(self) -> float:
        """The samples of one subject may share their missing values."""
        subjects = self.design.subjects
        return len(set(subjects)) / len(subjects) if subjects is not None and self.is_between_subjects else 1

    def compute_direction(self, contrast: Contrast) -> Floats:
        """How far each sample moves when the contrast changes by 1 and the rest of the model is constant."""
        weights = np.linalg.pinv(self.model.matrix).T @ contrast.weights
        return np.where(abs(weights) > 1e-9 * abs(weights).max(), weights / (weights @ weights or 1), 0)

    def get_sides(self, contrast: Contrast) -> tuple[Mask, Mask]:
        return contrast.sides or ((direction := self.compute_direction(contrast)) > 0, direction < 0)


def prepare_regression(matrix: Matrix, design: Design, weigh_samples: bool) -> Regression:
    included = design.codes >= 0
    model, is_between_subjects = build_model(design.subset_samples(included))
    values, inliers = to_effect_scale(matrix.values, matrix.scale), np.flatnonzero(~matrix.outlier_features)
    subsample = np.asarray(values[:, inliers[subsample_indices(len(inliers), MAX_FIT_FEATURES)]])
    if not (has_values := ~np.isnan(subsample).all(axis=1)).all():  # Each pass reads a Dask array again.
        has_values = np.asarray(~np.isnan(values).all(axis=1))
    if not (used := included & has_values).any():
        raise ValueError(NO_VALUE_MESSAGE)
    rows = slice(None) if used.all() else used  # A slice avoids a copy.
    design, values, subsample = design.subset_samples(used), values[rows], subsample[rows]
    model = LinearModel(model.matrix[used[included]], np.ones(len(subsample)), design.subjects)
    if is_between_subjects:
        model = model.estimate_correlation(subsample)
    if weigh_samples:
        model = model.estimate_sample_weights(subsample)
    draws = [to_effect_scale(draw, matrix.scale)[rows] for draw in matrix.draws if len(matrix.draws) > 1]
    imputed_mask = None if matrix.imputed_mask is None else matrix.imputed_mask[rows]
    return Regression(design, model, is_between_subjects, values, subsample, draws, imputed_mask)


def summarize_features(data: Regression, pool: Pool) -> tuple[Floats, Mask, Indices]:
    """Each gene's mean, whether it has a missing value, and its value counts as contrasts × sides × genes."""
    sides = [data.get_sides(contrast) for contrast in data.contrasts]
    members = np.vstack([np.ones(len(data.values)), *sides], dtype=np.float32)

    def summarize_block(block: Floats, _: slice) -> Floats:
        return np.vstack([compute_column_means(block), members @ ~np.isnan(block)])

    summary = np.hstack(map_feature_blocks(summarize_block, data.values, FEATURES_PER_BLOCK, pool))
    return summary[0], summary[1] < len(data.values), summary[2:].astype(int).reshape(len(sides), 2, -1)
