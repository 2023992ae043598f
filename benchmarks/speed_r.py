"""Time the R package, in R and after its first call, against the established R functions."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import LIMMA, build_row, compare_nrmse, load_bioconductor, mask_at_random, run_in_r

PCA_CODE = "pcaMethods::completeObs(pcaMethods::{})"
GROUPS_CODE = "groups <- gl(2, 1, ncol(x))"


def run_suite():
    with tempfile.TemporaryDirectory() as library:
        options = ["--no-vignette", "--quiet", "--library", library]
        subprocess.run([sys.executable, "-m", "annimpute", "install-r", *options], check=True)

        def run_with_package(code, observed, repeats=2):
            """Add one repeat, because the first starts Python and is never the fastest."""
            return run_in_r(f"library(annimpute, lib.loc = r'({library})'); {code}", observed, repeats + 1)

        yield from time_conversion(run_with_package)
        yield from time_imputers(run_with_package)
        yield from time_other_functions(run_with_package, Path(library, "table.csv"))


def time_conversion(run_with_package):
    """Time whole calls of a trivial method, which bound the cost of conversion between R and Python."""
    observed = mask_at_random(load_bioconductor("ALL"), 0.05)
    for kind, code in {
        "matrix": 'x <- imputeValues(x, "zero")',
        "ExpressionSet": 'x <- Biobase::exprs(imputeValues(Biobase::ExpressionSet(x), "zero"))',
    }.items():
        yield build_row(f"crossing, {kind}", "ALL", run_with_package(code, observed, 5)[0], "the aim", 0.2)


def time_imputers(run_with_package):
    knn = ("impute.knn", "x <- impute::impute.knn(x)$data", 2)
    for method, data, (peer, code, repeats) in [
        ("knn", "ALL", knn),
        ("knn", "bladderbatch", knn),
        ("bpca", "golub", ("pcaMethods", "x <- " + PCA_CODE.format('pca(x, "bpca", nPcs = ncol(x) - 1)'), 1)),
        ("lls", "golub", ("pcaMethods", f"x <- t({PCA_CODE.format('llsImpute(t(x), k = 300)')})", 1)),
    ]:
        truth = load_bioconductor(data)
        observed = mask_at_random(truth, 0.05)
        seconds, imputed = run_with_package(f'x <- imputeValues(x, "{method}")', observed)
        peer_seconds, peer_imputed = run_in_r(code, observed, repeats)
        errors = compare_nrmse(imputed, peer_imputed, observed, truth)
        yield build_row(f"imputeValues, {method}", data, seconds, peer, peer_seconds, **errors)


def time_other_functions(run_with_package, csv_path):
    truth = load_bioconductor("ALL")
    observed = mask_at_random(truth, 0.05)
    wilcox_code = "apply(x, 1, function(gene) wilcox.test(gene[groups == 1], gene[groups == 2]))"
    for method, peer, code in [
        ("wilcoxon", "wilcox.test", wilcox_code),
        ("moderated_t", "limma", LIMMA),
        ("auto", "limma", LIMMA),
    ]:
        seconds = run_with_package(f"{GROUPS_CODE}; rankGenes(x, factor(groups), '{method}')", observed)[0]
        yield build_row(
            f"rankGenes, {method}", "ALL", seconds, peer, run_in_r(f"{GROUPS_CODE}; {code}", observed, 2)[0]
        )

    peer_code = """for (i in 1:3) {
        hidden <- sample(length(x), 0.05 * length(x))
        sqrt(mean((impute::impute.knn(replace(x, hidden, NA))$data - x)[hidden]^2))
    }"""
    seconds = run_with_package('evaluateImputers(x, "knn")', truth, 1)[0]
    yield build_row(
        "evaluateImputers, knn", "ALL", seconds, "a loop over impute.knn", run_in_r(peer_code, truth)[0]
    )

    run_in_r(
        f"""write.csv(`dimnames<-`(x, list(paste0("g", 1:nrow(x)), paste0("s", 1:ncol(x)))), r'({csv_path})')""",
        observed,
    )
    seconds, read_values = run_with_package(
        f"x <- SummarizedExperiment::assay(readExpression(r'({csv_path})'))", None
    )
    np.testing.assert_allclose(read_values, observed)
    peer_code = (
        f"SummarizedExperiment::SummarizedExperiment(as.matrix(read.csv(r'({csv_path})', row.names = 1)))"
    )
    peer_seconds = run_in_r(f"x <- SummarizedExperiment::assay({peer_code})", None, 3)[0]
    yield build_row("readExpression", "ALL", seconds, "read.csv", peer_seconds)
