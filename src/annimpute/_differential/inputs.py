"""The values that are tested: the measured ones, less the outliers that are no finding, on an additive scale."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.blocks import FEATURES_PER_BLOCK, count_values
from annimpute._core.matrix import Matrix
from annimpute._core.outliers import warn_of_outlier_axes, warn_of_outlier_cells
from annimpute._core.scale import Scale, estimate_noise_floor
from annimpute._inference.matrix import build_lazy_matrix

_PURPOSE = "the test"
_MIN_FRACTION = 1e-3  # Keeps the odds of 0 and of 1 finite.


def mask_untestable_outliers(matrix: Matrix, codes: Indices) -> Matrix:
    """Outliers that make up most of a class, and differ among themselves, are a finding and stay in `values`."""
    if matrix.values is matrix.measured and not matrix.outlier_samples.any():
        return matrix
    cells, samples = _find_untestable_cells(matrix, codes), _find_untestable_samples(matrix, codes)
    warn_of_outlier_cells(matrix.names, _PURPOSE, cells, matrix.measured)
    warn_of_outlier_axes(matrix.names, _PURPOSE, samples)
    return replace(matrix, values=np.where(cells | samples[:, None], np.nan, matrix.measured))


def to_effect_scale(values: Floats, scale: Scale) -> Floats:
    """The scale of `log_fold_change`: log2 of intensities and ratios, and log2 of a fraction's odds."""
    if slots.is_lazy(values):
        return values.map_blocks(to_effect_scale, scale, meta=np.empty((0, 0)))  # type: ignore[attr-defined]
    if scale.logged:
        return scale.to_log2(values)
    if scale.is_fraction:
        fractions = np.clip(values / scale.upper_bound, _MIN_FRACTION, 1 - _MIN_FRACTION)
        return np.log2(fractions / (1 - fractions))
    signed = scale.find_signed_features(values)
    logs = scale.to_log2(np.where(signed, np.nan, values) if signed.any() else values)
    logs[:, signed] = values[:, signed]
    return logs


def build_lazy_tested_matrix(adata: AnnData, layer: str | None, codes: Indices) -> Matrix:
    """As `mask_untestable_outliers`, for a Dask array."""
    matrix, subsample = build_lazy_matrix(adata, layer)
    scale, bounds, samples = matrix.scale, matrix.bounds, _find_untestable_samples(matrix, codes)
    # A block must not choose its own floor for the logarithms.
    floor = estimate_noise_floor(subsample) if scale.needs_log and (subsample <= 0).any() else -np.inf

    def mask_cells(block: Matrix) -> Floats:
        return np.where(_find_untestable_cells(block, codes), np.nan, block.measured)

    def mask_block(block: Floats) -> Floats:
        values = mask_cells(Matrix.from_values(block, scale, bounds))
        return np.where(samples[:, None], np.nan, np.maximum(values, floor))

    outlier_features = count_values(matrix, mask_cells, _PURPOSE).is_outlier_feature > 0
    warn_of_outlier_axes(matrix.names, _PURPOSE, samples)
    blocks = matrix.measured.rechunk((-1, FEATURES_PER_BLOCK))  # type: ignore[attr-defined]
    return replace(
        matrix, values=blocks.map_blocks(mask_block, meta=blocks._meta), outlier_features=outlier_features
    )


def _split_by_class(codes: Indices) -> list[Indices]:
    return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]


def _find_untestable_samples(matrix: Matrix, codes: Indices) -> Mask:
    samples = matrix.outlier_samples.copy()
    for members in _split_by_class(codes):
        samples[members] &= not (samples[members].sum() > 1 and samples[members].mean() >= 0.5)
    return samples


def _find_untestable_cells(matrix: Matrix, codes: Indices) -> Mask:
    cells = np.array(matrix.outlier_cells)
    suspects = np.flatnonzero(cells.any(axis=0))
    for members in _split_by_class(codes):
        block = np.ix_(members, suspects)
        outliers = np.where(cells[block], matrix.measured[block], np.nan)
        is_majority = 2 * cells[block].sum(axis=0) > np.count_nonzero(
            ~np.isnan(matrix.measured[block]), axis=0
        )
        cells[block] &= ~(is_majority & (np.fmax.reduce(outliers) > np.fmin.reduce(outliers)))
    return cells
