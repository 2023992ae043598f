"""A genetic algorithm that searches for the gene set with which a linear discriminant best separates the classes."""

import math
from typing import NamedTuple

import numpy as np

from annimpute._core import cholesky
from annimpute._core.arrays import Floats, Indices
from annimpute._core.compiled import compile_kernel

_POPULATION_SIZE, _N_GENERATIONS, _N_ELITE, _N_REFINED = 100, 40, 4, 4


class Separation(NamedTuple):
    """The statistics of the shortlisted genes, in units of their within-class standard deviations."""

    differences: Floats
    """Class pairs × genes."""
    correlations: Floats

    def compute_fitness(self, gene_sets: Indices) -> Floats:
        """The negative log of the error rate of normal classes, averaged over the class pairs."""
        return _compute_fitness(self.differences, self.correlations, np.ascontiguousarray(gene_sets))


def search_gene_set(separation: Separation, size: int, rng: np.random.Generator) -> Indices:
    """The fittest set of `size` genes that the search finds, in the order of the shortlist."""
    n_genes = len(separation.correlations)
    if size >= n_genes:
        return np.arange(n_genes)
    population: Indices = np.argsort(rng.random((_POPULATION_SIZE, n_genes)))[:, :size]
    population[0] = np.arange(size)  # One set starts as the top of the shortlist.
    for _ in range(_N_GENERATIONS):
        population = _sort_by_fitness(separation, population)
        # The population is sorted, so the lower index wins each binary tournament.
        winners = rng.integers(len(population), size=(2, 2, _POPULATION_SIZE - _N_ELITE)).min(axis=0)
        population = np.vstack([population[:_N_ELITE], _create_offspring(population[winners], n_genes, rng)])
    fittest = _sort_by_fitness(separation, population)[:_N_REFINED]
    return _sort_by_fitness(separation, np.array([_refine_by_swaps(separation, row) for row in fittest]))[0]


def _sort_by_fitness(separation: Separation, gene_sets: Indices) -> Indices:
    """The fittest set comes first. Duplicates are dropped, which keeps the population diverse."""
    gene_sets = np.sort(gene_sets, axis=1)
    return gene_sets[np.unique(-separation.compute_fitness(gene_sets), return_index=True)[1]]


def _create_offspring(parents: Indices, n_genes: int, rng: np.random.Generator) -> Indices:
    """A child inherits the genes of both parents first, then those of either. Mutations add or drop a gene."""
    _, n_children, size = parents.shape
    children = np.arange(n_children)
    priorities = rng.random((n_children, n_genes))
    for parent in parents:
        priorities[children[:, None], parent] += 1
    added_genes = rng.integers(n_genes, size=n_children)
    priorities[children, added_genes] += 3 * rng.integers(2, size=n_children)
    dropped_genes = parents[0, children, rng.integers(size, size=n_children)]
    priorities[children, dropped_genes] *= rng.integers(2, size=n_children)
    return np.argpartition(-priorities, size - 1)[:, :size]


def _refine_by_swaps(separation: Separation, genes: Indices) -> Indices:
    """Apply the best swap of one gene, until no swap raises the fitness."""
    while True:
        unused = np.setdiff1d(np.arange(len(separation.correlations)), genes)
        gene_sets = np.tile(genes, (1 + len(genes) * len(unused), 1))
        swapped_columns = np.repeat(np.arange(len(genes)), len(unused))
        gene_sets[np.arange(1, len(gene_sets)), swapped_columns] = np.tile(unused, len(genes))
        fitness = separation.compute_fitness(gene_sets)
        if fitness.max() < fitness[0] + 1e-9:
            return genes
        genes = gene_sets[fitness.argmax()]


@compile_kernel
def _compute_fitness(differences: Floats, correlations: Floats, gene_sets: Indices) -> Floats:
    size = gene_sets.shape[1]
    factor, weights, fitness = np.empty((size, size)), np.empty(size), np.empty(len(gene_sets))
    for index, genes in enumerate(gene_sets):
        for row in range(size):
            for column in range(row + 1):
                factor[row, column] = correlations[genes[row], genes[column]]
        cholesky.factorize_in_place(factor, size)
        error_sum = 0.0
        for pair_differences in differences:
            for row in range(size):
                weights[row] = pair_differences[genes[row]]
            cholesky.solve_in_place(factor, size, weights)
            squared_distance = 0.0
            for row in range(size):
                squared_distance += weights[row] * pair_differences[genes[row]]
            error_sum += math.erfc(math.sqrt(max(squared_distance, 0) / 8)) / 2
        fitness[index] = -math.log(error_sum / len(differences) + 1e-300)
    return fitness
