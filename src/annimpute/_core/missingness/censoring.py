"""The shift of a missing value below its MCAR prediction, for each cause of censoring."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit

from annimpute._core.arrays import Floats


class CensoringCoefficients(NamedTuple):
    """`benchmarks/learn_censoring.py` fits these to real missing values whose true value is known."""

    shift_per_sd: float = 0.5
    minimum_intercept: float = -2.75  # Logit of the fraction by which a value moves to its gene's minimum.
    minimum_overlap: float = 2.54
    minimum_absence: float = 1.29
    contrast_intercept: float = -3.37  # Log odds of absence, from the contrast of the most variable genes.
    contrast_slope: float = 2.88
    contrast_sd: float = 0.85
    pattern_intercept: float = 1.06  # Log odds of absence, from genes with the same missingness pattern.
    pattern_absence: float = 0.08
    pattern_recurrence: float = 2.64
    sd_factor: float = 0.89  # A censored value's SD combines multiples of its MCAR SD and of its shift.
    sd_per_shift: float = 0.78


COEFFICIENTS = CensoringCoefficients()
CENSORED_RMSE_RATIO = 1.1  # The RMSE of censored imputed values over their SD, from the same script.
_MAX_ABSENCE_LOG_ODDS = 14
_KNOCKOUT_LOG_ODDS, _KNOCKOUT_Z = 12, 10


class CensoringPredictors(NamedTuple):
    """Each array has one entry per missing value. Values are oriented so that censoring is from below."""

    is_batch_dropout: Floats
    p_soft_limit: Floats  # Includes absence.
    p_hard_limit: Floats
    absence_weight: Floats  # As `p_soft_limit`, but a small experiment needs no evidence of a limit.
    absence_log_odds: Floats  # From the gene's missing count alone.
    log_contrast: Floats  # Of the most variable genes, between the samples with and without this gene.
    log_recurrence: Floats  # How closely the patterns of the absence candidates match this gene's.
    overlap: Floats  # The fraction of the matching candidates that are missing in this sample.
    gene_mean: Floats
    gene_minimum: Floats
    gene_sd: Floats
    sample_floor: Floats  # The lowest level that the sample measures.
    hard_limit: Floats
    uncensored_mean: Floats
    uncensored_sd: Floats

    def compute_p_absent(
        self, relative_sd: Floats | float = 1.0, coef: CensoringCoefficients = COEFFICIENTS
    ) -> Floats:
        """Return P(absent | not MCAR). `relative_sd` is the prediction's SD over the within-gene SD."""
        contrast_logit = coef.contrast_intercept + coef.contrast_slope * self.log_contrast
        contrast_logit += coef.contrast_sd * np.log(relative_sd)
        capped_log_odds = np.minimum(self.absence_log_odds, _MAX_ABSENCE_LOG_ODDS)
        pattern_logit = coef.pattern_intercept + coef.pattern_absence * capped_log_odds
        pattern_logit += coef.pattern_recurrence * self.log_recurrence
        # A single knockout shows neither sign. This term is not fitted: absent genes have no known true value.
        floor_z = (self.gene_minimum - self.sample_floor) / self.gene_sd
        p_knockout = expit(self.absence_log_odds - _KNOCKOUT_LOG_ODDS) * expit(floor_z - _KNOCKOUT_Z)
        return 1 - expit(-contrast_logit) * expit(-pattern_logit) * (1 - p_knockout)

    def adjust_for_censoring(
        self, means: Floats, sds: Floats, within_sd: float, soft_weight: float, coef: CensoringCoefficients
    ) -> tuple[Floats, Floats]:
        """Return the mean and SD of the mixture over all causes, given the `means` and `sds` under MCAR."""
        minimum_logit = coef.minimum_intercept + coef.minimum_overlap * self.overlap
        minimum_fraction = expit(minimum_logit + coef.minimum_absence * expit(self.absence_log_odds))
        minimum_shift = minimum_fraction * np.maximum(means - self.gene_minimum, 0)
        soft_limit_shift = coef.shift_per_sd * sds + minimum_shift
        soft_limit_variance = (coef.sd_factor * sds) ** 2 + (coef.sd_per_shift * soft_limit_shift) ** 2
        absence_shift = np.maximum(means - self.sample_floor, soft_limit_shift)
        hard_limit_mean, hard_limit_variance = self._compute_truncated_moments(means, sds)

        p_absent = self.compute_p_absent(sds / within_sd, coef)
        p_soft_limit = self.p_soft_limit * soft_weight * (1 - p_absent)
        weights = np.array([p_soft_limit, self.absence_weight * p_absent, self.p_hard_limit])
        shifts = np.array([soft_limit_shift, absence_shift, means - hard_limit_mean])
        variances = np.array([soft_limit_variance, soft_limit_variance, hard_limit_variance])
        shift = (weights * shifts).sum(axis=0)
        second_moment = (weights * (variances + shifts**2)).sum(axis=0) + (1 - weights.sum(axis=0)) * sds**2
        return means - shift, np.sqrt(np.maximum(second_moment - shift**2, 1e-6 * sds**2))

    def _compute_truncated_moments(self, means: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance of each prediction, given that the value is below `hard_limit`."""
        # `means` and `sds` were fitted to truncated values, so they are rescaled to the uncensored normal.
        sd_ratio = np.clip(self.uncensored_sd / self.gene_sd, 1, 3)
        means = self.uncensored_mean + sd_ratio * (means - self.gene_mean)
        sds = np.minimum(sd_ratio * sds, np.maximum(self.uncensored_sd, sds))
        z = (self.hard_limit - means) / sds
        inverse_mills = np.sqrt(2 / np.pi) / erfcx(-np.minimum(z, 30) / np.sqrt(2))  # φ(z) / Φ(z)
        variances = sds**2 * np.maximum(1 - inverse_mills * (z + inverse_mills), 0.05)
        # The uncensored mean is an extrapolation, whose error grows with its distance below the limit.
        error_in_sds = 0.1 + 0.5 * np.maximum(self.hard_limit - self.uncensored_mean, 0) / self.uncensored_sd
        return means - sds * inverse_mills, variances + (self.uncensored_sd * error_in_sds) ** 2
