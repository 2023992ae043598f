import copy
import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import annimpute as ai

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("ignore::annimpute.impute.ConvergenceWarning")


@pytest.fixture(scope="module")
def example():
    return ai.datasets.example(n_samples=16, n_genes=60, missing=0.04)


@estimator_checks.parametrize_with_checks(
    [
        ai.sklearn.Imputer(),
        ai.sklearn.Imputer("knn", k=2),
        ai.sklearn.Imputer("mean"),
        ai.sklearn.GeneSelector(2),
    ]
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::annimpute.ReferenceMismatchWarning")
@pytest.mark.parametrize("method", sorted(ai.impute.METHODS))
def test_result_depends_only_on_the_training_data_and_the_sample(example, method):
    training, new = example.X[:13], example.X[13:].copy()
    new[:, 0] = NAN
    imputer = ai.sklearn.Imputer(method).fit(training)
    imputed = imputer.transform(new)
    assert np.isfinite(imputed).all()
    np.testing.assert_array_equal(imputed[~np.isnan(new)], new[~np.isnan(new)])

    in_batch = imputer.transform(np.vstack([new[1] + 5, training, new[0]]))
    np.testing.assert_array_equal(in_batch[1:-1], ai.impute.METHODS[method](training))
    np.testing.assert_allclose(in_batch[-1], imputed[0], rtol=1e-6)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(imputer)).transform(new[2:]), imputed[2:], rtol=1e-6)


def test_mean_and_knn_match_closed_form_values():
    training = [[1, 2, 4, 50], [3, 4, 6, 70]]
    assert ai.sklearn.Imputer("mean").fit(training).transform([[NAN, 9, 9, NAN]]).tolist() == [[2, 9, 9, 60]]
    # The second and third genes lie 1 and 3 away from the first.
    imputed = ai.sklearn.Imputer("knn", k=2).fit(training).transform([[NAN, 8, 12, 90]])
    assert imputed[0, 0] == pytest.approx((8 + 12 / 3) / (1 + 1 / 3))


@pytest.mark.parametrize("method", ["auto", "knn", "svr", "ppca", "bpca", "svd"])
def test_error_on_new_samples_is_near_that_of_joint_imputation(method):
    adata = ai.datasets.example(n_samples=40, n_genes=400)
    new, truth = adata.X[::4], adata.layers["truth"][::4]
    separate = ai.sklearn.Imputer(method).fit(np.delete(adata.X, np.s_[::4], axis=0)).transform(new)
    joint = ai.impute.METHODS[method](adata.X)[::4]
    assert np.linalg.norm(separate - truth) < 1.15 * np.linalg.norm(joint - truth)


def test_empty_genes_and_samples_stay_missing():
    with pytest.warns(ai.ExclusionWarning, match="No measured value in 1 gene"):
        imputer = ai.sklearn.Imputer("mean").fit([[1, NAN, 2], [3, NAN, 4]])
    with pytest.warns(ai.ExclusionWarning, match="No measured value in 1 sample"):
        imputed = imputer.transform([[NAN, NAN, 5], [NAN, 7, 5], [NAN, NAN, NAN]])
    np.testing.assert_array_equal(imputed, [[2, NAN, 5], [2, 7, 5], [NAN, NAN, NAN]])


def test_pipeline_keeps_feature_names_and_selects_the_top_genes(example):
    frame, labels = example.to_df(), example.obs["group"]
    pipeline = make_pipeline(ai.sklearn.Imputer("knn"), ai.sklearn.GeneSelector(4)).set_output(
        transform="pandas"
    )
    selected = pipeline.fit_transform(frame, labels)
    imputed = ai.impute.knn(frame)
    top = ai.tl.rank_genes(imputed, labels, method="wilcoxon")["gene"][:4]
    pd.testing.assert_frame_equal(selected, imputed.loc[:, imputed.columns.isin(top)])
    assert set(pipeline.get_feature_names_out()) == set(top)
    pd.testing.assert_frame_equal(pipeline.transform(frame.iloc[:, ::-1]), selected)


def test_default_imputer_matches_fit_and_its_pickle_holds_no_sample():
    frame = ai.datasets.example(n_samples=40, n_genes=300).to_df()
    training, new = frame[3:], frame.iloc[:3, :50:-1]
    imputer = ai.sklearn.Imputer().fit(training)
    np.testing.assert_allclose(imputer.transform(new), ai.impute.fit(training).apply(new), rtol=1e-6)
    assert list(imputer.model_.genes) == list(frame.columns)
    stored = pickle.dumps(imputer)
    assert sum(value.tobytes() in stored for value in training.iloc[0].dropna().to_numpy()) < 3


def test_grid_search_sets_the_options_of_the_method(example):
    pipeline = make_pipeline(ai.sklearn.Imputer("knn"), ai.sklearn.GeneSelector(method="wrst_ga"), SVC())
    grid = {"imputer__k": [3], "geneselector__n_genes": [1, 3], "geneselector__alpha": [0.5]}
    best = (
        GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        .fit(example.X, example.obs["group"])
        .best_estimator_
    )
    np.testing.assert_array_equal(best[0].transform(example.X), ai.impute.knn(example.X, k=3))
    assert not np.array_equal(best[0].transform(example.X), ai.impute.knn(example.X))
    assert repr(clone(best[0])) == "Imputer(k=3, method='knn')"
    table = ai.tl.rank_genes(
        best[0].transform(example.X), list(example.obs["group"]), method="wrst_ga", alpha=0.5
    )
    assert np.argsort(best[1].ranking_).tolist() == table["gene"].tolist()


def test_selector_keeps_a_marker_of_every_class():
    labels = np.repeat([0, 1, 2], [12, 12, 4])
    values = np.random.default_rng(0).normal(size=(28, 12))
    values += 9 * (labels[:, None] == [0] * 5 + [1] * 5 + [2, 9])
    selected = ai.sklearn.GeneSelector(3).fit(values, labels).get_support(indices=True)
    assert (selected // 5).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ai.sklearn.Imputer("nothing"), "There is no method"),
        (ai.sklearn.Imputer("knn", kk=3), "no option 'kk'. It takes 'k'"),
        (ai.sklearn.Imputer("knn", k=0), "k=0 is not valid"),
        (ai.sklearn.Imputer("mean", groupby=[0, 1] * 8), "no option 'groupby'"),
        (ai.sklearn.GeneSelector(0), "n_genes"),
        (ai.sklearn.GeneSelector(layer="x"), "no option 'layer'"),
    ],
)
def test_invalid_options_are_rejected_even_on_complete_data(example, estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(example.layers["truth"], example.obs["group"])


@pytest.mark.filterwarnings("ignore::annimpute.OutlierWarning")
@pytest.mark.parametrize("method", ["auto", "knn"])
def test_outliers_in_training_or_new_samples_are_ignored(method):
    values = ai.datasets.example(n_samples=12, n_genes=300).X
    sentinel_mask = ~np.isnan(values) & (np.arange(values.size).reshape(values.shape) % 41 == 0)

    def impute_with(sentinel):
        observed = np.where(sentinel_mask, sentinel, values)
        return ai.sklearn.Imputer(method).fit(observed[:10]).transform(observed)[np.isnan(values)]

    np.testing.assert_allclose(impute_with(-999), impute_with(NAN))


def test_knn_keeps_its_options_for_new_samples():
    training, new = [[1, 2, 4, 50], [3, 4, 6, 70]], [[NAN, 8, 12, 91]]
    assert ai.sklearn.Imputer("knn", max_missing=0).fit(training).transform(new)[0, 0] == 2
    assert (
        ai.sklearn.Imputer("knn", max_missing=0, fallback="sample").fit(training).transform(new)[0, 0] == 37
    )


def collect_pickled_strings(value):
    operations = pickletools.genops(pickle.dumps(value))
    return {argument for _, argument, _ in operations if isinstance(argument, str)}


def assert_plain_state(value):
    if isinstance(value, dict):
        assert all(type(key) is str for key in value)
        value = list(value.values())
    if type(value) in (list, tuple):
        for item in value:
            assert_plain_state(item)
    else:
        assert type(value) in (np.ndarray, str, int, float, bool, type(None))


@pytest.mark.filterwarnings("ignore::annimpute.ReferenceMismatchWarning")
@pytest.mark.parametrize("n_training_samples", [4, 13])
@pytest.mark.parametrize("method", sorted(ai.impute.METHODS))
def test_pickle_holds_plain_state_and_loads_without_a_refit(
    example, method, n_training_samples, tmp_path, monkeypatch
):
    frame = example.to_df().copy()
    imputer = ai.sklearn.Imputer(method).fit(frame[:n_training_samples])
    assert_plain_state(imputer.__getstate__())
    assert {text for text in collect_pickled_strings(imputer) if "annimpute" in text} == {"annimpute.sklearn"}

    joblib.dump(imputer, path := tmp_path / "imputer.joblib")
    with monkeypatch.context() as patch:
        patch.delattr("annimpute._core.threads.Pool.__enter__")  # Every fit opens a pool.
        copies = (
            pickle.loads(pickle.dumps(imputer)),
            copy.deepcopy(imputer),
            joblib.load(path),
            ai.sklearn.migrate(path),
        )
    samples = frame.iloc[[0, 14, 15]]
    for loaded in copies:
        np.testing.assert_array_equal(loaded.transform(samples), imputer.transform(samples))


def test_pickled_grid_search_names_only_the_public_classes(example):
    frame, labels = example.to_df(), example.obs["group"]
    pipeline = make_pipeline(ai.sklearn.Imputer("knn"), ai.sklearn.GeneSelector(4), SVC())
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"imputer__k": [2, 3]}, cv=2).fit(
        frame, labels
    )
    assert {text for text in collect_pickled_strings(search) if "annimpute" in text} == {"annimpute.sklearn"}
    assert_plain_state(search.best_estimator_[1].__getstate__())
    loaded = pickle.loads(pickle.dumps(search)).best_estimator_
    assert loaded[0].get_params() == search.best_estimator_[0].get_params()
    pd.testing.assert_frame_equal(loaded[:-1].transform(frame), search.best_estimator_[:-1].transform(frame))


def test_pickled_model_names_only_its_public_class(example):
    model = ai.impute.fit(example.X)
    assert_plain_state(model.__getstate__())
    assert {text for text in collect_pickled_strings(model) if "annimpute" in text} == {"annimpute.impute"}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).apply(example.X), model.apply(example.X))


def test_pickle_of_a_newer_format_is_rejected(example, monkeypatch):
    for instance in (ai.sklearn.Imputer(), ai.sklearn.GeneSelector(), ai.impute.fit(example.X)):
        with monkeypatch.context() as patch:
            patch.setattr("annimpute.io._archive.PICKLE_FORMAT", 99)
            pickled = pickle.dumps(instance)
        with pytest.raises(ValueError, match=r"has format 99, .* up to 3\. Upgrade annimpute"):
            pickle.loads(pickled)


@pytest.mark.parametrize(
    ("estimator", "params", "message"),
    [
        (ai.sklearn.Imputer(), {"typo": 3}, "no option 'typo'. It takes 'mechanism', .*'n_jobs'"),
        (ai.sklearn.Imputer("knn"), {"method": "mean", "k": 3}, "no option 'k'"),
        (ai.sklearn.Imputer(), {"draws": 2}, "no option 'draws'"),
        (ai.sklearn.GeneSelector(), {"typo": 3}, "no option 'typo'. It takes .*'alternative'.*'n_genes'"),
        (
            ai.sklearn.GeneSelector(),
            {"method": "panel", "alpha": 0.5},
            "no option 'alpha'. It takes 'shortlist'",
        ),
        (ai.sklearn.GeneSelector(), {"method": "typo", "alpha": 0.5}, "no method 'typo'.*'panel'"),
    ],
)
def test_set_params_rejects_an_unknown_option_and_changes_nothing(estimator, params, message):
    expected = estimator.get_params()
    with pytest.raises(ValueError, match=message):
        estimator.set_params(**params)
    assert estimator.get_params() == expected


def test_grid_search_varies_the_method_with_its_options(example):
    pipeline = make_pipeline(ai.sklearn.Imputer(), ai.sklearn.GeneSelector(), SVC())
    grids = [
        {"imputer__method": ["knn"], "imputer__k": [3], "geneselector__alternative": ["less"]},
        {
            "imputer__method": ["mean", "zero"],
            "geneselector__method": ["panel"],
            "geneselector__shortlist": [20],
        },
    ]
    search = GridSearchCV(pipeline, grids, cv=2, error_score="raise").fit(example.X, example.obs["group"])
    assert len(search.cv_results_["params"]) == 3
