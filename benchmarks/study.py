"""Time a whole study, a fitted imputer and a marker panel, through Python, the command line and R.

    python benchmarks/study.py

The values are 10,000 probes of bladderbatch, as raw intensities with a noisy detection limit. R's times are after its
first call, and the command line's are for the whole process.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from interfaces import time_command
from tables import print_table
from timing import load_bioconductor, run_in_r, time_call

import annimpute as ai


def time_study(n_samples, directory):
    log_values = load_bioconductor("bladderbatch")[:n_samples, :10_000]
    rng = np.random.default_rng(0)
    is_censored = log_values + rng.normal(size=log_values.shape) < 4.5
    table = pd.DataFrame(np.where(is_censored, np.nan, 2**log_values)).add_prefix("P")
    table.index = "s" + table.index.astype(str)
    table.T.to_csv(data := directory / "table.csv")
    pd.Series(np.arange(n_samples) % 2, table.index, name="group").to_csv(sheet := directory / "sheet.csv")
    adata = ai.read(data, sample_sheet=sheet)
    input_arguments = (data, "--sample-sheet", sheet)
    calls = {
        "analyze": (
            partial(ai.analyze, data, directory / "out", sample_sheet=sheet),
            ("analyze", *input_arguments, "-o", directory / "out"),
            f"analyze(r'({data})', tempfile(), sample_sheet = r'({sheet})')",
        ),
        "fit": (partial(ai.impute.fit, adata), ("fit", data, "-o", directory / "model.npz"), "fitImputer(x)"),
        "select_panel": (
            partial(ai.tl.select_panel, adata, "group"),
            ("panel", *input_arguments),
            "selectPanel(x, 1:ncol(x) %% 2)",
        ),
    }
    for name, (python_call, shell_arguments, r_call) in calls.items():
        r_code = f"library(annimpute, lib.loc = r'({directory})'); {r_call}"
        yield (
            f"{name}, {n_samples} samples",
            time_call(python_call, 2)[0],
            time_command(*shell_arguments),
            run_in_r(r_code, adata.X, 2)[0],
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_command("install-r", "--no-vignette", "--library", temporary_directory)
        rows = [row for n_samples in (12, 57) for row in time_study(n_samples, Path(temporary_directory))]
    print_table(
        "Seconds", pd.DataFrame(rows, columns=["call", "Python", "command line", "R"]).set_index("call"), 1
    )
