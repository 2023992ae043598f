"""Building the `Matrix` of a call, which is where its scale and its outlier bounds are inferred."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats
from annimpute._core.matrix import NO_VALUE_MESSAGE, Matrix
from annimpute._core.scale import subsample_features
from annimpute._inference.outliers import infer_outlier_bounds
from annimpute._inference.scale import resolve_scale


def build_matrix(
    data: Any, layer: str | None = None, *, use_imputed: bool = False, batch: Any = None
) -> Matrix:
    """From an AnnData, a DataFrame or an array. It issues no warning: see `Matrix.warn_of_outliers`."""
    measured, imputed_mask = slots.read_values(data, layer), records.read_imputed_mask(data, layer)
    if not measured.size:
        raise ValueError(f"{NO_VALUE_MESSAGE} It is empty: its shape is {measured.shape}.")
    if imputed_mask is not None and not use_imputed:
        measured = np.where(imputed_mask, np.nan, measured)
    labels = None if batch is None else np.asarray(slots.get_sample_values(data, batch, "batch"))
    scale = resolve_scale(data, layer, measured)
    bounds = infer_outlier_bounds(measured, scale)
    return Matrix.from_values(
        measured, scale, bounds, imputed_mask=imputed_mask, batch=labels, **_load_annotation(data)
    )


def build_lazy_matrix(adata: AnnData, layer: str | None) -> tuple[Matrix, Floats]:
    """From a Dask array, and the subsample of its features on which the inferences rest.

    Outlier cells and features, and empty features, are unknown until `blocks.count_values` has read every block.
    """
    import dask
    import dask.array as da

    measured = slots.get_stored_matrix(adata, layer)
    if measured.dtype.kind != "f" or not isinstance(measured._meta, np.ndarray):
        raise ValueError("A Dask array must be dense, and of floats. Load it: adata.to_memory().")
    imputed_mask = adata.layers.get(records.get_companion_key(records.MASK_LAYER, layer))
    if imputed_mask is not None:
        imputed_mask = da.asarray(imputed_mask) == 1
        measured = da.where(imputed_mask, np.nan, measured)
    subsample, nonempty_samples = dask.compute(subsample_features(measured), ~np.isnan(measured).all(axis=1))
    if not nonempty_samples.any():
        raise ValueError(NO_VALUE_MESSAGE)
    subsample[np.isinf(subsample)] = np.nan
    scale, no_features = resolve_scale(adata, layer, subsample), np.zeros(adata.n_vars, dtype=bool)
    bounds = infer_outlier_bounds(subsample, scale)
    matrix = Matrix(measured, measured, scale, bounds, no_features, nonempty_samples, ~no_features)
    return replace(matrix, imputed_mask=imputed_mask, **_load_annotation(adata)), subsample


def _load_annotation(data: Any) -> dict[str, Any]:
    if isinstance(data, AnnData):
        return {"obs": slots.load_annotation(data.obs), "var": slots.load_annotation(data.var)}
    samples, features = slots.get_axis_names(data)
    return {"obs": pd.DataFrame(index=samples), "var": pd.DataFrame(index=features)}
