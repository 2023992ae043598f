"""Whether the top genes stay on top when some of their values are hidden and imputed."""

from typing import Any

import numpy as np
import pandas as pd

from annimpute._core.docstrings import public
from annimpute._core.holdout import Holdout, Protocol, Rate, choose_holdout_mask, get_protocol_centering
from annimpute._core.options import Count, Jobs, PerSample, Seed, resolve_seed
from annimpute._core.threads import Pool
from annimpute._differential.config import DesignConfig, Label, TestMethodName
from annimpute._differential.top_features import resolve_ranking
from annimpute._markers.ranking import prepare_ranking
from annimpute.tl._evaluation.candidates import resolve_candidates


@public
def rank_stability(
    data: Any,
    groupby: PerSample,
    *,
    imputer: Any = "auto",
    n_genes: Count | list[Count] = [10, 20, 50],  # noqa: B006
    rate: Rate = 0.1,
    repeats: Count = 3,
    method: TestMethodName = "wilcoxon",
    rank_options: dict[str, Any] | None = None,
    reference: Label | None = None,
    paired: PerSample | None = None,
    protocol: Protocol = "leak_free",
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> pd.DataFrame:
    """Rank genes, hide cells in the top ones, impute, rank again, and count the top genes that stayed.

    The second ranking uses the imputed values of the hidden cells, because those are under test. Real missing
    values stay missing in both. Rows named `unfilled` give the overlap when the hidden cells are not imputed.

    Parameters
    ----------
    imputer
        One or several, in any form that `ai.tl.evaluate` takes. All get the same hidden cells.
    n_genes
        The lengths of the top lists to compare. Cells are hidden in the genes of the longest.
    rate
        The fraction of those genes' measured cells to hide.
    method
        The ranking: any method of `ai.tl.rank_genes`. Both rankings have the same seed.
    reference
        As in `ai.tl.rank_genes`.
    paired
        As in `ai.tl.rank_genes`.

    Returns
    -------
    table
        One row for each `imputer`, `repeat` and `n_genes`, with `n_common`, the genes in both top lists,
        `overlap`, their fraction, and the `rmse` of the imputed values.

    Examples
    --------
    >>> table = ai.tl.rank_stability(ai.datasets.example(), "group", imputer=["knn", "zero"], n_genes=40)
    >>> table.groupby("imputer")["overlap"].mean().idxmin()
    'zero'
    """
    candidates = resolve_candidates(imputer)
    seed = resolve_seed(rng)
    config = resolve_ranking(method, rank_options, seed, n_jobs)
    design_config = DesignConfig(groupby, reference, paired)
    matrix, samples, ranker = prepare_ranking(data, layer, design_config, config, n_genes)
    top_before = ranker.find_top_genes(matrix.values[samples])
    is_top = np.isin(np.arange(len(matrix.var)), top_before)
    centering = get_protocol_centering(matrix.values, protocol)

    rows = []
    for repeat in Pool(label="rank_stability").track(range(1, repeats + 1)):
        generator = np.random.default_rng([seed, repeat])
        hidden = choose_holdout_mask(matrix.values, rate, generator, eligible=is_top)
        holdout = Holdout.from_mask(matrix.values, hidden, centering)
        imputations = []
        for candidate in candidates:
            output = candidate.run_imputer(holdout.masked_values, matrix, seed, n_jobs)
            imputations.append((candidate.label, holdout.extract_imputed(output.values)))
        for label, imputed in [*imputations, ("unfilled", np.full_like(holdout.true_values, np.nan))]:
            values = np.array(matrix.values)
            values[hidden] = imputed
            top_after = ranker.find_top_genes(values[samples])
            rmse = np.sqrt(np.mean((imputed - holdout.true_values) ** 2))
            for size in ranker.sizes:
                n_common = len(np.intersect1d(top_before[:size], top_after[:size]))
                rows.append((label, repeat, size, n_common, n_common / size, rmse))
    return pd.DataFrame(rows, columns=["imputer", "repeat", "n_genes", "n_common", "overlap", "rmse"])
