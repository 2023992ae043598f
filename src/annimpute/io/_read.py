"""`ai.read`. It imports the readers lazily, so that the command line can show help without loading pandas."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from annimpute._core.options import Positive, validate_options
from annimpute.io._request import MAX_GB, ReadRequest

if TYPE_CHECKING:
    from anndata import AnnData


@validate_options
def read(
    path: str | PathLike[str],
    *,
    sample_sheet: Path | None = None,
    orientation: Literal["genes_in_rows", "samples_in_rows"] | None = None,
    sample_columns: str | list[str] | None = None,
    annotation_columns: str | list[str] | None = None,
    level: Literal["protein", "precursor"] | None = None,
    na_values: str | float | list[str | float] | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    platform: str | None = None,
    platform_file: Path | None = None,
    r_object: str | None = None,
    assay: str | None = None,
    max_gb: Positive = MAX_GB,
) -> "AnnData":
    """Read an expression matrix with its annotation. The format is detected from the file's content.

    Reads h5ad, zarr, CSV, TSV, Excel, Parquet, GEO's SOFT files and series matrices, PCL, CDT, GCT, Orange
    tab, R's .rds and .rda, and the exports of MaxQuant, FragPipe, Proteome Discoverer, DIA-NN, Spectronaut, Perseus,
    Olink, MZmine, MS-DIAL and xcms. Text may be compressed with gzip, bzip2 or xz.

    Parameters
    ----------
    path
        The file, or the directory of a zarr store.
    sample_sheet
        A CSV, TSV or Excel table with a row for each sample. It joins `obs` by sample name.
    orientation
        What the file's rows are: `genes_in_rows` or `samples_in_rows`. By default they are genes, except in
        h5ad, zarr and Orange files.
    sample_columns
        The columns that hold the values, as names or patterns such as `'iBAQ *'`. The rest are annotation.
    annotation_columns
        Columns that are annotation although they hold numbers, as names or patterns.
    level
        What a long report of DIA-NN or Spectronaut is pivoted to. By default, proteins.
    na_values
        Further spellings of a missing value, such as `n.d.` or `0`.
    decimal
        The decimal mark, a point or a comma. With it, the other mark may separate thousands.
    encoding
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    sheet
        The name of the Excel sheet. By default, the first that holds a table.
    platform
        The platform to read from a GEO series that has several, such as GPL570.
    platform_file
        A GEO platform's annotation (GPL), as a SOFT or .annot file. It joins `var` by probe.
    r_object
        The object to read from an .rda file that holds several.
    assay
        The assay of an R object that becomes `X`. The others become layers.
    max_gb
        Reject a file that unpacks to more gigabytes than this.

    Returns
    -------
    adata
        Samples × genes, with NaN for missing values. Gene annotation is in `var` and sample annotation in `obs`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "liver.csv"
    >>> _ = path.write_text("probe;symbol;a;b\\n007;SEPT2;1,5;NA\\n008;TP53;2;0,25\\n")
    >>> ai.read(path).to_df()
    probe  007   008
    a      1.5  2.00
    b      NaN  0.25
    """
    from annimpute.io._dispatch import read_file
    from annimpute.io._geo.records import join_platform_annotation
    from annimpute.io._sample_sheets.join import join_sheet

    request = ReadRequest(
        path=Path(path).expanduser(),
        orientation=orientation,
        sample_columns=_to_strings(sample_columns),
        annotation_columns=_to_strings(annotation_columns),
        na_values=_to_strings(na_values),
        level=level,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        platform=platform,
        r_object=r_object,
        assay=assay,
        max_gb=max_gb,
    )
    adata = read_file(request)
    if platform_file is not None:
        original_var = adata.var
        join_platform_annotation(adata, read(platform_file, max_gb=max_gb).var)
        for name in original_var.columns.difference(adata.var.columns, sort=False):
            adata.var[name] = original_var[name].array
    if sample_sheet is not None:
        join_sheet(adata, sample_sheet)
    return adata


def _to_strings(value: object) -> tuple[str, ...]:
    return () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))
