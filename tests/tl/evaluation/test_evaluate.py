import threading

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import annimpute as ai
from annimpute.tl._evaluation.evaluate import summarize_runs

ERRORS = ["nrmse", "rmse", "mae", "bias", "correlation"]


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=12, n_genes=300)


@pytest.fixture
def complete(adata):
    return adata.layers["truth"]


class RecordingImputer:
    """Imputes gene means, and records its inputs."""

    def __init__(self):
        self.inputs = []

    def __call__(self, masked):
        self.inputs.append(masked.copy())
        return np.where(np.isnan(masked), np.nanmean(masked, axis=0), masked)


def impute_from_sum(masked):
    """The result is exact for a centred gene with one missing value."""
    missing = np.isnan(masked)
    return np.where(missing, -np.nansum(masked, axis=0) / np.maximum(missing.sum(axis=0), 1), masked)


def test_scores_match_scikit_learn(complete):
    imputer = RecordingImputer()
    row = ai.tl.evaluate(complete, methods=imputer, rates=0.1, repeats=1).iloc[0]
    hidden = np.isnan(imputer.inputs[0])
    truth, imputed = complete[hidden], SimpleImputer().fit_transform(imputer.inputs[0])[hidden]
    rmse = root_mean_squared_error(truth, imputed)
    expected = [rmse / truth.std(), rmse, mean_absolute_error(truth, imputed), imputed.mean() - truth.mean()]
    assert row[ERRORS].tolist() == pytest.approx([*expected, pd.Series(imputed).corr(pd.Series(truth))])
    assert (row["n_hidden"], hidden.sum(), row["error"]) == (360, 360, "")
    assert np.isnan(row["coverage"])


def test_every_form_of_a_method_gives_the_same_errors(adata):
    def impute_anndata_in_place(adata):
        adata.X = SimpleImputer().fit_transform(adata.X)

    def impute_array_in_place(masked):
        masked[:] = SimpleImputer().fit_transform(masked)

    forms = [
        "mean",
        ("mean", {"rng": 3}),
        ai.impute.mean,
        SimpleImputer(),
        RecordingImputer(),
        impute_anndata_in_place,
        impute_array_in_place,
    ]
    original = adata.X.copy()
    table = ai.tl.evaluate(adata, methods=dict(enumerate(forms)), repeats=1)
    assert table["method"].tolist() == list("0123456")
    np.testing.assert_allclose(table[ERRORS], np.tile(table[ERRORS].iloc[0], (7, 1)))
    np.testing.assert_array_equal(adata.X, original)


def test_table_has_one_row_per_run(adata):
    methods = ["zero", ("mean", {"groupby": "group"})]
    table = ai.tl.evaluate(adata, methods=methods, rates=[0.1, 0.2], noise=[0, 1], repeats=2)
    assert table["method"].tolist() == ["zero"] * 8 + ["mean(groupby=group)"] * 8
    assert not table.duplicated(["method", "rate", "noise", "repeat"]).any()
    assert (table["error"] == "").all()
    assert summarize_runs(table)["method"].tolist() == ["mean(groupby=group)", "zero"] * 4


def test_per_sample_options_are_subset_with_the_samples(adata):
    adata.X[0], adata.X[:, 0] = np.nan, np.nan
    labels = adata.obs["group"].tolist()
    methods = {
        "column": ("mean", {"groupby": "group"}),
        "list": ("mean", {"groupby": labels}),
        "none": "mean",
    }
    from_column, from_list, ungrouped = ai.tl.evaluate(adata, methods=methods, repeats=1)["rmse"]
    assert from_column == from_list
    assert abs(from_column - ungrouped) > 1e-3


def test_run_depends_on_seed_and_not_on_other_runs(adata):
    single_run = ai.tl.evaluate(adata, methods="mean", rates=0.2, repeats=1)["rmse"].item()
    all_runs = ai.tl.evaluate(adata, methods=["zero", "mean"], rates=[0.1, 0.2], repeats=2)["rmse"]
    assert all_runs[6] == single_run != all_runs[7]
    assert ai.tl.evaluate(adata, methods="mean", rates=0.2, repeats=1, rng=1)["rmse"].item() != single_run


def test_imputed_values_are_not_used_as_truth(adata):
    imputed = ai.impute.zero(adata, copy=True)
    first, second = (ai.tl.evaluate(data, methods="mean")[ERRORS] for data in (adata, imputed))
    pd.testing.assert_frame_equal(first, second)


def test_containers_and_layers_give_the_same_errors(adata):
    layered = AnnData(np.zeros(adata.shape), layers={"logs": adata.X})
    expected = ai.tl.evaluate(adata, methods="mean")[ERRORS]
    for data, layer in ((adata.X, None), (adata.to_df(), None), (layered, "logs"), (adata[:, :], None)):
        pd.testing.assert_frame_equal(ai.tl.evaluate(data, methods="mean", layer=layer)[ERRORS], expected)


def test_centered_genes_leak_only_under_paper_protocol(complete):
    centered = complete - complete.mean(axis=0)
    options = {"methods": [impute_from_sum, "mean"], "rates": 0.002, "repeats": 1}
    paper = ai.tl.evaluate(centered, protocol="paper", **options)
    leak_free = ai.tl.evaluate(centered, **options)
    assert paper["rmse"][0] < 1e-12
    assert leak_free["rmse"].tolist() == pytest.approx([paper["rmse"][1]] * 2)
    assert leak_free.attrs["centered_again"]


@pytest.mark.parametrize(
    "preprocess",
    [
        lambda values: ai.pp.center(values, groupby=[0] * 5 + [1] * 7),
        lambda values: ai.pp.center(values, statistic="median"),
        ai.pp.zscore,
    ],
    ids=["blocks", "median", "zscore"],
)
def test_centering_is_repeated_and_errors_keep_their_units(complete, preprocess):
    preprocessed, leak_free, paper = preprocess(complete), RecordingImputer(), RecordingImputer()
    row = ai.tl.evaluate(preprocessed, methods=leak_free, repeats=1)
    ai.tl.evaluate(preprocessed, methods=paper, repeats=1, protocol="paper")
    received, expected = leak_free.inputs[0], preprocess(paper.inputs[0])
    if preprocess is ai.pp.zscore:
        expected /= np.nanstd(expected, axis=0)
    np.testing.assert_allclose(received, expected, atol=1e-9)
    if preprocess is ai.pp.zscore:
        errors = (paper(paper.inputs[0]) - preprocessed)[np.isnan(received)]
        assert row["rmse"].item() == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_noise_is_added_to_the_input_and_not_to_the_truth(complete):
    imputer = RecordingImputer()
    table = ai.tl.evaluate(
        complete, methods={"recording": imputer, "oracle": lambda _: complete}, noise=0.5, repeats=1
    )
    assert np.nanstd(imputer.inputs[0] - complete) == pytest.approx(0.5, rel=0.05)
    assert table["rmse"][1] == 0


def test_coverage_of_known_errors_is_ninety_percent(complete):
    def impute_with_known_error(adata):
        adata.X = complete + np.random.default_rng(0).normal(0, 2, adata.shape)
        adata.layers["imputed_sd"] = np.full(adata.shape, 2.0)

    table = ai.tl.evaluate(complete, methods=impute_with_known_error, rates=0.5, repeats=1)
    assert table["coverage"].item() == pytest.approx(0.9, abs=0.02)


def test_failed_method_is_recorded_and_others_still_run(adata):
    methods = {
        "raises": lambda _: 1 / 0,
        "no_op": lambda masked: masked,
        "transposed": lambda masked: masked.T,
        "invalid_option": ("mean", {"groupby": "absent"}),
        "needs_anndata": lambda data: data.X,
        "valid": "mean",
    }
    table = ai.tl.evaluate(adata, methods=methods, repeats=1).set_index("method")
    messages = ["ZeroDivision", "169 hidden cells", "(300, 12)", "absent", "parameter adata"]
    for label, message in zip(methods, messages, strict=False):
        assert message in table["error"][label]
    assert table["nrmse"].notna().tolist() == [False] * 5 + [True]


def test_compilation_is_not_timed(adata, monkeypatch):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(
        "annimpute.tl._evaluation.candidates.time", type("Clock", (), {"perf_counter": clock.__next__})
    )
    table = ai.tl.evaluate(adata, methods=numba.njit(lambda masked: np.zeros_like(masked)), repeats=2)
    assert table["seconds"][0] < table["seconds"][1] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "kmm"}, "no method 'kmm'"),
        ({"methods": ("mean", {"k": 3})}, "takes no option 'k'"),
        ({"methods": ("mean", {"key_added": "x"})}, "takes no option 'key_added'"),
        ({"methods": ["mean", "mean"]}, "dict from label"),
        ({"methods": []}, "empty"),
        ({"methods": SimpleImputer}, "is not a method"),
        ({"rates": 5}, "less than 1"),
        ({"rates": []}, "at least one"),
        ({"rates": [0.1, 0.99]}, "Lower the rate"),
        ({"pattern": "own", "layer": "truth"}, "has none"),
    ],
)
def test_invalid_options_are_rejected_before_any_run(adata, options, message):
    imputer = RecordingImputer()
    with pytest.raises((ValueError, TypeError), match=message):
        ai.tl.evaluate(adata, **{"methods": imputer} | options)
    assert not imputer.inputs


def test_r_methods_run_on_the_calling_thread(adata, monkeypatch):
    threads = {}

    def impute_in_r(data, *, rng, n_jobs):
        threads["r"] = threading.current_thread()
        ai.impute.mean(data)

    def impute_in_python(masked):
        threads["python"] = threading.current_thread()
        return ai.impute.mean(masked)

    impute_in_r.method = ai.r.impute_knn.method
    monkeypatch.setitem(ai.r.METHODS, "in_r", impute_in_r)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        table = ai.tl.evaluate(adata, methods=["in_r", impute_in_python], repeats=1)
    assert threads["r"] is threading.current_thread() is not threads["python"]
    assert table["method"].tolist() == ["in_r", "impute_in_python"]
    assert table["rmse"][0] == table["rmse"][1]
