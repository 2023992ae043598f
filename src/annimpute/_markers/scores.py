"""Scores of cross-validated predictions, and their confidence intervals."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from annimpute._core.arrays import Floats, Indices
from annimpute._differential.design import Design

type SplitScore = tuple[Indices, float]
"""The confusion matrix (true class × predicted class) and the AUC of one split."""

_Z_95 = ndtri(0.975)
# Folds share their training samples, so a cross-validated score varies more than one from as many new samples.
_VARIANCE_INFLATION = 1.5
_SCORE_GRID = np.linspace(0, 1, 2001)


def pool_split_scores(scores: tuple[SplitScore, ...], design: Design) -> dict[str, float]:
    """One row of `classify`'s table."""
    confusions, aucs = map(np.array, zip(*scores, strict=True))
    accuracies = np.trace(confusions, axis1=1, axis2=2) / confusions.sum(axis=(1, 2))
    pooled = confusions.sum(axis=0)
    n_correct, n_actual, n_predicted = pooled.diagonal(), pooled.sum(axis=1), pooled.sum(axis=0)
    sensitivity = n_correct / n_actual
    specificity = 1 - (n_predicted - n_correct) / (pooled.sum() - n_actual)
    positives = design.tested_codes if len(design.classes) == 2 else slice(None)
    return {
        "accuracy": n_correct.sum() / pooled.sum(),
        "sensitivity": sensitivity[positives].mean(),
        "specificity": specificity[positives].mean(),
        "f_score": (2 * n_correct / (n_actual + n_predicted))[positives].mean(),
        "g_mean": np.sqrt(sensitivity * specificity)[positives].mean(),
        "accuracy_sd": accuracies.std(ddof=1),
        "perfect_splits": np.mean(accuracies == 1),
        "baseline": n_actual.max() / pooled.sum(),
        "auc": np.nanmean(aucs),
    }


def score_repeats(probabilities: Floats, design: Design) -> dict[str, tuple[float, float, float]]:
    """Each score's mean over the repeats, and its 95% interval. `probabilities` is repeats × samples × classes."""
    auc = float(np.mean([compute_auc(design.codes, repeat) for repeat in probabilities]))
    accuracy = float(np.mean([_compute_balanced_accuracy(design.codes, repeat) for repeat in probabilities]))
    return {
        "auc": (auc, *_compute_auc_interval(auc, design.subject_counts)),
        "balanced_accuracy": (accuracy, *compute_accuracy_interval(accuracy, design.subject_counts)),
    }


def compute_auc(codes: Indices, scores: Floats) -> float:
    """The mean area under the ROC curve of each class against the rest. `scores` is samples × classes."""
    members = codes[:, None] == np.arange(scores.shape[1])
    counts = members.sum(axis=0)
    u_statistics = (rankdata(scores, axis=0) * members).sum(axis=0) - counts * (counts + 1) / 2
    n_pairs = counts * (len(codes) - counts)
    return float(np.mean(u_statistics[n_pairs > 0] / n_pairs[n_pairs > 0])) if n_pairs.any() else np.nan


def _compute_balanced_accuracy(codes: Indices, scores: Floats) -> float:
    return float(np.mean(np.bincount(codes, scores.argmax(axis=1) == codes) / np.bincount(codes)))


def _compute_auc_interval(auc: float, counts: Indices) -> tuple[float, float]:
    """Newcombe's (2006) score interval, for the smallest class against the rest."""
    min_count, total = counts.min(), counts.sum()
    covariance_terms = (1 - _SCORE_GRID) / (2 - _SCORE_GRID) + _SCORE_GRID / (1 + _SCORE_GRID)
    variance_factor = 1 + (total / 2 - 1) * covariance_terms
    return _invert_score_test(auc, min_count * (total - min_count) / variance_factor)


def compute_accuracy_interval(accuracy: float, counts: Indices) -> tuple[float, float]:
    """Wilson's score interval, for a mean over the classes."""
    return _invert_score_test(accuracy, len(counts) ** 2 / (1 / counts).sum())


def _invert_score_test(estimate: float, effective_size: float) -> tuple[float, float]:
    """The range of true scores that a test at the 5% level does not reject."""
    standard_errors = np.sqrt(_VARIANCE_INFLATION * _SCORE_GRID * (1 - _SCORE_GRID) / effective_size)
    accepted = _SCORE_GRID[abs(estimate - _SCORE_GRID) <= _Z_95 * standard_errors]
    return float(accepted.min(initial=estimate)), float(accepted.max(initial=estimate))
