import csv
import io

import pytest
import xlsxwriter

import annimpute as ai
from annimpute.io._tables.grid import DelimitedText


@pytest.fixture(params=["csv module", "Arrow"])
def write_table(request, monkeypatch, tmp_path):
    """Write rows or text to a file. The test runs once with each parser, because they must agree."""
    if request.param == "csv module":
        monkeypatch.setattr(DelimitedText, "read_columns_arrow", lambda *_: None)

    def write_rows(rows, suffix="csv", *, delimiter=None, encoding="utf-8", newline="\n"):
        path = tmp_path / f"table.{suffix}"
        if isinstance(rows, str):
            path.write_text(rows, encoding=encoding)
        elif suffix == "xlsx":
            with xlsxwriter.Workbook(path) as workbook:
                sheet = workbook.add_worksheet()
                for index, row in enumerate(rows):
                    sheet.write_row(index, 0, row)
        else:
            text = io.StringIO()
            delimiter = delimiter or {"csv": ",", "tsv": "\t"}[suffix]
            csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows(rows)
            path.write_bytes(text.getvalue().encode(encoding))
        return path

    return write_rows


@pytest.fixture
def read_text(tmp_path):
    """Read `text`, in which | stands for a tab, with the CSV text `sheet` as its sample sheet."""

    def write_and_read(text, sheet=None, **options):
        (tmp_path / "a.txt").write_text(text.replace("|", "\t"))
        if sheet:
            (tmp_path / "sheet.csv").write_text(sheet)
        return ai.read(tmp_path / "a.txt", sample_sheet=sheet and tmp_path / "sheet.csv", **options)

    return write_and_read
