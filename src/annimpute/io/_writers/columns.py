"""The columns and headings of a written table, prefixed where the reader would otherwise misclassify them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from annimpute._core.arrays import Floats, subsample_indices
from annimpute._inference import sample_columns as inference
from annimpute._inference.sample_columns import Column
from annimpute.io._tables.numbers import DEFAULT_NOTATION

type Columns = list[tuple[str, Sequence[Any]]]


def format_cells(cells: Iterable[Any]) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in pd.Series(cells).tolist()]


def build_gene_columns(var: pd.DataFrame) -> Columns:
    columns: Columns = [(get_name_heading(var), var.index)]
    for name, column in var.items():
        cells = pa.chunked_array([format_cells(column)], pa.string())
        is_numeric = inference.is_numeric_column(Column(name, cells, DEFAULT_NOTATION.parse_numbers))
        columns.append((inference.ANNOTATION_PREFIX + name if is_numeric else name, column))
    return columns


def get_name_heading(var: pd.DataFrame) -> str:
    """Return a heading that identifies the first column as names, even if they are numbers."""
    name = var.index.name
    return name if name and name != "GID" and inference.is_name_heading(name) else "gene"


def build_sample_arrays(values: Floats) -> list[pa.Array]:
    """Convert to float64, because the shortest digits of a float32 would read back as another number."""
    return [pa.array(sample.astype(float), from_pandas=True) for sample in values]


def build_header(columns: Columns, obs: pd.DataFrame, values: Floats) -> list[str]:
    subsample = np.asarray(values[:, subsample_indices(values.shape[1], inference.MAX_INSPECTED_ROWS)], float)
    atypical = inference.compute_atypical_mask(subsample, list(obs.index)) if values.size else ()
    header = [name for name, _ in columns]
    for name, sample, is_atypical in zip_longest(obs.index, values, atypical):
        needs_prefix = is_atypical or inference.is_annotation_heading(name, sample)
        header.append(inference.SAMPLE_PREFIX + name if needs_prefix else name)
    return header
