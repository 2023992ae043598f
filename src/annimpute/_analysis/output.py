"""The record of a run in `uns["analysis"]`, and the three files that `analyze` writes."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData

from annimpute import get
from annimpute._core import records, slots
from annimpute._core.messages import format_option
from annimpute._core.steps import StepRecord, serialize_steps
from annimpute._differential import storage
from annimpute.io._atomic import reject_input_path, validate_destination, write_atomically
from annimpute.io._write import write
from annimpute.io._writers import excel

OUTPUT_NAMES = "report.html", "results.xlsx", "data.h5ad"
_MAX_WORKBOOK_CELLS = 20_000_000  # A larger matrix would take minutes to write, and to open.


def validate_output_directory(directory: Path, inputs: list[Any]) -> None:
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise NotADirectoryError(
            f"{existing} is a file, and the results need a directory. Choose another name."
        )
    for name in OUTPUT_NAMES:
        validate_destination(existing / (name if existing == directory else "new directory"))
        reject_input_path(directory / name, [path for path in inputs if isinstance(path, str | PathLike)])


def fits_in_workbook(adata: AnnData) -> bool:
    return adata.n_obs * adata.n_vars <= _MAX_WORKBOOK_CELLS and adata.n_obs < excel.MAX_COLUMNS / 2


def store_analysis(adata: AnnData, steps: list[StepRecord], warnings: list[str], fdr: float) -> None:
    decisions = [
        f"{step.sentence} [{format_option(step.option)}]" if step.option else step.sentence for step in steps
    ]
    entry = {
        "decisions": decisions,
        "records": serialize_steps(steps),
        "warnings": list(dict.fromkeys(warnings)) or None,
        "fdr": fdr,
    }
    adata.uns["analysis"] = records.to_storable(entry)


def write_outputs(adata: AnnData, directory: Path, **report_options: Any) -> None:
    """All three files are complete before any replaces an earlier one."""
    from annimpute._report import report  # matplotlib is slow to import.

    table = get.ranked_genes(adata).drop(columns=["imputed_group", "imputed_reference"])
    sheets = [
        excel.build_sheet(storage.format_title(rows, "v"), rows)
        for _, rows in table.groupby("group", sort=False)
    ]
    if fits_in_workbook(adata):
        annotation = slots.load_annotation(adata.var).filter(["gene_symbol", "protein_id"])
        sheets += excel.build_matrix_sheets("matrix", adata, None, annotation)
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        page, workbook, data = (
            stack.enter_context(write_atomically(directory / name)) for name in OUTPUT_NAMES
        )
        report(adata, page, **report_options)
        excel.write_workbook(workbook, sheets)
        write(adata, data)
