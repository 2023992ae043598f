"""Selecting the reader for a file, and applying the options that all readers share."""

import codecs
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.messages import format_names
from annimpute._core.read_record import get_read_record
from annimpute._core.warnings import FormatWarning, allow_duplicate_names, warn
from annimpute.io import _companion, _stores
from annimpute.io._annotation import transpose_anndata
from annimpute.io._geo import files
from annimpute.io._request import TABLE_OPTIONS, Orientation, ReadRequest
from annimpute.io._tables.dispatch import read_grid
from annimpute.io._tables.numbers import is_number
from annimpute.io._tables.parquet import read_parquet
from annimpute.io._tables.text import allow_long_cells, detect_encoding, open_delimited
from annimpute.io._tables.workbook import WORKBOOK_SIGNATURES, read_worksheet
from annimpute.io._unpack import open_decompressed, read_signature

_R_SIGNATURES = (b"RDX", b"RDA2\n", b"RDA3\n", b"X\n\0", b"B\n\x02\0", b"B\n\x03\0", b"A\n2\n", b"A\n3\n")
_LATIN_1_ERRORS = "annimpute.latin-1"
codecs.register_error(_LATIN_1_ERRORS, lambda error: (chr(error.object[error.start]), error.start + 1))  # type: ignore


def read_file(request: ReadRequest) -> AnnData:
    with request.add_path_to_errors(), allow_long_cells(), allow_duplicate_names():
        if request.path.is_dir():
            request.check_options("a zarr store")
            adata, orientation = _stores.read_zarr(request.path, request), "samples_in_rows"
        else:
            with open_decompressed(request) as path:
                adata, orientation = _read_by_signature(path, request)
            _companion.apply_companion_file(adata, request.path)
        if request.level and not ((record := get_read_record(adata)) and record.structure == "long"):
            raise ValueError(f"level={request.level!r} applies only to long reports. Omit it.")
        if request.orientation not in (None, orientation):
            adata = transpose_anndata(adata)
        if sentinels := [float(text.replace(",", ".")) for text in request.na_values if is_number(text)]:
            values = slots.read_values(adata, allow_infinite=True)
            adata.X = np.where(np.isin(values, np.array(sentinels, values.dtype)), np.nan, values)
    for axis, names in {"sample": adata.obs_names, "gene": adata.var_names}.items():
        if len(duplicates := names[names.duplicated()].unique()):
            warn(FormatWarning, f"Some {axis} names repeat, and were kept: {format_names(duplicates)}.")
    return adata


def _read_by_signature(path: Path, request: ReadRequest) -> tuple[AnnData, Orientation]:
    signature = read_signature(path)
    if signature.startswith(b"\x89HDF"):
        request.check_options("an h5ad file")
        return _stores.read_h5ad(path, request), "samples_in_rows"
    if signature.startswith(b"PAR1") and b"\x15" in signature:
        request.check_options("a Parquet file", *TABLE_OPTIONS)
        return read_parquet(path, request), "genes_in_rows"
    if signature.startswith(_R_SIGNATURES):
        from annimpute.io._r.objects import read_r_file

        return read_r_file(path, request), "genes_in_rows"
    if signature.startswith(WORKBOOK_SIGNATURES):
        request.check_options("a workbook", *TABLE_OPTIONS, "sheet")
        return _read_workbook(path, request)
    encoding = detect_encoding(path, request.encoding)
    if reader := files.detect_geo_reader(signature.decode(encoding, "ignore")):
        request.check_options("a GEO file", "encoding", "platform")
        # GEO writes UTF-8, but copies the Latin-1 bytes of some submitters.
        encoding = "utf_8" if encoding == "cp1252" and not request.encoding else encoding
        return reader(lambda: path.open(encoding=encoding, errors=_LATIN_1_ERRORS), request), "genes_in_rows"
    request.check_options("a text table", *TABLE_OPTIONS, "encoding")
    return read_grid(open_delimited(path, encoding), request)


def _read_workbook(path: Path, request: ReadRequest) -> tuple[AnnData, Orientation]:
    sheet = read_worksheet(path, request)
    other_names, mask_name = sheet.other_sheet_names, _companion.SHEET_NAME
    try:
        adata, orientation = read_grid(sheet, request)
    except ValueError as error:
        hint = f"; sheet= selects among {format_names(other_names, 12)}" if other_names else ""
        raise ValueError(f"{error} (This is the sheet {sheet.name!r}{hint}.)") from None
    if mask_name in other_names:
        mask_sheet = read_worksheet(path, replace(request, sheet=mask_name))
        header, *rows = (row.cells for row in mask_sheet.iter_rows())
        _companion.mark_imputed_cells(adata, pd.DataFrame(rows, columns=header), f"The sheet {mask_name!r}")
    return adata, orientation
