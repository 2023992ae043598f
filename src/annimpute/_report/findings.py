"""A stored ranking, as the tables of the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core.steps import StepRecord
from annimpute._differential import storage
from annimpute._differential.significance import count_significant, find_significant
from annimpute.pl._features import read_ranking

_TOP_FEATURE_COUNT, _MAX_SEARCH_ROWS = 10, 100_000


class Comparison:
    def __init__(self, table: pd.DataFrame, fdr: float) -> None:
        self.has_symbols = "symbol" in table
        self.table = table = table.assign(symbol=table["symbol"].fillna("") if self.has_symbols else "")
        self.group, self.title = str(table["group"].iloc[0]), storage.format_title(table)
        self.counts = count_significant(table, fdr)
        self.top_features = table[find_significant(table, fdr)][:_TOP_FEATURE_COUNT]
        sizes = table[["n_group", "n_reference"]]
        self.one_sided_features = table[(sizes.min(axis=1) == 0) & (sizes.max(axis=1) > 1)]


@dataclass(frozen=True)
class Findings:
    key: str
    fdr: float
    params: dict[str, Any]
    test: StepRecord
    comparisons: list[Comparison]

    def build_search_data(self) -> dict[str, Any]:
        """The top rows of each comparison, rounded to three digits, in the layout that search.js reads."""
        row_limit, rows = _MAX_SEARCH_ROWS // len(self.comparisons), list[Any]()
        for index, comparison in enumerate(self.comparisons):
            table = comparison.table[:row_limit]
            names = [table[column].astype(str).tolist() for column in ("gene", "symbol")]
            statistics = [
                [None if np.isnan(value) else float(f"{value:.3g}") for value in table[column].tolist()]
                for column in ("log_fold_change", "p_value", "p_adjusted")
            ]
            sizes = [table[column].astype(int).tolist() for column in ("n_group", "n_reference")]
            rows += zip([index] * len(table), *names, *statistics, *sizes, strict=True)
        return {"titles": [item.title for item in self.comparisons], "rows": rows, "row_limit": row_limit}


def read_findings(adata: AnnData, key: str, fdr: float) -> Findings:
    entry = storage.get_ranking(adata, key)
    comparisons = [Comparison(read_ranking(adata, key, group), fdr) for group in entry["names"].dtype.names]
    return Findings(key, fdr, dict(entry["params"]), storage.read_test_step(entry), comparisons)
