"""The columns of a linear model's ranking, and the order of its rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._differential.design import Contrast
from annimpute._differential.linear.evidence import ChangePosterior
from annimpute._differential.method import adjust_p_values


def compute_statistics(
    posterior: ChangePosterior, t: Floats | None, sd: Floats, alternative: str
) -> dict[str, Any]:
    """The score is `t`, or else a z-score. Against a threshold, the test is McCarthy and Smyth's (2009)."""
    lower, upper = posterior.lower_tails, posterior.upper_tails
    two_sided = np.minimum(lower.sum(axis=0), upper.sum(axis=0)).clip(max=1)
    p_value = {"greater": lower[0], "less": upper[0]}.get(alternative, two_sided).clip(max=1)
    score = -np.sign(posterior.change) * ndtri(two_sided.clip(1e-300) / 2) if t is None else t
    return {
        "score": np.nan_to_num(score),
        "p_value": p_value,
        "p_adjusted": adjust_p_values(p_value),
        "effect": 2 * ndtr(posterior.change / sd / np.sqrt(2)) - 1,
        "log_fold_change": posterior.change,
        "ci_low": posterior.ci_low,
        "ci_high": posterior.ci_high,
    }


def describe_detections(counts: Indices, contrast: Contrast, reference_name: str) -> dict[str, Any]:
    """`counts` has each gene's number of values on the tested side, and on the reference side."""
    labels = np.array(["", contrast.name, reference_name, ""] if contrast.sides else [""] * 4, dtype=object)
    absent_from = labels[(counts[0] == 0) + 2 * (counts[1] == 0)]
    return {"n_group": counts[0], "n_reference": counts[1], "absent_from": absent_from}


def compute_joint_test(f_test: Floats, p_values: list[Floats], is_censored: Mask) -> dict[str, Any]:
    """F ignores censoring and draws. There the best single contrast counts too, with Bonferroni's correction."""
    f, p_value = f_test
    best_contrast = len(p_values) * np.fmin.reduce(p_values)
    p_value = np.where(is_censored, 2 * np.fmin(p_value, best_contrast), p_value)
    p_value = np.where(np.isnan(p_value), best_contrast, p_value).clip(max=1)
    return {"f": f, "f_p_value": p_value, "f_p_adjusted": adjust_p_values(p_value)}


def sort_by_evidence(table: dict[str, Any], log_odds: Floats | None, alternative: str) -> pd.DataFrame:
    keys = [-abs(table["score"]), table["p_value"]]
    if log_odds is not None:
        has_wrong_sign = table["log_fold_change"] * {"greater": 1, "less": -1}.get(alternative, 0) < 0
        keys += [np.where(has_wrong_sign, np.inf, -log_odds), np.isnan(table["p_value"])]
    return pd.DataFrame(table, copy=False).take(np.lexsort(keys))
