"""Time and peak memory on large simulated matrices, each case in a separate process.

python benchmarks/scale.py [CASE ...]
"""

import os
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import psutil
import zarr
from distributed import Client, LocalCluster
from scipy.special import expit
from timing import time_call

import annimpute as ai

CASES = {  # Genes, samples, missing fraction, method, options.
    "methylation": (850_000, 100, 0.02, "auto", {}),
    "clock": (850_000, 100, 0.02, "auto", {"genes": list(range(0, 847_200, 2400))}),
    "typical": (20_000, 50, 0.05, "auto", {}),
    "typical-tenfold": (200_000, 50, 0.05, "auto", {}),
    "wide": (20_000, 1000, 0.1, "auto", {}),
    "svr": (54_675, 34, 0.05, "svr", {}),
    "knn-clock": (679_000, 100, 0.02, "knn", {"genes": list(range(0, 670_700, 1900))}),
    "dask": (1_600_000, 100, 0.02, "auto", {}),
    "dask-speed": (400_000, 100, 0.02, "auto", {}),
}
CLUSTER_OPTIONS = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
WORKER_MEMORY_LIMIT = "1.1GB"  # The matrix, in float64, takes 1.28 GB.


def simulate_methylation(n_genes, n_samples, missing_fraction):
    """Simulate beta values with two modes, twenty factors, and heavy-tailed noise."""
    factors = np.random.default_rng(0).normal(size=(n_samples, 20)) / np.arange(2, 22)
    rng = np.random.default_rng(1)
    values = np.empty((n_samples, n_genes), np.float32)
    for start in range(0, n_genes, 5000):
        size = min(5000, n_genes - start)
        logits = (
            rng.choice([-2.5, 2], size) + rng.normal(0, 0.8, size) + factors @ rng.normal(size=(20, size))
        )
        logits += rng.standard_t(6, logits.shape) * rng.gamma(4, 0.05, size)
        is_missing = rng.random(logits.shape) < missing_fraction
        values[:, start : start + size] = np.where(is_missing, np.nan, expit(logits))
    return values


def measure_time_and_memory(call, processes):
    """Return the seconds that `call` takes, and the peak resident memory of the largest of `processes`."""
    peak_rss = 0
    finished = threading.Event()

    def poll_memory():
        nonlocal peak_rss
        while not finished.wait(0.02):
            peak_rss = max(peak_rss, *(process.memory_info().rss for process in processes))

    threading.Thread(target=poll_memory, daemon=True).start()
    start_time = time.perf_counter()
    call()
    finished.set()
    return time.perf_counter() - start_time, peak_rss


def write_zarr_input(shape, path):
    anndata.AnnData(simulate_methylation(*shape).astype(float)).write_zarr(path, chunks=(shape[1], 8192))


def measure_on_cluster(shape, directory):
    """The peak is the maximum over the client and the two workers."""
    with ProcessPoolExecutor(1) as executor:
        executor.submit(write_zarr_input, shape, directory / "in.zarr").result()
    with (
        LocalCluster(**CLUSTER_OPTIONS, memory_limit=WORKER_MEMORY_LIMIT) as cluster,
        Client(cluster) as client,
    ):
        lazy = anndata.experimental.read_lazy(directory / "in.zarr", load_annotation_index=False)

        def impute_and_write():
            ai.impute.auto(lazy)
            ai.write(lazy, directory / "out.zarr")

        processes = [psutil.Process(pid) for pid in (None, *client.run(os.getpid).values())]
        seconds, peak_rss = measure_time_and_memory(impute_and_write, processes)
    genes = np.arange(0, shape[0], 997)
    in_memory = ai.impute.auto(simulate_methylation(*shape).astype(float), genes=genes)[:, genes]
    difference = np.abs(zarr.open(directory / "out.zarr")["X"][:][:, genes] - in_memory)
    return {"seconds": seconds, "peak_mb": peak_rss / 1e6, "from_in_memory": difference.max()}


def compare_lazy_with_in_memory(shape, directory):
    """Return the time ratios for imputation and for testing, after the workers have compiled both."""
    write_zarr_input(shape, directory / "in.zarr")
    groups = np.arange(shape[1]) % 2
    ratios = {}
    calls = {"auto": ai.impute.auto, "rank_genes": lambda adata: ai.tl.rank_genes(adata, groups)}
    with LocalCluster(**CLUSTER_OPTIONS) as cluster, Client(cluster) as client:
        client.run(lambda: ai.tl.rank_genes(ai.impute.auto(ai.datasets.example(), copy=True), "group"))
        for name, call in calls.items():
            lazy_seconds, eager_seconds = (
                time_call(partial(call, read(directory / "in.zarr")), 1)[0]
                for read in (anndata.experimental.read_lazy, anndata.read_zarr)
            )
            ratios |= {
                f"{name}_seconds": lazy_seconds,
                f"{name}_over_in_memory": lazy_seconds / eager_seconds,
            }
    return ratios


def measure_case(name):
    *shape, method, options = CASES[name]
    ai.impute.METHODS[method](ai.datasets.example())  # Compile the kernels before timing.
    result = {"case": name}
    if name.startswith("dask"):
        measure = measure_on_cluster if name == "dask" else compare_lazy_with_in_memory
        with tempfile.TemporaryDirectory() as directory:
            return result | measure(shape, Path(directory))
    values = simulate_methylation(*shape)
    adata = anndata.AnnData(values)
    process = psutil.Process()
    initial_rss = process.memory_info().rss
    seconds, peak_rss = measure_time_and_memory(
        lambda: ai.impute.METHODS[method](adata, **options), [process]
    )
    return result | {
        "seconds": seconds,
        "peak_mb": peak_rss / 1e6,
        "added_over_matrix": (peak_rss - initial_rss) / values.nbytes,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for result in executor.map(measure_case, sys.argv[1:] or CASES):
            print(result.pop("case"), *(f"{name}={value:.4g}" for name, value in result.items()), flush=True)
