"""The metadata of each matrix in an AnnData: its scale, imputed mask, uncertainty and imputation record."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from annimpute._core import slots
from annimpute._core.arrays import Floats, Mask
from annimpute._core.scale import Scale

MASK_LAYER, SD_LAYER, DRAW_PREFIX = "was_missing", "imputed_sd", "imputed_draw_"
IMPUTE_KEY, SCALE_KEY = "impute", "value_scale"
"""Keys of `uns`. Each has an entry for X and for each layer."""
READ_KEY, PREPARATION_KEY = "read_as", "preparation"
"""Keys of `uns`: the `ReadRecord`, and the `StepRecord`s of the preparation."""
_COMPANION = re.compile(rf"(?s)(?:(.+)_)?({MASK_LAYER}|{SD_LAYER}|{DRAW_PREFIX}\d+)")


def get_companion_key(name: str, layer: str | None) -> str:
    """Return the key of the layer that holds the mask, standard deviations or a draw for X or `layer`."""
    return name if layer is None else f"{layer}_{name}"


def is_companion(key: str) -> bool:
    return bool(_COMPANION.fullmatch(key))


def find_companions(keys: Iterable[Any], layer: str | None) -> dict[str, str]:
    """Map the unprefixed name of each companion of X or `layer` to its key in `keys`."""
    matches = (_COMPANION.fullmatch(str(key)) for key in keys)
    return {match[2]: match[0] for match in matches if match and match[1] == layer}


def read_companions(adata: AnnData, layer: str | None) -> dict[str, Any]:
    """Copy the mask, standard deviations and draws, with the NaN padding of `anndata.concat` replaced."""
    if (mask := read_imputed_mask(adata, layer)) is None:
        return {}
    values, companions = slots.read_values(adata, layer, allow_infinite=True), {MASK_LAYER: mask}
    for name, key in find_companions(adata.layers, layer).items():
        if name != MASK_LAYER:
            stored = slots.read_values(adata, key, allow_infinite=True)
            default = 0 if name == SD_LAYER else values
            companions[name] = np.where(mask, stored, default).astype(values.dtype, copy=False)
    return companions


def read_imputed_mask(data: Any, layer: str | None = None) -> Mask | None:
    """Return None if no imputer has run."""
    stored: Any = data.layers.get(get_companion_key(MASK_LAYER, layer)) if isinstance(data, AnnData) else None
    if stored is None:
        return None
    # `anndata.concat` pads with NaN, which would convert to True.
    return (stored.toarray() if sparse.issparse(stored) else np.asarray(stored)) == 1


def read_measured(data: Any, layer: str | None = None) -> Floats:
    """As `slots.read_values`, with NaN in the imputed cells."""
    values, imputed_mask = slots.read_values(data, layer), read_imputed_mask(data, layer)
    return values if imputed_mask is None else np.where(imputed_mask, np.nan, values)


def get_entry(data: Any, key: str, layer: str | None) -> dict[str, Any] | None:
    """Return the entry of `uns[key]` for X or `layer`."""
    entries = data.uns.get(key, {}) if isinstance(data, AnnData) else {}
    if not isinstance(entries, Mapping):
        raise ValueError(f"uns[{key!r}] is not a mapping, and annimpute needs that key. Rename it.")
    return entries.get(layer or "X")


def make_entry_update(
    adata: AnnData, key: str, layer: str | None, entry: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return the update to `uns` that sets, or with None removes, the entry for X or `layer`."""
    get_entry(adata, key, layer)  # Raises if uns[key] is not a mapping.
    return {key: to_storable({**adata.uns.get(key, {}), layer or "X": entry}) or None}


def to_storable(value: Any) -> Any:
    """Omit None and convert sequences to arrays, so that h5ad keeps the value and any reader opens it."""
    if isinstance(value, Mapping):
        return {str(key): to_storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple) or hasattr(value, "isna"):
        array = np.asarray(value)
        return array if array.dtype.kind in "biuf" else array.astype(str).astype(object)
    return value


def get_scale_entry(data: Any, layer: str | None) -> dict[str, Any] | None:
    """Return the scale record, or else scanpy's `log1p` record, which names no layer and is applied to X."""
    entry = get_entry(data, SCALE_KEY, layer)
    has_log1p = layer is None and isinstance(data, AnnData) and "log1p" in data.uns
    if has_log1p and (not entry or entry["kind"] == "raw"):
        return {"kind": "log", "base": data.uns["log1p"].get("base") or np.e}
    return entry


def make_scale_update(adata: AnnData, layer: str | None, scale: Scale, values: Floats) -> dict[str, Any]:
    """Return the update to `uns` that records `scale` for X or `layer`, whose new content is `values`."""
    return make_entry_update(adata, SCALE_KEY, layer, scale.to_record(values) if values.size else None)


def promote_assay(
    assays: Mapping[str, Any], uns: Mapping[str, Any], main: str, first_assay: str
) -> tuple[dict, dict]:
    """Rename R's `assays` and the records in `uns` so that the assay `main` becomes X.

    Companions without a prefix belong to the assay that X's record names, or else to `first_assay`.
    """
    owner = str(uns.get(IMPUTE_KEY, {}).get("X", {}).get("assay", first_assay))
    layer_names = {key: name for name, key in find_companions(assays, main).items()}
    record_names = {main: "X"}
    if owner != main and (owner in assays or layer_names):  # Otherwise the owner was only renamed.
        layer_names |= {
            key: get_companion_key(name, owner) for name, key in find_companions(assays, None).items()
        }
        record_names["X"] = owner
    keys = [key for key in (IMPUTE_KEY, SCALE_KEY) if isinstance(uns.get(key), Mapping)]
    renamed_records = {key: _rename_keys(uns[key], record_names) for key in keys}
    return _rename_keys(assays, layer_names), {**uns, **renamed_records}


def _rename_keys(items: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A renamed item replaces one that had its new name."""
    unchanged = {key: item for key, item in items.items() if key not in names}
    return unchanged | {names[key]: item for key, item in items.items() if key in names}
