"""Storing a transformed or subset matrix, with its companion layers and its records."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Z_90, Floats, Mask
from annimpute._core.scale import Scale
from annimpute._core.steps import StepRecord, make_step_update
from annimpute._core.warnings import allow_duplicate_names

type ArrayTransform = Callable[[Floats], Floats]


def transform_data(
    data: Any,
    layer: str | None,
    copy: bool,
    transform: ArrayTransform,
    step: StepRecord | None,
    scale: Scale | None = None,
    transform_sd: ArrayTransform | None = None,
) -> Any:
    """Apply `transform` to the matrix and its companion layers, in place for an AnnData.

    `scale` is that of the result. Without `transform_sd`, an SD is derived from its transformed 90% interval.
    """
    values = slots.read_values(data, layer, allow_infinite=True)
    transformed = transform(values).astype(values.dtype, copy=False)
    container = slots.wrap_like(slots.get_stored_matrix(data, layer), transformed)
    if not isinstance(data, AnnData):
        return container
    layers: dict[str | None, Any] = {layer: container}
    companions = records.read_companions(data, layer)
    imputed_mask = companions.pop(records.MASK_LAYER, None)
    for name, companion in companions.items():
        if name != records.SD_LAYER:
            updated = np.where(imputed_mask, transform(companion), transformed)
        elif transform_sd:
            updated = np.where(imputed_mask, transform_sd(companion), 0)
        else:
            margin = Z_90 * companion.astype(float)
            width = transform(values + margin) - transform(values - margin)
            updated = np.where(imputed_mask, width / (2 * Z_90), 0)
        layers[records.get_companion_key(name, layer)] = updated.astype(values.dtype)
    uns = records.make_scale_update(data, layer, scale, transformed) if scale else {}
    uns |= make_step_update(data, step) if step and layer is None else {}
    return slots.write_slots(data, copy=copy, layers=layers, uns=uns)


def subset_data(data: Any, samples: Mask, genes: Mask, copy: bool, step: StepRecord) -> Any:
    """Select `samples` and `genes`, in place for an AnnData."""
    if isinstance(data, pd.DataFrame):
        return data.loc[samples, genes].copy()
    if isinstance(data, np.ndarray):
        return data[np.ix_(samples, genes)]
    if not isinstance(data, AnnData):
        return slots.wrap_like(data, slots.read_values(data)[np.ix_(samples, genes)])
    if samples.all() and genes.all():
        return slots.write_slots(data, copy=copy, uns=make_step_update(data, step))
    with allow_duplicate_names():
        subset = data[samples, genes].copy()
        subset.uns.update(make_step_update(data, step))
        if copy:
            return subset
        data._init_as_actual(subset)  # AnnData has no public way to shrink in place; scanpy does the same.
    return None
