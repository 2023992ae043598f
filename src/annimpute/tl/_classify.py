"""How well the top genes separate the classes, in samples that were not used to select them."""

from typing import Annotated, Any

import pandas as pd
from annotated_types import Ge

from annimpute._core.docstrings import public
from annimpute._core.holdout import Protocol
from annimpute._core.options import Count, Jobs, PerSample, Positive, Seed, resolve_seed
from annimpute._differential.config import DesignConfig, Label, TestMethodName
from annimpute._differential.top_features import resolve_ranking
from annimpute._markers.classification import SvmValidator
from annimpute._markers.ranking import prepare_ranking
from annimpute.impute._fitted.trained import resolve_method_options


@public
def classify(
    data: Any,
    groupby: PerSample,
    *,
    n_genes: Count | list[Count] = [5, 10, 20, 50],  # noqa: B006
    method: TestMethodName = "wilcoxon",
    rank_options: dict[str, Any] | None = None,
    imputer: str | tuple[str, dict[str, Any]] = "auto",
    protocol: Protocol = "leak_free",
    folds: Annotated[int, Ge(2)] = 5,
    repeats: Count = 4,
    cost: Positive = 1.0,
    reference: Label | None = None,
    paired: PerSample | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> pd.DataFrame:
    """Cross-validate a linear support vector machine on the top-ranked genes.

    Ranking, imputation and scaling are all learned from each training fold alone, so shuffled labels score
    at chance. Inside `joblib.parallel_config` the folds go to processes or a Dask cluster, with the same
    result.

    Parameters
    ----------
    data
        Samples × genes: an AnnData, a DataFrame or an array. It does not change. Cells that were imputed
        earlier count as missing, because their values depend on the test samples.
    n_genes
        The numbers of top genes to try.
    method
        The ranking: any method of `ai.tl.rank_genes`.
    imputer
        A name from `ai.impute.METHODS`, or a pair `(name, options)`. It runs only if a top gene has a missing value.
    protocol
        `paper` follows Saha et al. 2016, and is optimistically biased: it imputes, scales and ranks on all samples,
        cross-validates within the training part of each split, and tests the best fold's model.
    folds
        The number of stratified folds. The default splits 80:20.
    repeats
        How many times the folds are drawn.
    cost
        The SVM's penalty C.
    reference
        Of two classes, the negative one. By default the first.
    paired
        An `obs` column, or a value for each sample, that names its subject. A subject's samples stay in one
        fold, and genes are ranked by the signed-rank test.
    n_jobs
        The number of folds at a time. By default, one for each core.

    Returns
    -------
    table
        One row for each `n_genes`. `accuracy`, `sensitivity`, `specificity`, `f_score` and `g_mean` come from
        the predictions of all splits together; with more than two classes the last four are means over the
        classes. `accuracy_sd` is the standard deviation between splits, `perfect_splits` the fraction without an
        error, and `baseline` the accuracy of always predicting the largest class. `auc` is the area under the ROC
        curve, averaged over the splits and the classes.

    Examples
    --------
    >>> table = ai.tl.classify(ai.datasets.example(), "group", n_genes=10, imputer="knn", repeats=1)
    >>> table[["n_genes", "accuracy", "baseline"]]
       n_genes  accuracy  baseline
    0       10       1.0       0.5
    """
    name, options = (imputer, {}) if isinstance(imputer, str) else imputer
    resolve_method_options(name, options)
    seed = resolve_seed(rng)
    config = resolve_ranking(method, rank_options, seed, 1)
    design_config = DesignConfig(groupby, reference, paired)
    matrix, samples, ranker = prepare_ranking(data, layer, design_config, config, n_genes)
    validator = SvmValidator(matrix.values[samples], ranker, name, options, cost, seed)
    rows = validator.cross_validate(protocol, folds, repeats, n_jobs)
    return pd.DataFrame(rows, ranker.sizes).assign(protocol=protocol).reset_index(names="n_genes")
