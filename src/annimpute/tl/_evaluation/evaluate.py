"""Comparing imputers on cells whose values are known."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from annimpute._core.arrays import Z_90, Floats
from annimpute._core.docstrings import public
from annimpute._core.holdout import Holdout, HoldoutPlan, Pattern, Protocol, Rate, get_protocol_centering
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_count
from annimpute._core.options import Count, Data, Jobs, NonNegative, PerSample, Seed, resolve_seed
from annimpute._core.threads import ContextBound, Pool
from annimpute._inference.matrix import build_matrix
from annimpute.tl._evaluation.candidates import Candidate, resolve_candidates

DEFAULT_METHODS = ("auto", "knn", "lls", "mean")
SCORES = ["nrmse", "rmse", "mae", "bias", "correlation", "coverage", "seconds"]


@public
def evaluate(
    data: Data,
    *,
    methods: Any = DEFAULT_METHODS,
    rates: Rate | list[Rate] = 0.05,
    repeats: Count = 3,
    pattern: Pattern = "random",
    batch: PerSample | None = None,
    noise: NonNegative | list[NonNegative] = 0,
    protocol: Protocol = "leak_free",
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> pd.DataFrame:
    """Hide measured cells, impute them with each method, and measure the errors.

    Every method gets the same hidden cells. Runs are sequential, so that their times are comparable. Inside
    `joblib.parallel_config` they are distributed over processes or a Dask cluster, with the same errors.

    Parameters
    ----------
    data
        Samples × genes: an AnnData, a DataFrame or an array. It does not change. Cells that were imputed
        earlier count as missing, and genes and samples with no measured value are left out.
    methods
        One method, a list, or a dict from label to method. A method is a name from `ai.impute.METHODS` or
        `ai.r.METHODS`, a pair `(name, options)`, a scikit-learn imputer, or a function that takes and returns
        a samples × genes array. A function whose first parameter is called `adata` gets an AnnData.
    rates
        The fractions of the measured cells to hide.
    noise
        Standard deviations, in the data's units, of normal noise added to the cells that the methods see.
    n_jobs
        The number of threads of each method. By default all cores, or one if joblib distributes the runs.

    Returns
    -------
    table
        One row for each `method`, `rate`, `noise` and `repeat`, with `n_hidden`, `nrmse` (RMSE over the
        standard deviation of the true values), `rmse`, `mae`, `bias` (imputed minus true), `correlation`,
        `coverage` (the fraction of true values within 1.645 `imputed_sd`, ideally 0.9) and `seconds`. A run that
        failed has no scores and has its message in `error`, which is otherwise empty.

    Examples
    --------
    >>> table = ai.tl.evaluate(ai.datasets.example(), methods=["mean", "zero"], rates=[0.05, 0.2])
    >>> table.groupby("method")["nrmse"].mean().idxmin()
    'mean'
    """
    import joblib

    candidates = resolve_candidates(methods)
    matrix = build_matrix(data, layer, batch=batch).select_inliers()
    centering = get_protocol_centering(matrix.values, protocol)
    seed = resolve_seed(rng)
    conditions = itertools.product(np.atleast_1d(rates).tolist(), np.atleast_1d(noise).tolist())
    plans = [
        HoldoutPlan(rate, pattern, centering, seed, noise_sd, repeat, matrix.batch)
        for rate, noise_sd in conditions
        for repeat in range(1, repeats + 1)
    ]
    if not plans:
        raise ValueError("rates and noise each need at least one value.")
    # An unreachable rate is rejected before any method runs.
    max(plans, key=lambda plan: plan.rate).draw_holdout(matrix.values)

    runs = list(itertools.product(candidates, plans))
    python_runs = [(candidate, plan) for candidate, plan in runs if not candidate.is_r_method]
    r_runs = [(candidate, plan) for candidate, plan in runs if candidate.is_r_method]
    n_threads = 1 if n_jobs is None and joblib.effective_n_jobs(None) > 1 else n_jobs
    pool = Pool(label="evaluate")
    task = joblib.delayed(ContextBound(_score_run))
    rows = joblib.Parallel()(task(matrix, *run, n_threads) for run in pool.track(python_runs))
    rows += [_score_run(matrix, *run, n_jobs) for run in pool.track(r_runs, "in R")]  # R needs this thread.
    table = pd.DataFrame(rows, columns=["method", "rate", "noise", "repeat", "n_hidden", *SCORES, "error"])
    label_indices = {candidate.label: index for index, candidate in enumerate(candidates)}
    table = table.sort_values("method", key=lambda labels: labels.map(label_indices), kind="stable")
    table.attrs = {"pattern": pattern, "protocol": protocol, "centered_again": bool(centering), "seed": seed}
    return table.reset_index(drop=True)


def score_candidate(
    candidate: Candidate, holdout: Holdout, matrix: Matrix, seed: int, n_jobs: Jobs
) -> tuple[Floats, dict[str, float]]:
    """One method's imputed values for the hidden cells, and their scores."""
    completed, sd, seconds = candidate.run_imputer(holdout.masked_values, matrix, seed, n_jobs)
    imputed, truth = holdout.extract_imputed(completed), holdout.true_values
    if n_failed := np.count_nonzero(~np.isfinite(imputed)):
        raise ValueError(f"The method left {format_count(n_failed, 'hidden cell')} without a finite value.")
    errors = imputed - truth
    rmse = np.sqrt(np.mean(errors**2))
    coverage = (
        np.nan if sd is None else np.mean(abs(errors) <= Z_90 * sd[holdout.hidden_mask] * holdout.scale)
    )
    return imputed, {
        "nrmse": rmse / truth.std() if np.ptp(truth) > 0 else np.nan,
        "rmse": rmse,
        "mae": np.abs(errors).mean(),
        "bias": errors.mean(),
        "correlation": np.corrcoef(imputed, truth)[0, 1] if np.ptp(truth) > 0 and np.ptp(imputed) else np.nan,
        "coverage": coverage,
        "seconds": seconds,
    }


def _score_run(matrix: Matrix, candidate: Candidate, plan: HoldoutPlan, n_jobs: Jobs) -> dict[str, Any]:
    holdout = plan.draw_holdout(matrix.values)
    row = {"method": candidate.label, "rate": plan.rate, "noise": float(plan.noise), "repeat": plan.repeat}
    row |= {"n_hidden": len(holdout.true_values), **dict.fromkeys(SCORES, np.nan), "error": ""}
    try:
        return row | score_candidate(candidate, holdout, matrix, plan.seed, n_jobs)[1]
    except Exception as error:
        return row | {"error": format_error(error)}


def format_error(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def summarize_runs(table: pd.DataFrame) -> pd.DataFrame:
    """The means over the repeats, best first within each condition. A method with a failed run has no scores."""
    runs = table.groupby(["rate", "noise", "method"], sort=False)
    summary = runs[SCORES].mean().assign(error=runs["error"].max())
    summary.insert(1, "nrmse_sd", runs["nrmse"].std())
    summary.loc[summary["error"] != "", ["nrmse_sd", *SCORES]] = np.nan
    return summary.reset_index().sort_values(["rate", "noise", "nrmse"], kind="stable", ignore_index=True)
