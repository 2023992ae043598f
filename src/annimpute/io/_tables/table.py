"""The body of a table as columns, and its conversion to an AnnData."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from annimpute._core.arrays import Floats
from annimpute._core.limits import require_memory
from annimpute._core.messages import format_count
from annimpute._inference.sample_columns import ANNOTATION_PREFIX, NUMBER_LIKE, SAMPLE_PREFIX, Column
from annimpute.io._annotation import build_anndata, build_annotation, parse_annotation_column, to_text_array
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import DelimitedText, Grid, Row
from annimpute.io._tables.header import find_modal_width, is_comment, take_preview
from annimpute.io._tables.numbers import Notation, detect_decimal_mark


@dataclass
class Table:
    """A column holds text until it is known to be numeric. `locate_row` describes a row index in messages."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    notation: Notation
    locate_row: Callable[[int], str] = lambda row: f"row {row + 1}"
    unescape_cell: Callable[[str], str] = str

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def nonempty_indices(self) -> list[int]:
        return [index for index, heading in enumerate(self.header) if heading or any(self.get_texts(index))]

    def get_columns(self, indices: Iterable[int]) -> dict[int, Column]:
        parse_numbers = self.notation.parse_numbers
        return {index: Column(self.header[index], self.columns[index], parse_numbers) for index in indices}

    def get_texts(self, index: int) -> list[str]:
        return [self.unescape_cell(cell or "") for cell in self.columns[index].cast(pa.string()).to_pylist()]

    def get_numbers(self, index: int) -> Floats:
        if (column := self.columns[index]).type != pa.string():
            return np.asarray(column.to_numpy(), float)
        values, invalid_mask = self.notation.parse_numbers(column)
        if invalid_mask.any():
            row = int(invalid_mask.argmax())
            cell = column[row].as_py()
            hint = f"If it means a missing value, pass na_values={cell[:40]!r}."
            if re.match(NUMBER_LIKE, cell):
                hint = "Write plain numbers, or set decimal= if the table has thousands separators."
            raise ValueError(
                f"In {self.locate_row(row)}, column {self.header[index]!r} has {cell[:40]!r}, which is not a number "
                f"({format_count(int(invalid_mask.sum()), 'such cell')} in the column). {hint} "
                "If the column is annotation, name it in annotation_columns=."
            )
        return values

    def _parse_annotation(self, index: int) -> Any:
        if (column := self.columns[index]).type != pa.string():
            return column.to_pandas()
        cells = self.get_texts(index)
        if self.notation.decimal == "," and not self.notation.parse_numbers(column)[1].any():
            cells = [cell.replace(",", ".") for cell in cells]
        return parse_annotation_column(cells)

    def to_anndata(
        self,
        name_index: int,
        samples: Sequence[int],
        annotation: Iterable[int],
        obs: pd.DataFrame | None = None,
        *,
        text_columns: Collection[int] = (),
    ) -> AnnData:
        """`samples` and `annotation` are column indices. Annotation in `text_columns` is not parsed."""
        if not samples:
            raise ValueError("The table has no column of numbers besides the column of names.")
        require_memory(8 * len(samples) * len(self), "This table", "Split the file.")
        values = np.empty((len(samples), len(self)))
        for row, index in enumerate(samples):
            values[row] = self.get_numbers(index)
        var_columns = []
        for index in annotation:
            is_text = index in text_columns
            column = to_text_array(self.get_texts(index)) if is_text else self._parse_annotation(index)
            var_columns.append((self.header[index].removeprefix(ANNOTATION_PREFIX), column))
        if obs is None:
            obs = build_annotation(self.header[index].removeprefix(SAMPLE_PREFIX) for index in samples)
        var = build_annotation(self.get_texts(name_index), var_columns, self.header[name_index])
        return build_anndata(values, obs, var)


def load_table(
    grid: Grid,
    header: list[str],
    after_line: int,
    request: ReadRequest,
    text_columns: Collection[int],
    *,
    required_columns: Collection[int] = (),
    ragged: bool = False,
) -> Table:
    """Columns outside `text_columns` may be parsed as numbers, and those outside `required_columns` are empty.

    With `ragged`, short rows are padded if there are several, because truncation would leave only one.
    """

    def iter_rows() -> Iterator[Row]:
        return (row for row in grid.iter_rows(after_line) if not is_comment(row))

    def locate_row(row: int) -> str:
        return f"line {next(islice(iter_rows(), row, None)).line}"

    if not (preview := take_preview(iter_rows())):
        raise ValueError("The table has a header but no rows of values.")
    # Some programs end every row, or only the header, with a delimiter.
    header_width = max((index + 1 for index, heading in enumerate(header) if heading), default=0)
    width = max(find_modal_width(preview), header_width)
    if any(any(row.cells[len(header) :]) for row in preview):
        width = len(header)
    header = list(map(grid.unescape_cell, resize_row(Row(after_line, header), width, pad=True)))
    ragged = ragged and sum(len(row.cells) < width for row in preview) > 1
    indices = sorted(required_columns or range(width))
    candidates = [index for index in indices if index not in text_columns]
    cells = [(line, row[index]) for line, row in preview for index in candidates[:200] if index < len(row)]
    decimal = request.decimal or detect_decimal_mark(cells, grid.delimiter)
    notation = Notation(decimal, request.na_values, is_explicit=request.decimal is not None)
    columns = None
    if isinstance(grid, DelimitedText) and grid.delimiter != decimal and not ragged:
        rows = [resize_row(row, width) for row in preview]
        numeric = {index for index in candidates if notation.has_only_numbers({row[index] for row in rows})}
        columns = grid.read_columns_arrow(after_line, width, indices, numeric, notation)
    columns = columns or read_columns_csv(iter_rows(), width, indices, pad=ragged)
    by_index = dict(zip(indices, columns, strict=True))
    empty = pa.chunked_array([pa.nulls(len(columns[0]))])
    columns = [by_index.get(index, empty) for index in range(width)]
    return Table(header, columns, notation, locate_row, grid.unescape_cell)


def resize_row(row: Row, width: int, *, pad: bool = False) -> list[str]:
    """Reject a row of another `width`, because its values may be in the wrong columns."""
    cell_count = len(row.cells)
    if any(row.cells[width:]) or (cell_count < width and not pad):
        cause = "the file is truncated there or cells were lost" if cell_count < width else "a cell is split"
        raise ValueError(
            f"Line {row.line} has {format_count(cell_count, 'cell')} where {width:,} are expected, so {cause}. "
            f"Correct or remove that line, which starts with {row.cells[0][:40]!r}."
        )
    return row.cells[:width] + [""] * (width - cell_count)


def read_columns_csv(rows: Iterable[Row], width: int, indices: list[int], pad: bool) -> list[pa.ChunkedArray]:
    chunks = []
    for batch in batched(rows, max(100, 500_000 // width), strict=False):
        columns = list(zip(*(resize_row(row, width, pad=pad) for row in batch), strict=True))
        chunks.append([pa.array(columns[index], pa.string()) for index in indices])
    return [pa.chunked_array(column) for column in zip(*chunks, strict=True)]
