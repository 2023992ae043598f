import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import annimpute as ai
from annimpute.cli import main


def simulate_study(n_samples=120, seed=0):
    """g0 to g4 are copies of one marker, and g5 is a weaker one that is independent of it."""
    rng = np.random.default_rng(seed)
    is_case = np.arange(n_samples) % 2
    values = rng.normal(size=(n_samples, 100))
    values[:, :5] = values[:, [0]] + 1.7 * is_case[:, None] + rng.normal(0, 0.1, (n_samples, 5))
    values[:, 5] += 1.3 * is_case
    table = pd.DataFrame(values + 8).add_prefix("g").add_prefix("s", axis=0)
    return table, np.array(["healthy", "sick"])[is_case]


TABLE, GROUPS = simulate_study()


@pytest.fixture(scope="module")
def panel():
    return ai.tl.select_panel(TABLE, GROUPS, n_genes=2, repeats=2)


def test_panel_prefers_complementary_genes_to_top_ranked_duplicates(panel):
    assert "g5" not in ai.tl.rank_genes(TABLE, GROUPS, method="wilcoxon")["gene"][:2].tolist()
    assert panel.genes[1] == "g5"
    assert panel.frequencies.set_index("gene")["frequency"]["g5"] == 1
    assert panel.frequencies["frequency"].sum() == pytest.approx(2)
    selector = ai.sklearn.GeneSelector(2, method="panel").fit(TABLE, GROUPS)
    assert list(selector.get_feature_names_out()) == panel.genes


def test_scores_match_predictions_and_generalize_to_new_samples(panel):
    repeats = [rows for _, rows in panel.predictions.groupby("repeat")]
    aucs = [roc_auc_score(rows["group"], rows["p_sick"]) for rows in repeats]
    accuracies = [balanced_accuracy_score(rows["group"], rows["predicted"]) for rows in repeats]
    np.testing.assert_allclose(panel.scores["estimate"], [np.mean(aucs), np.mean(accuracies)])
    new_samples, groups = simulate_study(2000, seed=1)
    auc = roc_auc_score(groups, panel.model.predict(new_samples)["p_sick"])
    assert panel.scores["low"]["auc"] < auc < panel.scores["high"]["auc"]
    assert auc == pytest.approx(norm.cdf(np.hypot(1.7, 1.3) / np.sqrt(2)), abs=0.02)


def test_fold_predictions_use_only_training_samples(panel):
    rows = panel.predictions.query("repeat == 1 and fold == 1")
    is_training = ~TABLE.index.isin(rows["sample"])
    model = ai.tl.select_panel(TABLE[is_training], GROUPS[is_training], n_genes=2, repeats=1, folds=2).model
    np.testing.assert_allclose(model.predict(TABLE[~is_training])["p_sick"], rows["p_sick"])


def test_shuffled_labels_score_at_chance():
    rng = np.random.default_rng(0)
    aucs = [
        ai.tl.select_panel(TABLE, rng.permutation(GROUPS), repeats=1).scores["estimate"]["auc"]
        for _ in range(8)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06)


def test_inner_cross_validation_selects_size_for_three_classes():
    classes = np.arange(90) % 3
    values = np.random.default_rng(0).normal(size=(90, 40)) + 4 * (classes[:, None] == np.r_[0, 1, [9] * 38])
    result = ai.tl.select_panel(values, classes, n_genes=[1, 2, 8], repeats=1, folds=3)
    assert sorted(result.genes) == [0, 1]
    table = result.predictions
    expected = roc_auc_score(table["group"], table.filter(like="p_"), multi_class="ovr")
    assert result.scores["estimate"]["auc"] == pytest.approx(expected) == pytest.approx(1, abs=0.03)
    assert len(ai.pl.roc(result, ax=Figure().add_subplot()).lines) == 4


def test_pairs_share_a_fold_and_missing_values_are_skipped():
    table = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.1)
    result = ai.tl.select_panel(table, GROUPS, paired=np.arange(120) // 2, repeats=1)
    np.testing.assert_array_equal(*result.predictions["fold"].to_numpy().reshape(-1, 2).T)
    assert result.scores["estimate"]["auc"] > 0.85


def test_repeated_samples_share_a_fold_and_widen_the_interval():
    subjects = np.r_[np.arange(116) // 4 * 2 + np.arange(116) % 2, [np.nan] * 4]
    result, unpaired = (
        ai.tl.select_panel(TABLE, GROUPS, paired=paired, repeats=1) for paired in (subjects, None)
    )
    assert len(result.predictions) == 120
    assert result.predictions.groupby(subjects)["fold"].nunique().eq(1).all()
    assert np.ptp(result.scores.loc["auc"]) > 1.15 * np.ptp(unpaired.scores.loc["auc"])


def test_landmarks_detect_another_scale_or_loading():
    table, labels = TABLE + np.linspace(0, 10, 100), (GROUPS == "sick") * 1
    model = ai.tl.select_panel(table, labels, n_genes=2, repeats=1).model
    expected = model.predict(table)
    assert (expected["predicted"] == labels).mean() > 0.8
    assert not expected["far_from_reference"].any()
    with pytest.warns(ai.ReferenceMismatchWarning, match="120 samples far from the reference"):
        assert model.predict(table + 2)["far_from_reference"].all()
    aligned = model.predict(table + 2, normalize=True)
    pd.testing.assert_frame_equal(aligned, model.predict(table, normalize=True))
    assert (aligned["predicted"] == expected["predicted"]).mean() > 0.85
    with pytest.raises(ValueError, match="another scale"):
        ai.tl.select_panel(2**table, labels, n_genes=2, repeats=1).model.predict(table[:1])
    with pytest.raises(ValueError, match="whole profiles"):
        model.predict(table[model.genes], normalize=True)


def test_too_few_genes_warn_and_too_few_samples_raise():
    with pytest.warns(ai.FallbackWarning, match="only 4 genes"):
        ai.tl.select_panel(TABLE.iloc[:, :4], GROUPS, repeats=1)
    with pytest.raises(ValueError, match=r"'rare' has 1 sample.*folds\. Exclude"):
        ai.tl.select_panel(TABLE, ["rare", *GROUPS[1:]], folds=2)


def test_protein_censored_in_one_class_is_selected():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(np.linspace(18, 26, 300), 0.5, (40, 300)), np.arange(40) % 2
    values[groups == 0, 150] -= 6
    values[values + rng.normal(0, 0.5, values.shape) < 19] = np.nan
    result = ai.tl.select_panel(values, groups, n_genes=1, repeats=1)
    assert (result.genes, result.scores["estimate"]["auc"]) == ([150], 1)


def test_saved_model_matches_genes_by_name(panel, tmp_path):
    panel.model.save(tmp_path / "panel.npz")
    model, expected = ai.tl.load_panel(tmp_path / "panel.npz"), panel.model.predict(TABLE)
    pd.testing.assert_frame_equal(model.predict(TABLE[panel.genes[::-1]]), expected)
    assert model.predict(TABLE.iloc[1])["p_sick"].item() == pytest.approx(expected["p_sick"].iloc[1])
    with pytest.warns(ai.ReferenceMismatchWarning, match="without 'g5'"):
        assert model.predict(TABLE.drop(columns="g5"))["n_measured"].eq(1).all()
    assert model.predict(TABLE[:1] * np.nan)["predicted"].isna().all()
    with pytest.raises(ValueError, match="another scale"):
        model.predict(2**TABLE)
    with pytest.raises(ValueError, match="holds a saved marker panel, expected a saved imputer"):
        ai.impute.load(tmp_path / "panel.npz")


def test_panel_command_matches_select_panel(panel, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.T.to_csv("a.csv")
    pd.Series(GROUPS, TABLE.index, name="group").to_csv("sheet.csv")
    arguments = "--sample-sheet sheet.csv --n-genes 2 --repeats 2 --save-model panel.npz -o folds.csv"
    assert main(["panel", "a.csv", *arguments.split()]) == 0
    assert str(panel) in capsys.readouterr().out
    assert main(["panel", "a.csv", "--model", "panel.npz", "-o", "classes.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("classes.csv")["p_sick"], panel.model.predict(TABLE)["p_sick"])


def test_classify_auc_matches_scikit_learn():
    auc = ai.tl.classify(TABLE, GROUPS, n_genes=1, repeats=1)["auc"].item()
    assert auc == pytest.approx(roc_auc_score(GROUPS, TABLE["g0"]), abs=0.03)
