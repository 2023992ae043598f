"""Results are invariant to one outlier cell, gene or sample, to the units, and to the order of the samples."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import annimpute as ai

EXAMPLE = ai.datasets.example(n_samples=12, n_genes=200)
LABELS = list(EXAMPLE.obs["group"])
MISSING = np.isnan(EXAMPLE.X)
TRANSFORMS = {
    "log": lambda x: x,
    "signed": lambda x: x - 9,
    "raw": np.exp2,
    "fraction": lambda x: expit(x - 9),
}

parametrize_methods = pytest.mark.parametrize(
    "impute", ai.impute.METHODS.values(), ids=list(ai.impute.METHODS)
)
scales = st.sampled_from(list(TRANSFORMS))
outliers = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["cell", "gene", "sample"]),
        "magnitude": st.sampled_from([-999, -1e5, 1e5, 1e12]),
        "seed": st.integers(0, 99),
    }
)


@pytest.fixture(autouse=True)
def _ignore_outlier_and_convergence_warnings():
    warnings.simplefilter("ignore", ai.OutlierWarning)
    warnings.simplefilter("ignore", ai.impute.ConvergenceWarning)


def add_outlier(values, kind, magnitude, seed):
    """Append an outlier gene or sample, or replace a missing value with an outlier cell."""
    rng = np.random.default_rng(seed)
    magnitude *= np.nanmax(values)
    if kind == "cell":
        contaminated = values.copy()
        contaminated[tuple(rng.choice(np.argwhere(MISSING)))] = magnitude
        return contaminated
    vector = magnitude * rng.uniform(1, 2, values.shape[kind == "sample"])
    vector[rng.integers(len(vector))] = np.nan
    return np.vstack([values, vector]) if kind == "sample" else np.column_stack([values, vector])


@parametrize_methods
@settings(max_examples=12)
@given(scale=scales, outlier=outliers)
def test_outlier_barely_changes_other_imputed_values(impute, scale, outlier):
    values = TRANSFORMS[scale](EXAMPLE.X)
    contaminated = add_outlier(values, **outlier)
    imputed = impute(contaminated)
    assert np.isfinite(imputed).all()
    other_missing = np.isnan(contaminated[:12, :200])
    if impute is ai.impute.downshift:  # One missing value fewer shifts the sequence of random draws.
        impute = partial(impute, width=0)
        imputed = impute(contaminated)
    np.testing.assert_allclose(
        imputed[:12, :200][other_missing], impute(values)[other_missing], rtol=1e-3, atol=1e-4
    )


@given(scale=scales, outlier=outliers)
def test_outlier_does_not_change_ranking(scale, outlier):
    values = TRANSFORMS[scale](EXAMPLE.X)
    contaminated = add_outlier(values, **outlier)
    before = ai.tl.rank_genes(values, LABELS).set_index("gene").sort_index()
    after = (
        ai.tl.rank_genes(contaminated, [*LABELS, "case"][: len(contaminated)]).set_index("gene").sort_index()
    )
    columns = ["p_value", "log_fold_change"]
    pd.testing.assert_frame_equal(after[columns][:200], before[columns], check_index_type=False)


@parametrize_methods
@settings(max_examples=6)
@given(scale=st.sampled_from(["log", "signed", "raw"]), unit=st.sampled_from([1e-9, 1e-3, 0.37, 1e3, 1e9]))
def test_imputed_values_are_scale_equivariant(impute, scale, unit):
    values = TRANSFORMS[scale](EXAMPLE.X)
    expected, actual = impute(values), impute(values * unit) / unit
    errors = abs(actual - expected) / (np.nanstd(values, axis=0) + 1e-3 * np.nanstd(values))
    assert errors[MISSING].mean() < 0.02


@given(unit=st.sampled_from([1e-9, 1e-4, 1e-3, 0.37, 1e3, 1e9]))
def test_ranking_of_raw_values_is_scale_invariant(unit):
    values = TRANSFORMS["raw"](EXAMPLE.X)
    pd.testing.assert_frame_equal(ai.tl.rank_genes(values * unit, LABELS), ai.tl.rank_genes(values, LABELS))


@pytest.mark.parametrize(
    "impute",
    [imputer for imputer in ai.impute.METHODS.values() if not imputer.method.uses_sample_order],
    ids=lambda imputer: imputer.__name__,
)
@settings(max_examples=4)
@given(scale=scales, order=st.permutations(range(12)))
def test_sample_order_changes_imputed_values_only_within_seed_variation(impute, scale, order):
    values = TRANSFORMS[scale](EXAMPLE.X)
    gene_sds = np.nanstd(values, axis=0) + 1e-3 * np.nanstd(values)
    baseline, reordered = impute(values), impute(values[order])[np.argsort(order)]
    seed_variation = max(
        np.mean(abs(impute(values, rng=seed) - baseline) / gene_sds, where=MISSING) for seed in range(1, 6)
    )
    assert np.mean(abs(reordered - baseline) / gene_sds, where=MISSING) < 2 * seed_variation + 0.02


@given(scale=scales, order=st.permutations(range(12)))
def test_sample_order_does_not_change_ranking(scale, order):
    values, labels = TRANSFORMS[scale](EXAMPLE.X), np.array(LABELS)
    pd.testing.assert_frame_equal(
        ai.tl.rank_genes(values[order], labels[order]), ai.tl.rank_genes(values, labels), rtol=1e-4, atol=1e-4
    )


def test_sklearn_imputer_is_insensitive_to_first_training_sample():
    adata = ai.datasets.example(n_samples=16, n_genes=400)
    raw, truth = 2**adata.X, adata.layers["truth"][12:]
    raw[0] *= 10
    errors = []
    for order in (np.arange(12), np.arange(12)[::-1]):
        imputed = ai.sklearn.Imputer().fit(raw[order]).transform(raw[12:])
        errors.append(np.std((np.log2(imputed) - truth)[np.isnan(raw[12:])]))
    assert errors[0] == pytest.approx(errors[1], rel=0.1)
    assert errors[0] < 0.45
