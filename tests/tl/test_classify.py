from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import annimpute as ai
from annimpute._inference import scale

SCORES = ["accuracy", "sensitivity", "specificity", "f_score", "g_mean"]


def simulate_study(sizes, n_genes, shift, missing_rate=0.1, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(labels), n_genes)) + rng.normal(0, shift, (len(sizes), n_genes))[labels]
    return np.where(rng.random(values.shape) < missing_rate, np.nan, values), labels


def predict_with_scikit_learn(values, labels, *selectors):
    folds = StratifiedKFold(5, shuffle=True, random_state=int(np.random.SeedSequence(0).generate_state(1)[0]))
    pipeline = make_pipeline(*selectors, SimpleImputer(), StandardScaler(), SVC(kernel="linear", C=0.3))
    return cross_val_predict(pipeline, values, labels, cv=folds)


class NanTolerantKBest(SelectKBest):
    def fit(self, values, labels):
        self.n_features_in_ = values.shape[1]
        self.scores_ = -stats.mannwhitneyu(
            values[labels == 0], values[labels == 1], method="exact", nan_policy="omit"
        ).pvalue
        return self

    def transform(self, values):
        return values[:, self.get_support()]


@pytest.mark.parametrize("reference", [0, 1])
def test_scores_match_scipy_and_scikit_learn_pipeline(reference):
    values, labels = simulate_study((30, 18), 20, 0.35)
    table = ai.tl.classify(
        values, labels, n_genes=4, imputer="mean", repeats=1, cost=0.3, reference=reference
    )
    predicted = predict_with_scikit_learn(values, labels, NanTolerantKBest(k=4))
    recalls = metrics.recall_score(labels, predicted, average=None)
    f_score = metrics.f1_score(labels, predicted, pos_label=1 - reference)
    expected = [
        np.mean(predicted == labels),
        recalls[1 - reference],
        recalls[reference],
        f_score,
        stats.gmean(recalls),
    ]
    assert table.loc[0, SCORES].tolist() == pytest.approx(expected)
    assert recalls[0] != recalls[1]
    assert table.loc[0, "baseline"] == 30 / 48


def test_multiclass_scores_are_averaged_and_n_genes_is_capped():
    values, labels = simulate_study((20, 12, 10), 6, 0.6)
    table = ai.tl.classify(values, labels, n_genes=[50, 2, 6], imputer="mean", repeats=1, cost=0.3)
    assert table["n_genes"].tolist() == [2, 6]
    predicted = predict_with_scikit_learn(values, labels)
    assert table.loc[1, "sensitivity"] == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert table.loc[1, "f_score"] == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))


def test_noise_scores_at_chance_except_under_paper_protocol():
    def compute_mean_accuracy(protocol):
        studies = (simulate_study((20, 20), 1500, 0, seed=seed) for seed in range(5))
        options = {"n_genes": 20, "imputer": "mean", "repeats": 1, "protocol": protocol}
        return np.mean([ai.tl.classify(*study, **options)["accuracy"] for study in studies])

    assert compute_mean_accuracy("leak_free") == pytest.approx(0.5, abs=0.1)
    assert compute_mean_accuracy("paper") > 0.85


def test_imputed_values_are_ignored_and_no_state_changes():
    adata = ai.datasets.example(n_genes=100, missing=0.3)
    adata.obs["shuffled"] = ["a", "b"] * 12
    options = {"imputer": ("knn", {"k": 3}), "repeats": 1}
    expected = ai.tl.classify(adata, "shuffled", **options)
    ai.impute.mean(adata, groupby="shuffled")
    imputed, state = adata.X.copy(), np.random.get_state()[1:3]  # noqa: NPY002
    pd.testing.assert_frame_equal(ai.tl.classify(adata, "shuffled", **options), expected)
    np.testing.assert_array_equal(adata.X, imputed)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_samples_of_a_subject_share_a_fold():
    # The only signal is a subject effect, so a training sample pulls its partner into the wrong class.
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(15, 60)), (2, 1)) + rng.normal(0, 0.01, (30, 60))
    labels, subjects = np.repeat([0, 1], 15), np.tile(np.arange(15), 2)
    assert ai.tl.classify(values, labels, n_genes=60, repeats=1)["accuracy"][0] < 0.25
    paired = ai.tl.classify(values, labels, n_genes=60, repeats=1, paired=subjects)
    assert paired["accuracy"][0] == pytest.approx(0.5, abs=0.1)


def test_result_depends_on_seed_and_not_on_n_jobs():
    study = simulate_study((10, 10), 80, 0.5)
    options = {"method": "wrst_ga", "rank_options": {"generations": 5}, "imputer": "knn", "repeats": 1}
    serial = ai.tl.classify(*study, n_jobs=1, **options)
    pd.testing.assert_frame_equal(ai.tl.classify(*study, n_jobs=2, **options), serial)
    assert not ai.tl.classify(*study, rng=1, **options).equals(serial)


def test_gene_with_one_value_and_unlabelled_sample_are_tolerated():
    values, labels = simulate_study((8, 8), 5, 9)
    values[1:, 0], values[0, 0] = np.nan, 1
    with pytest.warns(ai.ExclusionWarning, match="1 sample without a class"):
        table = ai.tl.classify(values, [*labels[:-1], None], n_genes=5, imputer="mean", repeats=1)
    assert table.loc[0, ["accuracy", "perfect_splits", "accuracy_sd"]].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 7}, "'1' has 6 samples, too few for 7 folds"),
        ({"imputer": ("knn", {"k": 0})}, "k=0 is not valid"),
        ({"imputer": "nothing"}, "There is no method"),
        ({"imputer": ("mean", {"groupby": "group"})}, "no option 'groupby'"),
        ({"rank_options": {"size": 3}}, "no option 'size'"),
        ({"n_genes": []}, "n_genes is empty"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        ai.tl.classify(*simulate_study((9, 6), 10, 1), **options)


@pytest.mark.parametrize("protocol", ["leak_free", "paper"])
def test_scale_is_inferred_once(protocol, monkeypatch):
    infer_scale = Mock(wraps=scale.infer_scale)
    monkeypatch.setattr(scale, "infer_scale", infer_scale)
    ai.tl.classify(*simulate_study((9, 6), 30, 1), imputer="knn", repeats=1, protocol=protocol)
    infer_scale.assert_called_once()
