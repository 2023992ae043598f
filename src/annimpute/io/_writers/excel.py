"""Writing workbooks, in which no text is evaluated as a formula."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Mask
from annimpute._core.messages import format_names
from annimpute._core.warnings import FormatWarning, warn
from annimpute.io._annotation import to_storable_frame
from annimpute.io._companion import SHEET_NAME, list_imputed_cells
from annimpute.io._writers.columns import build_gene_columns, build_header, format_cells

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
_MAX_CELL_LENGTH, _MAX_NAME_LENGTH = 32_767, 31


class Sheet(NamedTuple):
    name: str
    header: Sequence[Any]
    rows: Iterable[Sequence[Any]]
    imputed_mask: Mask | None = None  # It covers the last columns.


def build_sheet(name: str, table: pd.DataFrame) -> Sheet:
    if len(table) >= MAX_ROWS:
        raise ValueError(f"An Excel sheet holds {MAX_ROWS:,} rows, too few for {len(table):,}. Write CSV.")
    return Sheet(name, list(table.columns), table.to_numpy(object).tolist())


def build_matrix_sheets(name: str, adata: AnnData, layer: str | None, var: pd.DataFrame) -> list[Sheet]:
    """Build the matrix with its imputed cells highlighted, and their list if it fits in a sheet."""
    values, obs = slots.read_values(adata, layer, allow_infinite=True), to_storable_frame(adata.obs)
    if len(var) >= MAX_ROWS or 1 + var.shape[1] + len(obs) > MAX_COLUMNS:
        raise ValueError(
            f"An Excel sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, too few for "
            f"{len(var):,} genes × {len(obs):,} samples. Write CSV or Parquet."
        )
    if omitted := [key for key in var if max(map(len, format_cells(var[key]))) > _MAX_CELL_LENGTH]:
        warn(FormatWarning, f"Columns with text too long for Excel were omitted: {format_names(omitted)}.")
    columns = build_gene_columns(var.drop(columns=omitted))
    var_rows = zip(*(column.tolist() for _, column in columns), strict=True)  # type: ignore[attr-defined]
    rows = ([*cells, *gene.tolist()] for cells, gene in zip(var_rows, values.T, strict=True))
    mask = records.read_imputed_mask(adata, layer)
    sheets = [Sheet(name, build_header(columns, obs, values), rows, None if mask is None else mask.T)]
    if (imputed_cells := list_imputed_cells(adata, layer)) is not None and len(imputed_cells) < MAX_ROWS:
        sheets.append(build_sheet(SHEET_NAME, imputed_cells))
    return sheets


class _FullPrecisionFloat(float):
    """XlsxWriter prints 16 digits, but a float can need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def write_workbook(path: Path, sheets: Sequence[Sheet]) -> None:
    import xlsxwriter

    names = _sanitize_sheet_names([sheet.name for sheet in sheets])
    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as workbook:
        text_format = workbook.add_format({"num_format": "@"})
        imputed_format = workbook.add_format({"italic": True, "bg_color": "#FCE4D0"})
        for name, (_, header, rows, mask) in zip(names, sheets, strict=True):
            worksheet = workbook.add_worksheet(name)
            worksheet.freeze_panes(1, 1)
            worksheet.set_column(0, len(header) - 1, 14)
            for row, cells in enumerate(chain([header], rows)):
                formats = {}
                if mask is not None and row:
                    imputed_columns = np.flatnonzero(mask[row - 1]) + len(header) - mask.shape[1]
                    formats = dict.fromkeys(imputed_columns.tolist(), imputed_format)
                for column, cell in enumerate(cells):
                    if type(cell) in (float, int) and abs(cell) < np.inf:
                        number = _FullPrecisionFloat(cell) if type(cell) is float else cell
                        worksheet.write_number(row, column, number, formats.get(column))
                    elif not pd.isna(cell):
                        worksheet.write_string(row, column, str(cell), text_format)


def _sanitize_sheet_names(names: list[str]) -> list[str]:
    """Apply Excel's rules for length, characters and uniqueness. In a conflict the later sheet keeps its name."""
    by_casefold = {"history": ""}  # Excel reserves this name.
    for number, name in reversed(list(enumerate(names, 1))):
        name = re.sub(r"[][:*?/\\'\x00-\x1f]", "_", name)[:_MAX_NAME_LENGTH]
        while not name or name.casefold() in by_casefold:
            name = f"{number} {name}"[:_MAX_NAME_LENGTH]
        by_casefold[name.casefold()] = name
    return list(by_casefold.values())[:0:-1]
