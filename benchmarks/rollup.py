"""Compare peptide aggregation with directlfq under the default test, and reading a long report with pandas.

    python benchmarks/rollup.py PANEL PYTHON

PANEL is as for `changes.py`, and PYTHON is an interpreter that has directlfq.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from timing import time_call

import annimpute as ai

DIRECTLFQ_SCRIPT = """
import time, pandas as pd, directlfq.config as config, directlfq.normalization as norm, directlfq.utils as utils
import directlfq.protein_intensity_estimation as estimation
config.set_global_protein_and_ion_id(protein_id="protein", quant_id="ion")
table, times = pd.read_csv("in.csv", index_col=[0, 1]), []
for _ in range(2):
    started = time.perf_counter()
    manager = norm.NormalizationManagerSamplesOnSelectedProteins(table.copy(), num_samples_quadratic=50)
    aligned = manager.complete_dataframe
    proteins = estimation.estimate_protein_intensities(aligned, 1, num_samples_quadratic=10, num_cores=None)[0]
    times.append(time.perf_counter() - started)
proteins.to_csv("out.csv", index=False)
print(min(times))
"""


def aggregate_with_annimpute(values, proteins):
    return ai.pp.aggregate(ai.pp.normalize(pd.DataFrame(values)), proteins)


def time_directlfq(values, proteins, python):
    with tempfile.TemporaryDirectory() as directory:
        index = pd.MultiIndex.from_arrays([proteins, range(len(proteins))], names=["protein", "ion"])
        pd.DataFrame(values.T, index).sort_index().to_csv(Path(directory, "in.csv"))
        stdout = subprocess.check_output([python, "-c", DIRECTLFQ_SCRIPT], cwd=directory)
        table = pd.read_csv(Path(directory, "out.csv"), index_col="protein").T
    return float(stdout.split()[-1]), np.log2(table.where(table > 0))


def compute_average_precision(table, case, truth):
    counts = pd.Series(case["protein"]).value_counts()[table.columns].to_numpy()
    adata = ai.tl.rank_genes(AnnData(table.to_numpy(), var={"n_peptides": counts}), case["group"], copy=True)
    ranking = ai.get.ranked_genes(adata)
    is_correct = truth[table.columns[ranking["gene"].astype(int)]].to_numpy() * ranking["log_fold_change"] > 0
    return is_correct.expanding().mean()[is_correct].sum() / np.count_nonzero(truth)


def time_long_report(n_runs=100, n_precursors=100_000):
    rng = np.random.default_rng(0)
    precursors = pd.Series(range(n_precursors)).astype(str)
    run = pd.DataFrame({"Protein.Group": "P" + precursors.str[:-1], "Precursor.Id": "PEPTIDEK" + precursors})
    run["Q.Value"] = 0.001
    for index in range(10):
        run[f"Score{index}"] = rng.random(n_precursors).round(5)
    run["Precursor.Normalised"] = rng.lognormal(12, 2, n_precursors).round(1)
    header, *lines = run.to_csv(sep="\t", index=False).splitlines(keepends=True)
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as file:
        file.write(f"Run\t{header}")
        for run_index in range(n_runs):
            file.write("".join(f"run{run_index}\t{line}" for line in lines))
        file.flush()
        required_columns = ["Run", "Precursor.Id", "Precursor.Normalised"]

        def read_with_pandas():
            return pd.read_csv(file.name, sep="\t", usecols=required_columns).pivot(
                index="Run", columns="Precursor.Id"
            )

        return [
            time_call(call, 1)[0]
            for call in (partial(ai.read, file.name, level="precursor"), read_with_pandas)
        ]


if __name__ == "__main__":
    for path in sorted(Path(sys.argv[1]).glob("changes/*_pep.npz")):
        case = np.load(path)
        values, proteins = case["given"].astype(float), case["protein"]
        truth = pd.Series(case["truth"]).groupby(proteins).median()
        runs = {
            "annimpute": time_call(partial(aggregate_with_annimpute, values, proteins)),
            "directlfq": time_directlfq(values, proteins, sys.argv[2]),
        }
        for name, (elapsed, table) in runs.items():
            score = compute_average_precision(table, case, truth)
            print(f"{path.stem}, {name}: average precision {score:.3f} in {elapsed:.2f} s")
    print("Ten million rows: {:.1f} s, and pandas {:.1f} s".format(*time_long_report()))
