"""Time svr against a per-sample loop over scikit-learn's SVR, with the same parameters, on every core."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from anndata import AnnData
from timing import build_row, compare_nrmse, compute_nrmse, load_bioconductor, mask_at_random, time_call

import annimpute as ai

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from svr_oracle import impute_with_sklearn


def run_suite():
    ai.impute.svr(ai.datasets.example())
    golub, bladder = load_bioconductor("golub"), load_bioconductor("bladderbatch")
    for name, truth, rate in [
        ("golub, 500 genes", golub[:, :500], 0.05),
        ("golub, 1% missing", golub, 0.01),
        ("golub, 40% missing", golub, 0.4),
        ("bladderbatch, 12 × 11,142", bladder[:12, ::2], 0.05),
    ]:
        observed = ai.pp.filter_missing(mask_at_random(truth, rate))
        search_seconds, adata = time_call(
            lambda observed=observed: ai.impute.svr(AnnData(observed), copy=True)
        )
        parameters = {option: adata.uns["impute"]["X"][option] for option in ("C", "gamma", "epsilon")}
        fixed_seconds, imputed = time_call(partial(ai.impute.svr, observed, **parameters))
        with ThreadPoolExecutor(os.cpu_count()) as executor:  # libsvm releases the GIL.
            loop_seconds, peer_imputed = time_call(
                partial(impute_with_sklearn, observed, map_function=executor.map, **parameters), 1
            )
        difference = np.abs(imputed - peer_imputed).max() / np.nanstd(observed)
        yield build_row(
            "svr, given parameters", name, fixed_seconds, "SVR loop", loop_seconds, difference_sd=difference
        )
        nrmse = compute_nrmse(imputed, observed, truth)
        yield build_row("svr, with search", name, search_seconds, "SVR loop", loop_seconds, nrmse=nrmse)

    truth = bladder[:34]
    observed = mask_at_random(truth, 0.05)
    parameters = {"C": 3, "gamma": 0.005, "epsilon": 0.4}
    peer_seconds, peer_imputed = time_call(
        lambda: ai.impute.svr(observed, max_train=truth.shape[1], **parameters), 1
    )
    for max_train in (15_000, 5000):
        seconds, imputed = time_call(partial(ai.impute.svr, observed, max_train=max_train, **parameters), 1)
        scores = compare_nrmse(imputed, peer_imputed, observed, truth)
        label = "bladderbatch, 34 × 22,283"
        yield build_row(f"svr, max_train={max_train}", label, seconds, "all genes", peer_seconds, **scores)
