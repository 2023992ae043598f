"""Writing a matrix or a table of results, in the format that the path's suffix names."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from annimpute._core.options import validate_options
from annimpute.io._atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".gct", ".pcl")
LOSSLESS_SUFFIXES = (".h5ad", ".zarr")
_SUFFIXES = (*LOSSLESS_SUFFIXES, ".xlsx", ".parquet", ".rds", *_TEXT_SUFFIXES)


def get_output_format(path: Path) -> str:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in (_TEXT_SUFFIXES if name.endswith(".gz") else _SUFFIXES):
        hint = f"Use one of the suffixes {', '.join(_SUFFIXES)}. The text formats may add .gz."
        raise ValueError(f"Cannot determine the format of {path.name!r}. {hint}")
    return suffix


@validate_options
def write(adata: "AnnData", path: str | PathLike[str], *, layer: str | None = None) -> None:
    """Write an AnnData in the format that the file's suffix names.

    h5ad and zarr keep everything. The other formats have genes in rows, and hold one matrix with as much
    annotation as the format allows. Values read back exactly. The imputed cells are listed in a second sheet, or
    in a file NAME.was_missing.csv beside it, where `ai.read` finds them. An error leaves an existing file unchanged.

    Parameters
    ----------
    adata
        Samples × genes.
    path
        Ends in .h5ad, .zarr, .csv, .tsv, .txt, .xlsx, .parquet, .gct, .pcl or .rds. Text formats may add .gz.
    layer
        The matrix for a format that holds only one. By default, `X`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "example.csv.gz"
    >>> ai.write(ai.datasets.example(), path)
    >>> ai.read(path).shape
    (24, 1000)
    """
    from anndata import AnnData

    from annimpute.io._companion import get_companion_path
    from annimpute.io._writers.formats import write_format

    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData and then a path, not {type(adata).__name__}.")
    path = Path(path).expanduser()
    suffix = get_output_format(path)
    with write_atomically(path) as temporary:
        if (imputed_cells := write_format(suffix, adata, temporary, layer)) is not None:
            with write_atomically(get_companion_path(path)) as companion:
                imputed_cells.to_csv(companion, index=False, lineterminator="\n")
    if imputed_cells is None:
        get_companion_path(path).unlink(missing_ok=True)  # It described the file that was replaced.


def get_results_format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in (".csv", ".tsv", ".xlsx"):
        raise ValueError(f"A table of results needs the suffix .csv, .tsv or .xlsx, but got {path.name!r}.")
    return suffix


def write_results(table: pd.DataFrame, path: Path) -> None:
    """Write `table` without its index, so that a spreadsheet evaluates none of its text as a formula."""
    from annimpute.io._annotation import escape_formula
    from annimpute.io._writers.excel import build_sheet, write_workbook

    suffix = get_results_format(path)
    with write_atomically(path) as temporary:
        if suffix == ".xlsx":
            write_workbook(temporary, [build_sheet("results", table)])
            return
        cells = table.astype(object).map(lambda cell: escape_formula(cell) if isinstance(cell, str) else cell)
        cells = cells.astype({name: dtype for name, dtype in table.dtypes.items() if dtype.kind in "biuf"})
        cells.to_csv(temporary, sep="," if suffix == ".csv" else "\t", index=False, lineterminator="\n")
