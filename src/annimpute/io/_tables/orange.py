"""Orange's tab format: a row for each sample, below three lines of names, types and roles."""

from collections.abc import Sequence

import pyarrow as pa
from anndata import AnnData

from annimpute.io._annotation import transpose_anndata
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import Grid, Row
from annimpute.io._tables.header import exclude_indices, select_samples
from annimpute.io._tables.table import load_table, resize_row

_NUMERIC_TYPES = {"c", "continuous"}
_TYPES = {*_NUMERIC_TYPES, "d", "discrete", "s", "string", "text", "t", "time", ""}
_ANNOTATION_ROLES = {"class", "c", "meta", "m", "ignore", "i", "weight", "w"}


def is_type_row(cells: Sequence[str]) -> bool:
    """A type may also be a space-separated list of classes."""
    return not _NUMERIC_TYPES.isdisjoint(cells) and all(cell in _TYPES or " " in cell for cell in cells)


def read_orange(grid: Grid, first_rows: Sequence[Row], request: ReadRequest) -> AnnData:
    (_, header), type_row, role_row = first_rows
    width, role_line = len(header), type_row.line + 1
    types = resize_row(type_row, width, pad=True)
    roles = resize_row(role_row, width, pad=True) if role_row.line == role_line else [""] * width
    numeric = [index for index in range(width) if not types[index] or types[index] in _NUMERIC_TYPES]
    numeric = [index for index in numeric if _ANNOTATION_ROLES.isdisjoint(roles[index].split())]
    features = select_samples(header, numeric, request)
    others = exclude_indices(range(width), features)
    table = load_table(grid, header, role_line, request, others)
    for index in others:
        cells = ["" if cell == "?" else cell for cell in table.get_texts(index)]
        table.columns[index] = pa.chunked_array([cells])
    strings = (index for index in others if types[index] in ("s", "string"))
    name_index = next((index for index in strings if len(set(table.get_texts(index))) == len(table)), None)
    if name_index is None:
        name_index = len(table.columns)
        table.header.append("")
        table.columns.append(pa.chunked_array([[f"sample_{row + 1}" for row in range(len(table))]]))
    return transpose_anndata(table.to_anndata(name_index, features, exclude_indices(others, [name_index])))
