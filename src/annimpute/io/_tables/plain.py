"""Reading a table without a known layout."""

import re

import numpy as np
from anndata import AnnData

from annimpute._core.arrays import Floats
from annimpute._core.messages import format_count, format_names
from annimpute._core.read_record import ReadRecord
from annimpute._core.warnings import FormatWarning, warn
from annimpute._inference import sample_columns as inference
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import Grid, Row
from annimpute.io._tables.header import exclude_indices, match_columns, select_samples
from annimpute.io._tables.numbers import MISSING_TOKENS, is_number
from annimpute.io._tables.table import Table, load_table

_SUMMARY_NAME = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
_DATE = re.compile(r"(?i)\d{1,2}-(mar|sep|oct|dec|feb|nov|apr)|(mar|sep|oct|dec)-\d\d|\d{4}-\d\d-\d\d")
_SAMPLE_COLUMNS_HINT = "If that is wrong, select the samples with sample_columns=."


def read_plain_table(grid: Grid, header_row: Row, request: ReadRequest) -> AnnData:
    line, header = header_row
    # Samples may be named by numbers, but then the corner cell is empty or describes the rows.
    names = [name for name in header[1:] if name not in MISSING_TOKENS]
    if 2 * sum(map(is_number, names)) > len(names) and header[0] and not inference.is_name_heading(header[0]):
        raise ValueError(
            f"Line {line} holds numbers where the header should be. Add a row of sample names or, "
            "if these numbers are the names, write 'id' in the first cell."
        )
    is_text = [not heading or inference.is_annotation_heading(heading) for heading in header]
    text_columns = {0, *match_columns(header, request, "annotation_columns"), *np.flatnonzero(is_text)}
    if request.sample_columns:
        text_columns = set(range(len(header))).difference(match_columns(header, request, "sample_columns"))
    elif not header[0]:
        text_columns.add(next((index for index, name in enumerate(header) if name), 0))
    return convert_plain_table(load_table(grid, header, line, request, text_columns), request)


def convert_plain_table(table: Table, request: ReadRequest, *, has_index: bool = False) -> AnnData:
    header, columns = table.header, table.get_columns(table.nonempty_indices)
    declared = match_columns(header, request, "annotation_columns")
    is_first_declared = has_index or next(iter(columns)) in declared
    name_index, others = inference.find_name_column(columns, is_first_declared=is_first_declared)
    if request.sample_columns:
        samples, detection = exclude_indices(select_samples(header, [], request), [name_index]), []
    else:
        detection = [index for index in others if inference.DETECTION_P_HEADING.search(header[index])]
        candidates = exclude_indices(others, declared + detection)
        samples = [index for index in candidates if inference.is_sample_column(columns[index])]
        if request.orientation != "samples_in_rows":  # Otherwise the columns are features, in any units.
            _reject_long_table([columns[index] for index in exclude_indices([name_index, *others], declared)])
            samples = exclude_atypical_columns(table, samples)
        detection = detection if len(detection) == len(samples) else []
    if unnamed := [index for index in samples if not header[index]]:
        raise ValueError(
            f"Column {unnamed[0] + 1} holds numbers but has no name in the header. Name it or, if the header "
            "starts one column too early, insert a cell before it."
        )
    annotation = exclude_indices(others, samples + detection)
    adata = table.to_anndata(name_index, samples, annotation)
    adata.uns.update(ReadRecord("a plain table", "the columns of numbers", header[name_index]).make_update())
    if detection:
        adata.layers["detection_p"] = np.array([table.get_numbers(index) for index in detection])
    adata = validate_rows(table, adata)
    first, last = samples[0], samples[-1]
    between = [header[index] for index in exclude_indices(annotation, declared) if first < index < last]
    if between and not request.sample_columns:
        location = f"between the samples {header[first]!r} and {header[last]!r}"
        warn(FormatWarning, f"{format_names(between)} became annotation, {location}.", _SAMPLE_COLUMNS_HINT)
    return adata


def _reject_long_table(columns: list[inference.Column]) -> None:
    if column := next(filter(inference.is_run_column, columns), None):
        raise ValueError(
            f"Column {column.heading!r} names the same samples in many rows, so the table is in long format. "
            "Pivot it to a column for each sample, or select the samples with sample_columns=."
        )


def exclude_atypical_columns(table: Table, samples: list[int]) -> list[int]:
    if atypical := inference.find_atypical_columns(table.get_columns(samples), len(table)):
        names = format_names(table.header[index] for index in atypical)
        summary = f"{names} became annotation, because the values differ from those of the samples."
        warn(FormatWarning, summary, _SAMPLE_COLUMNS_HINT)
    return exclude_indices(samples, atypical)


def validate_rows(table: Table, adata: AnnData) -> AnnData:
    """Reject a row of totals, warn of names that are dates, and drop rows with neither a name nor a value."""
    names, values = adata.var_names, np.asarray(adata.X)
    if _SUMMARY_NAME.fullmatch(names[-1]) and _has_summary_row(values):
        location = table.locate_row(len(table) - 1)
        raise ValueError(f"In {location}, {names[-1]!r} is the sum or mean of the other rows. Remove it.")
    dates = [name for name in names if "-" in name and _DATE.fullmatch(name)]
    if 0 < len(dates) < len(names):
        summary = f"Found {format_count(len(dates), 'name')} in the form of a date: {format_names(dates)}."
        hint = "Spreadsheets convert symbols such as SEPT2 and MARCH1. Restore them from the original file."
        warn(FormatWarning, summary, hint)
    if (is_unnamed := names == "").any():  # Such a row is a spacer or holds units.
        return adata[:, ~(is_unnamed & np.isnan(values).all(axis=0))].copy()
    return adata


def _has_summary_row(values: Floats) -> bool:
    last, others = values[:, -1], np.ma.masked_invalid(values[:, :-1])
    summaries = others.sum(axis=1).filled(np.nan), others.mean(axis=1).filled(np.nan)
    return others.shape[1] > 1 and bool(np.isclose(last, summaries, rtol=0.01).any())
