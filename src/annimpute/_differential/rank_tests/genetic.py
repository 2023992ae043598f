"""The genetic algorithm of Saha et al. 2016, which ranks the genes that passed the Wilcoxon filter.

A chromosome is a gene's values in one class. It evolves, while the gene's values in the other class stay
fixed, and it is the fitter the less the two profiles rise and fall together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices


@dataclass(frozen=True)
class GeneticSettings:
    alpha: float
    population: int
    generations: int
    elite: float
    crossover: float
    mutation: float
    decay: float
    seed: int


class Evolution(NamedTuple):
    order: Indices
    """The genes, fittest first."""
    fitness: Floats
    """For each gene, that of its best chromosome in the last generation that had one."""
    history: Floats
    """For each generation from 0: the best fitness, the mean, and the number of surviving genes."""


def compute_grade(first: Floats, second: Floats) -> Floats:
    """The fuzzy membership grade: the fraction of consecutive differences that have the same sign."""
    return (np.sign(np.diff(first)) == np.sign(np.diff(second))).mean(axis=-1)


def compute_fitness(chromosomes: Floats, references: Floats) -> Floats:
    """1 / grade. A grade of 0 counts as half a match, which keeps it finite and still the fittest."""
    return 1 / np.maximum(compute_grade(chromosomes, references), 0.5 / (chromosomes.shape[1] - 1))


def evolve_population(
    profiles: Floats, references: Floats, settings: GeneticSettings, rng: np.random.Generator
) -> Evolution:
    """Rank genes × samples profiles without missing values. Equally fit genes keep the order in which they came."""
    length = min(profiles.shape[1], references.shape[1])
    chromosomes, references = np.array(profiles[:, :length], dtype=float), references[:, :length]
    bounds = chromosomes.min(axis=0), chromosomes.max(axis=0)
    size = len(chromosomes)
    elite_count = int(np.ceil(round(settings.elite * size, 9)))
    genes = np.arange(size)
    last_generation, last_fitness, history = np.zeros(size), np.zeros(size), []
    for generation in range(settings.generations + 1):
        scores = compute_fitness(chromosomes, references[genes])
        last_generation[genes], last_fitness[genes] = generation, 0
        np.maximum.at(last_fitness, genes, scores)
        history.append((scores.max(), scores.mean(), len(set(genes))))
        if generation == settings.generations:
            break
        elite = np.lexsort((genes, -scores))[:elite_count]
        parents = np.concatenate([elite, select_by_roulette(scores, size - elite_count, rng)])
        chromosomes, genes = chromosomes[parents], genes[parents]
        cross_chromosomes(chromosomes[elite_count:], settings.crossover, rng)
        step_exponent = (1 - generation / settings.generations) ** settings.decay
        mutate_chromosomes(chromosomes[elite_count:], bounds, settings.mutation, step_exponent, rng)
    return Evolution(np.lexsort((-last_fitness, -last_generation)), last_fitness, np.array(history))


def select_by_roulette(scores: Floats, count: int, rng: np.random.Generator) -> Indices:
    return rng.choice(len(scores), count, p=scores / scores.sum())


def cross_chromosomes(chromosomes: Floats, probability: float, rng: np.random.Generator) -> None:
    """Single-point crossover, in place.

    The shorter ends are swapped, so that each row, and with it the gene's name, goes to the child that has
    most of its values.
    """
    size, length = chromosomes.shape
    selected = np.flatnonzero(rng.random(size) < probability)
    first, second = selected[: len(selected) // 2 * 2].reshape(-1, 2).T
    points = rng.integers(1, length, (len(first), 1))
    swapped = (np.arange(length) < points) == (2 * points < length)
    first_rows, second_rows = chromosomes[first], chromosomes[second]
    chromosomes[first], chromosomes[second] = (
        np.where(swapped, second_rows, first_rows),
        np.where(swapped, first_rows, second_rows),
    )


def mutate_chromosomes(
    chromosomes: Floats,
    bounds: tuple[Floats, Floats],
    probability: float,
    step_exponent: float,
    rng: np.random.Generator,
) -> None:
    """Michalewicz's non-uniform mutation, in place: one value goes 1 − r^step_exponent of the way to a bound."""
    rows = np.flatnonzero(rng.random(len(chromosomes)) < probability)
    sites = rng.integers(chromosomes.shape[1], size=len(rows))
    limits = np.where(rng.random(len(rows)) < 0.5, bounds[0][sites], bounds[1][sites])
    chromosomes[rows, sites] += (limits - chromosomes[rows, sites]) * (
        1 - rng.random(len(rows)) ** step_exponent
    )
