"""The handlers that `_interfaces.OPERATIONS` names. A model passes between R and Python as a file."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import annimpute as ai
from annimpute._core import records, slots
from annimpute._core.arrays import compute_column_means
from annimpute._core.options import get_options
from annimpute._inference.matrix import build_matrix
from annimpute.impute._registry import get_imputer
from annimpute.r._arguments import RCall, convert_r_options, convert_r_value, sync_environment
from annimpute.r._components import RContainer, build_anndata, extract_components, get_updates, isolate_assay

_EXPRS_ASSAY = "exprs"  # R's as(x, "ExpressionSet") requires an assay of this name.
_INDEX_COLUMN = "index in R"
_RESERVED_COLUMNS = {"repeat": "repetition"}  # `repeat` is a keyword in R.
_TOP_TABLE_COLUMNS = {
    "log_fold_change": "logFC",
    "AveExpr": "AveExpr",
    "score": "z",
    "p_value": "P.Value",
    "p_adjusted": "adj.P.Val",
    "effect": "effect",
    "rank": "rank",
}


def read_source(call: RCall, source: str, environment: dict[str, str]) -> RContainer:
    call.validate_options(call.options, ai.read)
    sync_environment(environment)
    return extract_components(call.call_function(source), x_name=_EXPRS_ASSAY)


def analyze_study(call: RCall, source: Any, directory: str | None, environment: dict[str, str]) -> RContainer:
    sync_environment(environment)
    adata = call.call_function(source if isinstance(source, str) else isolate_assay(source), directory)
    adata.uns["results"] = ai.get.ranked_genes(adata)
    del adata.uns["rank_genes"]
    return extract_components(adata, x_name=_EXPRS_ASSAY)


def filter_container(call: RCall, components: RContainer) -> dict[str, Any]:
    """Return the 1-based indices of the retained samples and genes, and the updated record."""
    adata = isolate_assay(components)
    adata.obs[_INDEX_COLUMN], adata.var[_INDEX_COLUMN] = (np.arange(1, size + 1) for size in adata.shape)
    call.function(adata, **convert_r_options(call.options))  # R's filters have no `...` to validate.
    updates = {key: adata.uns[key] for key in (records.PREPARATION_KEY,) if key in adata.uns}
    return {"samples": adata.obs[_INDEX_COLUMN], "genes": adata.var[_INDEX_COLUMN], "records": updates}


def transform_assay(call: RCall, components: RContainer) -> dict[str, Any]:
    adata = build_anndata(components)
    call.call_function(adata, layer=components["layer"])
    return get_updates(adata, components, components["layer"])


def aggregate_assay(call: RCall, components: RContainer, by: Any) -> RContainer:
    aggregated = call.call_function(isolate_assay(components), convert_r_value(by))
    return extract_components(aggregated, x_name=components["selectedAssay"])


def combine_studies(call: RCall, studies: dict[str, RContainer]) -> RContainer:
    combined = call.call_function({name: isolate_assay(components) for name, components in studies.items()})
    return extract_components(combined, x_name=next(iter(studies.values()))["selectedAssay"])


def impute_assay(call: RCall, components: RContainer, method: str) -> dict[str, Any]:
    adata = build_anndata(components)
    call._replace(name=method, function=get_imputer(str(method))).call_function(
        adata, layer=components["layer"]
    )
    return get_updates(adata, components, call.options.get("key_added") or components["layer"])


def evaluate_imputers(call: RCall, components: RContainer, methods: dict[str, Any]) -> pd.DataFrame:
    from annimpute.tl._evaluation.candidates import resolve_candidates

    candidates = {}
    for item in methods.values():
        if isinstance(item["method"], str):
            method: Any = (item["method"], convert_r_options(item["options"]))
        else:
            method = functools.partial(_call_transposed, item["method"])
        label = item["label"] or resolve_candidates(method)[0].label
        if label in candidates:
            raise ValueError(f"Several methods are called {label!r}. Give them distinct names in `methods`.")
        candidates[label] = method
    table = call.call_function(build_anndata(components), methods=candidates, layer=components["layer"])
    return table.rename(columns=_RESERVED_COLUMNS)


def rank_genes(call: RCall, components: RContainer, groups: Any) -> pd.DataFrame:
    from annimpute._differential.design import is_formula

    # Genes are named by their row indices in R, because R allows duplicate names.
    row_indices = np.arange(1, np.size(components["geneNames"]) + 1)
    adata = build_anndata(components | {"geneNames": row_indices.astype(str)})
    call.call_function(
        adata, groups if is_formula(groups) else _get_labels(adata, groups), layer=components["layer"]
    )
    table = ai.get.ranked_genes(adata).astype({"gene": int})
    gene_means = compute_column_means(build_matrix(adata, components["layer"]).values)
    table["AveExpr"] = gene_means[table["gene"] - 1]
    columns = [*_TOP_TABLE_COLUMNS, *(column for column in table if column not in _TOP_TABLE_COLUMNS)]
    return table[columns].rename(columns=_TOP_TABLE_COLUMNS | {"ci_low": "CI.L", "ci_high": "CI.R"})


def fit_imputer(call: RCall, components: RContainer, model_path: str) -> str:
    model = call.call_function(build_anndata(components), layer=components["layer"])
    model.save(model_path)
    return repr(model)


def select_panel(call: RCall, components: RContainer, groups: Any, model_path: str) -> dict[str, Any]:
    adata = build_anndata(components)
    panel = call.call_function(adata, _get_labels(adata, groups), layer=components["layer"])
    panel.model.save(model_path)
    result = {"genes": panel.genes, "frequencies": panel.frequencies, "scores": panel.scores}
    predictions = panel.predictions.rename(columns=_RESERVED_COLUMNS)
    return result | {"predictions": predictions, "model": repr(panel.model)}


def describe_model(call: RCall, model_path: str) -> str:
    return repr(call.call_function(model_path))


def apply_imputer(call: RCall, components: RContainer, model_path: str) -> RContainer:
    imputed = call.call_function(
        ai.impute.load(model_path), build_anndata(components), layer=components["layer"]
    )
    return extract_components(imputed, x_name=components["selectedAssay"])


def apply_panel(call: RCall, components: RContainer, model_path: str) -> pd.DataFrame:
    return call.call_function(
        ai.tl.load_panel(model_path), build_anndata(components), layer=components["layer"]
    )


def write_report(call: RCall, components: RContainer, path: str, groups: Any) -> None:
    """If `groups` is set, the genes are ranked first, with the options that the report does not take."""
    adata, options = isolate_assay(components), convert_r_options(call.options)
    report_names = get_options(call.function).keys() - call.excluded_options
    report_options = {name: options.pop(name) for name in report_names if name in options}
    call.validate_options(options, ai.tl.rank_genes)
    if groups is not None:
        if not isinstance(groups, str):
            adata.obs["group"], groups = _get_labels(adata, groups).array, "group"
        ai.tl.rank_genes(adata, groups, **options)
    call.function(adata, path, **report_options)


def _get_labels(adata: AnnData, groups: Any) -> Any:
    return slots.get_sample_values(adata, convert_r_value(groups), "groups")


def _call_transposed(r_function: Callable[..., Any], values: Any) -> Any:
    return r_function(values.T).T
