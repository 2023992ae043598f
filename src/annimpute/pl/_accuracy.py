"""Plots of the accuracy of imputed values."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from annimpute._core.arrays import Floats
from annimpute._core.docstrings import public
from annimpute._core.holdout import HoldoutPlan, Pattern, Protocol, Rate, get_protocol_centering
from annimpute._core.messages import format_names
from annimpute._core.options import Data, Jobs, Seed, resolve_seed
from annimpute._core.scale import Scale
from annimpute._core.warnings import ExclusionWarning, warn
from annimpute._inference.matrix import build_matrix
from annimpute.pl import _style
from annimpute.tl._evaluation.candidates import resolve_candidates
from annimpute.tl._evaluation.evaluate import score_candidate

_AXIS_LABELS = {"nrmse": "NRMSE", "rmse": "RMSE", "mae": "MAE", "coverage": "Coverage of 90% intervals"}


@public
def true_vs_imputed(
    data: Data,
    *,
    method: Any = "auto",
    rate: Rate = 0.05,
    pattern: Pattern = "random",
    protocol: Protocol = "leak_free",
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
    ax: Axes | None = None,
) -> Axes:
    """Hide measured cells, impute them, and plot the imputed against the true values.

    This is the first repeat of `ai.tl.evaluate` with the same options.

    Parameters
    ----------
    method
        One method, in any form that `ai.tl.evaluate` takes.
    """
    candidate, *others = resolve_candidates(method)
    if others:
        raise ValueError(f"method has {len(others) + 1} entries, expected one method. Plot each separately.")
    matrix, seed = build_matrix(data, layer).select_inliers(), resolve_seed(rng)
    centering = get_protocol_centering(matrix.values, protocol)
    holdout = HoldoutPlan(rate, pattern, centering, seed).draw_holdout(matrix.values)
    imputed, scores = score_candidate(candidate, holdout, matrix, seed, n_jobs)
    ax = draw_true_vs_imputed(holdout.true_values, imputed, matrix.scale, ax)
    ax.set_title(f"{_style.format_label(candidate.label)}: NRMSE {scores['nrmse']:.3f}")
    return ax


def draw_true_vs_imputed(truth: Floats, imputed: Floats, scale: Scale, ax: Axes | None) -> Axes:
    ax = _style.prepare_axes(ax, 5, 4.3)
    values = np.concatenate([truth, imputed])
    axis_scale, limits = _style.select_axis_scale(scale, values), [values.min(), values.max()]
    _style.draw_scatter(ax, truth, imputed, axis_scale, axis_scale)
    ax.plot(limits, limits, color=_style.GREY, lw=1, ls="--")
    ax.set(xlabel="True value of a hidden cell", ylabel="Imputed value")
    return ax


@public
def evaluation(
    table: pd.DataFrame,
    *,
    metric: Literal["nrmse", "rmse", "mae", "bias", "correlation", "coverage", "seconds"] = "nrmse",
    ax: Axes | None = None,
) -> Axes:
    """Plot each method's error against the hidden fraction: the mean of the repeats, and their range.

    If only the noise varies, it is the x axis. With one condition, each method has a bar.

    Parameters
    ----------
    table
        The result of `ai.tl.evaluate`, or some of its rows.
    metric
        The column to plot.
    """
    _style.require_columns(table, ["method", "rate", "noise", metric], "ai.tl.evaluate")
    varying = [column for column in ("rate", "noise") if table[column].nunique() > 1]
    if len(varying) > 1:
        raise ValueError("Both rate and noise vary. Hold one fixed, as in table.query('noise == 0').")
    scored = table.dropna(subset=metric)
    if scored.empty:
        raise ValueError(f"No run has a value for metric={metric!r}. See the table's error column.")
    if "error" in table and len(failed := table["method"][table["error"].fillna("") != ""].unique()):
        summary = f"Runs of {format_names(failed)} failed and are not drawn."
        warn(ExclusionWarning, summary, "See the table's error column.")
    metric_label = _AXIS_LABELS.get(metric, metric.capitalize())

    if not varying:
        scores = scored.groupby("method")[metric].agg(["mean", "min", "max"]).sort_values("mean")
        ax = _style.prepare_axes(ax, 6, 1.2 + 0.3 * len(scores))
        positions = np.arange(len(scores))
        ax.barh(positions, scores["mean"], 0.6, color=_style.MEASURED_COLOR, alpha=0.6)
        ax.hlines(positions, scores["min"], scores["max"], color="black")
        ax.set_yticks(positions, [_style.format_label(label) for label in scores.index])
        ax.set(xlabel=metric_label, ylim=(len(scores) - 0.5, -0.5))
        return ax

    ax = _style.prepare_axes(ax, 6.5)
    lines = {}
    for index, (label, runs) in enumerate(scored.groupby("method", sort=False)):
        scores = runs.groupby(varying[0])[metric].agg(["mean", "min", "max"])
        (line,) = ax.plot(scores.index, scores["mean"], **_style.get_series_style(index))
        ax.fill_between(scores.index, scores["min"], scores["max"], color=line.get_color(), alpha=0.15, lw=0)
        lines[label] = line
    # The legend is in the order of the lines' last values.
    labels = sorted(lines, key=lambda label: -np.asarray(lines[label].get_ydata())[-1])
    _style.add_side_legend(ax, [lines[label] for label in labels], [*map(_style.format_label, labels)])
    if varying == ["rate"]:
        _style.set_percent_format(ax.xaxis)
        ax.locator_params(axis="x", steps=[1, 2, 5, 10], nbins=6)
    ax.set(xlabel="Cells hidden" if varying == ["rate"] else "Standard deviation of added noise")
    ax.set(ylabel=metric_label, yscale="log" if metric == "seconds" else "linear")
    return ax
