"""Writing h5ad and zarr stores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.warnings import allow_duplicate_names
from annimpute.io._annotation import to_storable_frame


def write_store(adata: AnnData, path: Path, suffix: str) -> None:
    """Write a shallow copy, because anndata modifies the columns of the object that it writes."""
    adata = adata.to_memory() if adata.isbacked else adata
    fields: dict[str, Any] = {
        slot: {key: _to_storable(item, slot) for key, item in getattr(adata, slot).items() if key is not None}
        for slot in ("layers", "obsm", "varm", "obsp", "varp", "uns")
    }
    with allow_duplicate_names():
        if raw := adata.raw:
            fields["raw"] = {"X": raw.X, "var": to_storable_frame(raw.var), "varm": dict(raw.varm)}
        copy = AnnData(adata.X, to_storable_frame(adata.obs), to_storable_frame(adata.var), **fields)
        # Only obs is converted, because anndata takes seconds to sort the categories of a large var.
        copy.strings_to_categoricals(slots.load_annotation(copy.obs))
        write = copy.write_h5ad if suffix == ".h5ad" else copy.write_zarr
        write(path, convert_strings_to_categoricals=False)


def _to_storable(value: Any, slot: str) -> Any:
    """anndata cannot write object arrays with missing values, such as the masks that its `concat` has padded."""
    if isinstance(value, Mapping):
        return {key: _to_storable(item, slot) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return to_storable_frame(value).set_axis(value.index) if (value.dtypes == "O").any() else value
    if not (isinstance(value, np.ndarray) and value.dtype == "O" and pd.isna(value).any()):
        return value
    if pd.api.types.infer_dtype(value.ravel()) == "string":
        raise ValueError(f"A text array in {slot} cannot be stored with missing values. Use a DataFrame.")
    return value.astype(float)
