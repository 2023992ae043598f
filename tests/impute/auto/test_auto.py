import numpy as np
import pandas as pd
import pytest
from auto_helpers import compute_rmse, find_covered, get_record, impute_masked
from scipy.special import expit

import annimpute as ai
from annimpute.impute._auto import regression

TRUTH = ai.datasets.example(n_samples=16, n_genes=1500).layers["truth"]
MISSING = np.random.default_rng(1).random(TRUTH.shape) < 0.08
MASKED = np.where(MISSING, np.nan, TRUTH)
RAW_SAMPLE_FACTORS = np.geomspace(1, 1e3, 16)[:, None]
LOG_SAMPLE_FACTORS = np.geomspace(1, 30, 16)[:, None]


@pytest.fixture(scope="module")
def baseline():
    return impute_masked(TRUTH, MISSING, draws=20)


@pytest.fixture(scope="module")
def baseline_rmse(baseline):
    return compute_rmse(baseline.X, TRUTH, MISSING)


@pytest.fixture(scope="module")
def censored_mask():
    """The values below a noisy detection limit are missing, and so are 2% of the others."""
    rng = np.random.default_rng(2)
    missing = (TRUTH + rng.normal(0, 0.2, TRUTH.shape) < 7.2) | (rng.random(TRUTH.shape) < 0.02)
    missing[TRUTH.argmax(axis=0), np.arange(1500)] = False
    return missing


@pytest.mark.parametrize("impute", [ai.impute.knn, ai.impute.bpca, ai.impute.lls])
def test_rmse_is_lower_than_other_methods(baseline_rmse, impute):
    assert baseline_rmse < compute_rmse(impute(MASKED), TRUTH, MISSING)


def test_intervals_and_expected_error_are_calibrated(baseline, baseline_rmse):
    record = get_record(baseline)
    assert not baseline.layers["imputed_sd"][~MISSING].any()
    assert 0.87 < find_covered(baseline, TRUTH).mean() < 0.93
    assert record["expected_rmse"] == pytest.approx(baseline_rmse, rel=0.1)
    assert record["expected_nrmse"] == pytest.approx(baseline_rmse / TRUTH[MISSING].std(), rel=0.15)
    assert (record["mechanism"], record["transform"]) == ("random", "none")


def test_draws_match_imputed_mean_and_sd(baseline):
    draws = np.array([baseline.layers[f"imputed_draw_{number}"] for number in range(1, 21)])
    assert (draws[:, ~MISSING] == TRUTH[~MISSING]).all()
    z_scores = (draws - baseline.X)[:, MISSING] / baseline.layers["imputed_sd"][MISSING]
    assert (z_scores.mean(), z_scores.std()) == pytest.approx((0, 1), abs=0.03)
    assert abs(np.corrcoef(z_scores[:2])[0, 1]) < 0.1
    assert set(ai.pp.restore_missing(baseline, copy=True).layers) <= {None}


@pytest.mark.parametrize(
    ("expected_transform", "from_log", "to_log"),
    [
        ("log", lambda x: 2**x, np.log2),
        ("log", lambda x: 2**x * RAW_SAMPLE_FACTORS, lambda x: np.log2(x / RAW_SAMPLE_FACTORS)),
        ("logit", lambda x: expit((x - 9) / 2), lambda x: 9 + 2 * np.log(x / (1 - x))),
        ("none", lambda x: x * LOG_SAMPLE_FACTORS, lambda x: x / LOG_SAMPLE_FACTORS),
        ("logit", lambda x: 100 * expit((x - 9) / 2), lambda x: 9 + 2 * np.log(x / (100 - x))),
        ("none", lambda x: (x - 9) * 1e-12, lambda x: x * 1e12 + 9),
    ],
)
def test_accuracy_is_independent_of_input_scale(baseline_rmse, expected_transform, from_log, to_log):
    adata = impute_masked(from_log(TRUTH), MISSING)
    assert get_record(adata)["transform"] == expected_transform
    assert compute_rmse(to_log(adata.X), TRUTH, MISSING) < 1.05 * baseline_rmse
    assert 0.86 < find_covered(adata, from_log(TRUTH)).mean() < 0.94


def test_censoring_is_detected_and_adjusted_for(censored_mask):
    adjusted = impute_masked(TRUTH, censored_mask)
    unadjusted = impute_masked(TRUTH, censored_mask, mechanism="random")
    assert (get_record(adjusted)["mechanism"], get_record(unadjusted)["mechanism"]) == ("intensity", "random")
    unadjusted_rmse = compute_rmse(unadjusted.X, TRUTH, censored_mask)
    assert compute_rmse(adjusted.X, TRUTH, censored_mask) < 0.8 * unadjusted_rmse
    assert get_record(impute_masked(TRUTH, MISSING, mechanism="intensity"))["mechanism"] == "intensity"


def test_abundant_gene_is_imputed_low_only_if_a_whole_group_is_missing(censored_mask):
    truth, missing = TRUTH.copy(), censored_mask.copy()
    truth[:, :2] = np.random.default_rng(0).normal(12, 0.2, (16, 2))
    missing[:, 0] = np.arange(16) == 3
    missing[:, 1] = np.arange(16) >= 8
    imputed = impute_masked(truth, missing).X
    assert imputed[3, 0] == pytest.approx(12, abs=0.5)
    assert imputed[8:, 1].max() < 8


def test_second_probe_of_a_gene_reduces_error():
    rng = np.random.default_rng(0)
    probes = rng.normal(size=(60, 300))
    truth = rng.permutation(np.hstack([probes, probes + rng.normal(0, 0.2, probes.shape)]), axis=1)
    missing = rng.random(truth.shape) < 0.05
    # Without the second probe, the lowest possible RMSE is 1.
    assert compute_rmse(impute_masked(truth, missing).X, truth, missing) < 0.5


def test_autocorrelation_along_genes_reduces_error():
    noise = np.random.default_rng(0).normal(size=(8, 3024))
    truth = (noise[:, 24:] + noise[:, :-24]) / np.sqrt(2)
    missing = np.random.default_rng(1).random(truth.shape) < 0.05
    # The two genes at lag 24 allow an RMSE of 0.71.
    assert compute_rmse(impute_masked(truth, missing).X, truth, missing) < 0.82


def test_tall_matrix_is_fitted_with_samples_as_cases():
    adata = impute_masked(TRUTH.T, MISSING.T)
    expected_rmse = compute_rmse(impute_masked(TRUTH, MISSING).X, TRUTH, MISSING)
    assert compute_rmse(adata.X, TRUTH.T, MISSING.T) == pytest.approx(expected_rmse, rel=1e-6)
    np.testing.assert_array_equal(adata.layers["imputed_sd"] > 0, MISSING.T)


@pytest.mark.parametrize("shape", [(20, 5), (60, 10), (6, 12)])
def test_intervals_are_calibrated_on_small_panels(shape):
    covered = []
    for seed in range(20):
        truth = ai.datasets.example(n_samples=shape[0], n_genes=shape[1], rng=seed).layers["truth"]
        missing = np.random.default_rng(seed + 100).random(shape) < 0.1
        covered.extend(find_covered(impute_masked(truth, missing), truth))
    assert 0.83 < np.mean(covered) < 0.98


def test_duplicate_genes_do_not_bias_error_estimates():
    truth, missing = (np.repeat(matrix[:, :600], 2, axis=1) for matrix in (TRUTH, MISSING))
    adata = impute_masked(truth, missing)
    auto_rmse = compute_rmse(adata.X, truth, missing)
    assert get_record(adata)["expected_rmse"] == pytest.approx(auto_rmse, rel=0.15)
    knn_rmse = compute_rmse(ai.impute.knn(np.where(missing, np.nan, truth)), truth, missing)
    assert ai.tl.evaluate(adata, methods="knn", repeats=1)["rmse"].item() == pytest.approx(knn_rmse, rel=0.15)


def test_genes_outside_training_set_have_similar_error(baseline_rmse, monkeypatch):
    monkeypatch.setattr(regression, "MAX_TRAINING_GENES", 750)
    all_genes = impute_masked(TRUTH, MISSING)
    assert compute_rmse(all_genes.X, TRUTH, MISSING) < 1.04 * baseline_rmse
    two_genes = impute_masked(TRUTH, MISSING, genes=["40", "1499"])
    np.testing.assert_allclose(two_genes.X[:, [40, 1499]], all_genes.X[:, [40, 1499]], rtol=1e-4)


def test_new_samples_have_similar_error(baseline):
    imputed = ai.sklearn.Imputer().fit(MASKED[:14]).transform(MASKED[14:])
    in_sample_rmse = compute_rmse(baseline.X[14:], TRUTH[14:], MISSING[14:])
    assert compute_rmse(imputed, TRUTH[14:], MISSING[14:]) < 1.12 * in_sample_rmse


def test_logit_transform_rejects_unbounded_values():
    with pytest.raises(ValueError, match="is for fractions and percentages, not log values"):
        impute_masked(TRUTH, MISSING, transform="logit")


def test_draws_require_anndata():
    with pytest.raises(ValueError, match="need an AnnData"):
        ai.impute.auto(TRUTH, draws=2)


@pytest.mark.parametrize("name", ["spellman_elu", "gasch_05", "ups1_censored"])
def test_nrmse_is_lower_than_every_peer_on_real_data(real_data, name):
    peer_nrmse = pd.read_csv(real_data / "panel/peers.tsv", sep="\t").groupby("case")["nrmse"].min()
    case = np.load(real_data / f"panel/{name}.npz")
    errors = ai.impute.auto(case["given"])[case["hidden"]] - case["truth"]
    assert np.sqrt(np.mean(errors**2)) / case["truth"].std() < 0.94 * peer_nrmse[name]


@pytest.mark.filterwarnings("ignore::annimpute.ExclusionWarning")
def test_spike_ins_are_imputed_low_at_low_amounts(real_data):
    adata = ai.read(real_data / "data/ups1/proteinGroups.txt.gz")
    ai.impute.auto(adata)
    attomoles = adata.obs_names.str.extract(r"(\d+)amol", expand=False).astype(int)
    is_spike_in = adata.var["Fasta headers"].str.contains("UPS", na=False)
    spike_ins = adata[:, is_spike_in & ~np.isnan(adata.X).any(axis=0)]
    log_values = np.log2(spike_ins.X)
    log_ratios = log_values[attomoles >= 25_000].mean(axis=0) - log_values
    assert np.quantile(log_ratios[spike_ins.layers["was_missing"] & (attomoles <= 500)[:, None]], 0.05) > 3.5
