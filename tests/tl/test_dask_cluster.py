"""Runs that joblib sends to a Dask cluster give the results of a single process."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest

import annimpute as ai


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=16, n_genes=300)


def run_on_cluster(client, function):
    def count_executed_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = count_executed_tasks()
    with joblib.parallel_config(backend="dask"):
        result = function()
    assert count_executed_tasks() > before
    return result


def test_evaluate_on_cluster_matches_local(client, adata):
    ai.pp.center(adata)

    def run_evaluation():
        methods = {
            "knn": ("knn", {"k": 3}),
            "groups": ("mean", {"groupby": "group"}),
            "custom": np.nan_to_num,
        }
        return ai.tl.evaluate(adata, methods=methods, rates=[0.05, 0.2], noise=0.1).drop(columns="seconds")

    distributed = run_on_cluster(client, run_evaluation)
    assert (distributed["error"] == "").all()
    pd.testing.assert_frame_equal(distributed, run_evaluation(), check_exact=True)


def test_evaluate_runs_methods_in_worker_processes(client, adata):
    def raise_process_id(values):
        raise RuntimeError(os.getpid())

    table = run_on_cluster(client, lambda: ai.tl.evaluate(adata, methods=raise_process_id))
    assert set(table["error"]) <= {f"RuntimeError: {pid}" for pid in client.run(os.getpid).values()}


def test_classify_on_cluster_matches_local(client, adata):
    def run_classification():
        return ai.tl.classify(adata, "group", n_genes=[1, 10], imputer="knn", folds=4, repeats=2)

    pd.testing.assert_frame_equal(
        run_on_cluster(client, run_classification), run_classification(), check_exact=True
    )
