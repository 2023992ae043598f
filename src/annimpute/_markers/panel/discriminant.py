"""A linear discriminant on ranks, with shrunken differences and correlations. Matrices are samples × genes.

The constants were chosen by cross-validation on the data sets of `benchmarks/markers.py`, with other folds.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import logsumexp, ndtri

from annimpute._core.arrays import Floats, Indices, compute_column_means, compute_quantiles, require_shapes
from annimpute._core.threads import Pool
from annimpute._differential.rank_tests.wilcoxon import compute_rank_sum_tests

_KNOT_LEVELS = (np.arange(15) + 0.5) / 15
# The selection bias of the best of many genes is this fraction of the largest z-score expected by chance.
_SELECTION_BIAS_FRACTION = 0.8
_MIN_SHRINKAGE_FACTOR = 0.2
# The prior is this power of the correlations, which keeps only those of near duplicates, such as two probes.
_PRIOR_CORRELATION_POWER = 15
_PRIOR_SAMPLE_COUNT = 60


@dataclass(frozen=True)
class Discriminant:
    knots: Floats
    """Genes × quantiles, which map a value to a rank between 0 and 1."""
    sds: Floats = field(metadata={"alias": "spreads"})
    """The within-class standard deviations of the ranks."""
    midpoints: Floats = field(metadata={"alias": "middles"})
    """Class pairs × genes, like `differences`, which are in units of `sds`."""
    differences: Floats
    correlations: Floats
    n_classes: int

    def __post_init__(self) -> None:
        n_genes, n_pairs = len(self.knots), self.n_classes * (self.n_classes - 1) // 2
        require_shapes(self, knots=(n_genes, len(_KNOT_LEVELS)), sds=(n_genes,), midpoints=(n_pairs, n_genes))
        require_shapes(self, differences=(n_pairs, n_genes), correlations=(n_genes, n_genes))

    @classmethod
    def fit(cls, values: Floats, codes: Indices, n_classes: int, n_candidates: int, pool: Pool) -> Self:
        """The genes of `values` were selected as the best of `n_candidates`."""
        knots = np.nan_to_num(compute_quantiles(values.T.astype(float), _KNOT_LEVELS).T)
        ranks = _interpolate_ranks(values, knots)
        class_ranks = [ranks[codes == code] for code in range(n_classes)]
        means = np.array([compute_column_means(block) for block in class_ranks])
        counts = np.array([np.count_nonzero(~np.isnan(block), axis=0) for block in class_ranks])
        residuals = np.nan_to_num(ranks - means[codes])
        # One pseudo-sample keeps the variance positive for a gene whose classes do not overlap.
        sums_of_squares = (residuals**2).sum(axis=0) + 1 / 48
        sds = np.sqrt(sums_of_squares / np.maximum(counts.sum(axis=0) - n_classes + 1, 1))
        normalized = residuals / np.sqrt(sums_of_squares)
        empirical = normalized.T @ normalized
        weight = len(codes) / (len(codes) + _PRIOR_SAMPLE_COUNT)
        correlations = weight * empirical + (1 - weight) * empirical**_PRIOR_CORRELATION_POWER
        np.fill_diagonal(correlations, 1)

        selection_bias = _SELECTION_BIAS_FRACTION * np.sqrt(2 * np.log(n_candidates))
        first, second = np.triu_indices(n_classes, 1)
        differences = []
        for pair in np.column_stack([first, second]):
            in_pair = np.isin(codes, pair)
            sides = (codes[in_pair] == pair[0]).astype(int)
            effects = compute_rank_sum_tests(values[in_pair], sides, [1], "two-sided", False, pool)[0].effect
            n_first, n_second = np.maximum(counts[pair], 1)
            aucs = 0.5 + np.nan_to_num(effects) / 2 * (1 - 1 / (n_first + n_second))
            distances = np.sqrt(2) * ndtri(aucs)  # Two normal classes at this distance have that AUC.
            z = abs(distances) / np.sqrt(1 / n_first + 1 / n_second)
            differences.append(distances * np.maximum(1 - selection_bias / (z + 1e-9), _MIN_SHRINKAGE_FACTOR))
        midpoints = np.nan_to_num((means[first] + means[second]) / 2)
        return cls(knots, sds, midpoints, np.array(differences), correlations, n_classes)

    def select_genes(self, genes: Indices) -> Discriminant:
        knots, sds = self.knots[genes], self.sds[genes]
        midpoints, differences = self.midpoints[:, genes], self.differences[:, genes]
        correlations = self.correlations[np.ix_(genes, genes)]
        return Discriminant(knots, sds, midpoints, differences, correlations, self.n_classes)

    def predict_probabilities(self, values: Floats) -> Floats:
        """Samples × classes, under equal priors. Each sample is classified from its measured genes."""
        ranks = _interpolate_ranks(values, self.knots)
        first, second = np.triu_indices(self.n_classes, 1)
        log_odds_against = np.zeros((len(values), self.n_classes, self.n_classes))
        patterns, pattern_indices = np.unique(~np.isnan(ranks), axis=0, return_inverse=True)
        for index, genes in enumerate(patterns):
            rows = np.flatnonzero(pattern_indices.ravel() == index)
            weights = np.linalg.solve(self.correlations[np.ix_(genes, genes)], self.differences[:, genes].T).T
            z_scores = (ranks[np.ix_(rows, genes)][:, None] - self.midpoints[:, genes]) / self.sds[genes]
            log_odds = (z_scores * weights).sum(axis=2)
            log_odds_against[rows[:, None], first, second] = -log_odds
            log_odds_against[rows[:, None], second, first] = log_odds
        log_scores = -logsumexp(log_odds_against, axis=2)
        return np.exp(log_scores - logsumexp(log_scores, axis=1, keepdims=True))


def _interpolate_ranks(values: Floats, knots: Floats) -> Floats:
    """Both directions are averaged, so that a value on a run of equal knots gets their midrank."""
    genes = list(zip(values.T, knots, strict=True))
    ascending = [np.interp(column, row, _KNOT_LEVELS) for column, row in genes]
    descending = [np.interp(-column, -row[::-1], _KNOT_LEVELS[::-1]) for column, row in genes]
    return (np.transpose(ascending) + np.transpose(descending)) / 2
