"""The combined missingness model, which is fitted once to a matrix and then applied to any block of its genes."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

from annimpute._core.arrays import (
    Floats,
    Indices,
    Mask,
    compute_column_means,
    compute_median,
    compute_quantiles,
    subsample_indices,
)
from annimpute._core.centering import Centering
from annimpute._core.missingness.batches import NO_BATCH, detect_batches, encode_batches, find_batch_dropouts
from annimpute._core.missingness.censoring import COEFFICIENTS, CensoringPredictors
from annimpute._core.missingness.detection import DetectionModel
from annimpute._core.missingness.hard_limits import HardLimits
from annimpute._core.scale import Scale

type Mechanism = Literal["auto", "random", "intensity"]

CAUSES = ("chance", "depth", "soft_limit", "hard_limit", "absence", "batch")
FEATURES_PER_PASS, MAX_FIT_FEATURES = 4096, 20_000
NOTABLE_FRACTION = 0.2
_FLOOR_QUANTILE = 0.01
_MAX_ABSENCE_CANDIDATES, _VARIABLE_GENE_FRACTION = 100, 0.02
# Over each range, the evidence of a soft limit rises from 0 to 1. The ranges are not fitted: they separate real
# MCAR matrices from those of mass spectrometry.
_SLOPE_RANGE, _Z_RANGE, _SD_RATIO_RANGE = (0.35, 0.7), (2, 4), (0.6, 1)
_MAX_SMALL_SAMPLE_SIZE = 12
_MIN_DETECTION_SLOPE = 0.8  # Log odds of detection per doubling, the typical value in Li and Smyth (2023).


@dataclass(frozen=True)
class Missingness:
    batches: Indices  # One code per sample, or `NO_BATCH`.
    direction: int  # 1 for left censoring, -1 for right. The fields below describe the values times this.
    has_abundance: bool  # Whether a gene's mean is an abundance, so that a missing value can be a low one.
    limit_evidence: float  # From 0 to 1: how clearly missingness depends on abundance.
    absence_prior: float
    detection: DetectionModel
    hard_limits: HardLimits
    sample_offsets: Floats
    sample_floors: Floats
    median_level: float  # The median of the gene means.
    between_sd: float  # The SD of the gene means.
    within_sd: float  # The typical SD within a gene.
    variable_genes: Floats  # Samples × the most variable genes, centred.
    absence_candidates: Floats  # Samples × the genes with the highest odds of absence.
    assume_censored: bool
    cause_fractions: dict[str, float] = field(default_factory=dict)  # Fractions of the missing values.

    @classmethod
    def fit(cls, values: Floats, scale: Scale, batch: Any = None, mechanism: Mechanism = "auto") -> Self:
        """`values` is on an additive scale, with no empty gene or sample. `batch` has one label per sample."""
        values = np.asarray(values[:, subsample_indices(values.shape[1], MAX_FIT_FEATURES)], dtype=float)
        batches = resolve_batches(values, batch)
        undetected, assayed = _find_undetected(values, batches)
        missing_rates = undetected.sum(axis=0) / assayed.sum(axis=0)
        offsets = _estimate_sample_offsets(values)
        levels = compute_column_means(values - offsets[:, None])
        deviations = values - offsets[:, None] - levels
        counts, variances = _compute_variances(deviations)
        between_sd = float(levels.std()) or 1.0
        median_variance = compute_median(variances[counts >= min(3, int(counts.max()))])
        within_sd = np.sqrt(np.nan_to_num(median_variance)) or 1e-3 * between_sd
        # Centred genes have no abundance, and a fraction is missing for a weak signal, not for a low value.
        sd_ratio = float(levels.std()) / within_sd
        comparability = 0.0 if scale.is_fraction else _rescale_to_unit(sd_ratio, _SD_RATIO_RANGE)
        trend_z = _compute_trend_z(levels, missing_rates) if comparability else 0.0
        direction = _infer_direction(values, missing_rates, trend_z, scale)
        values, levels, offsets = direction * values, direction * levels, direction * offsets

        abundance = (levels - compute_median(levels)) / between_sd
        detection = DetectionModel.fit(undetected, assayed, abundance)
        evidence = comparability * _rescale_to_unit(detection.marginal_slope, _SLOPE_RANGE)
        evidence *= _rescale_to_unit(direction * trend_z, _Z_RANGE)
        evidence = {"auto": evidence, "random": 0.0, "intensity": 1.0}[mechanism]
        is_small = len(values) <= _MAX_SMALL_SAMPLE_SIZE and scale.kind != "signed"
        if mechanism == "random":
            hard_limits = HardLimits()
        elif evidence > 0.5:
            hard_limits = HardLimits.fit(values, missing_rates - detection.mcar_rate, within_sd)
        else:
            hard_limits = HardLimits.fit(values, missing_rates)
        _, absence_log_odds = detection.compute_posteriors(undetected, assayed, abundance)
        candidates = np.flatnonzero((undetected.sum(axis=0) > 1) & (counts > 1))
        candidates = candidates[np.argsort(-absence_log_odds[candidates], kind="stable")]
        model = cls(
            batches=batches,
            direction=direction,
            has_abundance=bool(comparability),
            limit_evidence=evidence,
            absence_prior=max(evidence, comparability) if is_small and mechanism != "random" else evidence,
            detection=detection,
            hard_limits=hard_limits,
            sample_offsets=offsets,
            sample_floors=np.nan_to_num(compute_quantiles(values, _FLOOR_QUANTILE)),
            median_level=compute_median(levels),
            between_sd=between_sd,
            within_sd=within_sd,
            variable_genes=_select_variable_genes(deviations, counts),
            absence_candidates=values[:, candidates[:_MAX_ABSENCE_CANDIDATES]],
            assume_censored=mechanism == "intensity",
        )
        subsample = direction * values[:, subsample_indices(values.shape[1], MAX_FIT_FEATURES // 4)]
        totals = model.compute_cause_probabilities(subsample).sum(axis=1)
        return replace(
            model, cause_fractions=dict(zip(CAUSES, (totals / (totals.sum() or 1)).tolist(), strict=True))
        )

    @property
    def censored_fraction(self) -> float:
        return sum(self.cause_fractions[cause] for cause in CAUSES[1:-1])

    @property
    def is_censored(self) -> bool:
        """Whether a notable fraction of the missing values is MNAR."""
        return self.censored_fraction >= NOTABLE_FRACTION or self.assume_censored

    @property
    def has_batch_dropouts(self) -> bool:
        return self.cause_fractions["batch"] >= NOTABLE_FRACTION

    @property
    def soft_limit_weight(self) -> float:
        """Scales the soft-limit shift down where many values are MCAR, which makes censoring hard to identify."""
        mcar_fraction = self.cause_fractions["chance"] / max(1 - self.cause_fractions["batch"], 1e-9)
        return 1.0 if self.assume_censored else 1 - mcar_fraction

    def to_record(self) -> dict[str, Any]:
        fractions = {f"share_{cause}": fraction for cause, fraction in self.cause_fractions.items()}
        kind = self.classify_mechanisms(np.array([list(self.cause_fractions.values())]))[0]
        return {"kind": kind, **fractions, "n_batches": len(set(self.batches) - {NO_BATCH})}

    def classify_mechanisms(self, fractions: Floats) -> list[str]:
        """Name the notable mechanisms, in Rubin's terms, for each row of `fractions` (rows × `CAUSES`)."""
        names = "MCAR", "MAR (whole batches)", f"MNAR ({'left' if self.direction > 0 else 'right'}-censored)"
        by_mechanism = np.column_stack([fractions[:, 0], fractions[:, -1], fractions[:, 1:-1].sum(axis=1)])
        return [" + ".join(compress(names, row)) for row in (by_mechanism >= NOTABLE_FRACTION).tolist()]

    def compute_predictors(self, values: Floats) -> CensoringPredictors:
        """The missing values of `values` are ordered by gene, and then by sample."""
        values = self.direction * np.asarray(values, dtype=float)
        undetected, assayed = _find_undetected(values, self.batches)
        genes, samples = np.nonzero(np.isnan(values).T)
        gene_means = compute_column_means(values)
        counts, variances = _compute_variances(values - gene_means)
        gene_sds = np.sqrt((np.nan_to_num(variances) * (counts - 1) + self.within_sd**2) / counts)
        abundance = self._compute_abundance(values)
        p_mcar, absence_log_odds = self.detection.compute_posteriors(undetected, assayed, abundance)
        p_not_mcar = np.ones(len(genes)) if self.assume_censored else 1 - p_mcar[samples, genes]
        # Unless missingness depends on abundance, the MCAR rate is confounded with each gene's own hard limit.
        has_limit = self.limit_evidence > 0.5
        rates = undetected.sum(axis=0) / assayed.sum(axis=0) - (self.detection.mcar_rate if has_limit else 0)
        p_hard_limit = self.hard_limits.compute_probabilities(values, rates)[genes] * assayed[samples, genes]
        p_soft_limit = p_not_mcar * (assayed[samples, genes] - p_hard_limit)
        limits, uncensored_means, uncensored_sds = self.hard_limits.fit_normals(values, rates, self.within_sd)
        log_recurrence, overlap = self._match_patterns(values, undetected)
        return CensoringPredictors(
            is_batch_dropout=(~assayed[samples, genes]).astype(float),
            p_soft_limit=self.limit_evidence * p_soft_limit,
            p_hard_limit=p_hard_limit * p_not_mcar if has_limit else p_hard_limit,
            # Without evidence of a limit, the exponent keeps a small `p_not_mcar` from shifting a value.
            absence_weight=self.absence_prior * p_soft_limit * p_not_mcar ** (3 - 3 * self.limit_evidence),
            absence_log_odds=absence_log_odds[genes],
            log_contrast=self._compute_log_contrasts(undetected, ~np.isnan(values))[genes],
            log_recurrence=log_recurrence[genes],
            overlap=overlap[samples, genes],
            gene_mean=gene_means[genes],
            gene_minimum=np.fmin.reduce(values)[genes],
            gene_sd=gene_sds[genes],
            sample_floor=self.sample_floors[samples],
            hard_limit=limits[genes],
            uncensored_mean=uncensored_means[genes],
            uncensored_sd=uncensored_sds[genes],
        )

    def compute_cause_probabilities(self, values: Floats) -> Floats:
        """Return `CAUSES` × the missing values of `values`, which are ordered by gene."""
        predictors, sample_effects = self.compute_predictors(values), self.detection.sample_effects
        p_absent = predictors.compute_p_absent()
        p_soft, p_absence = predictors.p_soft_limit * (1 - p_absent), predictors.absence_weight * p_absent
        depth_fractions = 1 - np.exp(np.minimum(np.median(sample_effects) - sample_effects, 0))
        p_depth = p_soft * depth_fractions[np.nonzero(np.isnan(values).T)[1]]
        p_other = [p_depth, p_soft - p_depth, predictors.p_hard_limit, p_absence, predictors.is_batch_dropout]
        return np.vstack([np.maximum(1 - np.sum(p_other, axis=0), 0), *p_other])

    def adjust_for_censoring(self, values: Floats, means: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """Return the means and SDs of the missing values of `values`, given their `means` and `sds` under MCAR."""
        if not (self.absence_prior or self.hard_limits.gene_fraction):
            return means, sds
        means, sds = self.compute_predictors(values).adjust_for_censoring(
            self.direction * means, sds, self.within_sd, self.soft_limit_weight, COEFFICIENTS
        )
        return self.direction * means, sds

    def compute_likelihoods(self, values: Floats, direction: Floats, changes: Floats) -> Floats:
        """Return genes × `changes`: each pattern's relative likelihood, if samples shift by change × `direction`.

        Batch dropouts are ignored, and so are the samples whose `direction` is NaN.
        """
        assayed = ~find_batch_dropouts(np.isnan(values), self.batches) & ~np.isnan(direction)[:, None]
        detected = assayed & ~np.isnan(values)
        on_both_sides = assayed[direction > 0].any(axis=0) & assayed[direction < 0].any(axis=0)
        genes = np.flatnonzero((assayed & ~detected).any(axis=0) & detected.any(axis=0) & on_both_sides)
        likelihoods = np.ones((values.shape[1], len(changes)))
        if len(genes):
            slope = max(-self.detection.slope / self.between_sd, _MIN_DETECTION_SLOPE)
            shifts = slope * np.outer(self.direction * changes, np.nan_to_num(direction))
            abundance = self._compute_abundance(np.where(detected, self.direction * values, np.nan)[:, genes])
            detected, assayed = detected[:, genes], assayed[:, genes]
            likelihoods[genes] = self.detection.compute_likelihoods(detected, assayed, abundance, shifts)
        return likelihoods

    def exclude_absence_along(self, direction: Floats) -> Self:
        """Return the null model for `direction`, which keeps only the absence that is not aligned with it."""
        undetected, assayed = _find_undetected(self.absence_candidates, self.batches)
        abundance = self._compute_abundance(self.absence_candidates)
        p_absent = expit(self.detection.compute_posteriors(undetected, assayed, abundance)[1])
        unaligned = undetected[direction > 0].any(axis=0) == undetected[direction < 0].any(axis=0)
        # The factor of 2 allows for the patterns that are aligned by chance.
        unaligned_fraction = min((2 * p_absent @ unaligned + 0.5) / (p_absent.sum() + 0.5), 1)
        absent_fraction = unaligned_fraction * self.detection.absent_fraction
        return replace(self, detection=replace(self.detection, absent_fraction=absent_fraction))

    def _compute_abundance(self, values: Floats) -> Floats:
        levels = compute_column_means(values - self.sample_offsets[:, None])
        return (levels - self.median_level) / self.between_sd

    def _compute_log_contrasts(self, undetected: Mask, detected: Mask) -> Floats:
        weights = undetected / np.maximum(undetected.sum(axis=0), 1) - detected / detected.sum(axis=0)
        rms_contrasts = np.sqrt(np.mean((self.variable_genes.T @ weights) ** 2, axis=0))
        return np.log(rms_contrasts / self.between_sd + 0.03)

    def _match_patterns(self, values: Floats, undetected: Mask) -> tuple[Floats, Floats]:
        """Return `log_recurrence` and `overlap`, from each gene's correlations with the absence candidates."""
        patterns, _ = _find_undetected(self.absence_candidates, self.batches)
        correlations = _normalize_columns(patterns).T @ _normalize_columns(undetected)
        matches = np.square(np.square(np.maximum(correlations, 0)))
        candidate_maxima = np.fmax.reduce(self.absence_candidates, initial=0)
        matches[candidate_maxima[:, None] == np.fmax.reduce(values, initial=0)] = 0  # Exclude self-matches.
        overlap = (patterns @ matches + 0.5 * undetected.mean(axis=0)) / (matches.sum(axis=0) + 0.5)
        return np.log(matches.sum(axis=0) / max(len(matches), 1) + 0.01), overlap


def to_additive_scale(values: Floats, scale: Scale) -> Floats:
    return scale.to_log2(values) if scale.skewed else values


def resolve_batches(values: Floats, batch: Any = None) -> Indices:
    """Use `batch` if given, else the blocks in which genes were centred, else the missingness pattern."""
    if batch is not None:
        return encode_batches(batch)
    blocks = Centering.from_values(values.T).blocks if values.shape[1] > len(values) else np.zeros(1)
    return encode_batches(blocks) if len(set(blocks)) > 1 else detect_batches(np.isnan(values))


def _find_undetected(values: Floats, batches: Indices) -> tuple[Mask, Mask]:
    """Return `undetected` and `assayed`: the missing cells, and all cells, outside batch dropouts."""
    assayed = ~find_batch_dropouts(np.isnan(values), batches)
    return np.isnan(values) & assayed, assayed


def _infer_direction(values: Floats, missing_rates: Floats, trend_z: float, scale: Scale) -> int:
    left, right = (HardLimits.fit(sign * values, missing_rates).gene_fraction for sign in (1, -1))
    has_reverse_trend = trend_z < -_Z_RANGE[0] and scale.kind != "signed" and not scale.skewed
    return -1 if right > left or (has_reverse_trend and not left) else 1


def _rescale_to_unit(value: float, bounds: tuple[float, float]) -> float:
    return float(np.interp(value, bounds, (0, 1)))


def _estimate_sample_offsets(values: Floats) -> Floats:
    """Offsets are relative to the gene means, so that missing low-abundance genes do not bias them."""
    offsets = np.zeros(len(values))
    for _ in range(3):
        levels = compute_column_means(values - offsets[:, None])
        offsets = np.nan_to_num(compute_column_means((values - levels).T))
    return offsets - offsets.mean()


def _compute_variances(deviations: Floats) -> tuple[Indices, Floats]:
    counts = np.count_nonzero(~np.isnan(deviations), axis=0)
    return counts, np.nansum(deviations**2, axis=0) / np.where(counts > 1, counts - 1, np.nan)


def _select_variable_genes(deviations: Floats, counts: Indices) -> Floats:
    eligible = np.nan_to_num(deviations[:, counts >= min(0.75 * len(deviations), int(counts.max()))])
    n_selected = max(10, int(_VARIABLE_GENE_FRACTION * eligible.shape[1]))
    return eligible[:, np.argsort(-(eligible**2).sum(axis=0))[:n_selected]]


def _compute_trend_z(levels: Floats, missing_rates: Floats) -> float:
    """Return a rank statistic over the genes, which is positive if low `levels` have high `missing_rates`."""
    ranks = np.argsort(np.argsort(-levels))
    products = (ranks - ranks.mean()) * (missing_rates - missing_rates.mean())
    return float(products.sum() / (np.sqrt(len(products)) * products.std() or np.inf))


def _normalize_columns(patterns: Mask) -> Floats:
    centered = patterns - patterns.mean(axis=0)
    return centered / (np.linalg.norm(centered, axis=0) + 1e-9)
