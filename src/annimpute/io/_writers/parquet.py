"""Writing Parquet tables."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from annimpute._core.arrays import Floats
from annimpute.io._writers.columns import build_gene_columns, build_header, build_sample_arrays


def write_parquet(path: Path, values: Floats, obs: pd.DataFrame, var: pd.DataFrame) -> None:
    import pyarrow.parquet as pq

    columns = build_gene_columns(var)
    arrays = [pa.array(column, from_pandas=True) for _, column in columns] + build_sample_arrays(values)
    pq.write_table(pa.table(arrays, build_header(columns, obs, values)), path)
