"""kNN learners on bootstrap samples of the genes, averaged or put to a vote.

A bag holds each gene some number of times, so its k nearest are the head of the one sorted list of all
genes, taken with those counts. One search therefore serves every bag.
"""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Le

from annimpute._core.arrays import Floats, Indices
from annimpute._core.bins import assign_quantile_bins
from annimpute._core.citations import BAGGING, TROYANSKAYA
from annimpute._core.compiled import compile_kernel
from annimpute._core.options import Count, Fraction
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._neighbors.knn import compute_weights
from annimpute.impute._neighbors.search import Neighbors, find_neighbors


def draw_bags(rng: np.random.Generator, n_genes: int, n_bags: int) -> Floats:
    """Return a genes × bags matrix of how often each gene was drawn."""
    counts = [np.bincount(rng.integers(n_genes, size=n_genes), minlength=n_genes) for _ in range(n_bags)]
    return np.array(np.transpose(counts), dtype=np.float32, order="C")


@declare_method("from many kNN learners, each on a bootstrap sample of the {kind}s", BAGGING, TROYANSKAYA)
def bagged_knn(
    task: Task,
    *,
    k: Count = 15,
    n_bags: Annotated[Count, Le(1000)] = 50,
    combine: Literal["mean", "vote"] = "mean",
    bins: Annotated[Count, Le(1000)] = 10,
    weights: Literal["distance", "uniform"] = "distance",
    min_overlap: Fraction = 0.5,
) -> Estimate:
    """Impute each missing value from many kNN learners, each on a bootstrap sample of the genes.

    Parameters
    ----------
    k
        The number of neighbours of each learner.
    n_bags
        The number of learners.
    combine
        Average the learners' predictions, or let each vote for one of the sample's equal-frequency bins and
        take the median of the winning bin.
    bins
        The number of bins to vote on.
    weights
        Weight neighbours by inverse distance, or equally.
    min_overlap
        The fraction of the gene's measured samples that a neighbour must share.
    """
    values, samples = task.values, task.cells[1]
    bags = draw_bags(task.rng, len(values), n_bags)
    imputed = np.empty(len(samples))
    if combine == "vote":
        bin_codes = assign_quantile_bins(values, bins)
        medians = _compute_bin_medians(values, bin_codes)

    def impute_block(block: Neighbors) -> None:
        queries, donors, distances = block
        columns, donor_weights = samples[queries], compute_weights(distances, weights)
        if combine == "mean":
            imputed[queries] = _average_bags(donors, donor_weights, values[donors, columns[:, None]], bags, k)
        else:
            donor_bins = bin_codes[donors, columns[:, None]]
            winners = _vote_on_bins(donors, donor_weights, donor_bins, len(medians), bags, k)
            imputed[queries] = np.where(winners < 0, np.nan, medians[winners, columns])

    # With this many neighbours, a bag has fewer than k donors with a probability under 1e-4.
    n_neighbors = int(k + 4 * np.sqrt(k) + 7)
    find_neighbors(values, task.cells, n_neighbors, impute_block, task.pool, min_overlap)
    return Estimate(imputed)


def _compute_bin_medians(values: Floats, bin_codes: Indices) -> Floats:
    medians = np.full((bin_codes.max() + 1, values.shape[1]), np.nan)
    for sample, (column, codes) in enumerate(zip(values.T, bin_codes.T, strict=True)):
        for code in np.unique(codes[codes >= 0]):
            medians[code, sample] = np.median(column[codes == code])
    return medians


@compile_kernel
def _accumulate_donors(
    donors: Indices, weights: Floats, values: Floats, rows: Indices, bags: Floats, k: int, sums: Floats
) -> Floats:
    """Add each weighted value to its row of `sums`, for the bags in whose k nearest it is. Return the weight sums."""
    n_bags = bags.shape[1]
    remaining, totals = np.full(n_bags, float(k)), np.zeros(n_bags)
    sums[:] = 0
    for index, donor in enumerate(donors):
        if donor < 0:
            break
        row, weight, value = sums[rows[index]], weights[index], values[index]
        for bag in range(n_bags):
            count = bags[donor, bag] if bags[donor, bag] < remaining[bag] else remaining[bag]
            remaining[bag] -= count
            totals[bag] += count * weight
            row[bag] += count * weight * value
    return totals


@compile_kernel
def _average_bags(donors: Indices, weights: Floats, values: Floats, bags: Floats, k: int) -> Floats:
    imputed = np.empty(len(donors))
    sums, first_row = np.empty((1, bags.shape[1])), np.zeros(donors.shape[1], np.int64)
    for query in range(len(donors)):
        totals = _accumulate_donors(donors[query], weights[query], values[query], first_row, bags, k, sums)
        total, n_learners = 0.0, 0.0
        for bag in range(len(totals)):
            total += sums[0, bag] / totals[bag] if totals[bag] > 0 else 0.0
            n_learners += totals[bag] > 0
        imputed[query] = total / n_learners
    return imputed


@compile_kernel
def _vote_on_bins(
    donors: Indices, weights: Floats, codes: Indices, n_bins: int, bags: Floats, k: int
) -> Indices:
    winners = np.full(len(donors), -1)
    sums, ones = np.empty((n_bins, bags.shape[1])), np.ones(donors.shape[1])
    for query in range(len(donors)):
        totals = _accumulate_donors(donors[query], weights[query], ones, codes[query], bags, k, sums)
        votes = np.zeros(n_bins)
        for bag in range(len(totals)):
            if totals[bag] > 0:
                votes[np.argmax(sums[:, bag])] += 1
                winners[query] = np.argmax(votes)
    return winners
