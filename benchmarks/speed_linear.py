"""Time bpca, lls, svd and ppca against pcaMethods, lrfdv on Spellman's courses, and pairwise against pandas."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from timing import (
    build_row,
    compare_nrmse,
    load_bioconductor,
    mask_at_random,
    run_in_r,
    time_call,
)

import annimpute as ai

TEXTBOOK_OPTIONS = {"centered": False, "regularize": False}


def compare_with_r(method, label, observed, truth, r_call, matching_options, *, defaults=True):
    """Yield a row for `matching_options` and, if `defaults`, one for our defaults, against one run of R."""
    r_transpose = "t" if "t(x)" in r_call else ""
    peer_seconds, peer_imputed = run_in_r(
        f"x <- {r_transpose}(pcaMethods::completeObs(pcaMethods::{r_call}))", observed
    )
    for name, options in {"same options": matching_options, **({"defaults": {}} if defaults else {})}.items():
        seconds, imputed = time_call(partial(ai.impute.METHODS[method], observed, **options))
        metrics = compare_nrmse(imputed, peer_imputed, observed, truth)
        if options and method != "ppca":
            metrics["largest_difference"] = np.abs(imputed - peer_imputed).max()
        yield build_row(f"{method}, {name}", label, seconds, r_call, peer_seconds, **metrics)


def run_suite():
    for method in ("bpca", "lls", "lrfdv"):
        ai.impute.METHODS[method](ai.datasets.example())
    gasch, leukemia = ai.datasets.wang("G").X, load_bioconductor("ALL")
    for label, truth, n_iterations in [("Gasch 44 × 2,990", gasch, 100), ("ALL 128 × 12,625", leukemia, 3)]:
        observed = mask_at_random(truth, 0.05)
        # 100 iterations on the larger matrix would take R many minutes, so both sides run 3.
        r_call = f'pca(x, "bpca", nPcs={len(truth) - 1}, maxSteps={n_iterations})'
        matching_options = {"centered": False, "max_iter": n_iterations, "tol": 0}
        yield from compare_with_r(
            "bpca", label, observed, truth, r_call, matching_options, defaults=n_iterations == 100
        )
        rank_option = {"n_components": 10}
        yield from compare_with_r(
            "svd", label, observed, truth, 'pca(t(x), "svdImpute", nPcs=10)', rank_option | TEXTBOOK_OPTIONS
        )
        yield from compare_with_r(
            "ppca", label, observed, truth, 'pca(x, "ppca", nPcs=10, seed=1)', rank_option
        )
        # llsImpute needs k complete genes, and almost no gene is complete in 128 samples with 5% missing.
        observed[:, 2000:] = truth[:, 2000:]
        label += ", missing values in 2,000 genes"
        yield from compare_with_r(
            "lls", label, observed, truth, "llsImpute(t(x), k=300)", {"k": 300} | TEXTBOOK_OPTIONS
        )

    for course in ("alpha", "cdc15", "cdc28", "elu"):
        with warnings.catch_warnings(action="ignore"):  # Some genes were never measured in a course.
            seconds, _ = time_call(partial(ai.impute.lrfdv, ai.datasets.spellman(course).X))
        yield build_row("lrfdv", f"Spellman {course}", seconds, "the target of one second", 1.0)

    observed = mask_at_random(leukemia, 0.05)
    seconds, _ = time_call(partial(ai.tl.pairwise, observed))
    yield build_row(
        "pairwise", "ALL 128 × 12,625", seconds, "DataFrame.corr", time_call(pd.DataFrame(observed.T).corr)[0]
    )
