"""Plots of missing values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patheffects import withStroke

from annimpute._core.arrays import Floats, compute_column_means
from annimpute._core.docstrings import public
from annimpute._core.matrix import Matrix
from annimpute._core.options import Data, PerSample
from annimpute._inference.features import infer_feature_kind
from annimpute._inference.matrix import build_matrix
from annimpute.pl import _style

_MAX_MAP_BINS = 300


def _average_row_bins(values: Floats, max_bins: int) -> Floats:
    """Average consecutive rows, in at most `max_bins` bins of nearly equal size."""
    starts = np.linspace(0, len(values), min(len(values), max_bins), endpoint=False).astype(int)
    return (np.add.reduceat(values, starts, dtype=float).T / np.diff(starts, append=len(values))).T


@public
def gaps(
    data: Data, *, groupby: PerSample | None = None, layer: str | None = None, ax: Axes | None = None
) -> Axes:
    """Map the missing values, with samples in rows and genes in columns by increasing mean.

    Imputed values count as missing. Beyond 300 genes or samples, a colour is the missing fraction of a bin.

    Parameters
    ----------
    groupby
        An `obs` column, or a label for each sample, by which to arrange the samples.
    """
    feature_kind = infer_feature_kind(data) if isinstance(data, AnnData) else "gene"
    matrix = build_matrix(data, layer)
    return draw_missing_map(matrix, _style.arrange_samples(data, groupby), feature_kind, ax)


def draw_missing_map(matrix: Matrix, layout: _style.SampleLayout, feature_kind: str, ax: Axes | None) -> Axes:
    means = np.nan_to_num(compute_column_means(matrix.values), nan=-np.inf)
    missing = np.isnan(matrix.measured).T[np.argsort(means, kind="stable")]
    fractions = _average_row_bins(_average_row_bins(missing, _MAX_MAP_BINS).T[layout.order], _MAX_MAP_BINS)
    # A quantile keeps a few empty features from compressing the colour scale.
    limit = float(np.quantile(fractions[fractions > 0], 0.99)) if fractions.any() else 1

    ax = _style.prepare_axes(ax, 7, 4.5)
    cmap = LinearSegmentedColormap.from_list("missing", ["#ffffff", _style.IMPUTED_COLOR, "#4a1c00"])
    extent = (0, len(means), len(layout.order) - 0.5, -0.5)
    image = ax.imshow(
        fractions, cmap, vmin=0, vmax=limit, aspect="auto", interpolation="nearest", extent=extent
    )
    extend = "max" if fractions.max() > limit else "neither"
    colorbar = ax.figure.colorbar(image, ax=ax, label="Missing", shrink=0.7, extend=extend)
    _style.set_percent_format(colorbar.ax.yaxis)
    _style.label_samples(ax, "y", layout)
    ax.spines[:].set_visible(True)
    ax.locator_params(axis="x", integer=True, nbins=6)
    ax.set(xlabel=f"{feature_kind.capitalize()}s, from lowest to highest mean")
    return ax


@public
def missingness(data: Data, *, layer: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each gene's missing fraction against its mean. A falling line means that low values are censored.

    Parameters
    ----------
    data
        Samples × genes: an AnnData, a DataFrame or an array. Imputed values count as missing.
    """
    matrix = build_matrix(data, layer)
    matrix.warn_of_outliers()
    return draw_missingness(matrix, infer_feature_kind(data) if isinstance(data, AnnData) else "gene", ax)


def draw_missingness(matrix: Matrix, feature_kind: str, ax: Axes | None) -> Axes:
    samples, features = matrix.find_inliers()
    means = compute_column_means(matrix.values[samples])[features]
    points = np.column_stack([means, np.isnan(matrix.measured).mean(axis=0)[features]])[np.argsort(means)]
    trend = _average_row_bins(points, int(np.clip(len(points) // 20, 2, 25)))

    ax = _style.prepare_axes(ax)
    xscale = _style.select_axis_scale(matrix.scale, means)
    _style.draw_scatter(ax, points[:, 0], points[:, 1], xscale, "linear")
    outline, label = withStroke(linewidth=4, foreground="white"), f"Average of similar {feature_kind}s"
    ax.plot(*trend.T, color=_style.IMPUTED_COLOR, lw=2, path_effects=[outline], label=label)
    _style.add_top_legend(ax, borderaxespad=0)
    _style.set_percent_format(ax.yaxis)
    ax.set(xlabel=f"Mean of the {feature_kind}'s measured values", ylabel="Missing")
    return ax
