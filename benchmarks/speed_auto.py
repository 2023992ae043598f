"""Time auto against impute.knn, the fastest peer, and pcaMethods' bpca, usually the most accurate."""

from functools import partial

from timing import (
    build_row,
    compare_nrmse,
    load_bioconductor,
    mask_at_random,
    run_in_r,
    time_call,
)

import annimpute as ai

BPCA_CODE = 'x <- pcaMethods::completeObs(pcaMethods::pca(x, "bpca", nPcs = ncol(x) - 1, verbose = FALSE))'
KNN_CODE = "capture.output(x <- impute::impute.knn(x, rowmax = 1)$data)"


def run_suite():
    ai.impute.auto(ai.datasets.example())
    golub, bladder = load_bioconductor("golub"), load_bioconductor("bladderbatch")
    peers = {"impute.knn": (KNN_CODE, 3), "pcaMethods bpca": (BPCA_CODE, 1)}
    for name, truth, rate, peer in [
        ("ALL", load_bioconductor("ALL"), 0.05, "impute.knn"),
        ("bladderbatch", bladder, 0.05, "impute.knn"),
        ("bladderbatch", bladder, 0.4, "impute.knn"),
        ("golub", golub, 0.01, "pcaMethods bpca"),
        ("bladderbatch, 6 × 8,000", bladder[:6, :8000], 0.05, "pcaMethods bpca"),
    ]:
        observed = mask_at_random(truth, rate)
        code, repeats = peers[peer]
        seconds, imputed = time_call(partial(ai.impute.auto, observed))
        peer_seconds, peer_imputed = run_in_r(code, observed, repeats)
        scores = compare_nrmse(imputed, peer_imputed, observed, truth)
        yield build_row("auto", f"{name}, {rate:.0%} missing", seconds, peer, peer_seconds, **scores)
