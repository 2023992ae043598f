"""The posterior of each gene's log fold change: a t distribution from its values, reweighted by its missingness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from annimpute._core.arrays import Floats, Mask, find_nonempty_axes, subsample_indices, take_submatrix
from annimpute._core.missingness.batches import NO_BATCH
from annimpute._core.missingness.model import Missingness
from annimpute._core.scale import Scale

_POSITIVE_EDGES = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.4, 2, 2.8, 4, 6, 9, np.inf])
_OUTER_EDGE = 15  # Replaces infinity where a bin needs a width.
_UNMEASURED_PRIOR = 0, 2, 3  # The t distribution of a change that no measured value bears on.
_LIKELIHOOD_POWER = 0.75  # Real missing values depend on each other more than the model assumes.
_NEGLIGIBLE_CHANGE = 0.35  # In log2: about a quarter.
_EM_ITERATIONS, _FLAT_PRIOR_WEIGHT, _MAX_PRIOR_GENES = 50, 0.05, 10_000
_TAIL_PROBABILITY = 0.025


class Estimates(NamedTuple):
    """A t distribution for each gene. It is NaN where the measured values cannot estimate the change."""

    change: Floats
    standard_error: Floats
    df: Floats

    def select_genes(self, genes: slice | Mask) -> Estimates:
        return Estimates(*(parameter[genes] for parameter in self))


class ChangePosterior(NamedTuple):
    change: Floats
    ci_low: Floats
    ci_high: Floats
    lower_tails: Floats
    """Two rows: the probabilities that the change is under the threshold, and under its negative."""
    upper_tails: Floats
    """Two rows: the probabilities that it is over the negative threshold, and over the threshold."""

    @classmethod
    def from_estimates(cls, estimates: Estimates, threshold: float) -> Self:
        change, error, df = estimates
        distinct_df, df_index = np.unique(df, return_inverse=True)
        margin = error * stdtrit(distinct_df, 1 - _TAIL_PROBABILITY)[df_index]
        t = (np.array([[threshold], [-threshold]]) - change) / error
        smaller_tail = stdtr(df, -abs(t[: 2 if threshold else 1]))
        lower_tails = np.where(t < 0, smaller_tail, 1 - smaller_tail)
        upper_tails = np.where(t < 0, 1 - smaller_tail, smaller_tail)
        return cls(change, change - margin, change + margin, lower_tails, upper_tails[::-1])


class ChangeGrid:
    """Bins of log fold changes. The detection likelihood and the prior are constant within each."""

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self.edges = np.unique(np.r_[0, _POSITIVE_EDGES, -_POSITIVE_EDGES, threshold, -threshold])
        self.finite_edges = self.edges.clip(-_OUTER_EDGE - threshold, _OUTER_EDGE + threshold)
        self.centers = (self.finite_edges[1:] + self.finite_edges[:-1]) / 2

    def combine_evidence(self, estimates: Estimates, likelihoods: Floats) -> tuple[ChangePosterior, Floats]:
        """The posterior and the joint likelihood, from the genes × bins detection `likelihoods`, which peak at 1."""
        is_unmeasured = np.isnan(estimates.change + estimates.standard_error)
        is_informative = likelihoods.min(axis=1) < 1
        with_prior = Estimates(*np.where(is_unmeasured, np.c_[list(_UNMEASURED_PRIOR)], estimates))
        t = (self.edges - with_prior.change[:, None]) / with_prior.standard_error[:, None]
        # The distribution function, less 1 on the upper side, which keeps both tails exact.
        signed_tails = np.where(t < 0, 1, -1) * stdtr(with_prior.df[:, None], -abs(t))
        t_masses = np.maximum(np.diff(signed_tails) + np.diff(t >= 0), 1e-300)
        posterior = ChangePosterior.from_estimates(estimates, self.threshold)
        arrays: Any = (
            array[is_informative] for array in (signed_tails, t_masses, likelihoods, is_unmeasured)
        )
        reweighted = self._reweight_estimates(with_prior.select_genes(is_informative), *arrays)
        for statistic, update in zip(posterior, reweighted, strict=True):
            statistic[..., is_informative] = update
        joint = np.where(is_unmeasured[:, None], 1, t_masses / np.diff(self.finite_edges)) * likelihoods
        return posterior, joint / joint.max(axis=1, keepdims=True)

    def _reweight_estimates(
        self,
        estimates: Estimates,
        signed_tails: Floats,
        t_masses: Floats,
        likelihoods: Floats,
        is_unmeasured: Mask,
    ) -> ChangePosterior:
        masses = t_masses * likelihoods**_LIKELIHOOD_POWER
        masses /= masses.sum(axis=1, keepdims=True)
        cdf, survival = masses.cumsum(axis=1), masses[:, ::-1].cumsum(axis=1)[:, ::-1]

        def find_quantile(probability: Floats) -> Floats:
            bins = (cdf < probability[..., None]).sum(axis=1)
            cells = np.arange(len(masses)), bins
            fraction_of_bin = 1 - (cdf[cells] - probability) / masses[cells]
            tail = signed_tails[cells] + t_masses[cells] * fraction_of_bin
            tail -= tail > 0.5
            t = np.sign(tail) * stdtrit(estimates.df, abs(tail).clip(1e-300))
            return np.clip(
                estimates.change + estimates.standard_error * t, self.edges[bins], self.edges[bins + 1]
            )

        median, low, high = map(
            find_quantile, np.array([[0.5], [_TAIL_PROBABILITY], [1 - _TAIL_PROBABILITY]])
        )
        # Missing values alone set no upper limit, so there the estimate is the quartile nearer to 0.
        sign = np.sign(median)
        inner_quartile = sign * find_quantile(0.5 - sign / 4)
        change = np.where(is_unmeasured, sign * np.maximum(inner_quartile, abs(median) / 2), median)
        # They also give a likelihood ratio, which bounds the p-value whatever the prior.
        for tails, order in ((cdf, slice(None)), (survival, slice(None, None, -1))):
            bound = np.maximum.accumulate(likelihoods[is_unmeasured][:, order], axis=1)[:, order]
            tails[is_unmeasured] = np.minimum(tails[is_unmeasured], bound)
        # The interval follows, and excludes 0 where the p-value is under 0.05.
        zero = np.searchsorted(self.edges, 0)
        low = np.where(cdf[:, zero - 1] < _TAIL_PROBABILITY, low.clip(min=0), low)
        high = np.where(survival[:, zero] < _TAIL_PROBABILITY, high.clip(max=0), high)
        thresholds = np.searchsorted(self.edges, [self.threshold, -self.threshold])
        return ChangePosterior(change, low, high, cdf[:, thresholds - 1].T, survival[:, thresholds[::-1]].T)

    def compute_change_log_odds(self, likelihoods: Floats, signs: Floats) -> Floats:
        """The log odds of a non-negligible change with these signs, under a prior estimated from all genes.

        The prior is a mixture of uniform distributions that have one end at 0 (Stephens 2017).
        """
        edges, centers = self.finite_edges, self.centers
        ends = np.where(centers > 0, edges[1:], edges[:-1])[:, None]
        components = np.diff(edges) * (centers / ends > 0) * (centers / ends < 1) / abs(ends)
        marginals = likelihoods[subsample_indices(len(likelihoods), _MAX_PRIOR_GENES)] @ components.T
        weights = np.full(len(components), 1 / len(components))
        for _ in range(_EM_ITERATIONS):
            weights *= marginals.T @ (1 / (marginals @ weights)) / len(marginals)
        # A flat component keeps any size and sign of change plausible, whatever the other genes do.
        posterior = likelihoods * ((weights + _FLAT_PRIOR_WEIGHT / len(components)) @ components)
        is_change = centers * signs[:, None] > max(_NEGLIGIBLE_CHANGE, self.threshold)
        changed, unchanged = (posterior.sum(axis=1, where=bins) + 1e-300 for bins in (is_change, ~is_change))
        return np.log(changed) - np.log(unchanged)


@dataclass(frozen=True)
class DetectionEvidence:
    """The missingness model, and the samples that it describes. Without one, missing values are uninformative."""

    model: Missingness | None
    samples: Mask

    @classmethod
    def fit(cls, values: Floats, scale: Scale, batch: Floats | None) -> Self:
        samples, genes = find_nonempty_axes(~np.isnan(values))
        if scale.kind == "signed" or samples.sum() < 2 or not np.isnan(values).any():
            return cls(None, samples)
        labels = None if batch is None else batch[samples]
        model = Missingness.fit(take_submatrix(values, samples, genes), scale, labels)
        return cls(model if model.has_abundance else None, samples)

    def refit_on_samples(self, compared: Mask, values: Floats, scale: Scale) -> Self:
        """Within one comparison, a gene that only a third class has would otherwise look like noise."""
        if self.model is None or compared[self.samples].all():
            return self
        batch = np.full(len(values), np.nan)
        batch[self.samples] = np.where(self.model.batches == NO_BATCH, np.nan, self.model.batches)
        refitted = self.fit(np.where(compared[:, None], values, np.nan), scale, batch)
        return self if refitted.model is None else refitted

    def make_likelihood(self, direction: Floats, changes: Floats) -> Callable[[Floats], Floats]:
        """A function from a block of genes to `Missingness.compute_likelihoods`."""
        if self.model is None:
            return lambda values: np.ones((values.shape[1], len(changes)))
        model = self.model.exclude_absence_along(direction := direction[self.samples])
        return lambda values: model.compute_likelihoods(values[self.samples], direction, changes)
