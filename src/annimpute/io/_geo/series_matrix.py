"""GEO's series matrix files."""

import io
import re
from collections import defaultdict
from typing import TextIO

from anndata import AnnData

from annimpute.io._geo import records
from annimpute.io._geo.records import Metadata, Opener, get_first_value
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import DelimitedText
from annimpute.io._tables.table import load_table

_MATRIX_END_MARKER = "!series_matrix_table_end"
_FIELD_PATTERN = re.compile(r'"?!(Series|Sample)_([^\t"]+)"?\t(.*)')


def parse_matrix_header(stream: TextIO) -> tuple[Metadata, list[tuple[str, list[str]]], int]:
    """Return the series' fields, the samples' fields, and the number of the line that opens the table."""
    entries: list[str] = []
    for line, content in enumerate(stream, 1):  # noqa: B007
        if "!series_matrix_table_begin" in content[:30]:
            break
        if entries and not content.startswith(("!", '"!')):  # A field contains a bare CR.
            entries[-1] += f" {content.strip()}" if content.strip() else ""
        else:
            entries.append(content.rstrip("\n"))
    else:
        raise records.build_truncation_error("The series matrix")
    series = defaultdict(list)
    samples = []
    for kind, key, text in (match.groups() for match in map(_FIELD_PATTERN.match, entries) if match):
        cells = [cell.strip().removeprefix('"').removesuffix('"').strip() for cell in text.split("\t")]
        if kind == "Series":
            series[key].append(cells[0])
        else:
            samples.append((key, cells))
    return series, samples, line


def read_series_matrix(open_text: Opener, request: ReadRequest) -> AnnData:
    with open_text() as stream:
        series, fields, table_line = parse_matrix_header(stream)
        stream.buffer.seek(max(0, stream.buffer.seek(0, io.SEEK_END) - 65536))
        is_complete = _MATRIX_END_MARKER.encode() in stream.buffer.read().replace(b"\0", b"")
    accession = get_first_value(series, "geo_accession") or "The series"
    if not is_complete:
        raise records.build_truncation_error(accession)
    grid = DelimitedText(open_text, "\t", end_marker=_MATRIX_END_MARKER)
    header = next(grid.iter_rows(table_line), None)
    if header is None or next(grid.iter_rows(header.line), None) is None:
        raise records.build_empty_table_error(accession, series)
    table = load_table(grid, header.cells, header.line, request, [0])
    adata = table.to_anndata(0, [index for index, name in enumerate(table.header) if index and name], [])
    samples: records.FieldsBySample = {name: defaultdict(list) for name in adata.obs_names}
    sample_names = dict(fields).get("geo_accession", list(samples))
    for key, cells in fields:
        for name, cell in zip(sample_names, cells, strict=False):
            if name in samples:
                samples[name][key].append(cell)
    first_platform = [get_first_value(sample, "platform_id") for sample in samples.values()][:1]
    platform = records.select_platform(accession, first_platform, request.platform)
    counts = [get_first_value(sample, "data_row_count") for sample in samples.values()]
    records.validate_row_count(accession, adata.n_vars, min(counts, key=lambda count: count.zfill(12)))
    return records.annotate_series(adata, accession, series, samples, platform)
