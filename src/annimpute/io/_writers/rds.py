"""Writing an .rds matrix, which R opens without a package. Its attributes `obs` and `var` hold the annotation."""

from pathlib import Path

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats
from annimpute.io._writers.columns import format_cells


def write_rds(path: Path, values: Floats, obs: pd.DataFrame, var: pd.DataFrame) -> None:
    import rdata
    from rdata.conversion.to_r import ConverterFromPythonToR
    from rdata.missing import R_FLOAT_NA

    def to_r_numbers(numbers: Floats) -> Floats:
        return np.where(np.isnan(numbers), R_FLOAT_NA, np.asarray(numbers, float))

    def to_r_column(column: pd.Series) -> pd.Series:
        if column.dtype.kind == "b":
            return column
        if column.dtype.kind in "iu" and not (column.abs() >= 2**31).any():
            return column.astype("Int32")
        if column.dtype.kind in "iuf":
            return pd.Series(to_r_numbers(column.to_numpy(float, na_value=np.nan)), column.index)
        if isinstance(column.dtype, pd.CategoricalDtype) and not column.hasnans:
            return column.cat.rename_categories(str)
        return pd.Series([cell or None for cell in format_cells(column)], column.index, dtype=object)

    dimnames = [var.index.to_numpy(object), obs.index.to_numpy(object)]
    attributes = {"dim": np.array(values.shape[::-1], np.int32), "dimnames": dimnames}
    for slot, table in {"obs": obs, "var": var}.items():
        if not table.columns.empty:
            numbered = table.set_axis(pd.RangeIndex(1, len(table) + 1))
            attributes[slot] = pd.DataFrame({name: to_r_column(column) for name, column in numbered.items()})
    converter = ConverterFromPythonToR()
    document = converter.convert_to_r_data(to_r_numbers(values).ravel())
    document.object.attributes = converter.convert_to_r_attributes(attributes)
    document.object.info.attributes = True
    rdata.unparser.unparse_file(path, document, file_type="rds", compression="gzip")
