"""Annotation in types that h5ad can store, and the AnnData that the readers build from it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from annimpute._core.warnings import allow_duplicate_names
from annimpute.io._tables.numbers import MISSING_TOKENS

type NamedCells = Iterable[tuple[str, Any]]

# A spreadsheet evaluates text that matches this, so text files escape it with an apostrophe.
_FORMULA = re.compile(r"'*\s*([=@]|[-+](?![\d.]*([eE][-+]?\d+)?$))", re.DOTALL)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d+)?|[eE][-+]\d+)?")
_BOOLEANS = {"TRUE": True, "True": True, "FALSE": False, "False": False}


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def parse_annotation_column(cells: Sequence[str]) -> Any:
    """Convert `cells` to numbers or booleans only if that is lossless, so 007 stays text."""
    tokens = set(cells).difference(MISSING_TOKENS)
    if tokens and tokens <= _BOOLEANS.keys():
        booleans = pd.array([_BOOLEANS.get(cell) for cell in cells], dtype="boolean")
        return booleans if booleans.isna().any() else booleans.to_numpy(bool)
    if tokens and all(map(_PLAIN_NUMBER.fullmatch, tokens)):
        numbers = np.array([float(cell) if cell in tokens else np.nan for cell in cells])
        if not all(token.lstrip("-").isdigit() for token in tokens):
            return numbers
        return pd.array(numbers, dtype="Int64") if np.isnan(numbers).any() else numbers.astype(np.int64)
    return to_text_array(cells)


def parse_annotation_rows(header: list[str], rows: NamedCells, indices: list[int]) -> pd.DataFrame:
    """Build the annotation of a table's columns at `indices`, from `rows` of a name and its cells."""
    columns = [(name, parse_annotation_column([cells[index] for index in indices])) for name, cells in rows]
    return build_annotation((header[index] for index in indices), columns)


def to_text_array(cells: Iterable[str | None]) -> NDArray[np.object_]:
    return np.array([cell or None for cell in cells], dtype=object)


def build_annotation(names: Iterable[Any], columns: NamedCells = (), index_name: str = "") -> pd.DataFrame:
    """Build `obs` or `var`. h5ad rejects slashes in column names, duplicate column names and mixed types."""
    index = pd.Index([str(name) for name in names], dtype="str")
    storable: dict[str, Any] = {}
    for number, (name, values) in enumerate(columns, 1):
        name = stem = _to_storable_name(name) or f"column_{number}"
        occurrence = 1
        while name in storable:
            occurrence += 1
            name = f"{stem}_{occurrence}"
        storable[name] = _to_storable_column(values)
    index_name = _to_storable_name(index_name)
    table = pd.DataFrame(storable, index=pd.RangeIndex(len(index)))
    return table.set_axis(index.rename(index_name if index_name and index_name not in storable else None))


def to_storable_frame(table: pd.DataFrame) -> pd.DataFrame:
    columns = [(str(name), values) for name, values in table.items()]
    index_name = "" if table.index.name is None else str(table.index.name)
    return build_annotation(table.index.tolist(), columns, index_name)


def _to_storable_name(name: str) -> str:
    return {"_index": "index", ".": ""}.get(name, name.replace("/", "_"))


def _to_storable_column(values: Any) -> pd.Series:
    column = pd.Series(values).reset_index(drop=True).infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        category_type = pd.api.types.infer_dtype(column.cat.categories)
        is_storable = category_type in ("string", "integer", "floating", "empty")
        return column if is_storable else column.cat.rename_categories(str)
    if isinstance(column.dtype, pd.Float32Dtype | pd.Float64Dtype):
        return column.astype(float)
    if column.dtype.kind in "biuf" or column.dtype == "str":
        return column
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean")
    return column.map(str, na_action="ignore").astype("str")


def build_anndata(values: NDArray[Any], obs: pd.DataFrame, var: pd.DataFrame, **slots: Any) -> AnnData:
    with allow_duplicate_names():
        return AnnData(np.ascontiguousarray(values), obs=obs, var=var, **slots)


def transpose_anndata(adata: AnnData) -> AnnData:
    transposed = adata.T
    if isinstance(transposed.X, np.ndarray):
        transposed.X = np.ascontiguousarray(transposed.X)
    return transposed
