"""The tables, stores and .npz models that earlier releases wrote from simulated data open with all their content."""

import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import annimpute as ai

V1, V2 = (Path(__file__).parents[1] / "stored" / name for name in ("v1", "v2"))
V1_DATA, V2_DATA = anndata.read_h5ad(V1 / "filled.h5ad"), anndata.read_h5ad(V2 / "data.h5ad")
NEW_SAMPLES = pd.read_csv(V2 / "new.csv", index_col=0)


def assert_ranking_matches(adata, path):
    expected = pd.read_csv(path).dropna(axis=1, how="all")
    ranking = ai.get.ranked_genes(adata)
    pd.testing.assert_frame_equal(ranking[expected.columns], expected, check_dtype=False)
    assert ranking[pd.read_csv(path).columns.difference(expected.columns)].fillna("").eq("").all(axis=None)


@pytest.mark.parametrize("suffix", ["csv", "gct", "parquet", "pcl", "rds", "tsv.gz", "xlsx"])
def test_format_1_table_keeps_its_values(suffix):
    adata = ai.read(V1 / f"filled.{suffix}")
    pd.testing.assert_frame_equal(adata.to_df(), V1_DATA.to_df(), check_names=False)


@pytest.mark.parametrize("name", ["filled.h5ad", "filled.zarr"])
def test_format_1_store_keeps_its_mask_records_and_ranking(name, tmp_path):
    shutil.unpack_archive(V1 / "filled.zarr.tar.gz", tmp_path, filter="data")
    adata = ai.read(V1 / name if (V1 / name).exists() else tmp_path / name)
    assert set(adata.layers) == set(V1_DATA.layers)
    assert_ranking_matches(adata, V1 / "ranking.csv")
    ai.report(adata, tmp_path / "report.html", methods="mean")
    assert "auto" in (tmp_path / "report.html").read_text()
    ai.pp.restore_missing(adata)
    np.testing.assert_array_equal(np.isnan(adata.X), V1_DATA.layers["was_missing"])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_format_2_table_keeps_its_values_annotation_and_mask(suffix):
    adata = ai.read(V2 / f"filled.{suffix}")
    pd.testing.assert_frame_equal(adata.to_df(), V2_DATA.to_df(), check_names=False)
    assert list(adata.var.columns) == list(V2_DATA.var.columns)
    np.testing.assert_allclose(adata.layers["imputed_sd"], V2_DATA.layers["imputed_sd"], rtol=1e-2)
    ai.pp.restore_missing(adata)
    np.testing.assert_array_equal(np.isnan(adata.X), V2_DATA.layers["was_missing"])


def test_format_2_store_keeps_its_mask_and_ranking():
    adata = ai.read(V2 / "data.h5ad")
    assert set(adata.layers) == set(V2_DATA.layers)
    assert_ranking_matches(adata, V2 / "ranking.csv")
    ai.pp.restore_missing(adata)
    np.testing.assert_array_equal(np.isnan(adata.X), V2_DATA.layers["was_missing"])


def test_report_of_a_format_2_store_shows_its_steps_decisions_and_ranking(tmp_path):
    ai.report(ai.read(V2 / "data.h5ad"), path := tmp_path / "report.html", methods="mean")
    html = path.read_text()
    assert V2_DATA.uns["preparation"]["steps"][0] in html
    assert "Kept 120 of 120 genes" in html
    assert "gene54" in html


def test_further_steps_are_appended_to_those_of_a_format_2_store(tmp_path):
    adata = ai.read(V2 / "data.h5ad")
    ai.pp.restore_missing(adata)
    ai.pp.filter_missing(adata, 0.1)
    ai.pp.normalize(adata, method="quantile")
    adata.write_h5ad(path := tmp_path / "data.h5ad")
    stored_step, *new_steps = ai.read(path).uns["preparation"]["steps"]
    assert [stored_step] == list(V2_DATA.uns["preparation"]["steps"])
    assert len(new_steps) == 2


def test_format_2_imputer_gives_the_stored_values():
    imputed = ai.impute.load(V2 / "imputer.npz").apply(NEW_SAMPLES)
    np.testing.assert_allclose(imputed, np.load(V2 / "expected_fills.npz")["imputer.npz"], rtol=1e-6)


def test_format_2_panel_gives_the_stored_predictions():
    predictions = ai.tl.load_panel(V2 / "panel.npz").predict(NEW_SAMPLES)
    expected = pd.read_csv(V2 / "panel_predictions.csv", index_col=0)
    pd.testing.assert_frame_equal(predictions.astype({"predicted": "str"}), expected, check_dtype=False)


@pytest.mark.parametrize(("load", "name"), [(ai.impute.load, "imputer.npz"), (ai.tl.load_panel, "panel.npz")])
def test_saving_a_stored_model_again_writes_the_same_header(load, name, tmp_path):
    load(V2 / name).save(tmp_path / name)
    assert np.load(tmp_path / name)["header"].tobytes() == np.load(V2 / name)["header"].tobytes()
