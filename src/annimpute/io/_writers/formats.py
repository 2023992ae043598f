"""Selecting the writer for a format."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute.io._annotation import to_storable_frame
from annimpute.io._companion import list_imputed_cells
from annimpute.io._write import LOSSLESS_SUFFIXES
from annimpute.io._writers import stores, text
from annimpute.io._writers.excel import build_matrix_sheets, write_workbook
from annimpute.io._writers.parquet import write_parquet
from annimpute.io._writers.rds import write_rds

_WRITERS = {".gct": text.write_gct, ".pcl": text.write_pcl, ".parquet": write_parquet, ".rds": write_rds}


def write_format(suffix: str, adata: AnnData, path: Path, layer: str | None) -> pd.DataFrame | None:
    """Return the list of imputed cells if the file does not store it."""
    if suffix in LOSSLESS_SUFFIXES:
        if layer is not None:
            slots.get_stored_matrix(adata, layer)  # This rejects an unknown layer.
        stores.write_store(adata, path, suffix)
        return None
    values = slots.read_values(adata, layer, allow_infinite=True)
    if not values.size:
        raise ValueError(f"A matrix of shape {values.shape} cannot be written as a table. Write it as h5ad.")
    obs, var = to_storable_frame(adata.obs), to_storable_frame(adata.var)
    if suffix == ".xlsx":
        write_workbook(path, sheets := build_matrix_sheets("values", adata, layer, var))
        return list_imputed_cells(adata, layer) if len(sheets) == 1 else None
    if suffix in _WRITERS:
        _WRITERS[suffix](path, values, obs, var)
    else:
        text.write_delimited(path, values, obs, var, "," if suffix == ".csv" else "\t")
    return list_imputed_cells(adata, layer)
