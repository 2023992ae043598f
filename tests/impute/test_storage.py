"""No measured value is lost or marked as imputed, and the companion layers stay consistent with their matrix."""

import warnings

import anndata
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import annimpute as ai
from annimpute._core.records import SCALE_KEY
from annimpute.cli import main

STEPS = ["impute", "impute subset", "subset", "concat", "center", "zscore", "save", "restore", "filter"]


def make_example(seed=0):
    adata = ai.datasets.example(n_samples=8, n_genes=40, rng=seed)
    adata.obs_names += f"_{seed}"
    adata.layers["measured"] = adata.X.copy()  # This layer follows every step, but is never imputed.
    del adata.layers["truth"]
    return adata


def apply_step(step, adata, impute, step_index, directory):
    match step:
        case "impute":
            impute(adata, **({"draws": 1} if impute is ai.impute.auto else {}))
        case "impute subset":
            impute(adata, genes=adata.var_names[::2])
        case "subset":
            return adata[1:, 2:].copy()
        case "concat":
            return anndata.concat([adata, make_example(step_index + 1)], join="outer")
        case "center" | "zscore":
            getattr(ai.pp, step)(adata)
            adata.layers["measured"] = np.where(np.isnan(adata.layers["measured"]), np.nan, adata.X)
        case "save":
            ai.write(adata, directory / "step.h5ad")
            return ai.read(directory / "step.h5ad")
        case "restore" if "was_missing" in adata.layers:
            ai.pp.restore_missing(adata)
        case "filter":
            expected = ai.pp.filter_missing(adata, 0.5, layer="measured", copy=True)
            ai.pp.filter_missing(adata, 0.5)
            assert adata.shape == expected.shape
    return adata


@pytest.mark.parametrize("impute", ai.impute.METHODS.values(), ids=list(ai.impute.METHODS))
@settings(max_examples=8)
@given(steps=st.lists(st.sampled_from(STEPS), min_size=3, max_size=6))
@example(steps=["subset", "center", "concat", "center"])
def test_no_step_sequence_loses_measured_values(impute, steps, tmp_path_factory):
    adata = make_example()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for step_index, step in enumerate(["impute", *steps]):
            adata = apply_step(step, adata, impute, step_index, tmp_path_factory.mktemp("steps"))
        labels = np.arange(adata.n_obs) % 2
        ranked = ai.tl.rank_genes(adata, labels, copy=True)
        # The reference gets the same scale record, because a recorded scale can differ from the inferred one.
        uns = {key: entry for key, entry in adata.uns.items() if key == SCALE_KEY}
        reference = ai.tl.rank_genes(anndata.AnnData(adata.layers["measured"], uns=uns), labels, copy=True)
    np.testing.assert_allclose(
        ai.get.ranked_genes(ranked)["p_value"], ai.get.ranked_genes(reference)["p_value"]
    )
    np.testing.assert_array_equal(apply_step("restore", adata, impute, 0, None).X, adata.layers["measured"])


def test_concat_padding_is_not_treated_as_imputed():
    original = ai.datasets.example()
    half = ai.impute.auto(original[::2], draws=1, copy=True)
    concatenated = anndata.concat([half, original[1::2]], join="outer")[original.obs_names].copy()
    np.testing.assert_array_equal(ai.pp.restore_missing(concatenated, copy=True).X, original.X)
    ai.impute.auto(concatenated, draws=1)
    measured = ~np.isnan(original.X)
    np.testing.assert_array_equal(concatenated.layers["was_missing"], ~measured)
    np.testing.assert_array_equal(concatenated.layers["imputed_sd"] == 0, measured)
    np.testing.assert_array_equal(concatenated.layers["imputed_draw_1"][measured], original.X[measured])


def test_key_added_replaces_only_its_previous_result():
    adata = make_example()
    adata.layers["raw"] = 2**adata.X
    ai.impute.knn(adata, layer="raw")
    for name in ("raw", "measured"):
        with pytest.raises(ValueError, match="holds other data"):
            ai.impute.knn(adata, key_added=name)
    with pytest.raises(ValueError, match="Choose another name"):
        ai.impute.knn(adata, key_added="imputed_sd")
    ai.impute.zero(adata, key_added="new")
    ai.impute.mean(adata, key_added="new")
    np.testing.assert_array_equal(adata.layers["new"], ai.impute.mean(adata.X))
    ai.pp.zscore(adata)
    with pytest.raises(ValueError, match="holds other data"):
        ai.impute.mean(adata, key_added="new")


def test_second_call_does_not_fit_on_imputed_values():
    adata = make_example()
    expected = ai.impute.knn(adata.X)
    ai.impute.knn(adata, genes=adata.var_names[:20])
    ai.impute.knn(adata)
    np.testing.assert_array_equal(adata.X, expected)


@pytest.mark.parametrize("step", ["log2", "center", "zscore", "minmax"])
def test_standard_deviations_and_draws_follow_transforms(step):
    adata = ai.datasets.example(n_samples=12, n_genes=300)
    adata.X = 2**adata.X
    ai.impute.auto(adata, draws=20)
    if step != "log2":
        ai.pp.log2(adata)
    getattr(ai.pp, step)(adata)
    imputed_mask = adata.layers["was_missing"]
    draws = np.array([adata.layers[f"imputed_draw_{number}"] for number in range(1, 21)])
    assert (draws[:, ~imputed_mask] == adata.X[~imputed_mask]).all()
    assert not adata.layers["imputed_sd"][~imputed_mask].any()
    z_scores = (draws - adata.X)[:, imputed_mask] / adata.layers["imputed_sd"][imputed_mask]
    assert (z_scores.mean(), z_scores.std()) == pytest.approx((0, 1), abs=0.1)


def test_draws_are_rejected_early_for_csv_output(tmp_path, capsys):
    assert main(["impute", "example", "--draws", "5", "-o", str(tmp_path / "x.csv")]) == 1
    assert "cannot hold draws" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
