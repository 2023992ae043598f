"""Storing an imputer's result in an AnnData: the imputed matrix, its companion layers and its record."""

from typing import Any

import numpy as np
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.messages import select_interface_text
from annimpute._core.records import DRAW_PREFIX, IMPUTE_KEY, MASK_LAYER, SCALE_KEY, SD_LAYER
from annimpute.impute._method import Estimate


def validate_destination(data: Any, layer: str | None, key_added: str | None, draws: int) -> None:
    if not isinstance(data, AnnData):
        if key_added is not None or draws:
            raise ValueError("key_added and draws need an AnnData for their layers. Wrap the matrix in one.")
        return
    record, key = records.get_entry(data, IMPUTE_KEY, key_added), key_added or ""
    if "X" in (layer, key_added) or key_added == "" or "/" in key or records.is_companion(key):
        option = "layer='X'" if layer == "X" else f"key_added={key_added!r}"
        raise ValueError(
            f'{option} is invalid: an imputed layer cannot be named "X" or "", contain "/", or have the suffix '
            f"{MASK_LAYER}, {SD_LAYER} or {DRAW_PREFIX}N. Choose another name."
        )
    if key_added in (None, layer) or key_added not in data.layers:
        return
    # Only an earlier result of `key_added` may be replaced, and only if the source still has all its values.
    if record and "source" in record and not slots.is_lazy(data.layers[key_added]):
        existing, source = (records.read_measured(data, name) for name in (key_added, layer))
        if ((existing == source) | np.isnan(existing)).all():
            return
    name = select_interface_text(f"layers[{key_added!r}]", r=f'The assay "{key_added}"')
    raise ValueError(f"{name} holds other data. Choose another key_added, or delete it first.")


def scatter_values(base: Floats, cells: tuple[Indices, Indices], values: Floats) -> Floats:
    result = np.array(base)
    result[cells] = values
    return result


def update_companions(
    previous: dict[str, Any], imputed: Floats, mask: Mask, cells: tuple[Indices, Indices], estimate: Estimate
) -> dict[str, Any]:
    """Merge `mask` and the standard deviations and draws of `estimate` into the `previous` companion layers."""
    layers = previous | {MASK_LAYER: mask | previous[MASK_LAYER] if MASK_LAYER in previous else mask}
    if estimate.sd is not None and SD_LAYER not in layers:
        layers[SD_LAYER] = np.zeros(mask.shape, imputed.dtype)
        layers[SD_LAYER][layers[MASK_LAYER]] = np.nan
    draws = {f"{DRAW_PREFIX}{number}": draw for number, draw in enumerate(estimate.draws, start=1)}
    layers |= {name: imputed.copy() for name in draws if name not in layers}
    sd = np.nan if estimate.sd is None else estimate.sd
    for name in layers.keys() - {MASK_LAYER}:
        layers[name][cells] = sd if name == SD_LAYER else draws.get(name, estimate.values)
    return layers


def attach_previous_record(adata: AnnData, layer: str | None, record: dict[str, Any]) -> dict[str, Any]:
    """Nest an earlier call's record under "previous", or return it unchanged if this call imputed nothing."""
    previous = records.get_entry(adata, IMPUTE_KEY, layer)
    if not previous or not previous.get("n_filled"):
        return record
    return record | {"previous": previous} if record["n_filled"] else previous


def store_result(
    adata: AnnData,
    layer: str | None,
    key_added: str | None,
    copy: bool,
    imputed: Any,
    companions: dict[str, Any],
    record: dict[str, Any],
) -> AnnData | None:
    destination = key_added or layer
    layers: dict[str | None, Any] = dict.fromkeys(records.find_companions(adata.layers, destination).values())
    layers[destination] = imputed
    layers |= {records.get_companion_key(name, destination): array for name, array in companions.items()}
    uns = records.make_entry_update(adata, IMPUTE_KEY, destination, record)
    if destination != layer:
        uns |= records.make_entry_update(adata, SCALE_KEY, destination, records.get_scale_entry(adata, layer))
    return slots.write_slots(adata, copy=copy, layers=layers, uns=uns)
