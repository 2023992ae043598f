"""bpca, ppca and svd, and the properties that they share with the local regression methods."""

import tracemalloc

import numpy as np
import pytest
from anndata import AnnData
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

import annimpute as ai

LOW_RANK_METHODS = ["bpca", "ppca", "svd"]
LINEAR_METHODS = [*LOW_RANK_METHODS, "lls", "lrfdv", "fdv_lls"]


def simulate_low_rank(n_samples=12, n_genes=400, rank=3, missing_rate=0.1, mean_level=0):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(n_samples, rank)) @ rng.normal(size=(rank, n_genes))
    truth += rng.normal(0, 0.3, truth.shape) + mean_level * rng.normal(1, 0.2, n_genes)
    missing = rng.random(truth.shape) < missing_rate
    missing[0, missing.all(axis=0)] = False
    return np.where(missing, np.nan, truth), truth, missing


def compute_rmse(imputed, truth, missing):
    return np.sqrt(np.mean((imputed - truth)[missing] ** 2))


def compute_conditional_mean(gene, mean, covariance):
    measured = ~np.isnan(gene)
    weights = np.linalg.solve(covariance[np.ix_(measured, measured)], (gene - mean)[measured])
    return mean + covariance[:, measured] @ weights


def test_ppca_matches_conditional_mean_of_scikit_learn_model():
    _, values, _ = simulate_low_rank(n_genes=3000)
    model = PCA(3).fit(values.T)
    values[4, 0] = np.nan
    expected = compute_conditional_mean(values[:, 0], model.mean_, model.get_covariance())[4]
    assert ai.impute.ppca(values, n_components=3)[4, 0] == pytest.approx(expected, abs=2e-3)


def test_ppca_matches_scipy_likelihood_maximum():
    values, _, missing = simulate_low_rank(n_samples=4, n_genes=80, rank=1, missing_rate=0.25)
    mean = np.nanmean(values, axis=1)

    def build_covariance(parameters):
        return np.outer(parameters[:4], parameters[:4]) + np.exp(parameters[4]) * np.eye(4)

    def compute_negative_log_likelihood(parameters):
        return -sum(
            multivariate_normal(mean[measured], build_covariance(parameters)[np.ix_(measured, measured)])
            .logpdf(values[measured][:, (measured != missing.T).all(axis=1)].T)
            .sum()
            for measured in np.unique(~missing.T, axis=0)
        )

    ml_covariance = build_covariance(minimize(compute_negative_log_likelihood, [1, 0.5, 0.2, 0.1, 0]).x)
    expected = np.array([compute_conditional_mean(gene, mean, ml_covariance) for gene in values.T]).T
    imputed = ai.impute.ppca(values, n_components=1, tol=1e-8)
    np.testing.assert_allclose(imputed[missing], expected[missing], atol=1e-4)


@pytest.mark.parametrize("method", ["ppca", "svd"])
@pytest.mark.parametrize("rank", [2, 6])
def test_selected_rank_is_near_true_rank(method, rank):
    adata = AnnData(simulate_low_rank(n_samples=20, rank=rank)[0])
    ai.impute.METHODS[method](adata)
    assert rank <= adata.uns["impute"]["X"]["n_components"] <= (rank if method == "ppca" else 2 * rank)


def test_unregularized_svd_uses_minimum_norm_solution():
    values, _, missing = simulate_low_rank(missing_rate=0)
    values[2:, 0], missing[2:, 0] = np.nan, True
    means = np.nanmean(values, axis=0)
    centered = np.nan_to_num(values - means)
    for _ in range(6):
        eigengenes = np.linalg.svd(centered, full_matrices=False)[0][:, :3]
        centered[2:, 0] = eigengenes[2:] @ np.linalg.pinv(eigengenes[:2]) @ centered[:2, 0]
    eigengenes = np.linalg.svd(centered, full_matrices=False)[0][:, :3]
    imputed = ai.impute.svd(values, n_components=3, regularize=False, centered=False)
    np.testing.assert_allclose(
        imputed[missing], (eigengenes @ eigengenes.T @ centered + means)[missing], atol=1e-5
    )


@pytest.mark.parametrize("method", LOW_RANK_METHODS)
def test_reaching_max_iter_warns_at_call_site_and_is_recorded(method):
    adata = AnnData(simulate_low_rank(missing_rate=0.3)[0])
    with pytest.warns(ai.impute.ConvergenceWarning, match=f"{method} .* 2 iterations.*max_iter") as caught:
        ai.impute.METHODS[method](adata, max_iter=2)
    assert [warning.filename for warning in caught] == [__file__]
    assert not adata.uns["impute"]["X"]["converged"]


@pytest.mark.parametrize("method", LINEAR_METHODS)
@pytest.mark.parametrize(
    "shape",
    [
        {"n_samples": 6, "rank": 2},
        {"n_samples": 6, "rank": 2, "missing_rate": 0.4, "mean_level": 20},
        {"n_samples": 30, "missing_rate": 0.4},
        {"n_samples": 60, "n_genes": 30},
    ],
    ids=["6 samples", "6 samples and many missing values", "no complete gene", "more samples than genes"],
)
def test_defaults_converge_and_beat_gene_mean_on_difficult_shapes(method, shape):
    values, truth, missing = simulate_low_rank(**shape)
    imputed = ai.impute.METHODS[method](values)
    assert compute_rmse(imputed, truth, missing) < 0.8 * compute_rmse(ai.impute.mean(values), truth, missing)


@pytest.mark.parametrize("method", [*LINEAR_METHODS, "fdv_spline"])
def test_identical_samples_are_recovered(method):
    _, truth, missing = simulate_low_rank(mean_level=10)
    truth[:] = truth[0]
    np.testing.assert_allclose(ai.impute.METHODS[method](np.where(missing, np.nan, truth)), truth, atol=0.15)


@pytest.mark.parametrize("method", [*LINEAR_METHODS, "fdv_spline"])
@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_imputed_values_are_scale_equivariant(method, unit):
    impute = ai.impute.METHODS[method]
    values = simulate_low_rank()[0]
    np.testing.assert_allclose(impute(values * unit) / unit, impute(values), atol=1e-6)


@pytest.mark.parametrize("method", ["bpca", "ppca", "lls", "lrfdv", "fdv_lls"])
def test_centered_genes_collapse_only_without_correction(method):
    values, truth, missing = simulate_low_rank(n_genes=1000, missing_rate=0.005)
    means = np.nanmean(values, axis=0)
    impute = ai.impute.METHODS[method]
    assert impute(values - means, centered=False)[missing].std() < 0.25 * truth[missing].std()
    assert compute_rmse(impute(values - means), truth - means, missing) < 0.4


@pytest.mark.parametrize("method", LINEAR_METHODS)
def test_empty_centered_block_is_predicted_from_other_block(method):
    block = np.arange(16) // 8
    truth = ai.pp.center(simulate_low_rank(n_samples=16)[1], groupby=block)
    missing = np.outer(block == 1, np.arange(400) < 20)
    imputed = ai.impute.METHODS[method](np.where(missing, np.nan, truth))
    assert compute_rmse(imputed, truth, missing) < 0.4 * truth[missing].std()


@pytest.mark.parametrize("method", [*LINEAR_METHODS, "fdv_spline", "downshift"])
def test_imputed_values_do_not_depend_on_gene_selection(method):
    impute = ai.impute.METHODS[method]
    values = simulate_low_rank()[0]
    genes = [5, 70, 71]
    np.testing.assert_allclose(impute(values, genes=genes)[:, genes], impute(values)[:, genes])


@pytest.mark.parametrize("method", ["bpca", "lls", "lrfdv"])
def test_memory_is_linear_in_gene_count(method):
    values, truth, missing = simulate_low_rank(n_genes=100_000, missing_rate=0.003)
    impute = ai.impute.METHODS[method]
    impute(values[:, :500])
    tracemalloc.start()
    imputed = impute(values, n_jobs=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6 * values.nbytes
    assert compute_rmse(imputed, truth, missing) < 0.45


@pytest.mark.parametrize("method", [*LINEAR_METHODS, "fdv_spline"])
def test_transposed_matrix_is_rejected(method):
    with pytest.raises(ValueError, match=r"40,000 samples × 12 genes would take hours.*ai\.impute\.auto"):
        ai.impute.METHODS[method](simulate_low_rank(n_genes=40_000)[0].T)


@pytest.mark.parametrize("method", LINEAR_METHODS)
def test_defaults_converge_and_beat_knn_on_real_centered_time_course(real_data, method):
    case = np.load(real_data / "panel" / "spellman_elu.npz")
    imputed, knn = (ai.impute.METHODS[name](case["given"])[case["hidden"]] for name in (method, "knn"))
    assert np.linalg.norm(imputed - case["truth"]) < np.linalg.norm(knn - case["truth"])
