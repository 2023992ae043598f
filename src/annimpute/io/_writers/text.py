"""Writing delimited text: CSV, TSV, GCT and PCL."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from annimpute._core.arrays import Floats, split_range
from annimpute.io._annotation import escape_formula
from annimpute.io._writers import columns


def _write_rows(
    path: Path,
    header_rows: list[Any],
    var_columns: list[Any],
    values: Floats,
    sep: str = "\t",
    na_rep: str = "",
) -> None:
    """Write the `header_rows`, and then each gene's cells in `var_columns` and its values."""
    needs_quotes = re.compile(f'["\r\n{sep}]').search

    def encode_row(cells: Iterable[str]) -> bytes:
        escaped = map(escape_formula, cells)
        quoted = ('"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in escaped)
        return sep.join(quoted).encode()

    var_rows = list(zip(*map(columns.format_cells, var_columns), strict=True))
    options = arrow_csv.WriteOptions(include_header=False, delimiter=sep, null_string=na_rep)
    with gzip.open(path, "wb", compresslevel=4) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.writelines(encode_row(columns.format_cells(row)) + b"\n" for row in header_rows)
        for genes in split_range(values.shape[1], max(256, 2_000_000 // len(values))):
            block = pa.table(columns.build_sample_arrays(values[:, genes]), [""] * len(values))
            arrow_csv.write_csv(block, buffer := pa.BufferOutputStream(), options)
            lines = zip(var_rows[genes], bytes(buffer.getvalue()).splitlines(keepends=True), strict=True)
            file.write(b"".join(encode_row(cells) + sep.encode() + line for cells, line in lines))


def write_delimited(path: Path, values: Floats, obs: pd.DataFrame, var: pd.DataFrame, sep: str) -> None:
    gene_columns = columns.build_gene_columns(var)
    header = columns.build_header(gene_columns, obs, values)
    _write_rows(path, [header], [cells for _, cells in gene_columns], values, sep)


def write_gct(path: Path, values: Floats, obs: pd.DataFrame, var: pd.DataFrame) -> None:
    """Write version 1.2, which more programs read, unless the annotation requires 1.3."""
    if obs.columns.empty and set(var.columns) <= {"Description"}:
        header_rows = [["#1.2"], values.shape[::-1], ["Name", "Description", *obs.index]]
        _write_rows(path, header_rows, [var.index, var.get("Description", ["na"] * len(var))], values)
        return
    sizes = [*values.shape[::-1], var.shape[1], obs.shape[1]]
    obs_rows = [[name, *["na"] * var.shape[1], *column] for name, column in obs.items()]
    header_rows = [["#1.3"], sizes, ["id", *var.columns, *obs.index], *obs_rows]
    _write_rows(path, header_rows, [var.index, *(var[name] for name in var)], values, na_rep="NaN")


def write_pcl(path: Path, values: Floats, obs: pd.DataFrame, var: pd.DataFrame) -> None:
    labels = next((var[name] for name in ("NAME", "gene_symbol", "Description") if name in var), var.index)
    header = [columns.get_name_heading(var), "NAME", "GWEIGHT", *obs.index]
    weight_row = ["EWEIGHT", "", "", *obs.get("EWEIGHT", [1] * len(obs))]
    _write_rows(path, [header, weight_row], [var.index, labels, var.get("GWEIGHT", [1] * len(var))], values)
