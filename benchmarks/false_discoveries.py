"""False positive rate and power of the Wilcoxon test after each imputer, on the prostate data.

A tenth of the genes are made null by shuffling each across the samples, and a fifth of the cells are hidden.
Power is the recovered fraction of the other genes that have an adjusted p below 0.05 in the complete data.
The script fails if more than 6% of the null genes reach p < 0.05.

    python benchmarks/false_discoveries.py [METHOD ...]
"""

import sys

import numpy as np
import pandas as pd
from tables import print_table
from timing import mask_at_random

import annimpute as ai

MAX_FALSE_POSITIVE_RATE = 0.06


def compute_p_values(adata, **options):
    ai.tl.rank_genes(adata, "group", method="wilcoxon", **options)
    return adata.var["rank_genes_p_value"].to_numpy()


if __name__ == "__main__":
    adata = ai.datasets.prostate()
    rng = np.random.default_rng(1)
    is_null = rng.permutation(adata.n_vars) < adata.n_vars // 10
    adata.X = np.where(is_null, rng.permuted(adata.X, axis=0), adata.X)
    complete_p_values = compute_p_values(adata)
    is_differential = ~is_null & (adata.var["rank_genes_p_adjusted"].to_numpy() < 0.05)
    null_rate = np.mean(complete_p_values[is_null] < 0.05)
    print(f"{is_null.sum()} null genes, of which {null_rate:.3f} pass in the complete data")
    print(f"{is_differential.sum()} differential genes")
    adata.X = mask_at_random(adata.X, 0.2)

    methods = {name: (name, {}) for name in sys.argv[1:] or sorted(ai.impute.METHODS)}
    methods["mean by class"] = ("mean", {"groupby": "group"})
    rows = {}
    for label, (name, options) in methods.items():
        imputed = ai.impute.METHODS[name](adata, copy=True, **options)
        without_imputed, with_imputed = (
            compute_p_values(imputed, use_imputed=use_imputed) < 0.05 for use_imputed in (False, True)
        )
        rows[label] = [
            is_significant[genes].mean()
            for is_significant in (without_imputed, with_imputed)
            for genes in (is_null, is_differential)
        ]
    columns = ["null", "power", "null with use_imputed", "power with use_imputed"]
    table = pd.DataFrame(rows, index=columns).T.rename_axis("imputer")
    print_table("Fraction of genes with p < 0.05", table)
    sys.exit(int(table["null"].max() > MAX_FALSE_POSITIVE_RATE))
