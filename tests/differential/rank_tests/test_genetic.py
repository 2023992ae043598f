import numpy as np
import pytest

import annimpute as ai
from annimpute._differential.rank_tests import genetic


def rank_example(**options):
    adata = ai.datasets.example(n_genes=600)
    ai.tl.rank_genes(adata, "group", **{"method": "wrst_ga", "population": 20} | options)
    return adata, ai.get.ranked_genes(adata)


def test_fitness_is_the_reciprocal_of_the_grade():
    profiles = np.array(
        [[1, 2, 3, 4, 5], [11, 12, 13, 14, 15], [1, 2, 1, 2, 1], [1, 2, 2, 1, 0], [5, 4, 3, 2, 1]]
    )
    # 4, 4, 2, 1 and 0 steps of 4 rise. The second row shows that a shift has no effect.
    np.testing.assert_allclose(genetic.compute_fitness(profiles, np.arange(5)), [1, 1, 2, 4, 8])


def test_zero_generations_rank_the_original_profiles():
    reference = [1, 2, 3, 4, 5, 0]  # The sixth sample has no counterpart in the smaller class.
    values = np.array([[*reference, 11, 12, 13, 14, 15], [*reference, 11, 12, 11.5, 13, 12.5]]).T
    table = ai.tl.rank_genes(values, list("aaaaaabbbbb"), method="wrst_ga", generations=0)
    assert table[["gene", "wilcoxon_rank", "fitness"]].to_numpy().tolist() == [[1, 2, 2], [0, 1, 1]]


def test_roulette_draws_in_proportion_to_fitness():
    drawn = genetic.select_by_roulette(np.array([1.0, 3, 6]), 20_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, [0.1, 0.3, 0.6], atol=0.01)


def test_crossover_has_one_point_and_a_child_keeps_its_main_parents_row():
    rows = np.arange(400)[:, None]
    children = np.repeat(rows, 7, axis=1)
    genetic.cross_chromosomes(children, 0.5, np.random.default_rng(0))
    crossover_points = np.diff(children) != 0
    assert crossover_points.sum(axis=1).max() == 1
    assert crossover_points.any(axis=0).all()
    assert crossover_points.any(axis=1).mean() == pytest.approx(0.5, abs=0.07)
    assert ((children == rows).sum(axis=1) >= 4).all()
    assert (np.sort(children, axis=0) == rows).all()


@pytest.mark.parametrize("step_exponent", [1, 0.25])
def test_mutation_moves_one_value_by_michalewiczs_step(step_exponent):
    chromosomes = np.zeros((20_000, 3))
    genetic.mutate_chromosomes(
        chromosomes, (np.full(3, -1.0), np.full(3, 4.0)), 0.5, step_exponent, np.random.default_rng(0)
    )
    assert np.bincount((chromosomes != 0).sum(axis=1)) / 20_000 == pytest.approx([0.5, 0.5], abs=0.02)
    mean_step = step_exponent / (1 + step_exponent)  # The mean of 1 − r^step_exponent.
    assert chromosomes[chromosomes > 0].mean() == pytest.approx(4 * mean_step, rel=0.04)
    assert chromosomes[chromosomes < 0].mean() == pytest.approx(-mean_step, rel=0.04)


def test_only_filtered_genes_are_reordered():
    adata, table = rank_example()
    wilcoxon_table = ai.get.ranked_genes(ai.tl.rank_genes(adata, "group", method="wilcoxon", copy=True))
    assert table["gene"].tolist() == wilcoxon_table["gene"][table["wilcoxon_rank"] - 1].tolist()
    assert sorted(table["wilcoxon_rank"][:20]) == list(range(1, 21)) != table["wilcoxon_rank"][:20].tolist()
    assert table["gene"][20:].tolist() == wilcoxon_table["gene"][20:].tolist()
    assert table["fitness"].notna().tolist() == [True] * 20 + [False] * 580
    agreeing_count = sum(
        abs(rank - wilcoxon_rank) <= 2 for rank, wilcoxon_rank in enumerate(table["wilcoxon_rank"][:20], 1)
    )
    assert adata.uns["rank_genes"]["agreement"].to_numpy().tolist() == [["case", 20, agreeing_count / 20]]


def test_elitism_preserves_best_fitness_and_selection_raises_the_mean():
    adata, table = rank_example(generations=60)
    history = ai.get.fitness_history(adata)
    assert history["generation"].tolist() == list(range(61))
    assert history["best"].is_monotonic_increasing
    assert history["best"].iloc[-1] == table["fitness"][0]
    assert history["mean"].iloc[-1] > 1.3 * history["mean"].iloc[0]
    assert history["n_genes"].iloc[0] == 20 > history["n_genes"].iloc[-1]
    assert not ai.get.fitness_history(rank_example(elite=0, mutation=1)[0])["best"].is_monotonic_increasing


@pytest.mark.parametrize(
    "option", [{"rng": 1}, {"elite": 0.5}, {"crossover": 0}, {"mutation": 1}, {"decay": 50}]
)
def test_every_option_changes_the_history(option):
    assert not ai.get.fitness_history(rank_example(**option)[0]).equals(
        ai.get.fitness_history(rank_example()[0])
    )


def test_only_significant_genes_are_evolved():
    table = rank_example(population=500, alpha=0.001)[1]
    assert table["fitness"].notna().tolist() == (table["p_value"] < 0.001).tolist()
    with pytest.warns(ai.FallbackWarning, match="kept Wilcoxon's order"):
        adata, table = rank_example(alpha=0)
    assert table["wilcoxon_rank"].tolist() == table["rank"].tolist()
    assert ai.get.fitness_history(adata).empty
