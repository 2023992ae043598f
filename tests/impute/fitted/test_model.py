"""`ai.impute.fit`, `ai.impute.load` and their model."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import annimpute as ai
from annimpute.cli import main


def simulate_cohort(n_samples=90, n_genes=120, seed=0):
    """Return a table with three factors and a noise SD of 0.3, and its loadings."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 0.6, (3, n_genes))
    values = np.linspace(6, 14, n_genes) + rng.normal(size=(n_samples, 3)) @ loadings
    table = pd.DataFrame(values + rng.normal(0, 0.3, values.shape)).add_prefix("g").add_prefix("s", axis=0)
    return table, loadings


TABLE, LOADINGS = simulate_cohort()
REFERENCE, NEW = TABLE[:70], TABLE[70:]
ABSENT = np.arange(120) % 4 == 0


@pytest.fixture(scope="module")
def model():
    return ai.impute.fit(REFERENCE)


@pytest.mark.parametrize("method", ["auto", "ppca", "bpca", "svd"])
def test_error_on_absent_genes_is_near_that_of_the_true_model(method):
    imputed = ai.impute.fit(REFERENCE, method=method).apply(AnnData(NEW.loc[:, ~ABSENT]))
    covariance, means = LOADINGS.T @ LOADINGS + 0.09 * np.eye(120), np.linspace(6, 14, 120)
    slopes = np.linalg.solve(covariance[~ABSENT][:, ~ABSENT], covariance[~ABSENT][:, ABSENT])
    optimal = means[ABSENT] + (NEW.to_numpy() - means)[:, ~ABSENT] @ slopes
    errors = (imputed.X - NEW.to_numpy())[:, ABSENT]
    assert np.linalg.norm(errors) < 1.1 * np.linalg.norm(optimal - NEW.to_numpy()[:, ABSENT])
    assert 0.85 < np.mean(abs(errors) < 1.645 * imputed.layers["imputed_sd"][:, ABSENT]) < 0.95


def test_apply_marks_imputed_values_and_keeps_measured_ones(model, tmp_path):
    samples = AnnData(NEW.loc[:, ~ABSENT].astype("float32").assign(other=np.float32(9)).iloc[:, ::-1])
    samples.X[0, 1], samples.obs["site"], samples.var["flag"] = np.nan, "a", True
    imputed = model.apply(samples)
    assert list(imputed.var_names) == list(TABLE.columns)
    assert imputed.X.dtype == np.float32
    np.testing.assert_array_equal(imputed.var["absent"], ABSENT)
    assert (
        imputed.layers["was_missing"].sum() == 20 * 30 + 1 == np.count_nonzero(imputed.layers["imputed_sd"])
    )
    imputed.write_h5ad(tmp_path / "a.h5ad")
    restored = ai.pp.restore_missing(anndata.read_h5ad(tmp_path / "a.h5ad"), copy=True)
    np.testing.assert_array_equal(restored.X, samples.to_df().reindex(columns=TABLE.columns))
    assert restored.obs["site"].tolist() == ["a"] * 20


def test_result_is_independent_of_other_samples_and_of_the_container(model):
    samples = NEW.loc[:, ~ABSENT]
    batch_result = model.apply(samples)
    pd.testing.assert_series_equal(model.apply(samples.iloc[3, ::-1]), batch_result.iloc[3], check_exact=True)
    np.testing.assert_array_equal(model.apply(np.where(ABSENT, np.nan, NEW.iloc[3])), batch_result.iloc[3])
    pd.testing.assert_frame_equal(
        model.apply(samples, genes=["g8", "g4"], n_jobs=1), batch_result[["g4", "g8"]]
    )


def test_gene_subset_keeps_correlated_predictors_and_drops_most_others():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(8, 1, (50, 30_000))).add_prefix("g")
    table["g7"] = table["g20002"] + rng.normal(0, 0.1, 50)
    subset_model = ai.impute.fit(table[:40], genes="g7")
    assert len(subset_model.features.names) < 10_100
    assert (subset_model.apply(table[40:].drop(columns="g7")) - table[40:][["g7"]]).std().item() < 0.5


def test_censoring_lowers_a_missing_value_but_not_an_absent_gene():
    table = simulate_cohort(60, 400)[0] + 10
    censored = table.mask(table + np.random.default_rng(1).normal(0, 0.5, table.shape) < 17.5)
    model, new = ai.impute.fit(censored[:50].dropna(axis=1, how="all")), censored[50:]
    gene = censored[:50].isna().mean().sub(0.4).abs().idxmin()
    absent, undetected = (
        model.apply(samples)[gene] for samples in (new.drop(columns=gene), new.assign(**{gene: np.nan}))
    )
    assert (undetected < absent).all()
    assert abs(absent - table[gene][50:]).mean() < 0.6


@pytest.mark.parametrize(
    ("reference_scale", "sample_scale"),
    [
        (np.positive, np.exp2),
        (np.exp2, np.positive),
        (np.positive, lambda x: x * 0.3),
        (lambda x: x / 20, lambda x: x * 5),
        (lambda x: x - 10, lambda x: 1 / (1 + 2 ** (10 - x))),
    ],
)
def test_sample_on_another_scale_is_rejected_by_name(reference_scale, sample_scale):
    new = pd.concat([reference_scale(NEW[:2]), sample_scale(NEW[2:3])])
    with pytest.raises(ValueError, match=r"1 sample are on another scale.*'s72'"):
        ai.impute.fit(reference_scale(REFERENCE)).apply(new)


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_sklearn_imputer_warns_of_a_sample_on_another_scale(method):
    new = pd.concat([NEW[:2], 2 ** NEW[2:3]]).mask(np.tile(ABSENT, (3, 1)))
    with pytest.warns(ai.ReferenceMismatchWarning, match="'s72'") as caught:
        ai.sklearn.Imputer(method).fit(REFERENCE).transform(new)
    assert "another scale" in str(caught[0].message)
    assert not any("mark_missing" in str(entry.message) for entry in caught)
    with pytest.raises(TypeError, match="to_df"):
        ai.sklearn.Imputer(method).fit(AnnData(REFERENCE))


@pytest.mark.parametrize("scale", [np.positive, np.exp2])
def test_normalize_removes_a_loading_difference(scale):
    model, new = ai.impute.fit(scale(REFERENCE)), NEW.loc[:, ~ABSENT]
    shifted, unshifted = (model.apply(scale(new + shift), normalize=True) for shift in (0.6, 0))
    pd.testing.assert_frame_equal(shifted, unshifted)
    np.testing.assert_allclose(unshifted.median().median(), scale(NEW).median().median(), rtol=0.15)


def test_few_shared_genes_and_duplicate_names_warn(model):
    with pytest.warns(ai.ReferenceMismatchWarning, match="only 2 of the model's 120"):
        model.apply(NEW.iloc[:2, :2])
    with pytest.warns(ai.ReferenceMismatchWarning, match="names repeat.*'g0'"):
        ai.impute.fit(REFERENCE.rename(columns={"g1": "g0"}))


def test_distant_sample_sentinel_and_empty_sample_each_warn(model):
    samples = NEW[:4].mask(np.tile(ABSENT, (4, 1)))
    expected = model.apply(samples.assign(g1=np.nan))
    samples.iloc[0] = np.random.default_rng(0).permutation(samples.iloc[0])
    samples.iloc[1, 1], samples.iloc[2] = -999, np.nan
    with pytest.warns(ai.AnnimputeWarning, match="'s7[012]'") as caught:
        imputed = model.apply(AnnData(samples))
    assert len(caught) == 3
    assert {entry.category for entry in caught} == {
        ai.OutlierWarning,
        ai.ExclusionWarning,
        ai.ReferenceMismatchWarning,
    }
    assert imputed.obs["far_from_reference"].tolist() == [True, False, False, False]
    np.testing.assert_array_equal(imputed.X[1, ABSENT], expected.iloc[1, ABSENT])
    assert (imputed.X[1, 1], np.isnan(imputed.X[2]).all()) == (-999, True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.apply(NEW.T), "none of the model's genes"),
        (lambda model: model.apply(NEW.to_numpy()[:, 1:]), "matched by position"),
        (lambda model: model.apply(NEW[["g1", "g1"]]), "names repeat: 'g1'"),
        (lambda model: model.apply(NEW, genes="x"), "not in the data"),
        (lambda _: ai.impute.fit(REFERENCE[:4]), "at least 5 samples"),
        (lambda _: ai.impute.fit(REFERENCE, method="knn"), "no model to save"),
        (lambda _: ai.impute.fit(REFERENCE, k=3), "no option 'k'"),
    ],
)
def test_invalid_input_is_rejected(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_saved_model_gives_the_same_values_and_holds_no_sample(model, tmp_path):
    model.save(path := tmp_path / "model")
    pd.testing.assert_frame_equal(
        ai.impute.load(path).apply(NEW.loc[:, ~ABSENT]), model.apply(NEW.loc[:, ~ABSENT]), check_exact=True
    )
    arrays = [array for array in np.load(path, allow_pickle=False).values() if array.dtype.kind == "f"]
    assert all(70 not in array.shape for array in arrays)
    factors = model.imputer.factors
    squared_residuals = np.linalg.lstsq(factors.loadings, (REFERENCE - factors.means).T)[1]
    assert np.sqrt(squared_residuals.min() / 120) > 0.03


def test_corrupt_or_newer_file_is_rejected(model, tmp_path):
    model.save(path := tmp_path / "model.npz")
    content, arrays = path.read_bytes(), dict(np.load(path))
    for corrupt in (
        b"",
        content[:-100],
        content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
        b"gene,a\n1,2",
    ):
        path.write_bytes(corrupt)
        with pytest.raises(ValueError, match="Invalid model file"):
            ai.impute.load(path)
    for name in arrays:
        np.savez(path, **arrays | {name: arrays[name][:-1]})
        with pytest.raises(ValueError, match="Invalid model file"):
            ai.impute.load(path)
    header = json.loads(arrays["header"].tobytes()) | {"format": 99}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="format 99"):
        ai.impute.load(path)


def test_invalid_shape_is_named_in_the_error(model, tmp_path):
    model.save(path := tmp_path / "model.npz")
    stored = dict(np.load(path))
    key = json.loads(stored["header"].tobytes())["fields"]["filler"]["factors"]["loadings"]["array"]
    np.savez(path, **stored | {key: np.zeros((5, 3))})
    with pytest.raises(
        ValueError, match=r"Invalid model file: 'loadings' has shape \(5, 3\), expected \(120, 3\)\."
    ):
        ai.impute.load(path)


def test_command_line_fits_and_applies_a_model(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    REFERENCE.T.to_csv("reference.csv")
    NEW.loc[:, ~ABSENT].T.to_csv("new.csv")
    assert main(["fit", "reference.csv", "-o", "model.npz"]) == 0
    assert main(["impute", "new.csv", "--model", "model.npz", "-o", "imputed.h5ad"]) == 0
    assert "lacked 30 of" in capsys.readouterr().out
    np.testing.assert_allclose(ai.read("imputed.h5ad").X, model.apply(NEW.loc[:, ~ABSENT]), rtol=1e-6)


def test_absent_methylation_probes_are_predicted_with_calibrated_intervals(real_data):
    table = ai.read(real_data / "data/cohorts/blood_methylation.tsv.gz").to_df()
    new, absent = np.arange(100) % 4 == 0, np.random.default_rng(3).random(3000) < 0.2
    imputed = ai.impute.fit(table[~new]).apply(AnnData(table.loc[new, ~absent]))[:, absent]
    truth = table.loc[new, absent].to_numpy()
    assert np.linalg.norm(imputed.X - truth) < 0.85 * np.linalg.norm(
        table.loc[~new, absent].mean().to_numpy() - truth
    )
    assert 0.87 < np.mean(abs(imputed.X - truth) < 1.645 * imputed.layers["imputed_sd"]) < 0.93
