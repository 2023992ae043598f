import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import annimpute as ai
from annimpute._core import blocks
from annimpute.impute._auto import model, regression

pytestmark = pytest.mark.filterwarnings("ignore::annimpute.OutlierWarning")


@pytest.fixture
def eager_and_lazy(tmp_path, monkeypatch):
    monkeypatch.setattr(regression, "MAX_TRAINING_GENES", 500)
    monkeypatch.setattr(model, "GENES_PER_BLOCK", 400)
    adata = ai.datasets.example(n_samples=12, n_genes=1500)
    adata.X[:, 7], adata.X[2] = np.nan, np.nan
    adata.X[0, [1, 1200]] = 9, -999
    adata.write_zarr(tmp_path / "data.zarr", chunks=(5, 300))
    return adata, anndata.experimental.read_lazy(tmp_path / "data.zarr", load_annotation_index=True)


def impute_both(eager, lazy, **options):
    for adata in (eager, lazy):
        with pytest.warns(ai.ExclusionWarning, match="1 sample and 1 gene"):
            ai.impute.auto(adata, **options)


def assert_same_result(eager, lazy):
    assert isinstance(lazy.X, da.Array)
    np.testing.assert_allclose(lazy.X.compute(), eager.X, rtol=1e-4)
    np.testing.assert_allclose(lazy.layers["imputed_sd"].compute(), eager.layers["imputed_sd"], rtol=1e-2)
    np.testing.assert_array_equal(lazy.layers["was_missing"].compute(), eager.layers["was_missing"])
    for key in ("n_filled", "expected_rmse"):
        assert lazy.uns["impute"]["X"][key] == pytest.approx(eager.uns["impute"]["X"][key], rel=1e-3)


@pytest.mark.parametrize("options", [{"draws": 1}, {"genes": ["gene900", "gene905", "gene910"]}])
def test_lazy_imputation_matches_eager(eager_and_lazy, options):
    impute_both(*eager_and_lazy, **options)
    assert_same_result(*eager_and_lazy)


def test_lazy_result_can_be_written_to_zarr(eager_and_lazy, tmp_path):
    eager, lazy = eager_and_lazy
    impute_both(eager, lazy)
    ai.write(lazy, tmp_path / "imputed.zarr")
    np.testing.assert_allclose(anndata.read_zarr(tmp_path / "imputed.zarr").X, eager.X, rtol=1e-4)


@pytest.mark.parametrize("transform", [np.positive, np.exp2])
def test_lazy_ranking_matches_eager_before_and_after_imputation(tmp_path, monkeypatch, transform):
    monkeypatch.setattr(blocks, "FEATURES_PER_BLOCK", 400)
    eager = ai.datasets.example(n_samples=12, n_genes=1500)
    is_censored = eager.X + np.random.default_rng(0).normal(size=eager.shape) < 6
    eager.X = transform(np.where(is_censored, np.nan, eager.X))
    eager = eager[:, ~np.isnan(eager.X).all(axis=0)].copy()
    eager.X[0, 1200] = -999
    eager.write_zarr(tmp_path / "data.zarr", chunks=(5, 300))
    lazy = anndata.experimental.read_lazy(tmp_path / "data.zarr")
    for should_impute in (False, True):
        for adata in (eager, lazy):
            if should_impute:
                ai.impute.auto(adata)
            with pytest.warns(ai.OutlierWarning, match="1 outlier value from the test"):
                ai.tl.rank_genes(adata, "group")
        assert isinstance(lazy.X, da.Array)
        pd.testing.assert_frame_equal(*map(ai.get.ranked_genes, (lazy, eager)), rtol=1e-5, atol=1e-5)
    ai.write(lazy, tmp_path / "ranked.zarr")
    np.testing.assert_array_equal(
        ai.read(tmp_path / "ranked.zarr").var["rank_genes_rank"], eager.var["rank_genes_rank"]
    )


def test_unsupported_method_and_infinite_values_are_rejected(eager_and_lazy):
    _, lazy = eager_and_lazy
    with pytest.raises(ValueError, match=r"only ai\.impute\.auto"):
        ai.impute.knn(lazy)
    lazy.X = da.where(da.isnan(lazy.X), -np.inf, lazy.X)
    with pytest.raises(ValueError, match="infinite"):
        ai.impute.auto(lazy)


def test_distributed_imputation_matches_eager(eager_and_lazy, client, tmp_path):
    eager, lazy = eager_and_lazy
    impute_both(eager, lazy)
    assert_same_result(eager, lazy)
    ai.write(lazy, tmp_path / "imputed.zarr")
    np.testing.assert_allclose(anndata.read_zarr(tmp_path / "imputed.zarr").X, eager.X, rtol=1e-4)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
