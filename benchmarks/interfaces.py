"""Time every method through Python, scikit-learn, R and the command line, and time the start-up.

    python benchmarks/interfaces.py

The command line's time is the whole process, from reading an h5ad file to writing one.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from anndata import AnnData
from tables import print_table
from timing import load_bioconductor, mask_at_random, run_in_r, time_call

import annimpute as ai


def time_process(*arguments, repeats=1, **environment):
    command = [sys.executable, *map(str, arguments)]
    run = partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | environment)
    return time_call(run, repeats)[0]


def time_command(*arguments, **options):
    return time_process("-m", "annimpute", *arguments, **options)


def time_start_up(directory):
    anndata_seconds = time_process("-c", "import anndata", repeats=5)
    import_seconds = time_process("-c", "import anndata, annimpute.impute", repeats=5)
    yield "import annimpute, beyond anndata", import_seconds - anndata_seconds
    yield "annimpute --help", time_command("--help", repeats=5)
    yield "annimpute impute --help", time_command("impute", "--help", repeats=5)
    for name in ("auto", "svr", "knn"):
        time_impute = partial(time_command, "impute", "example", "-o", directory / "out.csv", "-m", name)
        yield f"{name} on the example, compiling", time_impute(NUMBA_CACHE_DIR=str(directory / name))
        yield f"{name} on the example, again", time_impute(NUMBA_CACHE_DIR=str(directory / name))


def time_imputers(observed, directory):
    ai.write(AnnData(observed), directory / "in.h5ad")
    for name, method in ai.impute.METHODS.items():
        method(ai.datasets.example())
        r_code = f"""library(annimpute, lib.loc = r'({directory})'); imputeValues(x[1:200, 1:8], "{name}")
            x[1] <- system.time(imputeValues(x, "{name}"))[["elapsed"]]"""
        yield {
            "method": name,
            "Python": time_call(partial(method, observed), 1)[0],
            "scikit-learn": time_call(partial(ai.sklearn.Imputer(name).fit_transform, observed), 1)[0],
            "R": run_in_r(r_code, observed)[1][0, 0],
            "command line": time_command(
                "impute", directory / "in.h5ad", "-o", directory / "out.h5ad", "-m", name
            ),
        }


def time_other_functions(observed, directory):
    adata = AnnData(observed)
    adata.obs["group"] = ["ab"[index % 2] for index in range(len(observed))]
    ai.write(adata, directory / "in.h5ad")
    imputed = ai.impute.knn(adata, copy=True)
    commands = {
        "rank_genes": ("rank", "--groupby", "group", "--method", "wilcoxon"),
        "evaluate": ("evaluate", "-m", "knn", "--repeats", 1),
    }
    for name, call in {
        "rank_genes": partial(ai.tl.rank_genes, adata, "group", method="wilcoxon", copy=True),
        "evaluate": partial(ai.tl.evaluate, adata, methods="knn", repeats=1),
        "missingness": partial(ai.tl.missingness, adata, groupby="group"),
        "classify": partial(ai.tl.classify, adata, "group", imputer="knn", repeats=1),
        "report": partial(ai.report, imputed, directory / "report.html"),
    }.items():
        subcommand, *flags = commands.get(name, [None])
        shell_seconds = (
            time_command(subcommand, directory / "in.h5ad", *flags) if subcommand else float("nan")
        )
        yield {"method": name, "Python": time_call(call, 1)[0], "command line": shell_seconds}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        print_table(
            "Start-up",
            pd.DataFrame(time_start_up(directory), columns=["step", "seconds"]).set_index("step"),
            2,
        )
        time_command("install-r", "--no-vignette", "--library", directory)
        for data in ("golub", "bladderbatch"):
            for rate in (0.01, 0.4):
                observed = mask_at_random(load_bioconductor(data), rate)
                table = pd.DataFrame(
                    [*time_imputers(observed, directory), *time_other_functions(observed, directory)]
                )
                print_table(f"{data}, {rate:.0%} missing", table.set_index("method"), 2)
