"""Time the Wilcoxon ranking against scanpy's, and a fitted scikit-learn imputer on new samples."""

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from timing import build_row, load_bioconductor, mask_at_random, time_call

import annimpute as ai


def time_ranking(n_classes, dtype):
    values = np.random.default_rng(0).normal(8, 1, (200, 54_675)).astype(dtype)
    adata = AnnData(values)
    adata.obs["group"] = pd.Categorical([f"class{sample % n_classes}" for sample in range(200)])
    # With two classes, scanpy is asked for the one comparison that we make.
    scanpy_options = {"groups": ["class1"], "reference": "class0"} if n_classes == 2 else {}
    seconds, _ = time_call(lambda: ai.tl.rank_genes(adata, "group", method="wilcoxon"))
    peer_seconds, _ = time_call(
        lambda: sc.tl.rank_genes_groups(adata, "group", method="wilcoxon", **scanpy_options)
    )
    data = f"54,675 × 200, {n_classes} classes, {dtype}"
    return build_row("rank_genes", data, seconds, "scanpy wilcoxon", peer_seconds)


def time_new_samples(method):
    values = load_bioconductor("ALL")
    training = mask_at_random(values[:100], 0.05)
    # The 28 remaining samples are repeated, each time with different missing values.
    new_values = mask_at_random(np.resize(values[100:], training.shape), 0.05, seed=1)
    # The plain method is the stricter baseline, because Imputer.fit also prepares for new samples.
    plain_seconds, _ = time_call(lambda: ai.impute.METHODS[method](training), repeats=2)
    fit_seconds, imputer = time_call(lambda: ai.sklearn.Imputer(method).fit(training), repeats=1)
    seconds, _ = time_call(lambda: imputer.transform(new_values), repeats=2)
    feature = f"Imputer({method!r}), 100 new samples"
    peer = f"two calls of {method}"
    return build_row(feature, "ALL, 12,625 × 100", seconds, peer, 2 * plain_seconds, fit_seconds=fit_seconds)


def run_suite():
    for n_classes, dtype in [(2, "float32"), (2, "float64"), (4, "float32")]:
        yield time_ranking(n_classes, dtype)
    for method in ("knn", "auto"):
        yield time_new_samples(method)
