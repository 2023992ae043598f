"""Time reading a series matrix against GEOquery, and large tables against pandas."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import timing
from anndata import AnnData

import annimpute as ai

N_GENES, N_SAMPLES = 54_675, 200

# A separate process isolates the peak memory of one read. A small file loads the libraries first.
PEAK_MEMORY_SCRIPT = """
import sys, threading, time, psutil
import annimpute as ai
ai.read(sys.argv[1])
get_rss = lambda process=psutil.Process(): process.memory_info().rss
initial = peak = get_rss()
def poll_memory():
    global peak
    while True:
        peak = max(peak, get_rss())
        time.sleep(0.002)
threading.Thread(target=poll_memory, daemon=True).start()
adata = ai.read(sys.argv[2])
print((max(peak, get_rss()) - initial) / adata.X.nbytes)
"""


def simulate_expression(n_samples, n_genes):
    """Simulate log intensities with six decimals, as in RMA submissions, and 1% missing values."""
    values = timing.mask_at_random(np.random.default_rng(0).normal(8, 2, (n_samples, n_genes)).round(6), 0.01)
    samples, probes = (
        [f"GSM{index}" for index in range(n_samples)],
        [f"{index}_at" for index in range(n_genes)],
    )
    return AnnData(values, pd.DataFrame(index=samples), pd.DataFrame(index=probes))


def write_series_matrix(adata, path):
    ai.write(adata, table := path.with_name("table.tsv"))
    fields = {
        "title": adata.obs_names,
        "geo_accession": adata.obs_names,
        "characteristics_ch1": [f"age: {index}" for index in range(adata.n_obs)],
        "platform_id": ["GPL570"] * adata.n_obs,
    }
    lines = ['!Series_title\t"Simulated"', '!Series_geo_accession\t"GSE1"', ""]
    lines += [
        "\t".join([f"!Sample_{key}", *(f'"{cell}"' for cell in cells)]) for key, cells in fields.items()
    ]
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write("\n".join([*lines, "!series_matrix_table_begin", "ID_REF"]).encode())
        file.write(table.read_bytes().removeprefix(b"gene") + b"!series_matrix_table_end\n")


def time_series_matrix(directory, adata):
    small_path, large_path = directory / "GSE2_series_matrix.txt.gz", directory / "GSE1_series_matrix.txt.gz"
    write_series_matrix(simulate_expression(3, 10_000), small_path)
    write_series_matrix(adata, large_path)
    seconds, result = timing.time_call(lambda: ai.read(large_path))
    # The minimum of two runs excludes the loading of GEOquery.
    code = f'x <- Biobase::exprs(GEOquery::getGEO(filename = "{large_path.as_posix()}", getGPL = FALSE))'
    peer_seconds, peer_values = timing.run_in_r(code, repeats=2)
    np.testing.assert_array_equal(result.X, adata.X)
    np.testing.assert_allclose(peer_values, adata.X)
    peak_ratio = float(
        subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, small_path, large_path])
    )
    return timing.build_row(
        "read series matrix", "54,675 × 200", seconds, "GEOquery", peer_seconds, memory_over_matrix=peak_ratio
    )


def time_table(path, adata):
    ai.write(adata, path)
    seconds, result = timing.time_call(lambda: ai.read(path))
    peer_seconds, _ = timing.time_call(lambda: pd.read_csv(path, index_col=0))
    np.testing.assert_array_equal(result.X, adata.X)
    size = f"{adata.n_vars:,} × {adata.n_obs:,}"
    return timing.build_row(f"read {''.join(path.suffixes)}", size, seconds, "pandas.read_csv", peer_seconds)


def run_suite():
    adata = simulate_expression(N_SAMPLES, N_GENES)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        yield time_series_matrix(directory, adata)
        yield time_table(directory / "tall.csv", adata)
        yield time_table(directory / "tall.csv.gz", adata)
        yield time_table(directory / "wide.csv", simulate_expression(10_000, 1_000))
