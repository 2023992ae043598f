"""The notation of numbers and missing values in a table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from annimpute._core.arrays import Floats, Mask

_SPREADSHEET_ERRORS = ("#N/A", "#NUM!", "#DIV/0!", "#VALUE!")
MISSING_TOKENS = (
    "",
    "NA",
    "N/A",
    "<NA>",
    "NaN",
    "null",
    "None",
    "Filtered",
    "?",
    "-",
    ".",
    *_SPREADSHEET_ERRORS,
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    na_values: tuple[str, ...] = ()
    is_explicit: bool = False

    @cached_property
    def missing_tokens(self) -> set[str]:
        tokens = (*MISSING_TOKENS, *self.na_values)
        return {set_case(token) for token in tokens for set_case in (str, str.lower, str.upper, str.title)}

    @cached_property
    def number_pattern(self) -> re.Pattern[str]:
        mark = f"[{self.decimal}]"
        return re.compile(f"(?i)^[-+]?(([0-9]+{mark}?[0-9]*|{mark}[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$")

    def has_only_numbers(self, cells: set[str]) -> bool:
        nonmissing = cells - self.missing_tokens
        return bool(nonmissing) and all(map(self.number_pattern.match, nonmissing))

    def parse_numbers(self, cells: pa.ChunkedArray) -> tuple[Floats, Mask]:
        """Return the values of trimmed `cells`, and the mask of those that are neither a number nor missing."""
        is_missing = pc.is_in(cells, pa.array(list(self.missing_tokens)))
        cells = pc.replace_substring(cells, "−", "-")
        separator = f"[{',' if self.decimal == '.' else '.'}'\u2019 \u00a0\u202f]"
        # Without an explicit decimal mark, 1,234 is ambiguous and 1,234.5 is not.
        fraction = f"([{self.decimal}][0-9]*){'?' if self.is_explicit else ''}"
        grouped_pattern = f"^[-+]?[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+{fraction}$"
        if pc.any(is_grouped := pc.match_substring_regex(cells, grouped_pattern)).as_py():
            cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, separator, ""), cells)
        is_valid = pc.match_substring_regex(cells, self.number_pattern.pattern)
        values = pc.if_else(is_valid, pc.replace_substring(cells, ",", "."), None).cast(pa.float64())
        return values.to_numpy(), pc.invert(pc.or_(is_valid, is_missing)).to_numpy()


DEFAULT_NOTATION = Notation()


class AmbiguousDecimalError(ValueError):
    """A point or comma could be the decimal mark or the thousands separator."""


def is_number(cell: str) -> bool:
    """Accept either decimal mark."""
    return bool(DEFAULT_NOTATION.number_pattern.match(cell.replace(",", ".")))


def detect_decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str) -> str:
    """Return the most frequent mark in `cells`, which are pairs of a line number and a text."""
    numbers = [(line, cell) for line, cell in cells if is_number(cell)]
    by_mark = {mark: [(line, cell) for line, cell in numbers if mark in cell] for mark in ".,"}
    mark = max(by_mark, key=lambda mark: len(by_mark[mark]))
    integer_lengths = {len(cell) for _, cell in numbers if cell.isdigit()}
    # Fractions that are rounded to three decimals have no three-digit integers among them.
    has_hundreds = mark == "." and delimiter == "\t" and 3 in integer_lengths
    conventional_mark = "," if delimiter == ";" else "."
    if not by_mark[mark] or (mark == conventional_mark and not has_hundreds):
        return mark
    # Between semicolons, 1.234 can be a count only if the table also has smaller counts.
    may_be_counts = mark == "," or max(integer_lengths, default=0) > 1
    if may_be_counts and all(_THOUSANDS.fullmatch(cell) for _, cell in by_mark[mark]):
        line, cell = by_mark[mark][0]
        cause = f"In line {line}, {cell!r} could be a fraction or a number above 1000."
        raise AmbiguousDecimalError(f"{cause} Set decimal=',' or decimal='.'.")
    return mark
