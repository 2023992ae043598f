"""The input of `analyze`."""

from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData

from annimpute import datasets
from annimpute._core.arrays import Mask
from annimpute._core.messages import format_names, format_option
from annimpute._core.options import reject_unknown_options
from annimpute._core.warnings import UnlistedSampleWarning, allow_duplicate_names, ignore_warnings
from annimpute.io import read
from annimpute.io._sample_sheets.join import join_sheet


def load_study(
    data: Any, sample_sheet: Path | None, reader_options: dict[str, Any]
) -> tuple[AnnData, Mask | None]:
    """A new AnnData, and the samples that the sample sheet names."""
    reject_unknown_options(reader_options, read, "analyze")
    if not isinstance(data, AnnData | str | PathLike):
        raise TypeError(f"Expected a path, an accession or an AnnData, not {type(data).__name__}.")
    if isinstance(data, AnnData) and reader_options:
        raise ValueError(
            f"{format_names(reader_options)} applies to a file, but `data` is in memory. Omit it."
        )
    with allow_duplicate_names():
        adata = (
            data.to_memory(copy=True) if isinstance(data, AnnData) else datasets.load(data, **reader_options)
        )
    with ignore_warnings(UnlistedSampleWarning):  # The plan records them.
        return adata, None if sample_sheet is None else join_sheet(adata, sample_sheet)


def require_annotation(adata: AnnData, groupby: str) -> None:
    if adata.obs.columns.empty:
        raise ValueError(
            f"The data has no sample annotation. With {format_option('sample_sheet')}, give a table "
            f"with a column {groupby!r}, and one of the samples' names: {format_names(adata.obs_names, 40)}."
        )
