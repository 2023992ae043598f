"""Compare auto with the best stored peer of each case: on real missing values, on cohorts, and on hidden cells.

    python benchmarks/panel.py PANEL

PANEL and its subdirectories `real` and `cohort` each hold `peers.tsv` (case, nrmse) and one .npz for each case, with
the matrix `given`, the mask `hidden` and their `truth`. It is third-party data, and not part of the project.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from tables import print_table

import annimpute as ai
from annimpute._core.arrays import Z_90


def score_case(case, best_nrmse):
    observed, hidden, truth = case["given"], case["hidden"], case["truth"]
    adata = ai.impute.auto(AnnData(observed), copy=True)
    order = np.random.default_rng(0).permutation(observed.shape[1])  # Removes information in the gene order.
    shuffled = ai.impute.auto(observed[:, order])[:, np.argsort(order)]
    errors = [imputed[hidden] - truth for imputed in (adata.X, shuffled)]
    ratios = np.sqrt(np.mean(np.square(errors), axis=1)) / truth.std() / best_nrmse
    coverage = np.mean(abs(errors[0]) <= Z_90 * adata.layers["imputed_sd"][hidden])
    return {"ratio": ratios[0], "shuffled": ratios[1], "within_90": coverage}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=ai.ExclusionWarning)
    rows = {}
    for subdirectory in ("real", "cohort", ""):
        directory = Path(sys.argv[1]) / subdirectory
        best_nrmse = pd.read_csv(directory / "peers.tsv", sep="\t").groupby("case")["nrmse"].min()
        for path in sorted(directory.glob("*.npz")):
            pattern = subdirectory or ("simulated limit" if "censored" in path.stem else "random")
            rows[pattern, path.stem] = score_case(np.load(path), best_nrmse[path.stem])
    table = pd.DataFrame(rows).T.rename_axis(["pattern", "case"])
    print(table.round(3).to_string())
    by_pattern = table.groupby("pattern", sort=False)
    summary = np.exp(np.log(table[["ratio", "shuffled"]]).groupby("pattern", sort=False).mean())
    summary = summary.assign(worst=by_pattern["ratio"].max(), within_90=by_pattern["within_90"].mean())
    print_table("Summary", summary.assign(cases=by_pattern.size()))
