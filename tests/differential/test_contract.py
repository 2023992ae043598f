"""The rules that every method in the registry of tests obeys."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import annimpute as ai
from annimpute._core.options import get_options
from annimpute._differential.registry import TEST_METHODS
from annimpute._differential.storage import read_test_step

pytestmark = pytest.mark.parametrize("method", TEST_METHODS)

CHANGED_COUNT = 10
METHOD_OPTIONS = {
    name: option.default
    for record in TEST_METHODS.values()
    for name, option in get_options(record.function).items()
}


@pytest.fixture
def adata():
    """The first features are fourfold higher in `case`, and 3% of the values are missing at random."""
    rng = np.random.default_rng(0)
    group = np.repeat(["control", "case"], 10)
    values = rng.normal(np.linspace(18, 26, 400), 0.3, (20, 400))
    values[group == "case", :CHANGED_COUNT] += 2
    values[rng.random(values.shape) < 0.03] = np.nan
    return AnnData(values, pd.DataFrame({"group": group}, [f"s{index}" for index in range(20)]))


def rank_by_gene(adata, method, **options):
    table = ai.get.ranked_genes(ai.tl.rank_genes(adata, "group", method=method, copy=True, **options))
    return table.set_index(table["gene"].astype(int)).sort_index()


def test_changed_features_are_found_with_their_sign_and_size(adata, method):
    table = rank_by_gene(adata, method)
    changed, unchanged = table[:CHANGED_COUNT], table[CHANGED_COUNT:]
    assert sorted(table["rank"]) == list(range(1, 401))
    assert (changed["p_adjusted"] < 0.05).all()
    assert (changed[["score", "effect"]] > 0).all(axis=None)
    np.testing.assert_allclose(changed["log_fold_change"], 2, atol=0.45)
    assert 0.02 < (unchanged["p_value"] < 0.05).mean() < 0.08


def test_p_values_are_adjusted_as_in_scipy(adata, method):
    table = rank_by_gene(adata, method)
    np.testing.assert_allclose(table["p_adjusted"], stats.false_discovery_control(table["p_value"]))


def test_swapping_the_reference_negates_the_change(adata, method):
    forward, backward = (rank_by_gene(adata, method, reference=label) for label in ("control", "case"))
    np.testing.assert_allclose(forward["log_fold_change"], -backward["log_fold_change"], atol=1e-6)
    np.testing.assert_allclose(forward["p_value"], backward["p_value"], rtol=1e-6)


def test_one_sided_test_ignores_the_other_direction(adata, method):
    assert (rank_by_gene(adata, method, alternative="less")["p_value"][:CHANGED_COUNT] > 0.9).all()


def test_result_is_independent_of_container_threads_and_imputation(adata, method):
    columns = ["rank", "p_value", "log_fold_change", "n_group"]
    expected = rank_by_gene(adata, method, n_jobs=1)[columns]
    from_array = ai.tl.rank_genes(adata.X, adata.obs["group"], method=method, n_jobs=2)
    np.testing.assert_array_equal(from_array.sort_values("gene")[columns], expected)
    np.testing.assert_array_equal(rank_by_gene(ai.impute.mean(adata, copy=True), method)[columns], expected)


def test_raw_intensities_give_the_p_values_of_their_logs(adata, method):
    logged = rank_by_gene(adata, method)
    adata.X = 2**adata.X
    raw = rank_by_gene(adata, method)
    np.testing.assert_allclose(raw["p_value"], logged["p_value"], rtol=1e-3)
    np.testing.assert_allclose(raw["log_fold_change"], logged["log_fold_change"], atol=0.1)


@pytest.mark.parametrize("upper_bound", [1, 100])
def test_fractions_have_a_log_odds_ratio_and_a_difference(adata, method, upper_bound):
    betas = np.random.default_rng(0).uniform(0.02, 0.98, 400) + np.zeros((20, 1))
    betas[:, 0] = np.repeat([0.90, 0.95], 10)
    adata.X = upper_bound * (betas + np.random.default_rng(1).normal(0, 1e-4, betas.shape))
    first = rank_by_gene(adata, method).loc[0]
    assert first["log_fold_change"] == pytest.approx(np.log2((95 / 5) / (90 / 10)), abs=0.005)
    assert first["mean_difference"] == pytest.approx(0.05 * upper_bound, rel=0.01)


def test_empty_feature_is_untested_and_last(adata, method):
    adata.X[:, 50] = np.nan
    row = rank_by_gene(adata, method).loc[50]
    assert (row["rank"], np.isnan(row["p_value"])) == (400, True)


def test_only_declared_options_are_accepted(adata, method):
    declared = get_options(TEST_METHODS[method].function)
    for name, default in (METHOD_OPTIONS | {"typo": 1}).items():
        if name in declared:
            ranked = ai.tl.rank_genes(adata[:, :20], "group", method=method, copy=True, **{name: default})
            assert ranked.uns["rank_genes"]["params"][name] == default
        else:
            with pytest.raises(ValueError, match=f"'{method}' takes no option '{name}'"):
                ai.tl.rank_genes(adata, "group", method=method, **{name: default})
    assert not adata.uns


def test_declared_inputs_are_accepted_and_others_rejected(adata, method):
    record = TEST_METHODS[method]
    counts = np.random.default_rng(0).poisson(np.geomspace(0.2, 5000, 400), adata.shape).astype(float)
    counts[:10, -CHANGED_COUNT:] *= 2
    adata.obs["age"] = np.arange(20.0) % 7
    for is_accepted, values, options, message in [
        (record.accepts_counts, counts, {}, "sequencing counts"),
        (record.accepts_dask, da.from_array(adata.X), {}, "Dask array"),
        (record.is_linear_model, adata.X, {"covariates": "age"}, "cannot take covariates"),
    ]:
        data = AnnData(values, adata.obs)
        if is_accepted:
            assert (rank_by_gene(data, method, **options)["p_adjusted"] < 0.05).any()
        else:
            with pytest.raises(ValueError, match=message):
                rank_by_gene(data, method, **options)


@pytest.mark.parametrize("name", ["ranked.h5ad", "ranked.zarr"])
def test_result_and_record_round_trip_through_a_file(adata, method, name, tmp_path):
    ai.tl.rank_genes(adata, "group", method=method)
    ai.write(adata, tmp_path / name)
    loaded = ai.read(tmp_path / name)
    pd.testing.assert_frame_equal(ai.get.ranked_genes(loaded), ai.get.ranked_genes(adata))
    assert loaded.uns["rank_genes"]["params"]["inferred"] == {"reference": "control", "scale": "log"}
    sentence = read_test_step(loaded.uns["rank_genes"]).sentence
    assert "case against control" in sentence
    assert TEST_METHODS[method].description in sentence
