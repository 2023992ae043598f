"""The test methods `wilcoxon`, and `wrst_ga`, which reorders its result with a genetic algorithm."""

import math
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Ge

from annimpute._core.arrays import Floats, Indices
from annimpute._core.messages import format_option
from annimpute._core.options import Fraction, NonNegative, resolve_seed
from annimpute._core.scale import Scale, estimate_noise_floor
from annimpute._core.warnings import DesignWarning, ExclusionWarning, FallbackWarning, ignore_warnings, warn
from annimpute._differential.config import Alternative
from annimpute._differential.design import Design
from annimpute._differential.inputs import to_effect_scale
from annimpute._differential.method import (
    DifferentialResult,
    TestTask,
    adjust_p_values,
    compute_imputed_fractions,
)
from annimpute._differential.rank_tests import genetic, wilcoxon

type Sides = tuple[Indices, Indices]

# If no p-value can be smaller, two fifths of the genes would need it to pass an adjusted 0.05.
_MAX_USEFUL_P_VALUE = 0.02


def rank_wilcoxon(task: TestTask, *, exact: bool = True) -> DifferentialResult:
    """The rank-sum test, or the signed-rank test in a paired design.

    Parameters
    ----------
    exact
        Give exact p-values where R does: under 50 values a side and no ties. Otherwise they are normal.
    """
    matrix, design = task.matrix, task.design
    values = np.ascontiguousarray(matrix.values, np.float32 if matrix.values.itemsize <= 4 else float)
    sides = [design.find_sides(code) for code in design.tested_codes]
    results = _compute_tests(values, task, sides, exact)
    effects = to_effect_scale(values, matrix.scale) if matrix.scale.is_fraction else values

    def build_table(index: int) -> pd.DataFrame:
        tests, samples = results[index], sides[index]
        partners = samples if design.subjects is None else samples[::-1]
        sums, counts = zip(
            *map(wilcoxon.sum_paired_values, [effects] * 2, samples, partners, strict=True), strict=True
        )
        with np.errstate(invalid="ignore"):  # A side without values gives NaN.
            change = _compute_fold_change(np.divide(sums, counts), values, matrix.scale)
        columns = {
            "score": tests.score,
            "p_value": tests.p_value,
            "p_adjusted": adjust_p_values(tests.p_value),
        }
        columns |= {"effect": tests.effect, "log_fold_change": change}
        columns |= {"n_group": counts[0], "n_reference": counts[1]}
        tie_breakers = [
            wilcoxon.orient_to_lower_tail(size, task.alternative) for size in (change, tests.effect)
        ]
        table = pd.DataFrame(columns | compute_imputed_fractions(matrix.imputed_mask, samples), copy=False)
        return table.take(np.lexsort((*tie_breakers, tests.sort_key)))

    tables = task.pool.map(build_table, range(len(sides)))
    return DifferentialResult(dict(zip(design.contrast_weights, tables, strict=True)), {})


def rank_wrst_ga(
    task: TestTask,
    *,
    exact: bool = True,
    alpha: Fraction = 0.05,
    population: Annotated[int, Ge(2)] = 50,
    generations: Annotated[int, Ge(0)] = 100,
    elite: Fraction = 0.1,
    crossover: Fraction = 0.8,
    mutation: Fraction = 0.1,
    decay: NonNegative = 2.0,
) -> DifferentialResult:
    """`wilcoxon`, with its best genes reordered by the genetic algorithm of Saha et al. 2016.

    Parameters
    ----------
    alpha
        Only genes with a p-value below this can enter the population.
    population
        The maximum number of genes that enter.
    generations
        The number of generations. 0 ranks the real profiles by their fitness.
    elite
        The fraction of chromosomes that pass to the next generation unchanged.
    crossover
        A chromosome's probability of crossover.
    mutation
        A chromosome's probability of a mutation.
    decay
        How quickly mutations shrink over the generations (the paper's b).
    """
    seed, tables, histories = resolve_seed(task.rng), rank_wilcoxon(task, exact=exact).tables, []
    settings = genetic.GeneticSettings(
        alpha, population, generations, elite, crossover, mutation, decay, seed
    )
    for name, sides in zip(tables, _find_sides_quietly(task.design), strict=True):
        tables[name], history = _reorder_by_fitness(tables[name], task.matrix.values, sides, settings)
        histories.append(history.assign(group=name))
    return DifferentialResult(tables, {"seed": seed}, histories)


def check_power(design: Design, alternative: Alternative) -> None:
    tested, reference = max((tuple(map(len, sides)) for sides in _find_sides_quietly(design)), key=min)
    ordering_count = math.comb(tested + reference, tested) if design.subjects is None else 2**tested
    min_p_value = (2 if alternative == "two-sided" else 1) / ordering_count
    if min_p_value >= _MAX_USEFUL_P_VALUE:
        summary = f"With {tested} against {reference} samples, no exact Wilcoxon p-value is under {min_p_value:.2g}."
        warn(DesignWarning, summary, f"Use {format_option('method', 'auto')}.")


def _find_sides_quietly(design: Design) -> list[Sides]:
    with ignore_warnings(ExclusionWarning):  # The test has reported the unpaired samples.
        return [design.find_sides(code) for code in design.tested_codes]


def _compute_tests(
    values: Floats, task: TestTask, sides: list[Sides], exact: bool
) -> list[wilcoxon.RankTests]:
    design, settings = task.design, (task.alternative, exact, task.pool)

    def compute_rank_sums(samples: Sides, codes: list[int]) -> list[wilcoxon.RankTests]:
        indices = np.concatenate(samples)
        rows = slice(None) if len(indices) == len(values) else indices  # A slice avoids a copy.
        return wilcoxon.compute_rank_sum_tests(values[rows], design.codes[rows], codes, *settings)

    if design.subjects is not None:
        differences = (
            np.subtract(values[tested], values[reference], dtype=float) for tested, reference in sides
        )
        return [wilcoxon.compute_signed_rank_tests(difference, *settings) for difference in differences]
    if design.reference is None:
        return compute_rank_sums(sides[0], design.tested_codes)
    return [compute_rank_sums(pair, [code])[0] for pair, code in zip(sides, design.tested_codes, strict=True)]


def _compute_fold_change(means: Floats, values: Floats, scale: Scale) -> Floats:
    """In log2. Unlogged means that are not both positive are raised until the lower is at the noise floor."""
    if not scale.needs_log:
        return (means[0] - means[1]) * (np.log2(scale.base) if scale.logged else 1)
    lower = means.min(axis=0)
    raised = (
        means + np.where(lower <= 0, estimate_noise_floor(values) - lower, 0) if (lower <= 0).any() else means
    )
    return np.where(
        scale.find_signed_features(values), means[0] - means[1], np.log2(raised[0]) - np.log2(raised[1])
    )


def _reorder_by_fitness(
    table: pd.DataFrame, values: Floats, sides: Sides, settings: genetic.GeneticSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with its significant genes in the genetic algorithm's order, and the fitness history."""
    if min(map(len, sides)) < 2:
        raise ValueError("wrst_ga needs two samples or more in each class. Use method='wilcoxon'.")
    size = min(settings.population, int((table["p_value"] < settings.alpha).sum()))
    order, fitness = np.arange(len(table)), np.full(len(table), np.nan)
    history: Floats = np.empty((0, 3))
    if size == 0:
        warn(
            FallbackWarning,
            f"No gene has a p-value below alpha={settings.alpha}, so wrst_ga kept Wilcoxon's order.",
        )
    else:
        profiles = (values[np.ix_(samples, table.index[:size])].T for samples in sides)
        tested, reference = (
            np.where(np.isnan(side), np.nanmedian(side, axis=1, keepdims=True), side) for side in profiles
        )
        rng = np.random.default_rng(settings.seed)
        order[:size], fitness[:size], history = genetic.evolve_population(tested, reference, settings, rng)
    generations = pd.DataFrame(history, columns=["best", "mean", "n_genes"]).astype({"n_genes": int})
    reordered = table.assign(wilcoxon_rank=np.arange(1, len(table) + 1), fitness=fitness).take(order)
    return reordered, generations.reset_index(names="generation")
