"""The missingness model, tested through `auto`, `missingness`, `evaluate` and the report."""

import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from auto_helpers import compute_rmse, find_covered, get_record, impute_masked

import annimpute as ai

TRUTH = ai.datasets.example(n_samples=24, n_genes=900).layers["truth"].astype(float)
PLEX = np.arange(24) // 6


def simulate_panel(n_samples, n_analytes=120):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(200, 4)) @ rng.normal(0, 0.4, (4, n_analytes))
    return (rng.normal(10, 1.5, n_analytes) + signal + rng.normal(0, 0.4, signal.shape))[:n_samples]


def unmask_gene_maxima(missing, values):
    missing[values.argmax(axis=0), np.arange(values.shape[1])] = False
    return missing


@pytest.fixture(scope="module")
def plex_data():
    """Each plex has its own offset for each gene, and low-abundance genes drop out of more plexes."""
    rng = np.random.default_rng(0)
    truth = TRUTH + rng.normal(0, 0.6, (4, 900))[PLEX]
    dropouts = rng.random((4, 900)) < np.where(TRUTH.mean(axis=0) < np.median(TRUTH), 0.35, 0.08)
    dropouts[rng.integers(4, size=900), np.arange(900)] = False
    return truth, dropouts[PLEX]


def test_plexes_are_detected_and_dropouts_are_not_treated_as_censored(plex_data):
    truth, missing = plex_data
    adata = impute_masked(truth, missing)
    batches = ai.tl.missingness(adata, per="sample")["batch"].to_numpy()
    np.testing.assert_array_equal(batches[:, None] == batches, PLEX[:, None] == PLEX)
    record = get_record(adata)
    assert record["missingness"]["kind"] == "MAR (whole batches)"
    assert abs((adata.X - truth)[missing].mean()) < 0.1
    assert 0.85 < find_covered(adata, truth).mean() < 0.95
    assert record["expected_rmse"] == pytest.approx(compute_rmse(adata.X, truth, missing), rel=0.15)


def test_batch_option_overrides_detected_batches(plex_data):
    truth, missing = plex_data
    adata = AnnData(np.where(missing, np.nan, truth))
    adata.obs["plex"] = np.array([*"abcd"])[PLEX]
    adata.obs["constant"] = "all"
    assert ai.tl.missingness(adata, per="matrix", batch="plex")["share_batch"].item() == 1
    assert ai.tl.missingness(adata, per="matrix", batch="constant")["share_batch"].item() == 0
    assert get_record(ai.impute.auto(adata, batch="constant", copy=True))["missingness"]["share_batch"] == 0


def test_batch_holdout_estimates_error_of_dropouts(plex_data):
    adata = impute_masked(*plex_data)
    cell_rmse, batch_rmse = (
        ai.tl.evaluate(adata, methods="auto", pattern=pattern, batch=PLEX, repeats=1)["rmse"].item()
        for pattern in ("random", "batch")
    )
    assert batch_rmse == pytest.approx(compute_rmse(adata.X, *plex_data), rel=0.15)
    assert cell_rmse < 0.7 * batch_rmse
    with pytest.raises(ValueError, match=r"no batches.*Name them with batch"):
        ai.tl.evaluate(TRUTH, methods="mean", pattern="batch")


def test_report_estimates_error_of_dropouts_in_merged_studies(tmp_path):
    in_second_study = np.arange(24) >= 12
    truth = TRUTH + np.outer(in_second_study, np.random.default_rng(0).normal(0, 1.5, 900))
    missing = np.outer(in_second_study, np.arange(900) % 10 == 0)
    adata = impute_masked(truth, missing)
    ai.report(adata, tmp_path / "report.html", methods="mean")
    page = (tmp_path / "report.html").read_text()
    assert "<dd>Whole batches" in page
    reported_rmse = float(re.search(r"Error \(RMSE\)<dd>([\d.]+)<", page)[1])
    assert reported_rmse == pytest.approx(compute_rmse(adata.X, truth, missing), rel=0.3)


def test_values_are_imputed_below_per_analyte_hard_limits():
    truth = simulate_panel(100, 60)
    limits = np.quantile(truth, 0.3, axis=0)
    missing = truth < limits
    adata = impute_masked(truth, missing)
    per_gene = ai.tl.missingness(adata)
    assert (per_gene["kind"] == "MNAR (left-censored)").all()
    assert per_gene["share_hard_limit"].mean() > 0.8
    assert np.mean((adata.X - limits)[missing] < 0) > 0.97
    assert compute_rmse(adata.X, truth, missing) < 0.7 * compute_rmse(limits, truth, missing)


def test_ct_values_are_right_censored():
    truth = 43 - simulate_panel(40)
    adata = impute_masked(truth, unmask_gene_maxima(truth > 35, -truth))
    assert get_record(adata)["missingness"]["kind"] == "MNAR (right-censored)"
    assert adata.X[adata.layers["was_missing"]].min() > 34.5
    assert 0.83 < find_covered(adata, truth).mean() < 0.99


@pytest.mark.parametrize("from_log", [lambda x: x, np.exp2])
def test_error_is_continuous_where_samples_begin_to_outnumber_analytes(from_log):
    rmses = []
    for log_truth in (simulate_panel(119), simulate_panel(121)):
        truth, missing = from_log(log_truth), unmask_gene_maxima(log_truth < 8, log_truth)
        adata = impute_masked(truth, missing)
        assert find_covered(adata, truth).mean() > 0.83
        rmses.append(compute_rmse(adata.X, truth, missing))
    assert rmses[0] == pytest.approx(rmses[1], rel=0.07)


def test_mixed_units_do_not_increase_error_in_a_panel():
    truth = simulate_panel(200, 30) - 10
    truth -= truth.mean(axis=0) + 0.2
    missing = np.random.default_rng(1).random(truth.shape) < 0.1
    is_lognormal = np.arange(30) % 2 == 0
    units = 10.0 ** (np.arange(30) % 5)
    imputed = impute_masked(np.where(is_lognormal, np.exp(truth), truth) * units, missing).X / units
    imputed[:, is_lognormal] = np.log(imputed[:, is_lognormal])
    baseline_rmse = compute_rmse(impute_masked(truth, missing).X, truth, missing)
    assert compute_rmse(imputed, truth, missing) < 1.1 * baseline_rmse


def test_dropout_of_centered_batch_has_no_inflated_sd(plex_data):
    truth, missing = plex_data
    adata = AnnData(np.where(missing, np.nan, truth))
    ai.pp.center(adata, groupby=PLEX)
    ai.impute.auto(adata)
    assert get_record(adata)["expected_nrmse"] < 1.2


def test_random_missing_values_are_classified_as_mcar():
    missing = np.random.default_rng(0).random(TRUTH.shape) < 0.1
    summary = ai.tl.missingness(np.where(missing, np.nan, TRUTH), per="matrix").iloc[0]
    assert (summary["kind"], summary["share_chance"]) == ("MCAR", pytest.approx(1))


@pytest.mark.filterwarnings("ignore::annimpute.ExclusionWarning")
@pytest.mark.parametrize(
    ("name", "max_ratio"),
    [("cohort/faeces", 1), ("cohort/lens_plexes", 1), ("real/mq_pdac", 0.8), ("real/olink_lvv1", 1.25)],
)
def test_nrmse_on_real_missing_values_is_bounded_by_best_peer(real_data, name, max_ratio):
    path = real_data / "panel" / f"{name}.npz"
    case = np.load(path)
    peer_nrmse = pd.read_csv(path.parent / "peers.tsv", sep="\t").groupby("case")["nrmse"].min()
    errors = ai.impute.auto(case["given"])[case["hidden"]] - case["truth"]
    assert np.sqrt(np.mean(errors**2)) / case["truth"].std() < max_ratio * peer_nrmse[path.stem]


@pytest.mark.filterwarnings("ignore::annimpute.ExclusionWarning")
def test_spike_ins_absent_from_three_samples_are_imputed_low(real_data):
    adata = ai.read(real_data / "data/ups1/proteinGroups.txt.gz")
    attomoles = adata.obs_names.str.extract(r"(\d+)amol", expand=False).astype(int)
    values = np.log2(np.vstack([adata.X[attomoles == 500], adata.X[attomoles == 25_000]]))
    absent = np.isnan(values[:3]).all(axis=0) & ~np.isnan(values[3:]).all(axis=0)
    imputed = ai.impute.auto(values)[:, absent & adata.var["Fasta headers"].str.contains("UPS", na=False)]
    assert imputed.shape[1] == 22
    assert np.count_nonzero(imputed[3:].mean(axis=0) - imputed[:3].mean(axis=0) >= 2) >= 20
