"""Plots of gene rankings and their validation."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from annimpute import get
from annimpute._core.docstrings import public
from annimpute._core.options import Count
from annimpute.pl import _style
from annimpute.pl._features import format_feature_labels, read_ranking

type Score = Literal["accuracy", "sensitivity", "specificity", "f_score", "g_mean", "auc"]

_AXIS_LABELS = {"score": "Score", "effect": "Rank-biserial effect", "log_fold_change": "Log fold change"}


@public
def top_genes(
    adata: AnnData,
    *,
    n_genes: Count = 20,
    metric: Literal["score", "effect", "log_fold_change"] = "score",
    group: str | int | None = None,
    key: str = "rank_genes",
    ax: Axes | None = None,
) -> Axes:
    """Plot the best-ranked genes, with the imputed fraction of each group beside them.

    Parameters
    ----------
    adata
        An AnnData whose genes `ai.tl.rank_genes` has ranked.
    n_genes
        How many genes to show.
    metric
        The column of `ai.get.ranked_genes` that sets the length of the bars.
    group
        The class whose ranking is shown. By default the first.
    """
    table = read_ranking(adata, key, group)[:n_genes]
    name, reference = (_style.format_label(table[column].iloc[0]) for column in ("group", "reference"))
    positions = np.arange(len(table))
    lower, higher = _style.LOWER_COLOR, _style.HIGHER_COLOR

    ax = _style.prepare_axes(ax, 6, 1.5 + 0.2 * len(table))
    ax.barh(positions, table[metric], 0.7, color=np.where(table[metric] > 0, higher, lower))
    ax.axvline(0, color=_style.GREY, lw=0.8)
    ax.set_yticks(positions, format_feature_labels(adata.var, table["position"]), fontsize="small")
    ax.set(xlabel=f"{_AXIS_LABELS[metric]} of {name} against {reference}", ylim=(len(table) - 0.4, -0.6))
    handles = [Patch(color=lower, label=f"Lower in {name}"), Patch(color=higher, label=f"Higher in {name}")]
    _style.add_top_legend(ax, handles=handles)
    fractions = table[["imputed_group", "imputed_reference"]].to_numpy()
    if fractions.any():
        right_axis = ax.secondary_yaxis("right")
        right_axis.set_yticks(positions, [f"{row[0]:.0%} / {row[1]:.0%}" for row in fractions], size="small")
        right_axis.set_ylabel(f"Imputed in {name} / {reference}")
        right_axis.tick_params(length=0)
        right_axis.spines[:].set_visible(False)
    return ax


@public
def convergence(
    adata: AnnData, *, group: str | int | None = None, key: str = "rank_genes", ax: Axes | None = None
) -> Axes:
    """Plot the best and the mean fitness of the genetic algorithm in each generation.

    Parameters
    ----------
    adata
        An AnnData whose genes `ai.tl.rank_genes(method="wrst_ga")` has ranked.
    group
        The class whose ranking is shown. By default the first.
    """
    name = get.ranked_genes(adata, key=key, group=group, n_genes=1)["group"][0]
    history = get.fitness_history(adata, key=key)
    history = history[history["group"] == name]
    ax = _style.prepare_axes(ax)
    ax.plot(history["generation"], history["best"], color=_style.COLORS[0], label="Best")
    ax.plot(history["generation"], history["mean"], color=_style.COLORS[1], ls="--", label="Mean")
    _style.add_side_legend(ax)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Generation", ylabel="Fitness", title=_style.format_label(name))
    return ax


@public
def accuracy(
    table: pd.DataFrame, *, metrics: Score | list[Score] = "accuracy", ax: Axes | None = None
) -> Axes:
    """Plot how well samples are classified against the number of genes used.

    Parameters
    ----------
    table
        The result of `ai.tl.classify`, or those of both its protocols, joined with `pandas.concat`.
    metrics
        The columns to plot. Accuracy has a band of one standard deviation over the splits.
    """
    columns = [metrics] if isinstance(metrics, str) else metrics
    required = ["n_genes", "protocol", "baseline", "accuracy_sd", *columns]
    _style.require_columns(table, required, "ai.tl.classify")
    protocols = table.sort_values("n_genes").groupby("protocol")
    ax = _style.prepare_axes(ax, 6.5)
    for protocol, rows in protocols:
        for metric in columns:
            style = _style.get_series_style(len(ax.lines))
            label = "AUC" if metric == "auc" else metric.capitalize().replace("_", "-")
            label += f", {protocol}" if len(protocols) > 1 else ""
            ax.plot(rows["n_genes"], rows[metric], label=label, **style)
            if metric == "accuracy":
                low, high = ((rows[metric] + sign * rows["accuracy_sd"]).clip(0, 1) for sign in (-1, 1))
                ax.fill_between(rows["n_genes"], low, high, color=style["color"], alpha=0.15, lw=0)
    ax.axhline(table["baseline"].max(), color=_style.GREY, lw=1, ls="--", label="Majority-class\nbaseline")
    _style.add_side_legend(ax)
    _style.set_percent_format(ax.yaxis)
    ax.set(xscale="log", xlabel="Number of genes", ylabel="On held-out samples")
    counts = np.unique(table["n_genes"])
    ticks = counts if len(counts) <= 10 else np.unique(np.geomspace(counts[0], counts[-1], 8).round())
    ax.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
    ax.set_xticks([], minor=True)
    return ax


@public
def roc(panel: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a marker panel's ROC curve, from the predictions for samples that were held out.

    With more than two classes, each has a curve against the rest.

    Parameters
    ----------
    panel
        The result of `ai.tl.select_panel`.
    """
    from sklearn.metrics import roc_curve

    _style.require_columns(getattr(panel, "predictions", None), ["group", "predicted"], "ai.tl.select_panel")
    ax = _style.prepare_axes(ax, 5.5, 4)
    ax.plot([0, 1], [0, 1], color=_style.GREY, lw=1, ls="--")
    classes = panel.model.classes
    for index, name in enumerate(classes[1:] if len(classes) == 2 else classes):
        rates = roc_curve(panel.predictions["group"] == name, panel.predictions[f"p_{name}"])[:2]
        color = _style.get_series_style(index)["color"]
        ax.plot(*rates, color=color, label=_style.format_label(name), clip_on=False)
    _style.add_side_legend(ax)
    title = "AUC {estimate:.2f} ({low:.2f} to {high:.2f})".format(**panel.scores.loc["auc"])
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1), aspect=1, title=title)
    return ax
