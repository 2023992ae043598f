"""Reading Parquet tables."""

from pathlib import Path

import pyarrow as pa
from anndata import AnnData

from annimpute.io._request import ReadRequest, translate_corruption_errors
from annimpute.io._tables.dispatch import convert_typed_columns
from annimpute.io._vendor.headings import Headings
from annimpute.io._vendor.layouts import LongLayout
from annimpute.io._vendor.long import plan_pivot


def read_parquet(path: Path, request: ReadRequest) -> AnnData:
    import pyarrow.parquet as pq

    with translate_corruption_errors("Parquet file", pa.ArrowInvalid, OSError), pq.ParquetFile(path) as file:
        metadata = file.metadata
        headings, required = Headings(metadata.schema.names), None
        if isinstance(layout := headings.detect_layout(request), LongLayout):
            plan = plan_pivot(layout, headings, request)
            required = [headings.cells[index] for index in plan.required_columns]
        fraction = len(required or headings.cells) / max(metadata.num_columns, 1)
        byte_count = sum(metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
        request.check_size(max(8 * metadata.num_rows * metadata.num_columns, byte_count) * fraction)
        table = file.read(required)
    # pandas writes its index last.
    index_names, names = (table.schema.pandas_metadata or {}).get("index_columns", []), table.column_names
    order = sorted(range(len(names)), key=lambda index: names[index] not in index_names)
    header = ["" if names[index].startswith("__index_level_") else names[index] for index in order]
    has_index = any(name in index_names for name in names)
    return convert_typed_columns(header, [table[index] for index in order], request, has_index=has_index)
