"""Compare auto with the best peer of each case, chosen post hoc, on real matrices from 6 to 186 samples.

    python benchmarks/accuracy.py [--formats DIRECTORY] [--rscript PATH] [--cache DIRECTORY]

`--formats` adds the public files in FORMAT_FILES. `--rscript` is an Rscript that has missForest and softImpute.
pcaMethods' bpca and llsImpute, which would take hours, are computed by the options that reproduce them.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from joblib import Memory
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from tables import print_table
from timing import compute_nrmse, load_bioconductor, mask_at_random, run_in_r

import annimpute as ai

FORMAT_FILES = [
    "GSE42872_series_matrix.txt.gz",
    "GSE37599-data.tsv",
    "GDS2047.soft.gz",
    "colorTest.cdt",
    "Dunham2002.pcl",
    "GDS507.soft.gz",
    "GSE14520-GPL571_series_matrix.txt.gz",
    "test_p100.gct",
    "brown-selected.tab",
]
MAX_GENES = 3000  # The slow peers set this limit.
MAX_MISSFOREST_SAMPLES = 45


def load_matrices(formats):
    yield from (
        (name, load_bioconductor(name)[:, :MAX_GENES]) for name in ("golub", "khanmiss", "bladderbatch")
    )
    yield "ALL, 1,300 genes", load_bioconductor("ALL")[:, 6000:7300]
    yield "ALL, 8 samples", load_bioconductor("ALL")[:8, -MAX_GENES:]
    yield "gasch", ai.datasets.gasch().X[:, :1500]
    yield "dlbcl, unlogged", ai.datasets.dlbcl().X[:, :MAX_GENES]
    for name in FORMAT_FILES if formats else []:
        values = ai.read(formats / name).X[:, :MAX_GENES]
        yield name, np.log2(np.maximum(values, 1)) if np.nanmax(values) > 1000 else values


def censor_values(truth):
    """Mask about 10% of the values: 7.5% below a noisy detection limit and 2.5% at random."""
    signal = truth + np.random.default_rng(1).normal(0, 0.25 * np.nanstd(truth), truth.shape)
    return mask_at_random(np.where(signal < np.nanquantile(signal, 0.075), np.nan, truth), 0.025)


def generate_cases(formats):
    for name, values in load_matrices(formats):
        truth = ai.pp.filter_missing(np.array(values, dtype=float), 0.5)
        observed_by_pattern = {"random": mask_at_random(truth, 0.05)}
        if name in ("golub", "bladderbatch", "ALL, 8 samples", "GDS507.soft.gz", FORMAT_FILES[0]):
            observed_by_pattern["censored"] = censor_values(truth)
        for pattern, observed in observed_by_pattern.items():
            nonempty = ~np.isnan(observed).all(axis=0)
            yield name, pattern, observed[:, nonempty], truth[:, nonempty]


def score_peers(observed, truth, rscript):
    n_samples, n_complete = len(observed), int((~np.isnan(observed)).all(axis=0).sum())
    textbook_options = {"centered": False}
    peers = {
        "impute.knn": lambda x: run_in_r("x <- impute::impute.knn(x, colmax = 1)$data", x)[1],
        "bpca": partial(
            ai.impute.bpca, n_components=min(observed.shape) - 1, max_iter=100, tol=0, **textbook_options
        ),
        "KNNImputer": lambda x: KNNImputer(n_neighbors=15, weights="distance").fit_transform(x.T).T,
        "IterativeImputer": lambda x: IterativeImputer(random_state=0).fit_transform(x.T).T,
        "1% quantile": lambda x: np.where(np.isnan(x), np.nanquantile(x, 0.01, axis=1, keepdims=True), x),
    }
    for rank in {rank for rank in (3, 6, 12, 24, n_samples - 3) if rank < min(observed.shape) - 1}:
        peers[f"ppca {rank}"] = partial(ai.impute.ppca, n_components=rank, **textbook_options)
    if n_complete > 20:
        peers["llsImpute"] = partial(
            ai.impute.lls, k=min(300, n_complete), regularize=False, **textbook_options
        )
    soft_impute_code = """m <- colMeans(x, na.rm = TRUE); y <- sweep(x, 2, m); set.seed(1)
        fit <- softImpute::softImpute(y, min(dim(y)) - 1, {} * softImpute::lambda0(y), type = "svd")
        x <- sweep(softImpute::complete(y, fit), 2, m, "+")"""
    r_peers = {
        f"softImpute {fraction}": soft_impute_code.format(fraction) for fraction in (0.003, 0.01, 0.03, 0.1)
    }
    if n_samples <= MAX_MISSFOREST_SAMPLES:
        r_peers["missForest"] = """set.seed(1)
            x <- as.matrix(missForest::missForest(as.data.frame(x), maxiter = 4, ntree = 100)$ximp)"""
    for name, code in r_peers.items() if rscript else []:
        peers[name] = lambda x, code=code: run_in_r(code, x, rscript=rscript)[1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {name: compute_nrmse(peer(observed), observed, truth) for name, peer in peers.items()}


def score_cases(formats, rscript, cache):
    for name, pattern, observed, truth in generate_cases(formats):
        scores = pd.Series(Memory(cache, verbose=0).cache(score_peers)(observed, truth, rscript))
        adata = ai.impute.auto(AnnData(observed), copy=True)
        hidden = np.isnan(observed) & ~np.isnan(truth)
        nrmse = compute_nrmse(adata.X, observed, truth)
        is_covered = np.abs(adata.X - truth) <= 1.645 * adata.layers["imputed_sd"]
        # Shuffling removes any information in the gene order.
        order = np.random.default_rng(0).permutation(observed.shape[1])
        shuffled = observed[:, order]
        shuffled_nrmse = compute_nrmse(ai.impute.auto(shuffled), shuffled, truth[:, order])
        yield {
            "case": name,
            "pattern": pattern,
            "samples": len(observed),
            "genes": observed.shape[1],
            "nrmse": nrmse,
            "best_peer": scores.idxmin(),
            "ratio": nrmse / scores.min(),
            "shuffled": shuffled_nrmse / scores.min(),
            "within_90": is_covered[hidden].mean(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--formats", type=Path)
    parser.add_argument("--rscript")
    parser.add_argument("--cache", help="directory that caches the peers' scores between runs")
    table = pd.DataFrame(score_cases(**vars(parser.parse_args())))
    table = table.sort_values(["pattern", "samples"], ascending=[False, True])
    print_table("Cases", table.set_index("case"))
    log_ratios = np.log(table[["ratio", "shuffled"]])
    print_table("Geometric means", np.exp(log_ratios.groupby(table["pattern"]).mean()))
