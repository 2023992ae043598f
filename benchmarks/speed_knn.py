"""Time knn against impute.knn with its approximate defaults, and bagged_knn against knn."""

from functools import partial

from timing import (
    build_row,
    compare_nrmse,
    compute_nrmse,
    load_bioconductor,
    mask_at_random,
    run_in_r,
    time_call,
)

import annimpute as ai


def run_suite():
    ai.impute.bagged_knn(ai.impute.knn(ai.datasets.example(), key_added="knn", copy=True))
    cases = [
        ("ALL", 0.05),
        ("bladderbatch", 0.05),
        ("ALL", 0.01),
        ("ALL", 0.4),
        ("golub", 0.01),
        ("golub", 0.4),
    ]
    for name, rate in cases:
        truth = load_bioconductor(name)
        observed = mask_at_random(truth, rate)
        label = f"{name}, {rate:.0%} missing"
        seconds, imputed = time_call(partial(ai.impute.knn, observed))
        peer_seconds, peer_imputed = run_in_r("x <- impute::impute.knn(x)$data", observed, repeats=3)
        scores = compare_nrmse(imputed, peer_imputed, observed, truth)
        yield build_row("knn", label, seconds, "impute.knn", peer_seconds, **scores)
        bagged_seconds, imputed = time_call(partial(ai.impute.bagged_knn, observed))
        yield build_row(
            "bagged_knn",
            label,
            bagged_seconds,
            "our knn",
            seconds,
            nrmse=compute_nrmse(imputed, observed, truth),
        )
