"""Parsing the columns of a sample sheet."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

from annimpute._core.messages import format_names
from annimpute._core.warnings import FormatWarning, warn
from annimpute.io._annotation import parse_annotation_column
from annimpute.io._tables.numbers import AmbiguousDecimalError, detect_decimal_mark, is_number

_MISSING_LABELS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"}  # "None" and "-" can be real classes.
# Case is significant in genetics: Aa is not aa, and in yeast and plants ADE2 is the wild type of ade2.
_GENOTYPE = re.compile(r"(?i)(([a-z])/?\2[ ;]?)+")
_ALLELE = re.compile(r"([A-Z]{3}|[a-z]{3})\d*")


def parse_labels(heading: str, cells: list[str], delimiter: str) -> Any:
    cells = ["" if cell in _MISSING_LABELS else cell for cell in cells]
    with suppress(AmbiguousDecimalError):  # Such a column stays text.
        if (
            all(map(is_number, filter(None, cells)))
            and detect_decimal_mark(enumerate(cells), delimiter) == ","
        ):
            cells = [cell.replace(",", ".") for cell in cells]
    return parse_annotation_column(_unify_case(heading, cells))


def _unify_case(heading: str, cells: list[str]) -> list[str]:
    """Give labels that differ only in case their most frequent spelling, unless they resemble alleles."""
    groups = defaultdict(list)
    for cell, _ in Counter(cells).most_common():
        groups[cell.casefold()].append(cell)
    replacements: dict[str, str] = {}
    for spellings in groups.values():
        if len(spellings) == 1 or all(map(_GENOTYPE.fullmatch, spellings)):
            continue
        subject = f"In the sample sheet, {heading!r} has {format_names(sorted(spellings))}"
        if all(map(_ALLELE.fullmatch, spellings)):
            hint = "If they are one class, use one spelling."
            warn(FormatWarning, f"{subject}, which may be alleles and count as different.", hint)
        else:
            hint = "If they are different classes, rename them."
            warn(FormatWarning, f"{subject}, which were all read as {spellings[0]!r}.", hint)
            replacements |= dict.fromkeys(spellings, spellings[0])
    return [replacements.get(cell, cell) for cell in cells]
