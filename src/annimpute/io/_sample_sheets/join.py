"""Joining a sample sheet to `obs` by name."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.arrays import Mask
from annimpute._core.messages import format_count, format_names
from annimpute._core.warnings import FormatWarning, UnlistedSampleWarning, allow_duplicate_names, warn
from annimpute.io._annotation import build_annotation, to_storable_frame
from annimpute.io._request import ReadRequest
from annimpute.io._sample_sheets.labels import parse_labels
from annimpute.io._tables.header import find_header
from annimpute.io._tables.table import load_table
from annimpute.io._tables.text import allow_long_cells, detect_encoding, open_delimited
from annimpute.io._tables.workbook import WORKBOOK_SIGNATURES, read_worksheet
from annimpute.io._unpack import open_decompressed, read_signature


def join_sheet(adata: AnnData, path: Path) -> Mask:
    """Return the mask of the listed samples. A column that the sheet replaces is kept as NAME_original."""
    request = ReadRequest(path.expanduser())
    with request.add_path_to_errors(), allow_long_cells(), open_decompressed(request) as decompressed:
        sheet = _read_sheet(decompressed, request, adata.obs_names, adata.obs.get("file"))
    if unlisted := list(adata.obs_names.difference(sheet.index, sort=False)):
        count, names = format_count(len(unlisted), "sample"), format_names(unlisted, 20)
        warn(UnlistedSampleWarning, f"The sample sheet has no row for {count}: {names}.")
    if unknown := list(sheet.index.difference(adata.obs_names, sort=False)):
        count, names = format_count(len(unknown), "sample"), format_names(unknown, 20)
        warn(FormatWarning, f"The sample sheet names {count} not in the data: {names}.")
    obs = slots.load_annotation(adata.obs).rename(columns={name: f"{name}_original" for name in sheet})
    with allow_duplicate_names():
        adata.obs = to_storable_frame(pd.concat([obs, sheet.reindex(obs.index)], axis=1))
    return adata.obs_names.isin(sheet.index)


def _read_sheet(path: Path, request: ReadRequest, samples: pd.Index, files: pd.Series | None) -> pd.DataFrame:
    """Index the sheet by the column that matches the most `samples`, by name or by their `files`."""
    is_workbook = read_signature(path).startswith(WORKBOOK_SIGNATURES)
    grid = read_worksheet(path, request) if is_workbook else open_delimited(path, detect_encoding(path))
    line, header = find_header(grid)
    table = load_table(grid, header, line, request, range(len(header)))
    columns = {index: table.get_texts(index) for index in table.nonempty_indices}
    by_file = {} if files is None else dict(zip(files, samples, strict=True))
    casefolded = samples.str.casefold()
    by_casefold = dict(zip(casefolded, samples, strict=True)) if casefolded.is_unique else {}

    def resolve_names(index: int) -> list[str]:
        return [by_file.get(cell) or by_casefold.get(cell.casefold(), cell) for cell in columns[index]]

    def score_column(index: int) -> tuple[int, bool, bool]:
        heading = table.header[index]  # It breaks ties, because samples named 1 to 4 match R's row numbers.
        return samples.isin(resolve_names(index)).sum(), bool(heading), "sample" in heading.lower()

    key_index = max(columns, key=score_column)
    names = pd.Index(resolve_names(key_index))
    if not samples.isin(names).any():
        cause = f"No column holds the sample names, which are {format_names(samples)}."
        raise ValueError(f"{cause} The first column has {format_names(names)}.")
    if not names.is_unique:
        row = int(names.duplicated().argmax())
        raise ValueError(f"In {table.locate_row(row)}, {names[row]!r} repeats. Keep one row per sample.")
    others = [(table.header[index], cells) for index, cells in columns.items() if index != key_index]
    labels = [(heading, parse_labels(heading, cells, grid.delimiter)) for heading, cells in others]
    return build_annotation(names, labels)
