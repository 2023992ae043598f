"""Finding a table's header row, and selecting columns by their headings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from annimpute._core.messages import format_names
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import Grid, Row
from annimpute.io._tables.numbers import MISSING_TOKENS, is_number


def take_preview(rows: Iterable[Row]) -> list[Row]:
    """Return enough leading `rows` to infer the layout of a table."""
    preview, cell_count = [], 0
    for row in islice(rows, 200):
        preview.append(row)
        cell_count += len(row.cells)
        if cell_count > 10_000 and len(preview) >= 12:
            break
    return preview


def find_modal_width(rows: Sequence[Row]) -> int:
    """Later rows break a tie, because titles come first."""
    widths = [len(row.cells) for row in reversed(rows) if len(row.cells) > 1]
    return Counter(widths or [1]).most_common(1)[0][0]


def is_comment(row: Row) -> bool:
    """In a row of full width, #1 is the name of a gene that has no values."""
    return row.cells[0].startswith("#" if len(row.cells) == 1 else ("# ", "##")) and not any(row.cells[1:])


def find_header(grid: Grid) -> Row:
    """Return the first row that spans the table, with the corner cell restored if R omitted it."""
    if not (rows := take_preview(row for row in grid.iter_rows() if not is_comment(row))):
        raise ValueError("The file is empty.")
    width = find_modal_width(rows)
    full_rows = [row.cells for row in rows if len(row.cells) == width]
    nonempty = sorted({index for cells in full_rows for index, cell in enumerate(cells) if cell})
    if len(nonempty) < 2:
        raise ValueError("The table has only one column. Separate columns with tabs, commas or semicolons.")
    middle, last = nonempty[len(nonempty) // 2], nonempty[-1]
    for index, (line, cells) in enumerate(rows):
        below = [row.cells for row in rows[index + 1 : index + 3]]
        has_numbers = [any(map(is_number, row[1:])) for row in below]
        precedes_header = has_numbers == [False, True] and set(below[0][last:]).difference(MISSING_TOKENS)
        if precedes_header and not any(cells[last:]):
            continue
        if len(cells) == width - 1 == last and (width > 2 or any(has_numbers)):
            return Row(line, ["", *cells])
        if len(cells) > 1 and any(cells[middle:]):
            return Row(line, cells)
    raise ValueError("The table has no header row.")


def match_columns(header: Sequence[str], request: ReadRequest, option: str) -> list[int]:
    """Return the indices that `option` selects, in its order. An exact heading precedes a glob pattern."""
    indices: list[int] = []
    for pattern in getattr(request, option):
        matches = [index for index, heading in enumerate(header) if heading == pattern]
        matches = matches or [index for index, heading in enumerate(header) if fnmatchcase(heading, pattern)]
        if not matches:
            raise ValueError(f"{option}={pattern!r} matches no column among {format_names(header, 12)}.")
        indices += matches
    return list(dict.fromkeys(indices))


def select_samples(header: Sequence[str], default: Sequence[int], request: ReadRequest) -> list[int]:
    """Apply `sample_columns` and `annotation_columns` to a layout's `default` column indices."""
    annotation = match_columns(header, request, "annotation_columns")
    return exclude_indices(match_columns(header, request, "sample_columns") or default, annotation)


def exclude_indices(indices: Iterable[int], excluded: Iterable[int]) -> list[int]:
    excluded = set(excluded)
    return [index for index in indices if index not in excluded]
