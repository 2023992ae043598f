"""The test methods `moderated_t`, and `auto`, which includes the likelihood of the missingness pattern."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from annimpute._core.arrays import Floats
from annimpute._core.blocks import map_feature_blocks
from annimpute._core.features import find_synonym_columns
from annimpute._differential.design import Contrast
from annimpute._differential.linear.evidence import ChangeGrid, ChangePosterior, DetectionEvidence, Estimates
from annimpute._differential.linear.fitting import fit_contrasts
from annimpute._differential.linear.moderation import VariancePrior
from annimpute._differential.linear.regression import Regression, prepare_regression, summarize_features
from annimpute._differential.linear.table import (
    compute_joint_test,
    compute_statistics,
    describe_detections,
    sort_by_evidence,
)
from annimpute._differential.method import DifferentialResult, TestTask, compute_imputed_fractions

type FoldChange = Annotated[float, Ge(1), Le(1000)]

_FEATURES_PER_POSTERIOR_BLOCK = 512


def rank_moderated_t(
    task: TestTask, *, min_fold_change: FoldChange = 1, trend: bool = True, robust: bool = True
) -> DifferentialResult:
    """A linear model of the measured values, with empirical-Bayes variances.

    Parameters
    ----------
    min_fold_change
        Test for a change by more than this factor, such as 1.5.
    trend
        Let the prior variance follow abundance.
    robust
        Keep genes with outlying variances from distorting the prior.
    """
    return _rank_by_linear_model(task, min_fold_change, trend, robust, is_auto=False)


def rank_auto(
    task: TestTask, *, min_fold_change: FoldChange = 1, trend: bool = True, robust: bool = True
) -> DifferentialResult:
    """`moderated_t` with sample weights, a prior that follows peptide counts, and the missingness likelihood."""
    return _rank_by_linear_model(task, min_fold_change, trend, robust, is_auto=True)


def _rank_by_linear_model(
    task: TestTask, min_fold_change: float, trend: bool, robust: bool, is_auto: bool
) -> DifferentialResult:
    matrix, threshold = task.matrix, float(np.log2(min_fold_change))
    data = prepare_regression(matrix, task.design, weigh_samples=is_auto)
    means, has_missing, side_counts = summarize_features(data, task.pool)
    peptide_counts = _get_peptide_counts(matrix.var) if is_auto else None
    covariates = [means] if peptide_counts is None else [np.log1p(peptide_counts), means]
    prior = VariancePrior(covariates if trend else [], robust, matrix.outlier_features)
    fit = fit_contrasts(data, prior, task.pool)

    evidence = DetectionEvidence.fit(data.subsample, matrix.scale, data.design.batch) if is_auto else None
    tables, log_odds = [], []
    for contrast, estimates, counts in zip(data.contrasts, fit.estimates, side_counts, strict=True):
        if evidence is None:
            posterior, odds = ChangePosterior.from_estimates(estimates, threshold), None
        else:
            posterior, odds = _compute_posterior(task, data, contrast, estimates, evidence, threshold)
        t = None if is_auto else estimates.change / estimates.standard_error
        table = compute_statistics(posterior, t, fit.residual_sd, task.alternative)
        table |= describe_detections(counts, contrast, data.design.reference_name)
        tables.append(table | compute_imputed_fractions(data.imputed_mask, data.get_sides(contrast)))
        log_odds.append(odds)
    if len(tables) > 1:
        f_test = compute_joint_test(fit.f_test, [table["p_value"] for table in tables], has_missing & is_auto)
        tables = [table | f_test for table in tables]

    params: dict[str, Any] = {
        "n_draws": len(data.draws) or None,
        "correlation": data.model.correlation if data.is_between_subjects else None,
        "sample_weights": data.model.sample_weights if is_auto else None,
    }
    if data.design.subjects is not None:
        pairing = "with repeated measures" if data.is_between_subjects else "within subjects"
        params["comparison"] = f"{data.design.comparison}, {pairing}"
    ordered = (sort_by_evidence(*pair, task.alternative) for pair in zip(tables, log_odds, strict=True))
    return DifferentialResult(dict(zip(data.design.contrast_weights, ordered, strict=True)), params)


def _get_peptide_counts(var: pd.DataFrame) -> Floats | None:
    for column in (var.get("n_aggregated"), *find_synonym_columns("n_peptides", var)):
        if column is not None and (counts := pd.to_numeric(column, errors="coerce")).gt(0).any():
            return counts.where(counts >= 0).fillna(counts[counts > 0].median()).to_numpy(float)
    return None


def _compute_posterior(
    task: TestTask,
    data: Regression,
    contrast: Contrast,
    estimates: Estimates,
    evidence: DetectionEvidence,
    threshold: float,
) -> tuple[ChangePosterior, Floats]:
    """The estimates reweighted by the likelihood of the missingness pattern, and the log odds of a change."""
    compared = np.logical_or(*contrast.sides) if contrast.sides else np.ones(len(data.values), dtype=bool)
    evidence = evidence.refit_on_samples(compared, data.subsample, task.matrix.scale)
    direction, effective_sample_fraction = data.compute_direction(contrast), data.effective_sample_fraction
    span = float(np.ptp(direction)) or 1.0  # A trend is judged over its range, whatever its units.
    grid = ChangeGrid(threshold * span)
    compute_likelihood = evidence.make_likelihood(np.where(compared, direction / span, np.nan), grid.centers)

    def reweight_block(block: Floats, columns: slice) -> tuple[ChangePosterior, Floats]:
        change, error, df = estimates.select_genes(columns)
        likelihood = compute_likelihood(block) ** effective_sample_fraction
        return grid.combine_evidence(Estimates(change * span, error * span, df), likelihood)

    blocks = map_feature_blocks(reweight_block, data.values, _FEATURES_PER_POSTERIOR_BLOCK, task.pool)
    posteriors, likelihoods = zip(*blocks, strict=True)
    change, low, high, *tails = (np.concatenate(parts, axis=-1) for parts in zip(*posteriors, strict=True))
    log_odds = grid.compute_change_log_odds(np.vstack(likelihoods), np.sign(change))
    return ChangePosterior(change / span, low / span, high / span, *tails), log_odds
