"""Matching new samples to a fitted model: their genes by name, and their scale against the reference's."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats, Indices, Mask, compute_quantiles
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_count, format_names, format_option, select_interface_text
from annimpute._core.outliers import is_outside, warn_of_outlier_cells
from annimpute._core.scale import estimate_noise_floor, subsample_features
from annimpute._core.warnings import ReferenceMismatchWarning, warn

_TAIL_FRACTION, _RANGE_MARGIN, _MAX_OUTSIDE_FRACTION = 0.001, 0.25, 0.25
_MIN_WIDTH_RATIO, _MIN_VALUES = 1 / 3, 20
# Where the genes' means span less of the range than this, as with log ratios, a flat sample is valid.
_MIN_MEANS_FRACTION = 1 / 8
SCALE_MISMATCH_HINT = "Prepare new samples as the reference was prepared, or exclude these samples."


def ensure_sample_axis(data: Any) -> Any:
    """Convert a Series or a one-dimensional array to one row."""
    if isinstance(data, pd.Series):
        return data.to_frame().T
    return data[None] if isinstance(data, np.ndarray) and data.ndim == 1 else data


def _get_feature_names(data: Any) -> list[str] | None:
    return [*map(str, slots.get_axis_names(data)[1])] if isinstance(data, AnnData | pd.DataFrame) else None


@dataclass(frozen=True)
class ModelFeatures:
    names: list[str]
    indices: list[int] = field(metadata={"alias": "places"})
    """Their columns in the reference, by which the genes of an array are matched."""
    n_reference_features: int = field(metadata={"alias": "width"})
    has_names: bool = field(metadata={"alias": "named"})

    @classmethod
    def from_reference(cls, reference: Any, indices: Indices) -> Self:
        all_names = _get_feature_names(reference)
        names = [all_names[index] if all_names else str(index) for index in indices]
        return cls(names, indices.tolist(), reference.shape[1], all_names is not None)

    def find_columns(self, data: Any) -> Indices:
        """Return the column of each gene in `data`, or -1 if it is absent."""
        names, n_columns = _get_feature_names(data), data.shape[1]
        if names is None or not self.has_names:
            if n_columns != self.n_reference_features:
                raise ValueError(
                    f"Unnamed genes are matched by position, but the data has {n_columns:,} and the reference had "
                    f"{self.n_reference_features:,}. Name the genes of both, or add NaN columns for the absent genes."
                )
            return np.array(self.indices)
        model_names, data_names = pd.Index(self.names), pd.Index(names)
        if n_columns == self.n_reference_features and data_names[self.indices].equals(model_names):
            return np.array(self.indices)
        if model_names.equals(data_names):
            return np.arange(n_columns)
        duplicates = model_names[model_names.duplicated()].union(data_names[data_names.duplicated()])
        if len(ambiguous := duplicates.intersection(model_names).intersection(data_names)):
            raise ValueError(
                f"Genes are matched by name, and these names repeat: {format_names(ambiguous)}. Make them unique, or "
                "aggregate them, in the reference and in the new samples."
            )
        shared = np.flatnonzero(data_names.isin(model_names))
        if not len(shared):
            shell, r = f"{format_option('orientation')} is right", "genes are in the rows"
            layout = select_interface_text("samples are in the rows", shell=shell, r=r)
            raise ValueError(
                f"The data has none of the model's genes, such as {format_names(model_names[:3])}. Its own include "
                f"{format_names(data_names[:3])}. Use one kind of identifier, and check that {layout}."
            )
        return np.append(shared, -1)[data_names[shared].get_indexer(model_names)]

    def read_values(self, data: Any, layer: str | None) -> tuple[Floats, Indices]:
        """Return the measured values of these genes, with NaN for absent ones, and their columns in `data`."""
        values = records.read_measured(data, layer)
        columns = self.find_columns(data)
        return np.where(columns >= 0, values[:, columns], np.nan), columns


@dataclass(frozen=True)
class ReferenceRange:
    """The range of the reference's values. In its methods, `typical` has a reference value for each gene."""

    cofactor: float
    """If it is positive, values are compared as arsinh(value / cofactor), which approximates a logarithm."""
    low: float = field(metadata={"alias": "bottom"})
    high: float = field(metadata={"alias": "top"})
    outlier_range: tuple[float, float] = field(metadata={"alias": "outliers"})
    """A value outside these bounds is an outlier."""
    kind: str

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        subsample = subsample_features(matrix.values[~matrix.outlier_samples])
        cofactor = estimate_noise_floor(subsample) if matrix.scale.skewed else 0.0
        pooled = _apply_arsinh(subsample, cofactor).reshape(1, -1)
        low, high = compute_quantiles(pooled, [_TAIL_FRACTION, 1 - _TAIL_FRACTION])[:, 0]
        margin, cell_range = _RANGE_MARGIN * (high - low), matrix.bounds.cell_range
        outlier_range = float(cell_range[0]), float(cell_range[1])
        return cls(cofactor, low - margin, high + margin, outlier_range, matrix.scale.kind)

    def to_additive_scale(self, values: Floats) -> Floats:
        return _apply_arsinh(values, self.cofactor)

    def validate_and_normalize(self, samples: pd.DataFrame, typical: Floats, normalize: bool) -> pd.DataFrame:
        """Reject samples on another scale. With `normalize`, align each sample's level with the reference's."""
        values, option = samples.to_numpy(), format_option("normalize")
        if (mismatched := self.find_scale_mismatches(values, typical)).any():
            raise ValueError(f"{self.describe_mismatch(samples.index[mismatched])} {SCALE_MISMATCH_HINT}")
        if not normalize:
            return samples
        if self.kind in ("fraction", "percentage") and not self.cofactor:
            raise ValueError(f"Fractions cannot be shifted or scaled. Leave out {option}.")
        if (too_sparse := np.count_nonzero(~np.isnan(values), axis=1) < _MIN_VALUES).any():
            raise ValueError(
                f"Normalisation needs {_MIN_VALUES} of the model's genes, and these samples have fewer: "
                f"{format_names(samples.index[too_sparse])}. Give whole profiles, or leave out {option}."
            )
        is_logged = self.kind in ("log", "signed")
        logs, expected = (x if is_logged else np.log(np.where(x > 0, x, np.nan)) for x in (values, typical))
        # A low-abundance gene is detected only where it is high by chance, which would bias the shift.
        abundant = expected >= compute_quantiles(np.where(np.isnan(logs), np.nan, expected), 0.5)[:, None]
        medians = compute_quantiles(np.where(abundant, logs - expected, np.nan), 0.5)
        shifts = np.nan_to_num(medians)[:, None].astype(values.dtype)
        return samples - shifts if is_logged else samples / np.exp(shifts)

    def mask_outliers(self, samples: pd.DataFrame, typical: Floats, purpose: str) -> Floats:
        """Set outliers to NaN, with a warning. A gene whose `typical` value is out of bounds is exempt."""
        values, (low, high) = samples.to_numpy(), self.outlier_range
        outliers = ((values < low) | (values > high)) & ~((typical < low) | (typical > high))
        warn_of_outlier_cells((samples.index, samples.columns), purpose, outliers, values)
        return np.where(outliers, np.nan, values)

    def find_scale_mismatches(self, values: Floats, typical: Floats) -> Mask:
        """Find the samples that have many values outside the range, or nearly the same value in all genes."""
        values, typical = self.to_additive_scale(values), self.to_additive_scale(typical)
        comparable = ~np.isnan(values) & (typical >= self.low) & (typical <= self.high)
        counts = comparable.sum(axis=1)
        outside_counts = (comparable & is_outside(values, (self.low, self.high))).sum(axis=1)
        deciles = (compute_quantiles(np.where(comparable, x, np.nan), [0.1, 0.9]) for x in (values, typical))
        widths, typical_widths = (high - low for low, high in deciles)
        min_width = _MIN_MEANS_FRACTION * (self.high - self.low)
        means_differ = (self.kind != "signed") | (typical_widths > min_width)
        is_flat = (widths < _MIN_WIDTH_RATIO * typical_widths) & (counts >= _MIN_VALUES) & means_differ
        return is_flat | (outside_counts > np.maximum(_MAX_OUTSIDE_FRACTION * counts, 1))

    def describe_mismatch(self, samples: pd.Index) -> str:
        kind = {"log": "logs", "signed": "centred on 0", "raw": "not logged"}.get(self.kind, f"{self.kind}s")
        return (
            f"The values of {format_count(len(samples), 'sample')} are on another scale than the reference's, which "
            f"are {kind}: {format_names(samples)}."
        )


def warn_of_distant_samples(samples: pd.Index, results: str) -> None:
    if len(samples):
        summary = f"{format_count(len(samples), 'sample')} far from the reference: {format_names(samples)}."
        hint = f"Check the tissue, platform and preparation. {format_option('normalize')} corrects loading."
        warn(ReferenceMismatchWarning, f"{summary} Their {results} are less reliable.", hint)


def _apply_arsinh(values: Floats, cofactor: float) -> Floats:
    return np.arcsinh(values / cofactor, dtype=float) if cofactor else values
