"""A matrix with its scale and its masks. A public call builds one, with `build_matrix`, and passes it down."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core.arrays import Floats, Indices, Mask, find_nonempty_axes, take_submatrix
from annimpute._core.messages import format_count, select_interface_text
from annimpute._core.outliers import AxisNames, OutlierBounds, warn_of_outlier_axes, warn_of_outlier_cells
from annimpute._core.records import SCALE_KEY
from annimpute._core.scale import Scale
from annimpute._core.warnings import ExclusionWarning, allow_duplicate_names, warn

NO_VALUE_MESSAGE = "The matrix has no measured value. Check how it was read, and what was marked missing."


@dataclass(frozen=True)
class Matrix:
    """Arrays are samples × features, with NaN for a missing value. `build_lazy_matrix` gives Dask arrays."""

    measured: Floats
    """Imputed values are NaN, unless the caller asked for them."""
    values: Floats
    """`measured` with its outlier cells set to NaN."""
    scale: Scale
    bounds: OutlierBounds
    outlier_features: Mask
    nonempty_samples: Mask
    nonempty_features: Mask
    obs: pd.DataFrame = field(default_factory=pd.DataFrame)
    var: pd.DataFrame = field(default_factory=pd.DataFrame)
    imputed_mask: Mask | None = None
    draws: Sequence[Floats] = ()
    """The multiple imputations, if the caller asked for imputed values."""
    batch: Any = None
    """A label for each sample, if the caller named the batches."""
    source_rows: Mask = field(default_factory=lambda: np.ones(0, dtype=bool))
    """After `select_inliers`, the samples of the original matrix that this one holds."""

    @classmethod
    def from_values(cls, measured: Floats, scale: Scale, bounds: OutlierBounds, **fields: Any) -> Self:
        """`measured` can be any block of features of the matrix that has this scale and these bounds."""
        cells, features = bounds.find_outliers(measured)
        values = measured if cells is None else np.where(cells, np.nan, measured)
        return cls(
            measured, values, scale, bounds, features, *find_nonempty_axes(~np.isnan(values)), **fields
        )

    @property
    def names(self) -> AxisNames:
        return self.obs.index, self.var.index

    @property
    def outlier_samples(self) -> Mask:
        return self.bounds.sample_mask

    @property
    def outlier_cells(self) -> Mask:
        if self.values is self.measured:
            return np.broadcast_to(False, self.values.shape)
        return np.isnan(self.values) & ~np.isnan(self.measured)

    def find_inliers(self) -> tuple[Mask, Mask]:
        """The samples and features to fit a model on. Each has a value in the submatrix that they span."""
        if not self.nonempty_samples.any():
            raise ValueError(NO_VALUE_MESSAGE)
        if not (self.outlier_samples.any() or self.outlier_features.any()):
            return self.nonempty_samples, self.nonempty_features
        inliers = ~np.isnan(self.values) & ~self.outlier_samples[:, None] & ~self.outlier_features
        return find_nonempty_axes(inliers)

    def select_inliers(self) -> Self:
        """The submatrix of `find_inliers`, with a warning that names the outliers."""
        samples, features = self.find_inliers()
        self.warn_of_outliers()
        values = take_submatrix(self.values, samples, features)
        batch = None if self.batch is None else self.batch[samples]
        annotation = {"obs": self.obs.loc[samples], "var": self.var.loc[features], "batch": batch}
        bounds = OutlierBounds(np.zeros(len(values), dtype=bool))
        return self.from_values(values, self.scale, bounds, source_rows=samples, **annotation)

    def select_features(self, indices: Indices) -> Self:
        """The result has no imputed mask and no draws."""
        subset = self.from_values(
            self.measured[:, indices], self.scale, self.bounds, var=self.var.iloc[indices]
        )
        return replace(subset, obs=self.obs, batch=self.batch, source_rows=self.source_rows)

    def to_anndata(self, values: Floats) -> AnnData:
        """`values` with this matrix's annotation, and its scale if that was recorded."""
        uns = {SCALE_KEY: {"X": self.scale.to_record(values)}} if self.scale.recorded else {}
        obs, var = (table.set_axis(table.index.to_flat_index().astype(str)) for table in (self.obs, self.var))
        with allow_duplicate_names():
            return AnnData(values, obs=obs, var=var, uns=uns)

    def warn_of_outliers(self, purpose: str = "the calculation", *, cells_only: bool = False) -> int:
        """`purpose` is what they were excluded from. Returns the number of outlier cells."""
        count = 0
        if self.values is not self.measured:
            count = warn_of_outlier_cells(self.names, purpose, self.outlier_cells, self.measured)
        if not cells_only:
            warn_of_outlier_axes(self.names, purpose, self.outlier_samples, self.outlier_features)
        return count


def warn_of_empty_axes(nonempty_samples: Mask, nonempty_features: Mask) -> None:
    counts = {"sample": np.count_nonzero(~nonempty_samples), "gene": np.count_nonzero(~nonempty_features)}
    if axes := " and ".join(format_count(count, noun) for noun, count in counts.items() if count):
        r_code = "x[rowSums(!is.na(x)) > 0, colSums(!is.na(x)) > 0] (for a matrix)"
        call = select_interface_text("ai.pp.filter_missing", shell="--filter-missing 1", r=r_code)
        warn(ExclusionWarning, f"No measured value in {axes}: left missing.", f"Drop them with {call}.")
