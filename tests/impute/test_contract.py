"""The contract of every imputer."""

import io
import random
import sys
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_info

import annimpute as ai
from annimpute._core import slots, threads
from annimpute.impute._method import Estimate, Method
from annimpute.impute._public import make_imputer

# These methods ignore a gene's measured values by definition.
GENE_INDEPENDENT_METHODS = {
    name for name, impute in ai.impute.METHODS.items() if not impute.method.uses_gene_values
}


@pytest.fixture(params=sorted(ai.impute.METHODS))
def impute(request):
    return ai.impute.METHODS[request.param]


def parametrize_methods_except(*names):
    return pytest.mark.parametrize("impute", sorted(set(ai.impute.METHODS) - set(names)), indirect=True)


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=10, n_genes=120)


@pytest.fixture
def ignore_convergence_warnings():
    warnings.simplefilter("ignore", ai.impute.ConvergenceWarning)


def take_snapshot(adata):
    layers = {key: np.asarray(value).tobytes() for key, value in adata.layers.items()}
    return adata.X.tobytes(), layers, repr(adata.uns)


def test_imputes_in_place_and_preserves_measured_values(impute, adata):
    before = adata.copy()
    missing = np.isnan(before.X)
    assert impute(adata) is None
    assert np.isfinite(adata.X).all()
    assert adata.X[~missing].tobytes() == before.X[~missing].tobytes()
    assert adata.layers["was_missing"].dtype == bool
    np.testing.assert_array_equal(adata.layers["was_missing"], missing)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    pd.testing.assert_frame_equal(adata.var, before.var)


@parametrize_methods_except(*GENE_INDEPENDENT_METHODS, "mean")
def test_beats_gene_mean_without_fallback(impute):
    adata = ai.datasets.example(n_samples=16, n_genes=400)
    truth, mean_imputed = adata.layers["truth"], ai.impute.mean(adata.X)
    impute(adata)
    assert adata.uns["impute"]["X"]["n_fallback"] < 0.02 * adata.uns["impute"]["X"]["n_filled"]
    assert np.linalg.norm(adata.X - truth) < 0.95 * np.linalg.norm(mean_imputed - truth)


def test_method_that_returns_only_nan_violates_contract(adata):
    def return_nan(task):
        """Return NaN for every missing value."""
        return Estimate(np.full(task.target_mask.sum(), np.nan))

    impute = make_imputer(Method(return_nan, "NaN"), __name__)
    with pytest.raises(
        ai.FallbackWarning, match=f"return_nan fell back .* {np.isnan(adata.X).sum()} missing"
    ):
        test_imputes_in_place_and_preserves_measured_values(impute, adata)
    with pytest.warns(ai.FallbackWarning, match="fell back"), pytest.raises(AssertionError):
        test_beats_gene_mean_without_fallback(impute)


def test_imputed_values_track_gene_level_and_zeros_are_preserved(impute, adata):
    missing = np.isnan(adata.X)
    imputed = impute(adata.X)
    if impute.__name__ not in GENE_INDEPENDENT_METHODS:
        assert np.corrcoef(imputed[missing], adata.layers["truth"][missing])[0, 1] > 0.8
    assert not impute(np.where(adata.X < 7, 0, adata.X))[adata.X < 7].any()


def test_array_and_frame_inputs_return_copies_of_same_type(impute, adata):
    array, frame = adata.X.copy(), adata.to_df()
    expected = impute(adata, copy=True).X
    np.testing.assert_array_equal(impute(array), expected)
    pd.testing.assert_frame_equal(impute(frame), pd.DataFrame(expected, frame.index, frame.columns))
    np.testing.assert_array_equal(array, adata.X)
    assert np.isnan(adata.X).any()
    assert frame.isna().any(axis=None)


def test_layer_and_key_added_select_source_and_destination(impute, adata):
    original = adata.X.copy()
    missing = np.isnan(original)
    adata.layers["log"] = original.copy()
    impute(adata, key_added="new")
    impute(adata, layer="log")
    np.testing.assert_array_equal(adata.X, original)
    np.testing.assert_array_equal(adata.layers["new"], adata.layers["log"])
    for layer in ("new", "log"):
        np.testing.assert_array_equal(adata.layers[f"{layer}_was_missing"], missing)
    assert set(adata.uns["impute"]) == {"new", "log"}
    assert "was_missing" not in adata.layers


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_dtype_is_preserved(impute, adata, dtype):
    adata.X = adata.X.astype(dtype)
    assert impute(adata.to_df()).dtypes.unique().tolist() == [dtype]
    impute(adata)
    assert adata.X.dtype == dtype


def test_restore_missing_undoes_imputation(impute, adata):
    before = take_snapshot(adata)
    impute(adata)
    ai.pp.restore_missing(adata)
    assert take_snapshot(adata) == before


def test_second_call_preserves_mask_and_record(impute, adata):
    missing = np.isnan(adata.X)
    impute(adata)
    with pytest.warns(ai.FallbackWarning, match="restore_missing"):
        ai.impute.zero(adata)
    assert adata.uns["impute"]["X"]["method"] == impute.__name__
    cell = tuple(np.argwhere(~missing)[0])
    adata.X[cell], missing[cell] = np.nan, True
    ai.impute.mean(adata)
    np.testing.assert_array_equal(adata.layers["was_missing"], missing)
    assert adata.uns["impute"]["X"]["previous"]["method"] == impute.__name__


def test_record_survives_h5ad_and_reproduces_result(impute, adata, tmp_path):
    imputed = impute(adata, rng=np.random.default_rng(5), copy=True)
    imputed.write_h5ad(tmp_path / "imputed.h5ad")
    record = anndata.read_h5ad(tmp_path / "imputed.h5ad").uns["impute"]["X"]
    assert (record["method"], record["version"]) == (impute.__name__, ai.__version__)
    assert 0 <= record["n_fallback"] <= record["n_filled"] == np.isnan(adata.X).sum()
    np.testing.assert_array_equal(impute(adata.X, rng=record["seed"], **record["options"]), imputed.X)


def test_empty_genes_and_samples_stay_missing_with_one_warning(impute, adata):
    adata.X[3], adata.X[:, [5, 6]] = np.nan, np.nan
    with pytest.warns(ai.ExclusionWarning, match=r"1 sample and 2 genes.*ai\.pp\.filter_missing") as caught:
        impute(adata)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(adata.X).sum() == 120 + 2 * 9
    assert not (adata.layers["was_missing"] & np.isnan(adata.X)).any()


@pytest.mark.parametrize("outlier_value", [-999, 1e6])
def test_outlier_is_preserved_but_excluded_from_fit(impute, adata, outlier_value):
    missing = np.isnan(adata.X)
    outliers = ~missing & (
        np.arange(missing.size).reshape(missing.shape) % (23 if outlier_value < 0 else 900) == 5
    )
    expected = impute(np.where(outliers, np.nan, adata.X))
    adata.X[outliers] = outlier_value
    with pytest.warns(ai.OutlierWarning, match=f"{outliers.sum()} outlier values.*'sample1', gene 'gene6'"):
        impute(adata)
    assert (adata.X[outliers] == outlier_value).all()
    assert np.abs(adata.X - expected)[missing].mean() < (
        1 if impute.__name__ in GENE_INDEPENDENT_METHODS else 0.1
    )


def test_key_added_ignores_earlier_imputed_values(impute, adata):
    expected = impute(adata, copy=True)
    ai.impute.zero(adata)
    impute(adata, key_added="new")
    np.testing.assert_array_equal(adata.layers["new"], expected.X)
    np.testing.assert_array_equal(adata.layers["new_was_missing"], expected.layers["was_missing"])
    assert adata.uns["impute"]["new"]["method"] == impute.__name__


def test_only_selected_genes_are_imputed(impute, adata):
    missing = np.isnan(adata.X)
    gene_indices = np.flatnonzero(missing.any(axis=0))[[0, 7]]
    impute(adata, genes=adata.var_names[gene_indices])
    missing[:, gene_indices] = False
    np.testing.assert_array_equal(np.isnan(adata.X), missing)
    gene_mask = np.isin(np.arange(adata.n_vars), [50, 90])
    array = np.where(np.arange(10)[:, None] == np.arange(120) % 10, np.nan, adata.layers["truth"])
    for mask in (gene_mask, gene_mask.tolist(), pd.Series(gene_mask)):
        np.testing.assert_array_equal(np.isfinite(impute(array, genes=mask)).all(axis=0), gene_mask)
    with pytest.raises(ValueError, match="not in the data: 'TP53'"):
        impute(adata, genes=["TP53"])


@pytest.mark.usefixtures("ignore_convergence_warnings")
def test_abundances_stay_positive_and_fractions_within_bounds(impute, adata):
    raw = 2 ** (3 * (adata.X - 8))
    fractions = np.clip((adata.X - 7.5) / 2, 0, 1)
    if impute is not ai.impute.zero:
        assert impute(raw).min() > 0
    assert 0 <= impute(fractions).min() <= impute(fractions).max() <= 1
    assert impute(100 * fractions).max() <= 100


@parametrize_methods_except(*GENE_INDEPENDENT_METHODS)
@pytest.mark.usefixtures("ignore_convergence_warnings")
def test_mostly_missing_gene_is_imputed_near_its_mean(impute):
    values = np.random.default_rng(0).normal(8, 0.3, (4, 50))
    values[:3, 0] = np.nan
    np.testing.assert_allclose(impute(values)[:3, 0], 8, atol=1)


@pytest.mark.usefixtures("ignore_convergence_warnings")
@pytest.mark.parametrize(
    "case", ["identical", "constant", "all equal", "one value", "mostly missing sample", "five genes"]
)
def test_degenerate_data_gets_finite_bounded_values(impute, adata, case):
    values, missing = adata.layers["truth"].copy(), np.isnan(adata.X)
    match case:
        case "identical":
            values[:] = values[0]
        case "constant":
            values[2] = 8
        case "all equal":
            values[:] = 8
        case "one value":
            missing[:, 4] = np.arange(10) > 0
        case "mostly missing sample":
            missing[1, :98] = True
        case "five genes":
            values, missing = values[:4, :5], np.arange(20).reshape(4, 5) == 0
    imputed = impute(np.where(missing, np.nan, values))
    assert (imputed >= 0).all()
    assert imputed.max() < values.max() + 3


@parametrize_methods_except(*GENE_INDEPENDENT_METHODS, "mean")
@pytest.mark.parametrize("n_blocks", [1, 2])
def test_imputed_values_do_not_collapse_on_centered_genes(impute, n_blocks):
    adata = ai.datasets.example(n_samples=24, n_genes=600, missing=0.02)
    missing, truth = np.isnan(adata.X), adata.layers["truth"]
    ai.pp.center(adata, groupby=np.arange(24) % n_blocks)
    shift = truth - adata.X
    truth = truth - [np.nanmean(shift[sample % n_blocks :: n_blocks], axis=0) for sample in range(24)]
    error = impute(adata.X)[missing] - truth[missing]
    max_relative_rmse = 0.95 if impute.__name__ == "fdv_spline" else 0.75
    assert np.sqrt(np.mean(error**2)) < max_relative_rmse * truth[missing].std()


def test_result_is_independent_of_n_jobs(impute):
    values = ai.datasets.example(n_samples=12, n_genes=1200).X
    assert impute(values, rng=3, n_jobs=1).tobytes() == impute(values, rng=3, n_jobs=3).tobytes()


def test_global_state_is_unchanged(impute, adata):
    def get_global_state():
        numpy_state = repr(np.random.get_state())  # noqa: NPY002
        return numpy_state, random.getstate(), np.geterr(), list(warnings.filters), threadpool_info()

    impute(adata, copy=True)  # Imports may load libraries and add filters.
    before = get_global_state()
    impute(adata)
    assert get_global_state() == before


def test_invalid_input_is_rejected_with_remedy(impute, adata, tmp_path):
    adata.write_h5ad(tmp_path / "data.h5ad")
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    with pytest.raises(ValueError, match="to_memory"):
        impute(backed)
    backed.file.close()
    with pytest.raises(TypeError, match="not numbers: 'symbol'"):
        impute(adata.to_df().assign(symbol="A"))
    with pytest.raises(MemoryError, match="GB"):
        impute(np.broadcast_to(np.nan, (10**5, 10**7)))
    with pytest.raises(ValueError, match="n_jobs=0"):
        impute(adata, n_jobs=0)
    with pytest.raises(ValueError, match="the layers are 'truth'"):
        impute(adata, layer="counts")
    with pytest.raises(ValueError, match="holds other data"):
        impute(adata, key_added="truth")
    with pytest.raises(ValueError, match="no measured value"):
        impute(np.full((3, 3), np.nan))
    adata.X[1, 2] = -np.inf
    before = take_snapshot(adata)
    with pytest.raises(ValueError, match=r"'sample2', gene 'gene3'.*mark_missing"):
        impute(adata)
    assert take_snapshot(adata) == before


def test_interrupt_while_storing_leaves_adata_unchanged(impute, adata, monkeypatch):
    before = take_snapshot(adata)
    set_slot = slots._set_slot

    def interrupt_at_uns(target, slot, key, value):
        if slot == "uns" and value is not None:
            raise KeyboardInterrupt
        set_slot(target, slot, key, value)

    monkeypatch.setattr(slots, "_set_slot", interrupt_at_uns)
    with pytest.raises(KeyboardInterrupt):
        impute(adata)
    assert take_snapshot(adata) == before


def test_imputing_view_leaves_parent_unchanged(impute, adata):
    adata.raw = adata.copy()
    before = take_snapshot(adata)
    view = adata[:8, :100]
    expected = impute(np.array(view.X))
    impute(view)
    np.testing.assert_array_equal(view.X, expected)
    assert take_snapshot(adata) == before
    assert np.isnan(view.raw.X).any()


def test_result_is_independent_of_storage_format(impute, adata):
    integers = np.round(adata.X * 10)
    expected, missing = impute(integers), np.isnan(integers)
    read_only = np.asfortranarray(integers)
    read_only.flags.writeable = False
    with_r_na = integers.copy()
    with_r_na.view(np.uint64)[missing] = 0x7FF00000000007A2
    masked = np.ma.masked_array(np.nan_to_num(integers).astype(int), missing)
    for stored in (read_only, with_r_na, masked, pd.DataFrame(integers).astype("Int64")):
        np.testing.assert_allclose(impute(stored), expected, rtol=1e-5)
    compressed = AnnData(sparse.csr_matrix(integers))
    impute(compressed)
    np.testing.assert_array_equal(compressed.X.toarray(), expected)
    complete = np.arange(12).reshape(3, 4)
    np.testing.assert_array_equal(impute(complete), complete)


def test_duplicate_names_are_supported(impute, adata):
    expected = impute(adata.X)
    adata.var_names, adata.obs_names = ["gene"] * adata.n_vars, ["sample"] * adata.n_obs
    np.testing.assert_array_equal(impute(adata, copy=True).X, expected)
    np.testing.assert_allclose(impute(adata.to_df()), expected)


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_bar_is_shown_only_for_long_jobs_on_terminal(impute, adata, monkeypatch):
    def capture_stderr(stream):
        monkeypatch.setattr(sys, "stderr", stream)
        impute(adata.X)
        return stream.getvalue()

    monkeypatch.setattr(threads, "PROGRESS_DELAY_SECONDS", 1e6)
    assert capture_stderr(FakeTerminal()) == ""
    monkeypatch.setattr(threads, "PROGRESS_DELAY_SECONDS", 0)
    assert capture_stderr(io.StringIO()) == ""
    if impute.__name__ not in {*GENE_INDEPENDENT_METHODS, "mean"}:  # A single pass reports no progress.
        assert impute.__name__ in capture_stderr(FakeTerminal())


@pytest.mark.parametrize("name", sorted(ai.impute.METHODS))
@settings(max_examples=20)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 40)),
    rate=st.floats(0, 0.8),
    kind=st.sampled_from(["ratio", "raw", "fraction", "count"]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_contract_holds_for_any_small_matrix(name, seed, shape, rate, kind, dtype):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=shape) + rng.normal(size=shape[1])
    values_by_kind = {
        "ratio": normal,
        "raw": 1e6 * 10**normal,
        "fraction": rng.beta(0.3, 0.3, shape),
        "count": normal**2 // 1,
    }
    missing = rng.random(shape) < rate
    missing[0, 0] = False
    values = np.where(missing, np.nan, values_by_kind[kind]).astype(dtype)
    adata = AnnData(values.copy())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ai.AnnimputeWarning)
        ai.impute.METHODS[name](adata)
    empty = missing.all(axis=0) | missing.all(axis=1, keepdims=True)
    assert adata.X[~missing].tobytes() == values[~missing].tobytes()
    np.testing.assert_array_equal(np.isfinite(adata.X), ~empty)
    np.testing.assert_array_equal(adata.layers["was_missing"], missing & ~empty)
    if kind != "ratio":
        assert 0 <= np.nanmin(adata.X) <= np.nanmax(adata.X) <= (1 if kind == "fraction" else np.inf)
    ai.pp.restore_missing(adata)
    assert adata.X.tobytes() == values.tobytes()
