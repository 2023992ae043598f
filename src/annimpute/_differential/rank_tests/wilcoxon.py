"""Wilcoxon's rank-sum and signed-rank tests, for every gene at once, over its measured values.

The p-values follow the rules of R 4.5's `wilcox.test`: exact when there are under 50 values a side and no
ties, and otherwise normal, corrected for ties and for continuity.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from annimpute._core.arrays import Floats, Indices, Mask, split_range
from annimpute._core.compiled import compile_kernel
from annimpute._core.threads import Pool
from annimpute._differential.config import Alternative

EXACT_SIZE_LIMIT = 50
_CELLS_PER_BLOCK = 100_000


class RankTests(NamedTuple):
    """One entry for each gene. A gene that cannot be tested has a score of 0 and NaN elsewhere."""

    score: Floats
    p_value: Floats
    effect: Floats
    """The rank-biserial correlation, from -1 to 1."""
    sort_key: Floats
    """The p-value, or the one that the statistic would have without ties if that is larger."""


def compute_rank_sum_tests(
    values: Floats, codes: Indices, groups: list[int], alternative: Alternative, exact: bool, pool: Pool
) -> list[RankTests]:
    """Test each of `groups` against all other samples of a samples × genes matrix. Genes are sorted once."""
    sums, counts, ties = _sum_ranks(values, np.broadcast_to(codes[:, None], values.shape), pool)
    total = counts.sum(axis=0)
    results = []
    for group in groups:
        tested_count, reference_count = counts[group], total - counts[group]
        u_statistic = sums[group] - tested_count * (tested_count + 1) / 2
        pair_count = tested_count * reference_count
        variance = pair_count / 12 * (total + 1)
        tie_correction = pair_count / 12 * (ties / np.maximum(total * (total - 1), 1))
        sizes = np.sort([tested_count, reference_count], axis=0)
        null = _NullDistribution(
            pair_count, variance, exact & (sizes[1] < EXACT_SIZE_LIMIT), sizes, _compute_rank_sum_pmf
        )
        results.append(_compute_p_values(u_statistic, null, ties > 0, tie_correction, alternative))
    return results


def compute_signed_rank_tests(
    differences: Floats, alternative: Alternative, exact: bool, pool: Pool
) -> RankTests:
    """Test pairs × genes differences. Zeros are excluded."""
    zero = differences == 0
    sums, counts, ties = _sum_ranks(np.where(zero, np.nan, abs(differences)), (differences < 0) * 1, pool)
    n = counts.sum(axis=0)
    variance = n * (n + 1) * (2 * n + 1) / 24
    null = _NullDistribution(
        n * (n + 1) / 2, variance, exact & (n < EXACT_SIZE_LIMIT), n[None], _compute_signed_rank_pmf
    )
    return _compute_p_values(sums[0], null, (ties > 0) | zero.any(axis=0), ties / 48, alternative)


def orient_to_lower_tail(excess: Floats, alternative: Alternative) -> Floats:
    """`excess`, with the sign that makes evidence for the alternative negative."""
    return {"less": excess, "greater": -excess, "two-sided": -abs(excess)}[alternative]


class _NullDistribution(NamedTuple):
    """A statistic without ties: symmetric between 0 and `maximum`, and distributed as `compute_pmf(*sizes)`."""

    maximum: Floats
    variance: Floats
    exact: Mask
    sizes: Floats
    compute_pmf: Callable[..., Floats]


def _compute_p_values(
    statistic: Floats, null: _NullDistribution, tied: Mask, tie_correction: Floats, alternative: Alternative
) -> RankTests:
    excess, variance = statistic - null.maximum / 2, null.variance - tie_correction
    testable = variance > 1e-12 * null.variance
    sd, untied_sd = np.sqrt(np.where(testable, [variance, null.variance], np.nan))
    oriented = orient_to_lower_tail(excess, alternative)
    untied_tail = ndtr((oriented + 0.5) / untied_sd)
    genes = np.flatnonzero(null.exact & testable)
    size_keys = np.ravel_multi_index(
        tuple(null.sizes[:, genes].astype(int)), (EXACT_SIZE_LIMIT,) * len(null.sizes)
    )
    for size_key in np.unique(size_keys):
        same_size = genes[size_keys == size_key]
        cumulative = np.cumsum(null.compute_pmf(*map(int, null.sizes[:, same_size[0]])))
        untied_tail[same_size] = cumulative[
            np.ceil(oriented[same_size] + null.maximum[same_size] / 2).astype(int)
        ]
    tail = untied_tail.copy()
    tail[tied] = ndtr((oriented[tied] + 0.5) / sd[tied])
    p_value, sort_key = np.minimum(
        (2 if alternative == "two-sided" else 1) * np.array([tail, untied_tail]), 1
    )
    effect = 2 * excess / np.where(null.maximum > 0, null.maximum, np.nan)
    return RankTests(np.nan_to_num(excess / sd), p_value, effect, np.maximum(p_value, sort_key))


@functools.cache
def _compute_rank_sum_pmf(smaller: int, larger: int) -> Floats:
    """The distribution of U. The highest value exceeds all of the other side, or adds nothing."""
    if smaller == 0:
        return np.ones(1)
    pmf = np.zeros(smaller * larger + 1)
    pmf[larger:] = smaller * _compute_rank_sum_pmf(smaller - 1, larger)
    pmf[: smaller * (larger - 1) + 1] += larger * _compute_rank_sum_pmf(*sorted([smaller, larger - 1]))
    return pmf / (smaller + larger)


@functools.cache
def _compute_signed_rank_pmf(n: int) -> Floats:
    """The distribution of the sum of positive ranks. Rank n is positive with probability 1/2."""
    if n == 0:
        return np.ones(1)
    previous = _compute_signed_rank_pmf(n - 1)
    return (np.pad(previous, (0, n)) + np.pad(previous, (n, 0))) / 2


def _sum_ranks(values: Floats, codes: Indices, pool: Pool) -> tuple[Floats, Floats, Floats]:
    """For each code and gene, the sum of mid-ranks and the count; for each gene, Σ t³ − t over its ties."""
    n_samples, n_genes = values.shape
    sums, counts = np.zeros((2, n_genes, max(2, codes[:, 0].max() + 1)))
    ties = np.zeros(n_genes)
    index_mask = (1 << n_samples.bit_length()) - 1

    def rank_block(genes: slice) -> None:
        block = np.array(values[:, genes].T, dtype=float, order="C")
        keys = _encode_sort_keys(block.view(np.int64), index_mask)
        keys.sort(axis=1)
        _add_ranks(block, keys, index_mask, codes[:, genes].T, sums[genes], counts[genes], ties[genes])

    pool.map(rank_block, split_range(n_genes, _CELLS_PER_BLOCK // n_samples), "ranks")
    return sums.T, counts.T, ties


@compile_kernel
def _encode_sort_keys(bits: Indices, index_mask: int) -> Indices:
    """Integers that sort as the floats do, except that the last bits hold the sample's index.

    Sorting these is three times as fast as `argsort`. NaN, whatever its sign, ends up at one end.
    """
    keys = np.empty_like(bits)
    for gene in range(bits.shape[0]):
        for sample in range(bits.shape[1]):
            size = bits[gene, sample] & 0x7FFF_FFFF_FFFF_FFFF
            keys[gene, sample] = (-size if bits[gene, sample] < 0 else size) & ~index_mask | sample
    return keys


@compile_kernel
def _add_ranks(
    values: Floats, keys: Indices, index_mask: int, codes: Indices, sums: Floats, counts: Floats, ties: Floats
) -> None:
    n_genes, n_samples = values.shape
    sorted_values, sorted_codes = np.empty(n_samples), np.empty(n_samples, np.uint32)
    for gene in range(n_genes):
        n, highest, tied = 0, -np.inf, False
        for index in range(n_samples):
            sample = np.uint64(keys[gene, index] & index_mask)
            value, position = values[gene, sample], n
            if value > highest:
                highest = value
            elif np.isnan(value):
                continue
            else:  # A tie, or values so close that the index has put them out of order.
                tied = True
                while position > 0 and sorted_values[position - 1] > value:
                    sorted_values[position], sorted_codes[position] = (
                        sorted_values[position - 1],
                        sorted_codes[position - 1],
                    )
                    position -= 1
            sorted_values[np.uint64(position)], sorted_codes[np.uint64(position)] = value, codes[gene, sample]
            n += 1
        for position in range(n):
            sums[gene, sorted_codes[position]] += position + 1
            counts[gene, sorted_codes[position]] += 1
        start = 0
        for stop in range(1, n + 1 if tied else 0):
            if stop < n and sorted_values[stop] == sorted_values[start]:
                continue
            if stop - start > 1:
                for position in range(start, stop):
                    sums[gene, sorted_codes[position]] += (start + stop - 1) / 2 - position
                ties[gene] += float(stop - start) ** 3 - (stop - start)
            start = stop


@compile_kernel
def sum_paired_values(values: Floats, samples: Indices, partners: Indices) -> tuple[Floats, Indices]:
    """Each gene's sum and count over `samples`, where both the sample and its partner have a value."""
    sums, counts = np.zeros(values.shape[1]), np.zeros(values.shape[1], np.int64)
    for index in range(len(samples)):
        sample_values, partner_values = values[samples[index]], values[partners[index]]
        for gene in range(len(sums)):
            usable = not (np.isnan(sample_values[gene]) | np.isnan(partner_values[gene]))
            sums[gene] += sample_values[gene] if usable else 0
            counts[gene] += usable
    return sums, counts
