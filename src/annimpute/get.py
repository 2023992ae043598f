"""Stored results as tables."""

from typing import Any

import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.docstrings import public
from annimpute._core.features import get_symbols
from annimpute._core.messages import format_names
from annimpute._core.options import Count
from annimpute._differential import storage

__all__ = ["fitness_history", "ranked_genes"]


@public
def ranked_genes(
    adata: AnnData,
    *,
    key: str = "rank_genes",
    group: str | bool | int | None = None,
    n_genes: Count | None = None,
) -> pd.DataFrame:
    """The result of `ai.tl.rank_genes`: a row for each group and gene, the best first.

    Parameters
    ----------
    adata
        An AnnData whose genes have been ranked.
    group
        Only this class's ranking.
    n_genes
        Only this many genes for each class.

    Returns
    -------
    table
        `group`, `reference`, `rank` (from 1), `gene` and, if `var` has them, its `symbol`; `score`, the
        test's z or moderated t, positive where the group is higher;
        `p_value` and Benjamini-Hochberg's `p_adjusted`; `effect`, the rank-biserial correlation,
        from -1 to 1; `log_fold_change`; `n_group` and `n_reference`, the numbers of values tested; and
        `imputed_group` and `imputed_reference`, the fractions of imputed values. The linear models add
        the 95% interval `ci_low` and `ci_high`; `absent_from`, the class that has no value; and, with several
        comparisons, their joint test `f`, `f_p_value` and `f_p_adjusted`. `wrst_ga` adds
        `wilcoxon_rank` and `fitness`.

        If the values are fractions or percentages, every method gives `log_fold_change` in log2 odds. A
        comparison of classes then adds `mean_difference`: the group's mean minus the reference's, in the
        data's own units.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.tl.rank_genes(adata, "group")
    >>> top = ai.get.ranked_genes(adata, n_genes=10)
    >>> bool(adata.var["differential"][top["gene"]].all())
    True
    """
    return locate_ranked_genes(adata, key, group, n_genes).drop(columns="position")


def locate_ranked_genes(adata: AnnData, key: str, group: Any, n_genes: int | None) -> pd.DataFrame:
    """Return the table of `ranked_genes` with each gene's `position` in `adata`, or -1 if it is absent."""
    entry = storage.get_ranking(adata, key)
    groups, reference = entry["names"].dtype.names, entry["params"]["reference"]
    if group is not None and str(group) not in groups:
        choices = f"{format_names(groups, 12)}, compared with {reference!r}"
        raise ValueError(f"There is no ranking for group={group!r}. Choose from {choices}.")
    selected = groups if group is None else [str(group)]
    table = pd.concat([storage.read_table(entry, name, n_genes) for name in selected], ignore_index=True)
    positions = table.pop("position") if "position" in table else None
    names = adata.var_names
    # Stored positions distinguish duplicate names, but are invalid once the genes are subset.
    if positions is None or positions.max() >= len(names) or (names[positions] != table["gene"]).any():
        unique_positions = pd.Series(range(len(names)), names)[~names.duplicated(keep=False)]
        positions = table["gene"].map(unique_positions).fillna(-1)
    table["position"] = positions.astype(int)
    if (symbols := get_symbols(slots.load_annotation(adata.var))) is not None:
        symbols = symbols.reset_index(drop=True).astype(object)
        table.insert(4, "symbol", symbols.reindex(table["position"]).to_numpy())
    return table


@public
def fitness_history(adata: AnnData, *, key: str = "rank_genes") -> pd.DataFrame:
    """How the population of `ai.tl.rank_genes(method="wrst_ga")` evolved.

    Parameters
    ----------
    adata
        An AnnData whose genes have been ranked with `wrst_ga`.

    Returns
    -------
    table
        For each `group` and `generation`, from 0: the `best` and the `mean` fitness, and `n_genes`, the
        number of genes that still have a chromosome.
    """
    entry = storage.get_ranking(adata, key)
    if "history" not in entry:
        raise ValueError("Only a ranking made with method='wrst_ga' has a fitness history.")
    return entry["history"].reset_index(drop=True)
