"""Selecting the reader for a table's layout."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from annimpute.io._request import Orientation, ReadRequest
from annimpute.io._tables import annotated, orange
from annimpute.io._tables.grid import Grid, Row
from annimpute.io._tables.header import find_header
from annimpute.io._tables.numbers import Notation, is_number
from annimpute.io._tables.plain import convert_plain_table, read_plain_table
from annimpute.io._tables.table import Table, load_table
from annimpute.io._vendor import long, olink, perseus
from annimpute.io._vendor.headings import Headings
from annimpute.io._vendor.layouts import LongLayout
from annimpute.io._vendor.wide import read_wide

_MAX_TITLE_ROWS = 8


def read_grid(grid: Grid, request: ReadRequest) -> tuple[AnnData, Orientation]:
    first_rows = list(islice(grid.iter_rows(), 3))
    if first_rows and first_rows[0].cells[0] in ("#1.2", "#1.3"):
        return annotated.read_gct(grid, first_rows, request), "genes_in_rows"
    if len(first_rows) == 3 and orange.is_type_row(first_rows[1].cells):
        return orange.read_orange(grid, first_rows, request), "samples_in_rows"
    if (adata := _read_vendor_export(grid, request)) is not None:
        return adata, "genes_in_rows"
    header = find_header(grid)
    next_row = next(grid.iter_rows(header.line), None)
    if "GWEIGHT" in header.cells or any(map(annotated.is_cluster_row, first_rows[1:])):
        adata = annotated.read_cluster(grid, header, request)
    elif next_row and annotated.is_metaboanalyst_row(next_row):
        group_row = Row(next_row.line, ["group", *next_row.cells[1:]])
        adata = annotated.read_annotated_table(grid, header, [group_row], 1, request)
    else:
        adata = read_plain_table(grid, header, request)
    return adata, "genes_in_rows"


def _read_vendor_export(grid: Grid, request: ReadRequest) -> AnnData | None:
    rows = list(islice(grid.iter_rows(), _MAX_TITLE_ROWS))
    if len(rows) > 1 and rows[1].cells[0].startswith("#!{"):
        return perseus.read_perseus(grid, rows[0], request)
    for index, (line, header) in enumerate(rows):
        if header[0] == "OlinkID" and "Assay" in [row.cells[0] for row in rows[:index]]:
            return olink.read_olink_sheet(grid, rows[: index + 1], request)
        if index and sum(map(is_number, header[-9:])) > 4:
            continue
        next_cells = rows[index + 1].cells if index + 1 < len(rows) else []
        if len(next_cells) == len(header) + 1 and next_cells[-1]:
            header = ["", *header]  # R omits the corner cell.
        headings, load = Headings(header), partial(load_table, grid, header, line, request)
        if isinstance(layout := headings.detect_layout(request), LongLayout):
            plan = long.plan_pivot(layout, headings, request)
            return long.pivot_table(load(plan.text_columns, required_columns=plan.required_columns), plan)
        if layout:
            return read_wide(layout, headings, partial(load, ragged=layout.ragged), request, rows[:index])
    return None


def convert_typed_columns(
    header: list[str], columns: Sequence[pa.ChunkedArray], request: ReadRequest, *, has_index: bool
) -> AnnData:
    """With `has_index`, the first column is known to hold the names."""
    if not columns or not len(columns[0]):
        raise ValueError("The table has no rows of values.")
    notation = Notation(request.decimal or ".", request.na_values, is_explicit=request.decimal is not None)
    table, headings = Table(header, list(map(_normalize_type, columns)), notation), Headings(header)
    if isinstance(layout := headings.detect_layout(request), LongLayout):
        return long.pivot_table(table, long.plan_pivot(layout, headings, request))
    if layout:
        return read_wide(layout, headings, lambda _: table, request)
    return convert_plain_table(table, request, has_index=has_index)


def _normalize_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    dtype = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if dtype in (pa.string(), pa.large_string(), pa.string_view()):
        return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
    return column.cast(pa.float64()) if pa.types.is_decimal(dtype) else column
