"""Time the linear models of `rank_genes` against limma, on left-censored matrices."""

import tracemalloc
from functools import partial

import numpy as np
from anndata import AnnData
from calibration import censor_values
from timing import LIMMA, build_row, load_bioconductor, run_in_r, time_call

import annimpute as ai


def build_adata(values):
    return AnnData(values, obs={"group": np.resize(["a", "b"], len(values))})


def run_suite():
    rng = np.random.default_rng(0)
    for name, n_samples, n_genes in [("golub", 6, 3051), ("bladderbatch", 12, 22_283), ("ALL", 128, 12_625)]:
        values = censor_values(load_bioconductor(name)[:n_samples], rng)
        values = values[:, ~np.isnan(values).all(axis=0)]
        peer_seconds = run_in_r(f"groups <- rep(0:1, length.out = ncol(x)); {LIMMA}", values, repeats=3)[0]
        for method in ("moderated_t", "auto"):
            seconds = time_call(partial(ai.tl.rank_genes, build_adata(values), "group", method=method))[0]
            yield build_row(method, f"{name}, {n_genes:,} × {n_samples}", seconds, "limma", peer_seconds)
    block = load_bioconductor("ALL")[:100, :12_500]
    for n_genes in (212_500, 850_000):
        adata = build_adata(
            np.hstack([censor_values(block, rng).astype("f4") for _ in range(n_genes // 12_500)])
        )
        for method in ("moderated_t", "auto"):
            tracemalloc.start()
            seconds = time_call(partial(ai.tl.rank_genes, adata, "group", method=method), repeats=1)[0]
            peak_ratio = tracemalloc.get_traced_memory()[1] / adata.X.nbytes
            tracemalloc.stop()
            yield build_row(method, f"{n_genes:,} × 100", seconds, "", np.nan, peak_over_matrix=peak_ratio)
