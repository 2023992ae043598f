import numpy as np
import pytest
import scanpy as sc
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVR
from svr_oracle import impute_with_sklearn

import annimpute as ai
from annimpute.impute._svr import solver as svr_solver


@pytest.mark.parametrize("coding", ["orthogonal", "zero", "row_average"])
@pytest.mark.parametrize(
    "options",
    [
        {"C": 3, "gamma": 0.03, "epsilon": 0.2},
        {"C": 30, "gamma": 0.1, "epsilon": 0, "center_genes": False},
        {"C": 1, "gamma": 1, "epsilon": 0.01, "scale": "minmax", "center_genes": False},
        {"C": 0.01, "gamma": 0.01, "epsilon": 0.5, "scale": "none", "center_genes": False},
    ],
)
def test_predictions_agree_with_scikit_learn(coding, options):
    values = ai.datasets.example(n_samples=7, n_genes=500, missing=0.1).X
    expected = impute_with_sklearn(values, coding=coding, tol=1e-5, **options)
    difference = ai.impute.svr(values, coding=coding, **options) - expected
    assert np.abs(difference).max() < 0.01 * np.nanstd(values)


def test_cross_validation_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    inputs, folds = rng.normal(size=(200, 3)), np.arange(200) % 5
    y = np.sin(inputs[:, 0]) + rng.normal(0, 0.2, 200)
    expected = y - cross_val_predict(SVR(C=2, gamma=0.3, epsilon=0.1), inputs, y, cv=PredefinedSplit(folds))
    errors = svr_solver.compute_held_out_errors(
        rbf_kernel(inputs, gamma=0.3).astype(np.float32), y, folds, 2, 0.1
    )
    np.testing.assert_allclose(errors, expected, atol=0.03)


def test_grid_search_records_its_scores_and_selects_the_best():
    adata = ai.datasets.example()
    observed = adata.X.copy()
    ai.impute.svr(adata, C=[1e-4, 3], gamma=[0.005, 50], epsilon=0.2)
    record = adata.uns["impute"]["X"]
    assert (record["C"], record["gamma"]) == (3, 0.005)
    assert np.argmin(record["search"]["rmse"]) == 2
    np.testing.assert_array_equal(adata.X, ai.impute.svr(observed, C=3, gamma=0.005, epsilon=0.2))


def test_centered_false_shrinks_the_imputed_values_of_centered_genes():
    values = ai.pp.center(ai.datasets.example(n_samples=8, missing=0.01).X)
    missing = np.isnan(values)
    uncorrected = ai.impute.svr(values, center_genes=False, centered=False)
    assert uncorrected[missing].std() < 0.4 * ai.impute.svr(values, center_genes=False)[missing].std()


def test_max_train_raises_the_error_only_slightly():
    adata = ai.datasets.example()
    missing = np.isnan(adata.X)
    subset, full = (
        ai.impute.svr(adata.X, max_train=max_train) - adata.layers["truth"] for max_train in (400, 1000)
    )
    assert full[missing].std() < subset[missing].std() < 1.15 * full[missing].std()


def test_outlier_sample_does_not_raise_the_error():
    adata = ai.datasets.example()
    missing, scales = np.isnan(adata.X), np.r_[1000, np.ones(23)][:, None]
    with pytest.warns(ai.OutlierWarning, match="1 outlier sample"):
        unscaled, mixed = (
            ai.impute.svr(adata.X * factor) / factor - adata.layers["truth"] for factor in (1, scales)
        )
    assert mixed[missing].std() < 1.05 * unscaled[missing].std()


def test_iteration_limit_warns(monkeypatch):
    monkeypatch.setattr(svr_solver, "_MAX_ITERATIONS", 1)
    with pytest.warns(ai.impute.ConvergenceWarning, match="24 samples"):
        ai.impute.svr(ai.datasets.example(), C=1, gamma=0.01, epsilon=0.1)


@pytest.mark.parametrize("name", ["spellman_alpha", "spellman_cdc15", "spellman_elu", "gasch_05", "gasch_20"])
def test_svr_has_a_lower_error_than_knn_on_real_data(real_data, name):
    case = np.load(real_data / "panel" / f"{name}.npz")
    svr, knn = (
        method(case["given"])[case["hidden"]] - case["truth"] for method in (ai.impute.svr, ai.impute.knn)
    )
    assert np.mean(svr**2) < np.mean(knn**2)


def test_imputed_spellman_data_is_valid_input_to_pca(real_data):
    adata = ai.read(real_data / "data/spellman/combined.txt.gz")
    ai.pp.filter_missing(adata)
    ai.impute.svr(adata)
    assert adata.layers["was_missing"].sum() == 28_127
    sc.pp.pca(adata, n_comps=5)
    assert adata.obsm["X_pca"].shape == (77, 5)
