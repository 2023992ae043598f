"""Compare a saved imputer, on held-out samples that lack 20% of their features, with `auto` on all samples.

    python benchmarks/new_samples.py DIRECTORY

DIRECTORY contains `data/cohorts`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from cohorts import load_cohort
from timing import load_bioconductor, time_call

import annimpute as ai


def score_held_out(table, seed):
    rng = np.random.default_rng(seed)
    is_new = rng.permutation(len(table)) < len(table) // 4
    is_absent = rng.random(table.shape[1]) < 0.2
    imputed = ai.impute.fit(table[~is_new]).apply(AnnData(table.loc[is_new, ~is_absent]))[:, is_absent]
    jointly_imputed = ai.impute.auto(table.mask(np.outer(is_new, is_absent))).loc[is_new, is_absent]
    truth = table.loc[is_new, is_absent]
    fitted_rmse, auto_rmse, mean_rmse = (
        np.sqrt(np.nanmean((estimates - truth) ** 2))
        for estimates in (imputed.to_df(), jointly_imputed, table.loc[~is_new, is_absent].mean())
    )
    z_scores = (abs(imputed.X - truth) / imputed.layers["imputed_sd"]).stack().dropna()
    return {
        "over auto": fitted_rmse / auto_rmse,
        "over means": fitted_rmse / mean_rmse,
        "coverage": np.mean(z_scores < 1.645),
    }


if __name__ == "__main__":
    for name in ("colon_methylation", "blood_methylation"):
        runs = pd.DataFrame(
            score_held_out(load_cohort(sys.argv[1], name).to_df(), seed) for seed in range(10, 15)
        )
        print(name, runs.agg(["mean", "min", "max"]).round(3), sep="\n")
    values = load_bioconductor("bladderbatch")[:, :20_000]
    with tempfile.TemporaryDirectory() as directory:
        fit_seconds, model = time_call(lambda: ai.impute.fit(values[1:]), 1)
        model.save(path := Path(directory, "model.npz"))
        sample = np.where(np.arange(20_000) % 5, values[0], np.nan)
        apply_seconds, _ = time_call(lambda: ai.impute.load(path).apply(sample), 1)
        megabytes = path.stat().st_size / 1e6
    print(
        f"20,000 features: fit {fit_seconds:.1f} s; load and apply {apply_seconds:.2f} s; {megabytes:.1f} MB"
    )
