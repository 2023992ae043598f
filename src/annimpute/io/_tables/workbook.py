"""Reading one worksheet of a workbook."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

from annimpute._core.messages import format_names
from annimpute.io._request import ReadRequest, translate_corruption_errors
from annimpute.io._tables.grid import Worksheet
from annimpute.io._unpack import check_unpacked_size, read_signature

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_worksheet(path: Path, request: ReadRequest) -> Worksheet:
    from python_calamine import CalamineError, CalamineWorkbook

    with translate_corruption_errors("workbook", CalamineError, BadZipFile), path.open("rb") as stream:
        if read_signature(path).startswith(b"PK"):
            with ZipFile(path) as archive:
                sizes, members = [member.file_size for member in archive.infolist()], archive.namelist()
            check_unpacked_size(request, sum(sizes), path.stat().st_size)
            if {"[Content_Types].xml", "content.xml"}.isdisjoint(members):
                raise ValueError(f"The file is a zip archive of {format_names(members)}. Unpack it first.")
        workbook = CalamineWorkbook.from_filelike(stream)
        names = workbook.sheet_names
        if request.sheet is not None and request.sheet not in names:
            raise ValueError(f"sheet={request.sheet!r} does not exist. Use one of {format_names(names, 12)}.")
        for name in [request.sheet] if request.sheet else names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.end is not None and sheet.width > 1:
                request.check_size(8 * (sheet.end[0] + 1) * (sheet.end[1] + 1))
                cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                return Worksheet(cells, name, [other for other in names if other != name])
    raise ValueError("The workbook has no table of two or more columns.")
