"""Rows of text cells, from delimited text or a worksheet."""

import codecs
import csv
import datetime
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from annimpute.io._annotation import unescape_formula
from annimpute.io._tables.numbers import Notation

BLOCK_BYTES = 8 << 20

type Grid = Worksheet | DelimitedText


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class Worksheet:
    cells: list[list[Any]]
    name: str
    other_sheet_names: list[str]
    delimiter = ""
    unescape_cell = str

    def iter_rows(self, after_line: int = 0) -> Iterator[Row]:
        for line, values in enumerate(self.cells[after_line:], after_line + 1):
            if any(cells := [_format_cell(value) for value in values]):
                yield Row(line, cells)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str | int | datetime.date | datetime.time | datetime.timedelta):
        return str(value).strip()
    return value.value  # The cell holds an error, such as #N/A.


@dataclass
class DelimitedText:
    """`open_text` starts at line `line_offset` + 1. A line that starts with `end_marker` ends the table."""

    open_text: Callable[[], TextIO]
    delimiter: str
    quoted: bool = True
    line_offset: int = 0
    end_marker: str | None = None
    unescape_cell = staticmethod(unescape_formula)

    def iter_rows(self, after_line: int = 0) -> Iterator[Row]:
        """Skip empty rows. A row that spans several lines has the number of the last."""
        after_line = max(after_line, self.line_offset)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        with self.open_text() as stream:
            lines = takewhile(self._is_table_line, islice(stream, after_line - self.line_offset, None))
            reader = csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True)
            line = after_line
            for cells in reader:
                first_line, line = line + 1, after_line + reader.line_num
                if line > first_line and self._has_quoted_row(cells):
                    raise ValueError(f"A quote in line {first_line} is unclosed. Remove or close it.")
                if any(cells := [cell.strip() for cell in cells]):
                    yield Row(line, cells)

    def _is_table_line(self, line: str) -> bool:
        return not (self.end_marker and line.startswith(self.end_marker))

    def _has_quoted_row(self, cells: list[str]) -> bool:
        return any("\n" in cell and cell.count(self.delimiter) >= max(1, len(cells) - 1) for cell in cells)

    def read_columns_arrow(
        self, after_line: int, width: int, indices: list[int], numeric: Collection[int], notation: Notation
    ) -> list[pa.ChunkedArray] | None:
        """Read the columns at `indices`, or return None if the text requires the csv module."""
        dtypes = {str(index): pa.float64() if index in numeric else pa.string() for index in range(width)}
        parse_options = arrow_csv.ParseOptions(
            delimiter=self.delimiter,
            quote_char=self.quoted and '"',
            invalid_row_handler=lambda row: "skip" if row.text.strip() in ("", self.end_marker) else "error",
        )
        convert_options = arrow_csv.ConvertOptions(
            column_types=dtypes,
            include_columns=list(map(str, indices)),
            null_values=list(notation.missing_tokens),
            decimal_point=notation.decimal,
        )
        read_options = arrow_csv.ReadOptions(block_size=BLOCK_BYTES, column_names=list(dtypes))
        read_options.skip_rows = after_line - self.line_offset
        with self.open_text() as stream:
            read_options.encoding = codecs.lookup(stream.encoding).name.removesuffix("-sig")
            try:
                table = arrow_csv.read_csv(stream.buffer, read_options, parse_options, convert_options)
            except pa.ArrowInvalid:
                return None
        columns = dict(zip(indices, table.columns, strict=True))
        for index in set(indices).difference(numeric):
            cells = columns[index].unique() if len(indices) < width else columns[index]
            # The parsers differ on a quote that follows a space, and on a quoted line break, which trimming can
            # hide. The first column also shows comments, empty rows and the end of the table.
            pattern = '^"' if index else '^["#!]|^$'
            irregular = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), pattern)
            if pc.any(pc.or_(irregular, pc.match_substring_regex(cells, r"[\r\n]"))).as_py():
                return None
            columns[index] = pc.utf8_trim_whitespace(columns[index])
        return list(columns.values())
