"""SOFT files of data sets, series, samples and platforms.

GEOparse reads the fields of a record. The tables are read here, because it turns the probe 007 into 7, loses rows
after a quotation mark, and does not detect truncation.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TextIO

import pandas as pd
from anndata import AnnData

from annimpute.io._annotation import build_annotation, to_text_array
from annimpute.io._geo import records
from annimpute.io._geo.records import Metadata, Opener, get_first_value
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import DelimitedText, Row
from annimpute.io._tables.table import Table, load_table, resize_row


@dataclass
class _SoftRecord:
    kind: str
    name: str
    lines: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    table_start: int = 0

    @cached_property
    def metadata(self) -> Metadata:
        from GEOparse.GEOparse import parse_metadata

        return parse_metadata(self.lines)

    def get_field(self, key: str) -> str:
        return get_first_value(self.metadata, key)

    def read_table(self, request: ReadRequest, is_value: Callable[[str], object]) -> Table:
        content = "".join(self.rows).encode()

        def open_text() -> TextIO:
            return io.TextIOWrapper(io.BytesIO(content), "utf-8")

        grid = DelimitedText(open_text, "\t", quoted=False, line_offset=self.table_start)
        header = next(grid.iter_rows())
        text_columns = [index for index, name in enumerate(header.cells) if not is_value(name)]
        return load_table(grid, header.cells, header.line, request, text_columns)


def _iter_records(stream: TextIO) -> Iterator[_SoftRecord]:
    """Yield records lazily, because a family file can be far larger than its values."""
    record = None
    in_table = False
    for line, content in enumerate(stream):
        if in_table and record:
            if in_table := not (content[0] == "!" and "_table_end" in content):
                record.rows.append(content)
        elif content[0] == "^":
            if record:
                yield record
            kind, _, name = content[1:].partition("=")
            record = _SoftRecord(kind.strip().lower(), name.strip())
        elif record and content[0] == "!" and content.rstrip().endswith("_table_begin"):
            record.rows = []
            record.table_start = line + 1
            in_table = True
        elif record and content[0] in "!#" and not record.rows:
            record.lines.append(content)
        elif record and (record.rows or content.startswith(("ID_REF\t", "ID\t"))):
            # Until 2004, tables had no begin marker.
            record.table_start = record.table_start or line
            record.rows.append(content)
        elif record and record.lines and content.strip():  # A field contains a bare CR.
            record.lines[-1] = f"{record.lines[-1].rstrip()} {content}"
    if record:
        if in_table:
            raise records.build_truncation_error(record.name or "The file")
        yield record


def read_soft(open_text: Opener, request: ReadRequest) -> AnnData:
    by_kind: dict[str, list[_SoftRecord]] = defaultdict(list)
    values: dict[str, pd.Series] = {}
    with open_text() as stream:
        for record in _iter_records(stream):
            by_kind[record.kind].append(record)
            if record.kind == "sample":
                platform = (request.platform or by_kind["sample"][0].get_field("platform_id")).upper()
                if record.get_field("platform_id") == platform and len(record.rows) > 1:
                    values[record.name] = _read_sample_values(record, request)
                record.rows = []
    if by_kind["dataset"]:
        return _read_dataset(by_kind["dataset"], by_kind["subset"], request)
    if by_kind["sample"] or by_kind["series"]:
        return _read_series(by_kind, values, request)
    for record in by_kind["platform"] + by_kind["annotation"]:
        if record.rows:
            accession = record.name or record.get_field("platform")
            records.validate_row_count(accession, len(record.rows) - 1, record.get_field("data_row_count"))
            return records.build_platform(accession, record.metadata, _read_platform_table(record))
    raise ValueError("This SOFT file has no samples and no table. It is truncated, or is only a summary.")


def _read_dataset(parts: list[_SoftRecord], subsets: list[_SoftRecord], request: ReadRequest) -> AnnData:
    header, body = parts[0], parts[-1]
    if not body.rows:
        raise records.build_truncation_error(header.name)
    if len(body.rows) < 2:
        series = header.get_field("reference_series")
        raise ValueError(f"{header.name} has an empty table. Try its series, {series}.")
    records.select_platform(header.name, header.metadata.get("platform", ()), request.platform)
    is_sample = re.compile(r"GSM\d+").fullmatch
    table = body.read_table(request, is_sample)
    samples = [index for index, name in enumerate(table.header) if is_sample(name)]
    annotation = [index for index in range(1, len(table.header)) if index not in samples]
    adata = table.to_anndata(0, samples, annotation, text_columns=annotation)
    definitions = (line[1:].partition("=") for line in body.lines if line[0] == "#")
    descriptions = {name.strip(): description.strip() for name, _, description in definitions}
    subset_metadata = [subset.metadata for subset in subsets]
    return records.annotate_dataset(adata, header.name, header.metadata, subset_metadata, descriptions)


def _read_sample_values(record: _SoftRecord, request: ReadRequest) -> pd.Series:
    table = record.read_table(request, lambda name: name.upper() == "VALUE")
    for index, name in enumerate(table.header):
        if name.upper() in ("VALUE", "COUNT"):
            return pd.Series(table.get_numbers(index), index=table.columns[0].to_numpy())
    raise ValueError(f"The table of {record.name} has no VALUE column.")


def _read_series(
    by_kind: dict[str, list[_SoftRecord]], values: dict[str, pd.Series], request: ReadRequest
) -> AnnData:
    candidates = by_kind["series"]
    if len(candidates) != 1:  # A platform's family file has any number of series, and a sample file has none.
        candidates = by_kind["platform"] or by_kind["sample"] or candidates
    series = candidates[0]
    samples = {record.name: record.metadata for record in by_kind["sample"]}
    adata, platform = records.build_series(series.name, series.metadata, samples, values, request.platform)
    for record in by_kind["platform"]:
        if record.name == platform and record.rows:
            records.join_platform_annotation(adata, records.add_gene_symbols(_read_platform_table(record)))
    return adata


def _read_platform_table(record: _SoftRecord) -> pd.DataFrame:
    """Annotation stays text, and a row may omit its trailing empty cells."""
    header, *rows = csv.reader(record.rows, delimiter="\t", quoting=csv.QUOTE_NONE)
    numbered = enumerate(rows, record.table_start + 2)
    rows = [resize_row(Row(line, cells), len(header), pad=True) for line, cells in numbered if any(cells)]
    probes, *columns = ([cells[index].strip() for cells in rows] for index in range(len(header)))
    return build_annotation(probes, zip(header[1:], map(to_text_array, columns), strict=True), header[0])
