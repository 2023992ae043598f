"""Helpers that time annimpute and its peers in the same run."""

import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np

R_DATA = {
    "ALL": 'data(ALL, package="ALL"); x <- Biobase::exprs(ALL)',
    "bladderbatch": 'data(bladderdata, package="bladderbatch"); x <- Biobase::exprs(bladderEset)',
    "golub": 'data(golub, package="multtest"); x <- golub',
    "khanmiss": 'data(khanmiss, package="impute"); x <- apply(as.matrix(khanmiss[-1, -(1:2)]), 2, as.numeric)',
}
LIMMA = """fit <- limma::eBayes(limma::lmFit(x, model.matrix(~groups)), trend = TRUE, robust = TRUE)
    limma::topTable(fit, 2, Inf, confint = TRUE)"""


def time_call(call, repeats=3):
    """Return the minimum time of `repeats` calls, because noise only adds time, and the last result."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start_time)
    return min(times), result


def build_row(feature, data, seconds, peer, peer_seconds, **metrics):
    """A ratio above 1 means that annimpute is faster."""
    times = {"seconds": seconds, "peer": peer, "peer_seconds": peer_seconds, "ratio": peer_seconds / seconds}
    return {"feature": feature, "data": data} | times | metrics


def run_in_r(code, values=None, repeats=1, rscript="Rscript"):
    """Run R `code`, which updates the genes × samples matrix `x`. Return its time in R and `x` transposed."""
    with tempfile.TemporaryDirectory() as directory:
        load_code = "input <- NULL"
        if values is not None:
            np.ascontiguousarray(values, dtype=float).tofile(Path(directory, "in"))
            load_code = f'input <- matrix(readBin("in", "double", {values.size}), {values.shape[1]})\n'
            load_code += "input[is.nan(input)] <- NA"
        script = f"""{load_code}
            for (name in c("impute", "pcaMethods")) requireNamespace(name, quietly = TRUE)
            times <- sapply(seq_len({repeats}), function(i) {{
                x <- input
                time <- system.time({{ {code} }})[["elapsed"]]
                result <<- x
                time
            }})
            writeBin(c(min(times), ncol(result), as.double(result)), "out")"""
        Path(directory, "run.R").write_text(script)
        subprocess.run([rscript, "run.R"], cwd=directory, check=True, capture_output=True)
        output = np.fromfile(Path(directory, "out"))
    output[np.isnan(output)] = np.nan  # R's NA is a NaN that makes NumPy warn.
    return output[0], output[2:].reshape(int(output[1]), -1)


@cache
def load_bioconductor(name):
    return run_in_r(R_DATA[name])[1]


def mask_at_random(values, rate, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < rate, np.nan, values)


def compute_nrmse(imputed, observed, truth):
    hidden = np.isnan(observed) & ~np.isnan(truth)
    return float(np.sqrt(np.mean((imputed - truth)[hidden] ** 2) / truth[hidden].var()))


def compare_nrmse(imputed, peer_imputed, observed, truth):
    results = {"nrmse": imputed, "peer_nrmse": peer_imputed}
    return {column: compute_nrmse(values, observed, truth) for column, values in results.items()}
