"""Each plot is checked for the numbers that it draws, and rendered once."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib.figure import Figure
from peptide_study import write_peptide_study
from sklearn.decomposition import PCA

import annimpute as ai

NAN = np.nan


@pytest.fixture
def ax():
    axes = Figure(figsize=(8, 5), dpi=40, layout="constrained").add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO())


@pytest.fixture
def small_adata():
    values = np.array([[9, 1, 5], [8, NAN, 6], [7, 3, NAN], [8, NAN, 7]])
    obs = pd.DataFrame({"group": ["b", "a", "b", "a"]}, index=["w", "$x^$", "y", "z"])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=["high", r"$\low$", "middle"]))


@pytest.fixture(scope="module")
def ranked_adata():
    adata = ai.datasets.example(n_genes=200)
    ai.impute.mean(adata)
    ai.tl.rank_genes(adata, "group", method="wrst_ga")
    return adata


def create_axes():
    return Figure().add_subplot()


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def test_plot_without_axes_creates_a_figure(small_adata):
    plt.switch_backend("agg")
    first, second = ai.pl.gaps(small_adata), ai.pl.gaps(small_adata)
    assert [plt.figure(number) for number in plt.get_fignums()[-2:]] == [first.figure, second.figure]
    plt.close("all")


def test_missing_map_is_sorted_by_gene_mean_and_group(small_adata, ax):
    assert ai.pl.gaps(ai.impute.zero(small_adata, copy=True), groupby="group", ax=ax) is ax
    assert ax.images[0].get_array().tolist() == [[1, 0, 0], [1, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert get_texts(ax.get_yticklabels()) == ["a", "b"]


def test_missing_map_bins_genes_and_keeps_the_missing_fraction(ax):
    values = np.tile(np.arange(60_000.0), (2, 1))
    values[1, :100] = NAN
    fractions = ai.pl.gaps(values, ax=ax).images[0].get_array()
    assert fractions.shape == (2, 300)
    assert fractions[1, 0] == fractions.sum() == 0.5


def test_missingness_has_a_point_for_each_gene(small_adata, ax):
    points = ai.pl.missingness(small_adata, ax=ax).collections[0].get_offsets()
    assert points.tolist() == [[2, 0.5], [6, 0.25], [8, 0]]


def test_many_raw_intensities_are_drawn_as_a_density_on_a_log_axis(ax):
    ai.pl.missingness(4 ** ai.datasets.example(n_genes=5000).X, ax=ax)
    assert ax.collections[0].get_array().sum() == 5000
    assert ax.get_xscale() == "log"


def test_distributions_separate_imputed_from_measured_values(small_adata, ax):
    ai.impute.zero(small_adata, key_added="zero")
    measured, imputed = (
        patch.get_data() for patch in ai.pl.distributions(small_adata, layer="zero", ax=ax).patches
    )
    assert (imputed.values[0], measured.values[0]) == (1, 0)
    assert measured.values.sum() == pytest.approx(1)
    assert get_texts(ax.get_legend().texts) == ["Measured (9)", "Imputed (3)"]


def test_profile_shows_imputed_values_and_intervals(small_adata, ax):
    ai.impute.mean(small_adata)
    small_adata.layers["imputed_sd"] = small_adata.layers["was_missing"] * 2.0
    ai.pl.profile(small_adata, r"$\low$", ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [2, 3]]
    np.testing.assert_allclose(
        ax.collections[0].get_segments(), [[[1, -1.29], [1, 5.29]], [[3, -1.29], [3, 5.29]]]
    )


def test_profile_marks_missing_values(small_adata, ax):
    assert ai.pl.profile(small_adata, "middle", groupby="group", ax=ax).lines[1].get_xdata().tolist() == [3]


def test_true_vs_imputed_matches_the_first_repeat_of_evaluate(ranked_adata, ax):
    truth, imputed = ai.pl.true_vs_imputed(ranked_adata, method="mean", ax=ax).collections[0].get_offsets().T
    expected = ai.tl.evaluate(ranked_adata, methods="mean").iloc[0]
    assert np.mean(imputed - truth) == pytest.approx(expected["bias"])
    assert ax.get_title() == f"mean: NRMSE {expected['nrmse']:.3f}"


@pytest.fixture
def runs():
    rows = {"method": ["_a"] * 4 + ["b"] * 4, "rate": [0.1, 0.1, 0.2, 0.2] * 2, "noise": 0.0, "error": ""}
    return pd.DataFrame(rows | {"nrmse": [1.0, 3, 4, 6, 0, 2, 7, 9]})


@pytest.mark.parametrize("renames", [{}, {"rate": "noise", "noise": "rate"}])
def test_evaluation_draws_the_mean_of_the_repeats(runs, ax, renames):
    ai.pl.evaluation(runs.rename(columns=renames), ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0.1, 2], [0.2, 5]], [[0.1, 1], [0.2, 8]]]
    assert get_texts(ax.get_legend().texts) == ["b", "_a"]


def test_evaluation_of_one_condition_draws_sorted_bars(runs, ax):
    ai.pl.evaluation(runs[runs["rate"] == 0.1], ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [1, 2]
    assert get_texts(ax.get_yticklabels()) == ["b", "_a"]


def test_evaluation_warns_of_failed_runs(runs, ax):
    runs.loc[4:, ["nrmse", "error"]] = NAN, "MemoryError"
    with pytest.warns(ai.ExclusionWarning, match="'b' failed"):
        assert len(ai.pl.evaluation(runs, ax=ax).lines) == 1


def test_top_genes_shows_imputed_fractions(ranked_adata, ax):
    ai.pl.top_genes(ranked_adata, n_genes=5, metric="effect", ax=ax)
    top = ai.get.ranked_genes(ranked_adata, n_genes=5)
    assert [bar.get_width() for bar in ax.patches] == top["effect"].tolist()
    assert get_texts(ax.get_yticklabels()) == top["gene"].tolist()
    control, case = ranked_adata[:, top["gene"]].layers["was_missing"].reshape(2, 12, 5).mean(axis=1)
    expected = [
        f"{in_case:.0%} / {in_control:.0%}" for in_case, in_control in zip(case, control, strict=True)
    ]
    assert get_texts(ax.child_axes[0].get_yticklabels()) == expected


def test_convergence_matches_fitness_history(ranked_adata, ax):
    drawn = [line.get_ydata() for line in ai.pl.convergence(ranked_adata, ax=ax).lines]
    np.testing.assert_array_equal(drawn, ai.get.fitness_history(ranked_adata)[["best", "mean"]].T)


def test_accuracy_matches_the_classification_table(ranked_adata, ax):
    table = ai.tl.classify(ranked_adata, "group", n_genes=[1, 5], imputer="mean", repeats=1)
    accuracy, g_mean, baseline = ai.pl.accuracy(table, metrics=["accuracy", "g_mean"], ax=ax).lines
    np.testing.assert_array_equal(accuracy.get_xydata(), table[["n_genes", "accuracy"]])
    np.testing.assert_array_equal(g_mean.get_ydata(), table["g_mean"])
    assert baseline.get_ydata()[0] == 0.5


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda adata, runs: ai.pl.distributions(adata), "no imputed value. Impute first"),
        (lambda adata, runs: ai.pl.profile(adata, "dim"), "not in the data"),
        (lambda adata, runs: ai.pl.top_genes(adata), "rank_genes first"),
        (lambda adata, runs: ai.pl.true_vs_imputed(adata, method=["mean", "zero"]), "one method"),
        (lambda adata, runs: ai.pl.evaluation(adata), "ai.tl.evaluate"),
        (lambda adata, runs: ai.pl.evaluation(runs.assign(noise=range(8))), "Hold one fixed"),
        (lambda adata, runs: ai.pl.accuracy(runs), "ai.tl.classify"),
    ],
)
def test_invalid_input_is_rejected_before_a_figure_is_created(small_adata, runs, plot, message):
    figure_numbers = plt.get_fignums()
    with pytest.raises(ValueError, match=message):
        plot(small_adata, runs)
    assert plt.get_fignums() == figure_numbers


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    table, sheet = write_peptide_study(directory)
    return ai.analyze(table, None, groupby="genotype", sample_sheet=sheet)


def test_plots_show_and_accept_symbols(study):
    adata = study
    assert {
        text.get_text() for text in ai.pl.volcano(adata, genes=["sym5", "P7"], ax=create_axes()).texts
    } == {
        "Sym5",
        "Sym7",
    }
    assert ai.pl.profile(adata, "SYM5", ax=create_axes()).get_title() == "Sym5, P5"
    assert all(
        label.get_text().startswith("Sym")
        for label in ai.pl.top_genes(adata, ax=create_axes()).get_yticklabels()
    )
    ax = ai.pl.heatmap(adata, genes=["Sym5", "Sym1"], ax=create_axes())
    values = adata[:, ["P5", "P1"]].X
    np.testing.assert_allclose(ax.images[0].get_array(), (values - values.mean(axis=0))[[3, 4, 5, 0, 1, 2]].T)
    assert ax.collections[0].get_offsets()[:3].tolist() == [[0, 0], [1, 0], [2, 0]]
    with pytest.raises(ValueError, match="'Sym999'"):
        ai.pl.heatmap(adata, genes="Sym999")


def test_pca_matches_scikit_learn():
    values = ai.datasets.example(n_genes=200, missing=0).X
    points = ai.pl.pca(values, ax=create_axes()).lines[0].get_xydata()
    np.testing.assert_allclose(abs(points), abs(PCA(2, svd_solver="full").fit_transform(values)), atol=1e-4)
