"""The colours, axes, legends and labels that the plots share."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices
from annimpute._core.messages import format_names
from annimpute._core.options import PerSample
from annimpute._core.scale import Scale

# Okabe and Ito's palette is distinguishable under every common colour vision deficiency.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MEASURED_COLOR, IMPUTED_COLOR = LOWER_COLOR, HIGHER_COLOR = COLORS[:2]
GREY = "#666666"
MAX_TICK_LABELS = 40
_MARKERS = "os^DvPX*<"
_MAX_SCATTER_POINTS = 4000


class SampleLayout(NamedTuple):
    """The row indices that make each group contiguous, and the names and group labels in that order."""

    order: Indices
    names: pd.Index
    groups: pd.Series | None


def prepare_axes(ax: Axes | None, width: float = 6.0, height: float = 4.0) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # Drawing on the caller's axes must not need a display.

        ax = plt.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def get_series_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % len(COLORS)], "marker": _MARKERS[index % len(_MARKERS)], "ms": 5}


def format_label(name: object, max_length: int = 32) -> str:
    """Shorten `name`, and escape it so that matplotlib does not parse it as a formula."""
    text = " ".join(str(name).split())
    if len(text) > max_length:  # Sample names often differ only in their suffix.
        text = f"{text[: max_length // 2 - 1]}…{text[-max_length // 2 :]}"
    return text.replace("$", r"\$")


def add_side_legend(ax: Axes, *entries: Sequence[Any]) -> None:
    """`entries` are the handles and the labels. The default is every labelled artist."""
    entries = entries or ax.get_legend_handles_labels()
    ax.legend(*entries, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")


def add_top_legend(ax: Axes, **options: Any) -> None:
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), ncols=2, **options)


def set_percent_format(axis: Any) -> None:
    axis.set_major_formatter(lambda fraction, _: f"{round(100 * fraction, 6):g}%")


def select_axis_scale(scale: Scale, values: Floats) -> str:
    """Raw intensities span orders of magnitude, so they need a log axis."""
    return "log" if scale.skewed and values.min() > 0 else "linear"


def draw_scatter(ax: Axes, x: Floats, y: Floats, xscale: str, yscale: str) -> None:
    """Draw the points or, above `_MAX_SCATTER_POINTS`, their density."""
    scales: Any = {"xscale": xscale, "yscale": yscale}
    if len(x) <= _MAX_SCATTER_POINTS:
        alpha = float(np.clip(300 / max(len(x), 1), 0.25, 0.9))
        ax.scatter(x, y, s=12, color=MEASURED_COLOR, alpha=alpha, linewidths=0, rasterized=True)
        ax.set(**scales)
        return
    cmap = LinearSegmentedColormap.from_list("density", ["#c6e0f0", MEASURED_COLOR, "#001c2e"])
    bins = ax.hexbin(x, y, gridsize=60, bins="log", mincnt=1, cmap=cmap, lw=0.2, rasterized=True, **scales)
    ax.figure.colorbar(bins, ax=ax, label="Count", shrink=0.7)


def arrange_samples(data: Any, groupby: PerSample | None) -> SampleLayout:
    names = slots.get_axis_names(data)[0]
    if groupby is None:
        return SampleLayout(np.arange(len(names)), names, None)
    labels = pd.Categorical(slots.get_sample_values(data, groupby, "groupby"))
    order = np.argsort(labels.codes, kind="stable")
    groups = pd.Series(["no label" if pd.isna(label) else str(label) for label in labels[order]])
    return SampleLayout(order, names[order], groups)


def label_samples(ax: Axes, axis_name: str, layout: SampleLayout) -> None:
    """Label the axis "x" or "y" with the groups or, without groups, with as many sample names as fit."""
    axis, draw_separator = (ax.xaxis, ax.axvline) if axis_name == "x" else (ax.yaxis, ax.axhline)
    positions, texts = np.arange(len(layout.names), dtype=float), np.asarray(layout.names)
    if (groups := layout.groups) is not None:
        starts = np.flatnonzero(groups != groups.shift())
        positions = (starts + np.append(starts[1:], len(groups)) - 1) / 2
        texts = groups.to_numpy()[starts]
        for start in starts[1:] if len(starts) <= MAX_TICK_LABELS else []:
            draw_separator(start - 0.5, color="black", lw=0.8 if axis_name == "y" else 0.3)
    stride = -(-len(positions) // MAX_TICK_LABELS)
    labels = [format_label(text) for text in texts[::stride]]
    rotation = 90 if axis_name == "x" and sum(len(label) + 2 for label in labels) > 50 else 0
    axis.set_ticks(positions[::stride], labels, fontsize=7 if len(labels) > 15 else 9, rotation=rotation)


def require_columns(table: Any, columns: Collection[str], function_name: str) -> None:
    if absent := [column for column in columns if column not in getattr(table, "columns", ())]:
        raise ValueError(f"The table has no column {format_names(absent)}. Pass a result of {function_name}.")
