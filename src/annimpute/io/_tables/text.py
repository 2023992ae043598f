"""Detection of a text file's encoding and delimiter."""

import codecs
import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from annimpute.io._tables.grid import BLOCK_BYTES, DelimitedText
from annimpute.io._tables.numbers import is_number
from annimpute.io._unpack import is_web_page, read_signature

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # cp1252 is last, because it decodes almost any bytes.


@contextmanager
def allow_long_cells() -> Iterator[None]:
    """MaxQuant's lists of evidence IDs exceed the csv module's field size limit."""
    previous_limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def detect_encoding(path: Path, encoding: str | None = None) -> str:
    from charset_normalizer import from_path

    if is_web_page(read_signature(path)):
        raise ValueError("The file is a web page, probably from a failed download. Download it again.")
    if encoding:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"encoding={encoding!r} is unknown. Use a name such as 'cp1250'.") from None
    with path.open("rb") as stream:  # Long reports are ASCII, and too large to load for detection.
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        if all(block.isascii() and b"\0" not in block for block in blocks):
            return "utf_8"
    candidates = from_path(path, cp_isolation=_ENCODINGS, threshold=10)
    best = min(candidates, key=lambda candidate: _ENCODINGS.index(candidate.encoding), default=None)
    if best is None or "\0" in str(best):
        raise ValueError("The file is corrupt or not text. For an unusual text encoding, set encoding=.")
    return best.encoding.replace("utf_8", "utf_8_sig")


def open_delimited(path: Path, encoding: str) -> DelimitedText:
    """Select the delimiter that yields rows of equal length with the most numbers."""
    with path.open(encoding=encoding) as stream:
        lines = list(islice((line for line in stream if not line.isspace() and line[0] != "#"), 40))
    if len(lines) > 12 and len(lines[-1]) > 10_000:
        lines = lines[:12]
    row_counts, number_counts = {}, {}
    for delimiter in "\t;,| ":
        rows = [cells for cells in csv.reader(lines, delimiter=delimiter) if len(cells) > 1]
        row_counts[delimiter] = max(Counter(map(len, rows)).values(), default=0)
        number_counts[delimiter] = sum(is_number(cell.strip()) for cells in rows for cell in cells[:50])
    del row_counts[" "]  # R's write.table uses spaces, but they are common in names, so they are a fallback.
    max_row_count = max(row_counts.values())
    candidates = [key for key, count in row_counts.items() if count and count >= 0.6 * max_row_count]
    best = max(candidates, key=lambda key: (key == "\t", number_counts[key], row_counts[key]), default=" ")
    if max_row_count < len(lines) / 2 and number_counts[" "] > number_counts[best]:
        best = " "
    return DelimitedText(lambda: path.open(encoding=encoding), best)
