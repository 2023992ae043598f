"""The distribution of a gene's missing count, given its abundance.

A value is missing with probability c + (1 − c) Φ((η + d) / 1.7), where c is the MCAR rate, d the sample effect, and
η the gene's propensity, which is normal with a mean linear in its abundance. A fraction of the genes is instead
absent from a uniformly distributed number of samples. `assayed` masks the cells outside batch dropouts, and
`undetected` those of them that are missing. `abundance` is standardised.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr, expit, gammaln, logit, ndtr

from annimpute._core.arrays import Floats, Indices, Mask

_PROBIT_SCALE = 1.7  # Φ(x / 1.7) approximates the logistic function, so propensities are about log odds.
_PROPENSITIES = np.linspace(-9, 7, 33)  # The quadrature grid.
_BINS_PER_SD = 4  # Binning by abundance makes the cost of the fit independent of the number of genes.
_SAMPLE_EFFECT_FACTOR = 1.3  # A sample's log odds within genes, over its marginal log odds.
_MIN_MCAR_RATE, _MAX_MCAR_RATE = 1e-4, 0.95
_PLATEAU_TOLERANCE = 1.15  # Rates within this factor count as equal.


@dataclass(frozen=True)
class DetectionModel:
    mcar_rate: float
    sample_effects: Floats
    intercept: float = 0.0
    slope: float = 0.0
    propensity_sd: float = 1.0
    absent_fraction: float = 0.0

    @classmethod
    def fit(cls, undetected: Mask, assayed: Mask, abundance: Floats) -> DetectionModel:
        """Fit by maximum likelihood."""
        from scipy.optimize import minimize

        n_missing, n_assayed = undetected.sum(axis=0), assayed.sum(axis=0)
        sample_logits = logit((undetected.sum(axis=1) + 0.5) / (assayed.sum(axis=1) + 1))
        sample_effects = _SAMPLE_EFFECT_FACTOR * (sample_logits - sample_logits.mean())
        base = cls(_estimate_mcar_rate(n_missing, n_assayed, abundance), sample_effects)
        strata, _, weights = _stratify_genes(n_missing, n_assayed, abundance)
        binomials = base._compute_binomials(strata)

        def build_model(parameters: Floats) -> DetectionModel:
            intercept, slope, log_sd, absent_logit = map(float, parameters)
            sd, fraction = np.exp(log_sd), expit(absent_logit)
            return replace(base, intercept=intercept, slope=slope, propensity_sd=sd, absent_fraction=fraction)

        def compute_loss(parameters: Floats) -> float:
            joint, absent = build_model(parameters)._compute_joint_pmf(strata, *binomials)
            return float(-weights @ np.log(joint.sum(axis=1) + absent) / weights.sum())

        initial = [sample_logits.mean(), -1, 0.3, -5]
        bounds = [(-12, 6), (-12, 12), (-0.7, 1.5), (-9, -0.5)]
        return build_model(minimize(compute_loss, initial, bounds=bounds, options={"ftol": 1e-6}).x)

    @property
    def marginal_slope(self) -> float:
        """The gain in the log odds of detection per SD of abundance, averaged over the genes."""
        return -self.slope / np.hypot(1, self.propensity_sd / _PROBIT_SCALE)

    def compute_posteriors(self, undetected: Mask, assayed: Mask, abundance: Floats) -> tuple[Floats, Floats]:
        """Return P(MCAR | missing) as samples × genes, and each gene's log odds of absence."""
        strata, gene_strata, _ = _stratify_genes(undetected.sum(axis=0), assayed.sum(axis=0), abundance)
        joint, absent = self._compute_joint_pmf(strata, *self._compute_binomials(strata))
        present = joint.sum(axis=1)
        p_mcar = joint / present[:, None] @ (self.mcar_rate / self._compute_missing_rates())
        n_missing, n_assayed, _ = strata
        p_mcar_if_absent = np.minimum(self.mcar_rate * n_assayed / np.maximum(n_missing, 1), 1)
        p_mcar += (absent / (absent + present))[:, None] * (p_mcar_if_absent[:, None] - p_mcar)
        return p_mcar[gene_strata].T, np.log(absent / present + 1e-9)[gene_strata]

    def compute_likelihoods(self, detected: Mask, assayed: Mask, abundance: Floats, shifts: Floats) -> Floats:
        """Return genes × rows of `shifts`: each pattern's relative likelihood, with propensities − `shifts`."""
        undetected, sd = assayed & ~detected, self.propensity_sd
        n_missing, n_assayed = undetected.sum(axis=0), assayed.sum(axis=0)
        rates = self._compute_missing_rates(shifts[:, None]).reshape(-1, len(detected)).T
        log_rates = np.log(np.vstack([rates, 1 - rates])).astype(np.float32)
        log_joint = np.vstack([undetected, detected]).T.astype(np.float32) @ log_rates
        log_joint = log_joint.reshape(len(abundance), len(shifts), -1)
        # `abundance` refers to the samples in which the gene was detected, so their mean shift is added back.
        mean_shifts = shifts @ detected / detected.sum(axis=0)
        means = self.intercept + self.slope * abundance[:, None] + mean_shifts.T
        means = means.clip(_PROPENSITIES[0] + sd, _PROPENSITIES[-1] - sd).astype(np.float32)
        log_joint -= (_PROPENSITIES.astype(np.float32) - means[:, :, None]) ** 2 / np.float32(2 * sd**2)
        log_peak = log_joint.max(axis=2, keepdims=True)
        node_weight = (_PROPENSITIES[1] - _PROPENSITIES[0]) / (sd * np.sqrt(2 * np.pi))
        integral = np.exp(np.maximum(log_joint - log_peak, -50)).sum(axis=2, dtype=float) * node_weight
        log_absent = np.log(self.absent_fraction / np.maximum(n_assayed - 2, 1))
        log_absent -= _compute_log_combinations(n_missing, n_assayed)
        log_total = np.logaddexp(np.log(integral) + log_peak[:, :, 0], log_absent[:, None])
        return np.exp(np.maximum(log_total - log_total.max(axis=1, keepdims=True), -500))

    def _compute_missing_rates(self, shifts: Floats | float = 0.0) -> Floats:
        """Return propensities × samples."""
        p_censored = ndtr((_PROPENSITIES[:, None] + self.sample_effects - shifts) / _PROBIT_SCALE)
        return self.mcar_rate + (1 - self.mcar_rate) * p_censored.clip(1e-9, 1 - 1e-6)

    def _compute_binomials(self, strata: Floats) -> tuple[Floats, Floats]:
        """Return strata × propensities: the probability of the missing count, and that of an empty gene."""
        n_missing, n_assayed, _ = strata[:, :, None]
        rates = self._compute_missing_rates().mean(axis=1)
        return _compute_binomial_pmf(n_missing, n_assayed, rates), rates**n_assayed

    def _compute_joint_pmf(self, strata: Floats, pmf: Floats, p_empty: Floats) -> tuple[Floats, Floats]:
        """Return the joint probability with each propensity, and with absence, given a nonempty gene."""
        n_missing, n_assayed, abundance = strata
        means = (self.intercept + self.slope * abundance).clip(_PROPENSITIES[0] - 3, _PROPENSITIES[-1] + 3)
        prior = np.exp(-0.5 * ((_PROPENSITIES - means[:, None]) / self.propensity_sd) ** 2)
        joint = prior * pmf / ((prior * (1 - p_empty)).sum(axis=1, keepdims=True) + 1e-300) + 1e-300
        absent = self.absent_fraction * (n_missing > 1) / np.maximum(n_assayed - 2, 1)
        return (1 - self.absent_fraction) * joint, absent


def _compute_binomial_pmf(k: Floats, n: Floats | int, rate: Floats | float) -> Floats:
    return np.exp(_compute_log_combinations(k, n) + k * np.log(rate) + (n - k) * np.log1p(-rate))


def _compute_log_combinations(k: Floats | Indices, n: Floats | Indices | int) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _stratify_genes(n_missing: Indices, n_assayed: Indices, abundance: Floats) -> tuple[np.ndarray, ...]:
    """Return the distinct columns of the three arguments, each gene's column index, and the frequencies."""
    bins = np.rint(np.clip(abundance, -3, 4) * _BINS_PER_SD).astype(int)
    radix = n_assayed.max(initial=0) + 1
    keys = ((bins + 3 * _BINS_PER_SD) * radix + n_assayed) * radix + n_missing
    _, indices, inverse, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return np.array([n_missing, n_assayed, bins / _BINS_PER_SD])[:, indices], inverse, counts


def _estimate_mcar_rate(n_missing: Indices, n_assayed: Indices, abundance: Floats) -> float:
    """Return the missing rate of the top decile of abundance, extrapolated if it is still decreasing there."""
    order = np.argsort(-abundance)
    size = max(len(order) // 10, min(15, len(order) // 2), 1)
    deciles = order[:size], order[: 2 * size][-size:]
    top_rate, next_rate = (_fit_baseline_rate(n_missing[genes], n_assayed[genes]) for genes in deciles)
    extrapolated_rate = _PLATEAU_TOLERANCE * top_rate**2 / next_rate
    return max(_MIN_MCAR_RATE, min(top_rate, extrapolated_rate, n_missing.sum() / n_assayed.sum()))


def _fit_baseline_rate(n_missing: Indices, n_assayed: Indices) -> float:
    """Fit a binomial rate that is truncated at its 99% quantile, to exclude genes with excess missing values."""
    n, fractions = int(np.median(n_assayed)), n_missing / n_assayed
    n_complete, n_singletons = np.count_nonzero(n_missing == 0), np.count_nonzero(n_missing == 1)
    p_complete = np.mean(n_missing == 0) + 0.5 / len(n_missing)
    rate = min(1 - p_complete ** (1 / n), np.quantile(fractions, 0.25) + 0.5 / n)
    for _ in range(6):
        rate = float(np.clip(rate, _MIN_MCAR_RATE, _MAX_MCAR_RATE))
        support = np.arange(np.searchsorted(bdtr(np.arange(n + 1), n, rate), 0.99) + 1.0)
        pmf, inliers = _compute_binomial_pmf(support, n, rate), fractions[fractions <= support[-1] / n]
        if len(support) > 1 and len(inliers):
            rate = inliers.mean() * n * rate / (pmf @ support / pmf.sum())
    # MCAR implies genes with a single missing value. In a pull-down, genes have several or none.
    max_singletons = n_singletons + 1 + np.sqrt(n_singletons)
    rate = min(rate, max_singletons / (max_singletons + n * n_complete))
    return float(np.clip(rate, _MIN_MCAR_RATE, _MAX_MCAR_RATE))
