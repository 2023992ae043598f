"""Converting R's matrices, data frames, ExpressionSets and SummarizedExperiments to AnnData."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import rdata
from anndata import AnnData
from scipy import sparse

from annimpute._core import records
from annimpute._core.arrays import Floats
from annimpute._core.messages import format_names
from annimpute._core.warnings import FormatWarning, ignore_warnings, warn
from annimpute.io._annotation import build_anndata, build_annotation
from annimpute.io._r.node import RNode
from annimpute.io._request import TABLE_OPTIONS, ReadRequest, translate_corruption_errors
from annimpute.io._tables.dispatch import convert_typed_columns

_SUPPORTED_CLASSES = "a matrix, data frame, ExpressionSet or SummarizedExperiment"


def read_r_file(path: Path, request: ReadRequest) -> AnnData:
    content = path.read_bytes()
    is_workspace = content.startswith(b"RD")
    # rdata has no exception class, so a corrupt file can raise any error.
    with translate_corruption_errors("R file", Exception), ignore_warnings():
        node = RNode(rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds").object)
    options = ["r_object"] if is_workspace else []
    if is_workspace:
        node = _select_object(node, request.r_object)
    if node["assayData"] or node["assays"]:
        request.check_options("this R object", *options, "assay")
        convert = _convert_expression_set if node["assayData"] else _convert_summarized_experiment
        return convert(node, request)
    if node.is_matrix:
        request.check_options("an R matrix", *options)
        return _convert_assays({"X": node}, node["obs"], node["var"], request)
    if node["row.names"]:
        request.check_options("an R data frame", *options, *TABLE_OPTIONS)
        return _convert_data_frame(node, request)
    raise ValueError(f"The file holds an R object of class {node.r_class!r}, not {_SUPPORTED_CLASSES}.")


def _select_object(workspace: RNode, name: str | None) -> RNode:
    objects = {key: node for key, node in workspace.items() if _is_supported(node)}
    if not objects:
        raise ValueError(f"No object in the workspace is {_SUPPORTED_CLASSES}.")
    if name not in objects and (name is not None or len(objects) > 1):
        raise ValueError(f"Select an object with r_object=: {format_names(objects, 20)}.")
    return objects[name or next(iter(objects))]


def _is_supported(node: RNode) -> bool:
    return node.is_matrix or any(node[slot] for slot in ("row.names", "assayData", "assays"))


def _convert_expression_set(node: RNode, request: ReadRequest) -> AnnData:
    assays = dict(sorted(node["assayData"].items(), key=lambda item: (item[0] != "exprs", item[0])))
    adata = _convert_assays(assays, node["phenoData"]["data"], node["featureData"]["data"], request)
    if annotation := "".join(node["annotation"].get_texts()):
        adata.uns["annotation"] = annotation
    return adata


def _convert_summarized_experiment(node: RNode, request: ReadRequest) -> AnnData:
    # Before Bioconductor 3.10 the assays were a reference class, with its fields in an environment.
    assay_list = node["assays"]["data"] or node["assays"][".xData"].get_member(".->data")
    ranges = node["rowRanges"]
    gene_names = node["NAMES"] or ranges["ranges"]["NAMES"] or ranges["partitioning"]["NAMES"]
    row_data = (ranges or node)["elementMetadata"]
    imputed_assay = node["metadata"].get_member("impute").get_member("X").get_member("assay").get_texts()
    assays = dict(assay_list["listData"].items())
    return _convert_assays(assays, node["colData"], row_data, request, gene_names, imputed_assay)


def _convert_assays(
    assays: dict[str, RNode],
    col_data: RNode,
    row_data: RNode,
    request: ReadRequest,
    gene_names: RNode | None = None,
    imputed_assay: Sequence[str] = (),
) -> AnnData:
    """`imputed_assay` names the assay that owns the mask without a prefix. The default is the first."""
    if (main_name := request.assay or next(iter(assays), "")) not in assays:
        raise ValueError(f"assay={main_name!r} does not exist. The assays are {format_names(assays, 20)}.")
    assays = records.promote_assay(assays, {}, main_name, [*imputed_assay, *assays][0])[0]
    main = assays.pop(main_name)
    if (values := _convert_matrix(main, request)) is None:
        hint = "Convert it in R with as.matrix() and as.numeric(), and save it again."
        raise ValueError(f"The matrix holds {main.r_class!r}, not plain numbers. {hint}")
    layers = {}
    for name, assay in assays.items():
        if (layer := _convert_matrix(assay, request)) is not None and layer.shape == values.shape:
            layers[name.replace("/", "_")] = layer
    if len(layers) < len(assays):
        omitted = format_names(assays.keys() - layers.keys())
        warn(FormatWarning, f"These assays are not plain matrices, and were omitted: {omitted}.")
    dimnames = [names for _, names in (main["dimnames"] or main["Dimnames"]).items()]
    row_names, column_names = dimnames or (RNode(), RNode())
    obs = _convert_annotation(col_data, col_data["rownames"] or column_names, values.shape[0])
    var = _convert_annotation(row_data, gene_names or row_names, values.shape[1])
    return build_anndata(values, obs, var, layers=layers)


def _convert_matrix(node: RNode, request: ReadRequest) -> Floats | None:
    """Return samples × genes. R's storage is column-major, so no transposition is needed."""
    if node.r_class == "dgCMatrix":
        shape = tuple(node["Dim"].get_vector()[::-1])
        request.check_size(8 * np.prod(shape, dtype=float))
        arrays = node["x"].get_numbers(), node["i"].get_vector(), node["p"].get_vector()
        csr = sparse.csr_array(arrays, shape)
        csr.check_format()
        return csr.toarray()
    if node.is_matrix and node.is_numeric:
        return node.get_numbers().reshape(node["dim"].get_vector()[::-1])
    return None


def _extract_columns(table: RNode) -> list[tuple[str, Any]]:
    """`table` is a data.frame or Bioconductor's DataFrame."""
    members = (table["listData"] or table).items()
    columns = [(name, None if node.is_matrix else node.get_vector()) for name, node in members]
    if nested := [name for name, values in columns if values is None]:
        warn(FormatWarning, f"These columns hold lists or tables, and were omitted: {format_names(nested)}.")
    return [(name, values) for name, values in columns if values is not None]


def _convert_annotation(table: RNode, names: RNode, length: int) -> pd.DataFrame:
    columns = [(name, values) for name, values in _extract_columns(table) if len(values) == length]
    return build_annotation(names.get_texts() or range(1, length + 1), columns)


def _convert_data_frame(node: RNode, request: ReadRequest) -> AnnData:
    columns = _extract_columns(node)
    row_names = node["row.names"].get_vector()  # R stores automatic row names as NA and the row count.
    if has_index := not (len(row_names) == 2 and pd.isna(row_names[0])):
        columns.insert(0, ("", np.array(node["row.names"].get_texts(), dtype=object)))
    arrays = []
    for _, values in columns:  # R types a column that has only NA as logical.
        array = pa.nulls(len(values)) if pd.isna(values).all() else pa.array(values, from_pandas=True)
        arrays.append(pa.chunked_array([array]))
    return convert_typed_columns([name for name, _ in columns], arrays, request, has_index=has_index)
