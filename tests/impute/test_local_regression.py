"""lls and the FDV methods, compared with reference implementations that use scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.interpolate import make_lsq_spline
from sklearn.linear_model import LinearRegression

import annimpute as ai
from annimpute._differential.rank_tests.genetic import compute_grade

TEXTBOOK_OPTIONS = {"regularize": False, "centered": False}


@pytest.fixture
def values():
    """Rounding makes some differences 0. With 11 measured samples, some grades are exactly 0.6 or 0.5."""
    rng = np.random.default_rng(0)
    simulated = rng.normal(size=(12, 3)) @ rng.normal(size=(3, 150)) + rng.normal(0, 0.4, (12, 150))
    simulated[:, 100:][rng.random((12, 50)) < 0.15] = np.nan
    return simulated.round(1)


def get_complete_genes(values):
    return values.T[~np.isnan(values).any(axis=0)]


def select_fdv_donors(gene, donors, theta):
    measured = ~np.isnan(gene)
    return donors[compute_grade(donors[:, measured], gene[measured]) > theta]


def regress_on_donors(gene, donors, intercept):
    measured = ~np.isnan(gene)
    imputed = gene.copy()
    if not measured.all() and len(donors):
        model = LinearRegression(fit_intercept=intercept).fit(donors[:, measured], donors[:, ~measured])
        imputed[~measured] = model.predict(gene[None, measured])[0]
    return imputed


def apply_mean_fallback(imputed, values):
    return np.where(np.isnan(imputed), np.nanmean(values, axis=0), imputed)


@pytest.mark.parametrize("theta", [0.3, 0.6, 0.85])
@pytest.mark.parametrize(("method", "intercept"), [("lrfdv", True), ("fdv_lls", False)])
@pytest.mark.filterwarnings("ignore::annimpute.FallbackWarning")
def test_unregularized_fits_match_scikit_learn(values, method, intercept, theta):
    donors = get_complete_genes(values)
    expected = np.array(
        [regress_on_donors(gene, select_fdv_donors(gene, donors, theta), intercept) for gene in values.T]
    ).T
    adata = AnnData(values)
    ai.impute.METHODS[method](adata, theta=theta, **TEXTBOOK_OPTIONS)
    np.testing.assert_allclose(adata.X, apply_mean_fallback(expected, values), atol=1e-6)
    assert adata.uns["impute"]["X"]["n_fallback"] == np.isnan(expected).sum()


@pytest.mark.parametrize("theta", [0.5, 0.85])
@pytest.mark.filterwarnings("ignore::annimpute.FallbackWarning")
def test_original_lrfdv_adds_imputed_genes_to_donors(values, theta):
    expected = values.copy()
    for gene in np.argsort(np.isnan(values).sum(axis=0), kind="stable"):
        donors = select_fdv_donors(values[:, gene], get_complete_genes(expected), theta)
        expected[:, gene] = regress_on_donors(values[:, gene], donors, intercept=True)
    options = {"variant": "original", "theta": theta, **TEXTBOOK_OPTIONS}
    imputed = ai.impute.lrfdv(values, **options)
    np.testing.assert_allclose(imputed, apply_mean_fallback(expected, values), atol=1e-6)
    np.testing.assert_allclose(ai.impute.lrfdv(values, genes=[140], **options)[:, 140], imputed[:, 140])
    assert not np.allclose(imputed, ai.impute.lrfdv(values, theta=theta, **TEXTBOOK_OPTIONS))


def test_lls_recovers_linear_combination_and_skips_constant_genes():
    values = np.array([[1, 2, 4, 3, 9], [5, 5, 5, 5, -7], [0, 0, 0, 0, 0], [-2, -4, -8, -6, np.nan]]).T
    assert ai.impute.lls(values, k=1, **TEXTBOOK_OPTIONS)[4, 3] == pytest.approx(-18)


def test_k_above_donor_count_uses_all_donors(values):
    donors = get_complete_genes(values)
    expected = np.array([regress_on_donors(gene, donors, intercept=False) for gene in values.T]).T
    adata = AnnData(values)
    ai.impute.lls(adata, k=1000, **TEXTBOOK_OPTIONS)
    np.testing.assert_allclose(adata.X, expected, atol=1e-6)
    assert adata.uns["impute"]["X"]["k"] == len(donors)


def test_unregularized_k_search_continues_past_error_peak():
    values = ai.datasets.example(n_samples=50, n_genes=2000, missing=0).X
    methods = {str(k): ("lls", {"regularize": False, "k": k}) for k in (None, 10, 50, 1000)}
    errors = ai.tl.evaluate(values, methods=methods, rates=0.005, repeats=1).set_index("method")["rmse"]
    assert errors["None"] < 1.02 * errors["1000"] < errors["10"] < errors["50"]


def test_tuned_k_is_small_only_for_clustered_genes():
    rng = np.random.default_rng(0)

    def tune_k(signal):
        values = signal + rng.normal(0, 0.1, signal.shape)
        values[0, :5] = np.nan
        adata = AnnData(values)
        ai.impute.lls(adata, regularize=False)
        return adata.uns["impute"]["X"]["k"]

    clustered = np.repeat(rng.normal(size=(40, 60)), 10, axis=1)
    assert tune_k(clustered) < 40 < 150 < tune_k(rng.normal(size=(20, 15)) @ rng.normal(size=(15, 600)))


@pytest.mark.parametrize("method", ["lls", "lrfdv", "fdv_lls", "fdv_spline"])
def test_unregularized_fit_requires_complete_gene(values, method):
    values[0, :-1], values[1, -1], values[0, -1] = np.nan, np.nan, 1
    with pytest.raises(ValueError, match=r"complete genes, and there is none. Use regularize=True"):
        ai.impute.METHODS[method](values, regularize=False)


@pytest.mark.parametrize("variant", ["modified", "original"])
def test_lrfdv_without_donors_matches_ppca(values, variant):
    imputed = ai.impute.lrfdv(values, theta=1, variant=variant)
    np.testing.assert_allclose(imputed, ai.impute.ppca(values, tol=0.02), atol=1e-8)


@pytest.mark.parametrize("method", ["lrfdv", "fdv_lls"])
def test_centering_correction_centers_donors_over_measured_samples(values, method):
    values = ai.pp.center(values + np.random.default_rng(0).normal(0, 0.01, values.shape))
    expected = values.copy()
    for gene in expected.T:
        donors = select_fdv_donors(gene, get_complete_genes(values), 0.3)
        donors = donors - donors[:, ~np.isnan(gene)].mean(axis=1, keepdims=True)
        if method == "lrfdv":
            offset = donors.mean(axis=0)
            gene[:] = offset + regress_on_donors(gene - offset, donors - offset, intercept=False)
        else:
            gene[:] = regress_on_donors(gene, donors, intercept=False)
    imputed = ai.impute.METHODS[method](values, theta=0.3, regularize=False)
    np.testing.assert_allclose(imputed, expected, atol=5e-3)


TIMES = np.array([0, 1, 2, 4, 7, 8, 12, 15, 20, 21, 30, 40.0])


def test_fdv_spline_matches_best_linear_predictor(values):
    knots = np.r_[[0] * 4, np.median(TIMES), [40] * 4]
    expected = values.copy()
    for gene in expected.T[100:]:
        measured = ~np.isnan(gene)
        donors = select_fdv_donors(gene, get_complete_genes(values), 0.4)
        curves = make_lsq_spline(TIMES, donors.T, knots)(TIMES).T
        noise = np.sum((donors - curves) ** 2) / (len(donors) * (12 - 5))
        covariance, mean = np.cov(curves.T, bias=True) + noise * np.eye(12), curves.mean(axis=0)
        weights = np.linalg.solve(covariance[np.ix_(measured, measured)], (gene - mean)[measured])
        gene[~measured] = (mean + covariance[:, measured] @ weights)[~measured]
    imputed = ai.impute.fdv_spline(values, times=TIMES, n_splines=5, theta=0.4, **TEXTBOOK_OPTIONS)
    np.testing.assert_allclose(imputed, expected, atol=1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        pd.Categorical,
        lambda times: times.astype(str),
        lambda times: pd.to_timedelta(times, unit="h"),
    ],
)
def test_times_accept_any_order_and_dtype(values, convert):
    order = np.random.default_rng(1).permutation(12)
    adata = AnnData(values[order])
    adata.obs["time"] = convert(TIMES[order])
    ai.impute.fdv_spline(adata, times="time")
    np.testing.assert_allclose(adata.X, ai.impute.fdv_spline(values, times=TIMES)[order], atol=1e-8)


def test_default_times_are_evenly_spaced(values):
    evenly_spaced = ai.impute.fdv_spline(values, times=np.arange(12) * 7)
    np.testing.assert_allclose(ai.impute.fdv_spline(values), evenly_spaced, atol=1e-8)
    assert not np.allclose(ai.impute.fdv_spline(values, times=TIMES), evenly_spaced, atol=0.01)


def test_each_time_course_has_separate_splines():
    rng = np.random.default_rng(0)
    times, course = np.tile(np.linspace(-1, 1, 8), 2), np.arange(16) // 8
    truth = np.vstack([np.vander(times[:8], 3) @ rng.normal(size=(3, 200)) for _ in range(2)])
    values = np.where(rng.random(truth.shape) < 0.05, np.nan, truth)
    np.testing.assert_allclose(ai.impute.fdv_spline(values, times=times, groupby=course), truth, atol=0.1)
    assert np.abs(ai.impute.fdv_spline(values, times=times) - truth).max() > 1


@pytest.mark.parametrize("last_time", ["40 min", None, np.inf])
def test_non_numeric_time_is_rejected(values, last_time):
    with pytest.raises(ValueError, match=r"times must give each sample a number, but has .* for '11'"):
        ai.impute.fdv_spline(values, times=[*TIMES[:-1], last_time])


@pytest.mark.parametrize(
    ("method", "option", "option_values"),
    [
        ("lls", "k", (3, 10)),
        ("lrfdv", "theta", (0.55, 0.65)),
        ("fdv_spline", "n_splines", (2, 6)),
        *[(method, "n_components", (1, 3)) for method in ("bpca", "ppca", "svd")],
    ],
)
def test_option_changes_imputed_values(values, method, option, option_values):
    first, second = (ai.impute.METHODS[method](values, **{option: value}) for value in option_values)
    assert np.abs(first - second).max() > 0.05
