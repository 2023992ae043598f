"""The report's holdouts, which score the recorded imputer and its alternatives on the same hidden cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from annimpute._core.holdout import HoldoutPlan, Pattern, get_protocol_centering
from annimpute._core.matrix import Matrix
from annimpute._core.missingness.batches import NO_BATCH
from annimpute._core.missingness.model import NOTABLE_FRACTION, Missingness
from annimpute._core.options import Jobs
from annimpute._core.steps import StepRecord
from annimpute._core.threads import Pool
from annimpute._report.steps import IMPUTERS
from annimpute.tl._evaluation.candidates import Candidate, resolve_candidates
from annimpute.tl._evaluation.evaluate import format_error, score_candidate

_HOLDOUT_RATE, _MIN_HIDDEN_COUNT = 0.05, 20
_MAX_CELLS, _MAX_FEATURES, _MIN_FEATURES, _BLOCK_COUNT = 2_000_000, 20_000, 2_000, 20
_MAX_BETTER_RMSE_RATIO = 0.95


@dataclass
class HoldoutResult:
    pattern: Pattern
    feature_count: int
    hidden_count: int
    is_recentered: bool
    rows: list[dict[str, Any]] = field(default_factory=list)
    """The `method` and the scores of each candidate that ran, by increasing RMSE."""
    failures: dict[str, str] = field(default_factory=dict)
    scores: dict[str, Any] | None = None
    """The recorded imputer's row of `rows`."""
    hidden_cells: pd.DataFrame | None = None
    """The `sample`, `truth` and `imputed` value of each hidden cell, for the recorded imputer."""

    @property
    def better_methods(self) -> set[str]:
        threshold = _MAX_BETTER_RMSE_RATIO * self.scores["rmse"] if self.scores else 0
        return {row["method"] for row in self.rows if row["rmse"] < threshold}

    def make_step(self) -> StepRecord | None:
        if self.scores is None:
            return None
        parameters = {
            "method": self.scores["method"],
            "pattern": self.pattern,
            "is_recentered": self.is_recentered,
        }
        errors = {"rmse": self.scores["rmse"], "nrmse": self.scores["nrmse"]}
        return StepRecord("holdout", parameters, {"hidden_count": self.hidden_count, **errors})


def subsample_for_report(matrix: Matrix) -> Matrix:
    """Limit the number of features, because some imputers take quadratic time."""
    sample_count, feature_count = matrix.values.shape
    limit = int(np.clip(_MAX_CELLS // sample_count, _MIN_FEATURES, _MAX_FEATURES))
    if feature_count <= limit:
        return matrix
    # The subsample has contiguous blocks, because `auto` learns from adjacent features.
    blocks = np.array_split(np.arange(feature_count), _BLOCK_COUNT)
    return matrix.select_features(np.concatenate([block[: limit // _BLOCK_COUNT] for block in blocks]))


def run_holdouts(
    matrix: Matrix, imputations: list[StepRecord], methods: Any, model: Missingness, seed: int, n_jobs: Jobs
) -> list[HoldoutResult]:
    """Run one holdout for each pattern of missingness. Censored data also has random missing values."""
    main_step = max(imputations, key=lambda step: step.outcome["imputed_count"], default=None)
    name, recorded = main_step.parameters["method"] if main_step else None, None
    if main_step and name in IMPUTERS:
        options = {key: value for key, value in main_step.parameters["options"].items() if key != "draws"}
        (recorded,) = resolve_candidates({name: (IMPUTERS[name], options)})
    if methods is None:
        defaults = (
            ["auto", "knn", "downshift", "mean"] if model.is_censored else ["auto", "knn", "mean", "lls"]
        )
        methods = [default for default in defaults if default != name][:3]
    alternatives = resolve_candidates(methods)

    measured_count = np.count_nonzero(~np.isnan(matrix.values))
    # Each feature and each sample must keep a value.
    if not _MIN_HIDDEN_COUNT <= _HOLDOUT_RATE * measured_count < measured_count - sum(matrix.values.shape):
        return []
    rates: dict[Pattern, float] = {}
    if model.has_batch_dropouts:
        rates["batch"] = _HOLDOUT_RATE * float(np.mean(model.batches != NO_BATCH))
    if model.cause_fractions["batch"] <= 1 - NOTABLE_FRACTION:
        rates["random"] = _HOLDOUT_RATE
    if model.is_censored:
        rates["intensity"] = _HOLDOUT_RATE
    centering = get_protocol_centering(matrix.values)
    plans = [
        HoldoutPlan(rate, pattern, centering, seed, batch=matrix.batch) for pattern, rate in rates.items()
    ]
    return [_run_holdout(plan, matrix, recorded, alternatives, n_jobs) for plan in plans]


def _run_holdout(
    plan: HoldoutPlan, matrix: Matrix, recorded: Candidate | None, alternatives: list[Candidate], n_jobs: Jobs
) -> HoldoutResult:
    holdout = plan.draw_holdout(matrix.values)
    result = HoldoutResult(plan.pattern, len(matrix.var), len(holdout.true_values), bool(plan.centering))
    for candidate in Pool(label="report").track([recorded, *alternatives] if recorded else alternatives):
        try:
            imputed, scores = score_candidate(candidate, holdout, matrix, plan.seed, n_jobs)
        except Exception as error:
            result.failures[candidate.label] = format_error(error)
            continue
        result.rows.append({"method": candidate.label, **scores})
        if candidate is recorded:
            result.scores = result.rows[-1]
            samples = np.flatnonzero(matrix.source_rows)[np.nonzero(holdout.hidden_mask)[0]]
            columns = {"sample": samples, "truth": holdout.true_values, "imputed": imputed}
            result.hidden_cells = pd.DataFrame(columns)
    result.rows.sort(key=lambda row: row["rmse"])
    return result
