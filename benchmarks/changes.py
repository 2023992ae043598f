"""Score the linear models on cases with known differential genes, and on random splits of one group.

    python benchmarks/changes.py PANEL

`PANEL/changes` holds `peers.tsv` and one .npz for each case: `given` (log2), `group` (0 or 1), `truth` (the
log2 ratio, or NaN) and optionally `batch`. A case named `*_null` has only `given`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import annimpute as ai

GROUP_SIZES = (3, 8)
N_SPLITS = 20


def score_ranking(case, method, impute_first):
    values = ai.impute.auto(case["given"]) if impute_first else case["given"]
    covariates = {"batch": case["batch"]} if "batch" in case else None
    table = ai.tl.rank_genes(values.astype(float), case["group"], method=method, covariates=covariates)
    table = table.assign(truth=case["truth"][table["gene"]]).dropna(subset="truth")
    is_correct = table["truth"] * table["log_fold_change"] > 0
    is_significant = table["p_adjusted"] < 0.05
    average_precision = is_correct.expanding().mean()[is_correct].sum() / np.count_nonzero(table["truth"])
    false_discovery_proportion = (is_significant & ~is_correct).sum() / max(is_significant.sum(), 1)
    return average_precision, false_discovery_proportion


def generate_null_rates(values, method):
    rng = np.random.default_rng(0)
    for group_size in np.repeat(GROUP_SIZES, N_SPLITS):
        samples = rng.permutation(values)[: 2 * group_size]
        table = ai.tl.rank_genes(samples, np.repeat([0, 1], group_size), method=method)
        p_values = table["p_value"][table["n_group"] + table["n_reference"] > 1].dropna()
        yield (p_values < 0.05).mean(), (p_values < 0.001).mean(), (table["p_adjusted"] < 0.05).any()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=ai.ExclusionWarning)
    directory = Path(sys.argv[1]) / "changes"
    cases = {path.stem: np.load(path) for path in sorted(directory.glob("*.npz"))}
    null_matrices = [cases.pop(name)["given"].astype(float) for name in list(cases) if name.endswith("_null")]
    table = pd.read_csv(directory / "peers.tsv", sep="\t")[
        ["case", "peer", "average_precision", "false_share"]
    ]
    for method, impute_first in [("auto", False), ("moderated_t", False), ("moderated_t", True)]:
        label = f"{method} on imputed values" if impute_first else method
        for name, case in cases.items():
            table.loc[len(table)] = name, label, *score_ranking(case, method, impute_first)
    case_kind = np.where(table["case"].str.endswith("replicated"), "cohorts", "spike-ins")
    print(table.groupby([case_kind, "peer"]).mean(numeric_only=True).round(3).to_string())
    for method in ("auto", "moderated_t"):
        rates = [
            split_rates for values in null_matrices for split_rates in generate_null_rates(values, method)
        ]
        print(method, np.mean(rates, axis=0).round(4))
