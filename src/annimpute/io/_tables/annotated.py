"""Tables with rows of sample annotation below the header: GCT, PCL, CDT and MetaboAnalyst."""

from collections.abc import Sequence
from itertools import islice

from anndata import AnnData

from annimpute._core.messages import format_count
from annimpute.io._annotation import parse_annotation_rows
from annimpute.io._request import ReadRequest
from annimpute.io._tables.grid import Grid, Row
from annimpute.io._tables.header import exclude_indices, select_samples, take_preview
from annimpute.io._tables.plain import read_plain_table
from annimpute.io._tables.table import load_table, resize_row


def read_annotated_table(
    grid: Grid, header: Row, obs_rows: list[Row], first_sample: int, request: ReadRequest, name_index: int = 0
) -> AnnData:
    """The columns before the index `first_sample` annotate the genes."""
    indices = [index for index, heading in enumerate(header.cells) if heading or index < first_sample]
    samples = select_samples(header.cells, indices[first_sample:], request)
    others = exclude_indices(indices, samples)
    rows = [list(map(grid.unescape_cell, resize_row(row, len(header.cells), pad=True))) for row in obs_rows]
    table = load_table(grid, header.cells, [header, *obs_rows][-1].line, request, others)
    obs = parse_annotation_rows(table.header, [(cells[0], cells) for cells in rows], samples)
    return table.to_anndata(name_index, samples, exclude_indices(others, [name_index]), obs)


def read_gct(grid: Grid, first_rows: Sequence[Row], request: ReadRequest) -> AnnData:
    sizes = [cell for row in first_rows[1:2] for cell in row.cells if cell]
    if len(first_rows) < 3 or len(sizes) not in (2, 4) or not all(map(str.isdigit, sizes)):
        raise ValueError("A GCT file must have its row and column counts in line 2, and then a header.")
    _, size_row, header = first_rows
    gene_count, sample_count, var_field_count, obs_field_count = map(int, [*sizes, "1", "0"][:4])
    obs_rows = list(islice(grid.iter_rows(header.line), obs_field_count))
    adata = read_annotated_table(grid, header, obs_rows, 1 + var_field_count, request)
    column_count = sum(map(bool, header.cells[1 + var_field_count :]))
    if (adata.n_vars, column_count) != (gene_count, sample_count):
        raise ValueError(
            f"Line {size_row.line} declares {format_count(gene_count, 'row')} and "
            f"{format_count(sample_count, 'sample')}, but there are {adata.n_vars:,} and {column_count:,}. "
            "The file is truncated, or that line is incorrect."
        )
    return adata


def is_metaboanalyst_row(row: Row) -> bool:
    return row.cells[0].lower() in ("label", "class", "group") and all(row.cells[1:])


def is_cluster_row(row: Row) -> bool:
    """AID is also a gene symbol."""
    return row.cells[0] in ("EWEIGHT", "EORDER") or (row.cells[0] == "AID" and "ARRY" in "".join(row.cells))


def read_cluster(grid: Grid, header: Row, request: ReadRequest) -> AnnData:
    """In PCL and CDT files, GWEIGHT is the last column of annotation and EWEIGHT the last row."""
    name_index = int(header.cells[0] == "GID")
    weight_indices = [index for index, name in enumerate(header.cells) if name in ("GWEIGHT", "GORDER")]
    rows = take_preview(grid.iter_rows(header.line))
    obs_row_count = max((index + 1 for index, row in enumerate(rows) if is_cluster_row(row)), default=0)
    if not obs_row_count and "NAME" not in header.cells[: max(weight_indices, default=0)]:
        return read_plain_table(grid, header, request)
    first_sample = max(weight_indices, default=name_index + 1) + 1
    return read_annotated_table(grid, header, rows[:obs_row_count], first_sample, request, name_index)
