"""The scale of a matrix, its outliers, and the results that depend on them."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.datasets import load_breast_cancer

import annimpute as ai
from annimpute._inference.matrix import build_matrix


@pytest.fixture
def adata():
    return ai.datasets.example()


def compute_changes(data, labels="group", **options):
    table = ai.tl.rank_genes(data, labels, **options)
    table = ai.get.ranked_genes(data) if table is None else table
    return table.set_index("gene")["log_fold_change"].sort_index()


def test_one_large_cell_does_not_rescale_the_fold_changes(adata):
    expected = compute_changes(adata)
    adata.X[0, 0] = 512
    with pytest.warns(
        ai.OutlierWarning, match=r"1 outlier value from the test.* 512 at sample 'sample1', gene 'gene1'"
    ):
        pd.testing.assert_series_equal(
            compute_changes(adata).drop("gene1"), expected.drop("gene1"), atol=0.01
        )


@pytest.mark.parametrize("levels", [np.geomspace(0.01, 20, 60), np.linspace(1, 35, 60), np.ones(60)])
def test_small_concentrations_and_ratios_are_not_inferred_as_logs(levels):
    values = levels * np.random.default_rng(0).lognormal(0, 0.15, (10, 60))
    values[:, 0] = np.repeat([0.01, 0.08], 5)
    assert compute_changes(values, np.repeat([0, 1], 5))[0] == pytest.approx(3)


def test_scanpy_log_record_applies_to_x_and_follows_it_to_a_layer(adata):
    expected = compute_changes(adata)
    adata.layers["log2"], adata.X = adata.X, adata.X * np.log(2)
    adata.uns["log1p"] = {"base": None}
    ai.impute.mean(adata, key_added="imputed")
    for layer in (None, "log2", "imputed"):
        pd.testing.assert_series_equal(compute_changes(adata, layer=layer), expected)


def test_record_overrides_inference_until_the_values_are_transformed(tmp_path):
    logs = np.random.default_rng(0).uniform(0.05, 0.95, (6, 40))  # These would be inferred as fractions.
    adata = AnnData(2**logs, obs=pd.DataFrame({"group": list("aaabbb")}, index=list("uvwxyz")))
    ai.pp.log2(adata)
    ai.write(adata, tmp_path / "a.h5ad")
    adata = ai.read(tmp_path / "a.h5ad")[:, :30].copy()
    np.testing.assert_allclose(
        compute_changes(adata)[adata.var_names], np.diff(logs.reshape(2, 3, 40).mean(1), axis=0)[0, :30]
    )
    adata.X = 1000 * 2**adata.X
    assert build_matrix(adata).scale.kind == "raw"


def test_every_gene_with_negative_intensities_has_a_fold_change(adata):
    adata.X = 2**adata.X - 400 + np.random.default_rng(0).normal(0, 100, adata.shape)
    means = adata.to_df().groupby(adata.obs["group"], observed=True).mean()
    assert (means.min() < 0).sum() > 100
    assert compute_changes(adata).notna().all()
    assert (
        np.sign(compute_changes(adata, method="wilcoxon"))
        == np.sign(means.loc["case"] - means.loc["control"]).sort_index()
    ).all()
    ai.pp.log2(adata, floor=16)
    assert np.nanmin(adata.X) == 4


@pytest.mark.filterwarnings("ignore::annimpute.OutlierWarning")
def test_one_negative_intensity_does_not_stop_downshift_taking_logs(adata):
    raw = 2 ** (adata.X + 15)
    raw[0, 0] = np.nan
    expected = ai.impute.downshift(raw, width=0)
    raw[0, 0] = expected[0, 0] = -3
    np.testing.assert_allclose(ai.impute.downshift(raw, width=0), expected)


@pytest.mark.parametrize("name", ["total", "date", "unlogged", "ion current"])
def test_outlier_is_reported_and_changes_no_other_imputed_value(adata, name):
    frame = adata.to_df() + 15
    columns = {
        "total": frame.sum(axis=1),
        "date": 20230101.0 + np.arange(24) // 8,
        "unlogged": 2 ** frame["gene1"],
    }
    extended = (
        frame.assign(**{name: columns[name]})
        if name in columns
        else frame.T.assign(**{name: (2**frame).sum()}).T
    )
    with pytest.warns(ai.OutlierWarning, match=f"outlier .*: '{name}'"):
        imputed = ai.impute.bpca(extended)
    pd.testing.assert_frame_equal(imputed.iloc[:24, :1000], ai.impute.bpca(frame))


def test_unlogged_sample_is_imputed_on_its_own_scale(adata):
    missing = np.isnan(adata.X[0])
    adata.X[0] = 2 ** adata.X[0]
    with pytest.warns(ai.OutlierWarning, match="1 outlier sample"):
        ai.impute.auto(adata)
    errors = (adata.X[0] - 2 ** adata.layers["truth"][0])[missing]
    assert np.std((np.log2(adata.X[0]) - adata.layers["truth"][0])[missing]) < 0.4
    assert np.mean(abs(errors) < 1.645 * adata.layers["imputed_sd"][0, missing]) > 0.75


@pytest.mark.parametrize(("n_genes", "outliers"), [(96, [2.0**22, 2.0**25]), (19, [-999, -999])])
def test_outlier_cells_are_detected_in_small_panels(n_genes, outliers):
    values = ai.datasets.example(n_samples=8, n_genes=n_genes).X + 15
    values[0, :2] = np.nan
    expected = ai.impute.ppca(values)
    values[0, :2] = expected[0, :2] = outliers
    with pytest.warns(ai.OutlierWarning, match="2 outlier values"):
        np.testing.assert_allclose(ai.impute.ppca(values), expected)


def test_sentinel_is_excluded_by_every_tool(adata):
    clean = adata.copy()
    adata.X[np.isnan(adata.X) & (np.arange(1000) % 2 == 0)] = -999
    with pytest.warns(ai.OutlierWarning, match=r"Excluded .* -999"):
        scores = ai.tl.evaluate(adata, methods="mean", repeats=1)
    assert scores["rmse"].item() == ai.tl.evaluate(clean, methods="mean", repeats=1)["rmse"].item()
    with pytest.warns(ai.OutlierWarning, match=r"from the test.* -999"):
        pd.testing.assert_series_equal(compute_changes(adata), compute_changes(clean))
    with pytest.warns(ai.OutlierWarning, match=r"from model fitting.* -999"):
        lazy = ai.impute.auto(AnnData(da.from_array(adata.X)), copy=True)
    assert lazy.uns["impute"]["X"]["n_ignored"] == (adata.X == -999).sum()


def test_outlier_marker_of_one_class_is_tested():
    values = np.random.default_rng(0).normal(size=(30, 100))
    values[:3, 7] += 200
    best = ai.tl.rank_genes(values, np.arange(30) < 3).iloc[0]
    assert (best["gene"], best["n_group"]) == (7, 3)


def test_center_rejects_raw_samples(adata):
    with pytest.raises(ValueError, match="log2 first"):
        ai.pp.center(2**adata.X, per="sample", statistic="median")


def test_one_signed_variable_does_not_make_a_panel_centred():
    rng, panel = np.random.default_rng(0), load_breast_cancer().data
    missing, noise, errors = rng.random(panel.shape) < 0.05, rng.normal(size=len(panel)), []
    for level in (-0.3, 0.3):
        adata = AnnData(np.column_stack([np.where(missing, np.nan, panel), level + noise]))
        ai.impute.auto(adata)
        assert not adata.uns["impute"]["X"]["centered"]
        errors.append(np.std(((adata.X[:, :-1] - panel) / panel.std(axis=0))[missing]))
    assert errors[0] == pytest.approx(errors[1], rel=0.05)
    assert errors[0] < 0.35


def test_real_matrices_have_no_outliers_and_the_expected_scale_in_any_units(real_data):
    for path in sorted(real_data.glob("panel/*/*.npz")):
        logs = np.load(path)["given"].astype(float)
        for values in (
            logs,
            2**logs,
            2**logs * (45 / 2 ** np.nanmax(logs)) if np.nanmedian(logs) > 1 else logs,
        ):
            matrix = build_matrix(values)
            assert matrix.scale.logged == (values is logs), path
            assert matrix.outlier_cells.sum() <= (matrix.scale.kind == "ratio")
            assert not np.append(matrix.outlier_features, matrix.outlier_samples).any()
