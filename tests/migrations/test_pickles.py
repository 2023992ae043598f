"""The pickles of each format open with `ai.sklearn.migrate`.

Each `estimators.joblib` holds a matrix with a sentinel and an empty gene, an `Imputer` of every method and a
`GeneSelector` that were fitted on its first 8 samples (4 for "auto_4_samples"), and their results on all 10.
"""

import pickle
import re
from pathlib import Path

import anndata
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import annimpute as ai

V1, V2, V3 = (Path(__file__).parents[1] / "stored" / name for name in ("v1", "v2", "v3"))
pytestmark = pytest.mark.filterwarnings(
    "ignore::annimpute.AnnimputeWarning", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


def fit_clone(name, stored):
    training = stored["values"][: 4 if name == "auto_4_samples" else 8]
    return clone(stored["estimators"][name]).fit(training, np.arange(len(training)) % 2)


def collect_keys(state):
    """Return the nested keys of a state, without the digests of the training samples."""
    if not isinstance(state, dict):
        return None
    return {key: collect_keys(value) for key, value in state.items() if len(key) != 64}


def test_format_1_imputer_is_refitted():
    imputer = ai.sklearn.migrate(V1 / "imputer.pickle")
    training = ai.pp.restore_missing(anndata.read_h5ad(V1 / "filled.h5ad"), copy=True).to_df()
    expected = ai.sklearn.Imputer(**imputer.get_params()).fit(training).transform(training + 0.1)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(imputer)).transform(training + 0.1), expected)
    assert list(imputer.model_.genes) == list(training.columns)


def test_format_1_imputers_of_every_method_are_refitted():
    stored = ai.sklearn.migrate(V1 / "estimators.joblib")
    values, selector = stored["values"], stored["estimators"].pop("selector")
    np.testing.assert_array_equal(selector.transform(values), stored["selector_expected"])
    for name, imputer in stored["estimators"].items():
        np.testing.assert_allclose(
            imputer.transform(values), fit_clone(name, stored).transform(values), err_msg=name
        )


@pytest.mark.parametrize("name", ["pipeline_auto.pickle", "pipeline_knn.pickle", "pipeline_svr.pickle"])
def test_format_2_pipeline_gives_the_stored_values(name):
    pipeline, new_samples = ai.sklearn.migrate(V2 / name), pd.read_csv(V2 / "new.csv", index_col=0)
    expected = np.load(V2 / "expected_fills.npz")[name]
    for loaded in (pipeline, pickle.loads(pickle.dumps(pipeline))):
        np.testing.assert_allclose(loaded[0].transform(new_samples), expected, rtol=1e-6)
        assert set(loaded.predict(new_samples)) <= {"case", "control"}


@pytest.mark.parametrize(
    ("load", "directory"), [(ai.sklearn.migrate, V2), (ai.sklearn.migrate, V3), (joblib.load, V3)]
)
def test_estimators_and_model_give_the_stored_values(load, directory):
    stored = load(directory / "estimators.joblib")
    for name, estimator in stored["estimators"].items():
        transformed = estimator.transform(stored["values"])
        np.testing.assert_allclose(transformed, stored["expected"][name], rtol=1e-5, err_msg=name)
    np.testing.assert_allclose(stored["model"].apply(stored["values"]), stored["model_expected"], rtol=1e-6)


@pytest.mark.parametrize("directory", [V1, V2, V3])
def test_unfitted_imputer_keeps_its_parameters(directory):
    assert (
        repr(ai.sklearn.migrate(directory / "estimators.joblib")["unfitted"]) == "Imputer(k=2, method='knn')"
    )


def test_new_pickles_have_the_keys_of_format_3(monkeypatch):
    """A renamed field needs an alias, and any other change of the keys needs a new format: see `io._archive`."""
    stored = joblib.load(V3 / "estimators.joblib")
    with monkeypatch.context() as patch:
        for estimator_class in (ai.sklearn.Imputer, ai.sklearn.GeneSelector):
            patch.setattr(estimator_class, "__setstate__", lambda self, state: setattr(self, "state", state))
        undecoded = joblib.load(V3 / "estimators.joblib")["estimators"]
    for name, estimator in undecoded.items():
        assert collect_keys(fit_clone(name, stored).__getstate__()) == collect_keys(estimator.state), name


@pytest.mark.parametrize(
    "path", [V1 / "imputer.pickle", *sorted(V2.glob("*.pickle"))], ids=lambda path: path.name
)
def test_plain_load_of_an_older_fitted_imputer_raises(path):
    with pytest.raises((AttributeError, ModuleNotFoundError), match="annimpute"):
        pickle.loads(path.read_bytes())


def test_format_2_panel_gives_the_stored_probabilities_and_pickles_under_public_names():
    stored = ai.sklearn.migrate(V2 / "panel.pickle")
    pickled = pickle.dumps(stored["panel"])
    probabilities = pickle.loads(pickled).model.predict(stored["values"])["p_case"]
    np.testing.assert_allclose(probabilities, stored["expected"])
    assert set(re.findall(rb"annimpute[.\w]*", pickled)) == {b"annimpute.tl"}
