"""Selecting the features to plot, by name, symbol or rank, and labelling them."""

import re
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute import get
from annimpute._core import slots
from annimpute._core.arrays import Indices
from annimpute._core.features import get_symbols
from annimpute._differential.storage import get_ranking
from annimpute.pl._style import format_label

_SYMBOL_SEPARATOR = r"\s*(?:;|///)\s*"


def find_features(adata: AnnData, genes: Any) -> Indices:
    """Return the indices of `genes` in their order. An unknown name is matched to the symbols, ignoring case."""
    queries = [genes] if isinstance(genes, str) else list(genes)
    if pd.Index(queries).inferred_type == "boolean":
        return np.flatnonzero(slots.get_feature_mask(adata, queries))
    symbols = get_symbols(adata.var)
    symbols = pd.Series([] if symbols is None else symbols.to_numpy(), dtype=object).dropna().astype(str)
    symbols = symbols.str.casefold().str.split(_SYMBOL_SEPARATOR).explode()
    matches = {name: np.flatnonzero(adata.var_names == name) for name in queries}
    for name in matches:
        if not len(matches[name]):
            matches[name] = symbols.index[symbols == str(name).casefold()].to_numpy(int)
    slots.get_feature_mask(adata, [name for name in matches if not len(matches[name])])  # Rejects them.
    return pd.unique(np.concatenate([np.empty(0, int), *matches.values()]))


def read_ranking(adata: AnnData, key: str, group: Any) -> pd.DataFrame:
    """Read the ranking of `group`, by default the first, without the features that `adata` no longer has."""
    group = get_ranking(adata, key)["names"].dtype.names[0] if group is None else group
    table = get.locate_ranked_genes(adata, key, group, None)
    return table[table["position"] >= 0]


def get_ranking_groupby(adata: AnnData, key: str) -> str | None:
    """Return the `obs` column that the ranking tested, if `adata` still has it."""
    groupby = adata.uns.get(key, {}).get("params", {}).get("groupby")
    return groupby if groupby in adata.obs else None


def format_feature_labels(var: pd.DataFrame, indices: Any) -> list[str]:
    """Label each feature with its first symbol or, without one, with its name."""
    var = slots.load_annotation(var)
    indices, symbols = np.asarray(indices), get_symbols(var)
    selected = [None] * len(indices) if symbols is None else symbols.iloc[indices]
    primary = ["" if pd.isna(symbol) else re.split(_SYMBOL_SEPARATOR, str(symbol))[0] for symbol in selected]
    names = var.index[indices]
    return [format_label(symbol or name, 24) for symbol, name in zip(primary, names, strict=True)]
