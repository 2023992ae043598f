"""The list of imputed cells that accompanies a table, which cannot store a mask."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.warnings import FormatWarning, warn
from annimpute.io._annotation import escape_formula

SHEET_NAME = records.MASK_LAYER
_TOLERANCE = 5e-3  # A spreadsheet saves only the digits that it displays.
_MIN_MATCHING_FRACTION = 0.9
_INVALID_MESSAGE = "{}, which lists the imputed cells, is corrupt. Write it again, or remove it."


def get_companion_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.{records.MASK_LAYER}.csv")


def list_imputed_cells(adata: AnnData, layer: str | None) -> pd.DataFrame | None:
    """List cells by name, so that the table can be sorted or subset, and with values, to detect a stale list."""
    companions = records.read_companions(adata, layer)
    if not np.any(mask := companions.get(records.MASK_LAYER, False)):
        return None
    rows, columns = np.nonzero(mask)
    sample_keys, gene_keys = map(_make_keys, slots.get_axis_names(adata))
    table = pd.DataFrame({"sample": sample_keys[rows], "gene": gene_keys[columns]})
    table["fill"] = slots.read_values(adata, layer, allow_infinite=True)[rows, columns].astype(float)
    if records.SD_LAYER in companions:
        table["sd"] = companions[records.SD_LAYER][rows, columns].astype(float)
    return table


def _make_keys(names: pd.Index) -> pd.Index:
    """Return `names` as a table stores them, with an occurrence number after each duplicate."""
    repeat_counts = pd.Series(range(len(names))).groupby(names.to_numpy()).cumcount()
    pairs = zip((escape_formula(str(name).strip()) for name in names), repeat_counts, strict=True)
    return pd.Index([f"{name} #{count + 1}" if count else name for name, count in pairs])


def apply_companion_file(adata: AnnData, table_path: Path) -> None:
    if (path := get_companion_path(table_path)).is_file():
        try:
            table = pd.read_csv(path, dtype=str, keep_default_na=False, sep=",")
        except ValueError as error:
            raise ValueError(_INVALID_MESSAGE.format(path.name)) from error
        mark_imputed_cells(adata, table, path.name)


def mark_imputed_cells(adata: AnnData, table: pd.DataFrame, source_name: str) -> None:
    if not {"sample", "gene", "fill"} <= set(table.columns):
        raise ValueError(_INVALID_MESSAGE.format(source_name))
    sample_keys, gene_keys = map(_make_keys, slots.get_axis_names(adata))
    rows = sample_keys.get_indexer(table["sample"].astype(str))
    columns = gene_keys.get_indexer(table["gene"].astype(str))
    is_present = (rows >= 0) & (columns >= 0)
    cells = rows[is_present], columns[is_present]
    values = slots.read_values(adata, allow_infinite=True)
    imputed = pd.to_numeric(table["fill"], errors="coerce").to_numpy(float)[is_present]
    is_unchanged = np.isclose(values[cells], imputed, rtol=_TOLERANCE, atol=_TOLERANCE)
    if not is_present.any() or is_unchanged.mean() < _MIN_MATCHING_FRACTION:
        summary = f"{source_name} lists imputed values that this table does not have, so all values count as measured."
        warn(FormatWarning, summary, "If it was changed after imputation, start from the unimputed table.")
        return
    mask = adata.layers[records.MASK_LAYER] = np.zeros(values.shape, dtype=bool)
    mask[cells] = is_unchanged
    if "sd" in table:
        sds = adata.layers[records.SD_LAYER] = np.zeros(values.shape)
        sds[cells] = pd.to_numeric(table["sd"], errors="coerce").to_numpy(float)[is_present] * is_unchanged
