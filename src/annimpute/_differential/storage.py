"""How a ranking is stored in an AnnData: in the layout of scanpy's `rank_genes_groups`, with more fields."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.messages import format_names
from annimpute._core.records import to_storable
from annimpute._core.sentences import register_renderer
from annimpute._core.steps import StepRecord
from annimpute._differential.config import TestMethodName
from annimpute._differential.design import NO_TREND
from annimpute._differential.method import DifferentialResult
from annimpute._differential.registry import TEST_METHODS
from annimpute._migrations.records import migrate_ranking

# Each column of the table, and its record array in `uns`, which has a field for each group.
_FIELDS = {
    "rank": "ranks",
    "gene": "names",
    "position": "positions",
    "score": "scores",
    "p_value": "pvals",
    "p_adjusted": "pvals_adj",
    "effect": "effects",
    "log_fold_change": "logfoldchanges",
}
_FIELDS |= {
    name: name for name in ("mean_difference", "ci_low", "ci_high", "n_group", "n_reference", "absent_from")
}
_FIELDS |= {name: name for name in ("imputed_group", "imputed_reference", "f", "f_p_value", "f_p_adjusted")}
_FIELDS |= {name: name for name in ("wilcoxon_rank", "fitness")}
_MAX_AGREEING_RANK_DIFFERENCE = 2
_VAR_COLUMNS = ["rank", "p_value", "p_adjusted", "effect"]


def is_ranking(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "imputed_group" in entry


def validate_key(data: Any, key: str) -> None:
    if not key or "/" in key:
        raise ValueError('key_added cannot be empty or contain "/". Choose another name.')
    if isinstance(data, AnnData) and key in data.uns and not is_ranking(data.uns[key]):
        raise ValueError(f"uns[{key!r}] is not a ranking. Choose another key_added, or delete it first.")


def get_ranking(adata: AnnData, key: str) -> Mapping[str, Any]:
    if not is_ranking(adata.uns.get(key)):
        keys = [name for name, entry in adata.uns.items() if is_ranking(entry)]
        hint = f"Set key= to one of {format_names(keys)}." if keys else "Call ai.tl.rank_genes first."
        raise ValueError(f"There is no ranking in uns[{key!r}]. {hint}")
    return migrate_ranking(adata.uns[key])


def read_test_step(entry: Mapping[str, Any]) -> StepRecord:
    """The record of the test behind a stored ranking."""
    params = migrate_ranking(entry)["params"]
    parameters = {name: params[name] for name in ("method", "comparison", "use_imputed")}
    parameters |= {"min_fold_change": params.get("min_fold_change", 1), "is_paired": "paired" in params}
    return StepRecord("test", parameters, citations=TEST_METHODS[params["method"]].citations, option="method")


@register_renderer
def render_test(
    method: TestMethodName, comparison: str, use_imputed: bool, min_fold_change: float, is_paired: bool
) -> str:
    record = TEST_METHODS[method]
    description = (is_paired and record.paired_description) or record.description
    threshold = f", against a fold change of {min_fold_change:g}" if min_fold_change > 1 else ""
    values = "measured and imputed" if use_imputed else "measured"
    return f"Changes ({comparison}) were tested on {values} values by {description}{threshold}."


def read_table(entry: Mapping[str, Any], group: str, n_genes: int | None) -> pd.DataFrame:
    """One group's ranking, the best first."""
    ranks = entry["ranks"][group]
    order = np.argsort(ranks)[:n_genes]
    columns = {column: entry[field][group][order] for column, field in _FIELDS.items() if field in entry}
    return pd.DataFrame(
        {"group": group, "reference": entry["params"]["reference"], "rank": ranks[order]} | columns
    )


def format_title(table: pd.DataFrame, separator: str = "against") -> str:
    group, reference = table["group"].iloc[0], table["reference"].iloc[0]
    return f"Trend with {group}" if reference == NO_TREND else f"{group} {separator} {reference}"


def interleave_rankings(table: pd.DataFrame) -> pd.DataFrame:
    """One order for several groups' rankings: each group's best gene, then each one's second, and so on.

    The index identifies the gene, which keeps its first row only.
    """
    order = np.lexsort((table["p_value"], table["rank"]))
    return table.take(order[~table.index.take(order).duplicated()])


def store_result(
    adata: AnnData,
    key: str,
    result: DifferentialResult,
    copy: bool,
) -> AnnData | None:
    """Write `uns[key]` and the `var` columns."""
    groups, histories = list(result.tables), result.histories
    tables = [table.assign(position=table.index) for table in result.tables.values()]
    entry: dict[str, Any] = {"params": to_storable(result.params)}
    # scanpy takes the first genes for a group's markers, so the highest scores come first.
    orders = [np.argsort(-table["score"].to_numpy(), kind="stable") for table in tables]
    for column in tables[0].columns.intersection(list(_FIELDS)):
        arrays = [table[column].to_numpy()[order] for table, order in zip(tables, orders, strict=True)]
        if column == "absent_from":  # zarr cannot find a width for objects that are all empty text.
            arrays = list(np.array(arrays).astype(str))
        # A full dtype, since NumPy would trim the spaces from a list of names.
        entry[_FIELDS[column]] = np.rec.fromarrays(
            arrays, dtype=[(group, arrays[0].dtype) for group in groups]
        )
    if histories:
        entry["history"] = _to_storable_table(
            pd.concat(histories)[["group", "generation", "best", "mean", "n_genes"]]
        )
        entry["agreement"] = _to_storable_table(pd.DataFrame([_compute_agreement(table) for table in tables]))
    stacked = pd.concat([table[_VAR_COLUMNS] for table in tables])
    stacked["group"] = pd.Categorical.from_codes(
        np.arange(len(stacked)) // adata.n_vars, pd.Index(groups, object)
    )
    best = interleave_rankings(stacked).assign(rank=np.arange(1, adata.n_vars + 1)).sort_index()
    var = {f"{key}_{name}": column.values for name, column in best.items()}
    return slots.write_slots(adata, copy=copy, var=var, uns={key: entry})


def _compute_agreement(table: pd.DataFrame) -> dict[str, Any]:
    evolved = table[table["fitness"].notna()]
    agrees = (evolved["rank"] - evolved["wilcoxon_rank"]).abs() <= _MAX_AGREEING_RANK_DIFFERENCE
    return {"group": table["group"].iloc[0], "population": len(evolved), "agreement": agrees.mean()}


def _to_storable_table(table: pd.DataFrame) -> pd.DataFrame:
    """h5ad can write categories, unlike text, even when there are no rows."""
    return table.reset_index(drop=True).astype({"group": "category"})
