"""The list of test methods."""

from annimpute._core.citations import PHIPSON, SAHA, SMYTH
from annimpute._differential.config import TestMethodName
from annimpute._differential.linear.methods import rank_auto, rank_moderated_t
from annimpute._differential.method import TestMethod
from annimpute._differential.rank_tests.methods import check_power, rank_wilcoxon, rank_wrst_ga

_LINEAR_MODEL = "a linear model with empirical-Bayes moderated variances"
_RANK_SUM, _SIGNED_RANK = "Wilcoxon's rank-sum test", "Wilcoxon's signed-rank test"
_REORDERED = ", whose best results were reordered by a genetic algorithm"

TEST_METHODS: dict[TestMethodName, TestMethod] = {
    "auto": TestMethod(
        rank_auto,
        f"{_LINEAR_MODEL}, which includes the likelihood of any missing values that depend on abundance",
        citations=(SMYTH, PHIPSON),
        is_linear_model=True,
        accepts_dask=True,
    ),
    "moderated_t": TestMethod(
        rank_moderated_t, _LINEAR_MODEL, citations=(SMYTH, PHIPSON), is_linear_model=True, accepts_dask=True
    ),
    "wilcoxon": TestMethod(
        rank_wilcoxon, _RANK_SUM, _SIGNED_RANK, accepts_counts=True, check_power=check_power
    ),
    "wrst_ga": TestMethod(
        rank_wrst_ga,
        _RANK_SUM + _REORDERED,
        _SIGNED_RANK + _REORDERED,
        citations=(SAHA,),
        accepts_counts=True,
        check_power=check_power,
    ),
}
