"""Plots of an experiment: its differential features, and the similarity of its samples."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from annotated_types import Ge
from matplotlib import colormaps
from matplotlib.axes import Axes

from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices, compute_column_means, subsample_indices
from annimpute._core.docstrings import public
from annimpute._core.matrix import Matrix
from annimpute._core.missingness.model import to_additive_scale
from annimpute._core.options import Count, Fraction, Genes, PerSample
from annimpute._differential.significance import find_significant
from annimpute._differential.storage import format_title
from annimpute._inference.matrix import build_matrix
from annimpute.pl import _style
from annimpute.pl._features import find_features, format_feature_labels, get_ranking_groupby, read_ranking

PCA_FEATURE_COUNT, HEATMAP_FEATURE_COUNT = 1000, 30
_MIN_MEASURED_FRACTION, _MAX_LABELLED_SAMPLES, _MAX_LEGEND_ENTRIES = 0.8, 16, 20
_LABEL_HEIGHT, _CHARACTER_WIDTH = 0.045, 0.018  # The unit is a fraction of the axes.


@public
def volcano(
    adata: AnnData,
    *,
    group: str | int | None = None,
    fdr: Fraction = 0.05,
    genes: Genes = None,
    n_labels: Annotated[int, Ge(0)] = 10,
    key: str = "rank_genes",
    ax: Axes | None = None,
) -> Axes:
    """Plot each gene's p-value against its fold change. A triangle is a gene with no value in one group.

    Parameters
    ----------
    adata
        An AnnData whose genes `ai.tl.rank_genes` has ranked.
    group
        The class whose ranking is shown. By default the first.
    fdr
        Genes with an adjusted p-value under this are coloured.
    genes
        The genes to label, by name or symbol. By default the top significant genes whose labels do not overlap.
    n_labels
        The maximum number of default labels.
    """
    table = read_ranking(adata, key, group).dropna(subset=["p_value", "log_fold_change"])
    x, y = table["log_fold_change"].to_numpy(), -np.log10(table["p_value"].clip(lower=1e-300).to_numpy())
    significant = find_significant(table, fdr)
    one_sided = (table[["n_group", "n_reference"]] == 0).any(axis=1).to_numpy()
    lower, higher = significant & (x < 0), significant & (x >= 0)

    ax = _style.prepare_axes(ax, 6, 4.6)
    for label, members, color in (
        ("", ~significant, "#b5bcc2"),
        (f"Lower ({lower.sum():,})", lower, _style.LOWER_COLOR),
        (f"Higher ({higher.sum():,})", higher, _style.HIGHER_COLOR),
    ):
        style: Any = {"s": 14, "c": color, "alpha": 0.7, "lw": 0, "rasterized": True}
        ax.scatter(x[members & ~one_sided], y[members & ~one_sided], marker="o", label=label, **style)
        ax.scatter(x[members & one_sided], y[members & one_sided], marker="^", **style)
    _style.add_top_legend(ax, borderaxespad=0)
    x_limit, y_limit = 1.25 * abs(x).max(initial=1), 1.08 * y.max(initial=1)
    title = _style.format_label(format_title(table), 48) if len(table) else ""
    ax.set(xlim=(-x_limit, x_limit), ylim=(0, y_limit))
    ax.set(xlabel=f"Log2 fold change, {title}", ylabel="−log10 p")

    rows = np.flatnonzero(significant)[:n_labels]
    if genes is not None:
        rows = np.flatnonzero(table["position"].isin(find_features(adata, genes)))
    boxes = np.empty((0, 3))  # Each drawn label has its x, y and half width, as fractions of the axes.
    for row, label in zip(rows, format_feature_labels(adata.var, table["position"].iloc[rows]), strict=True):
        box = x[row] / (2 * x_limit), y[row] / y_limit, _CHARACTER_WIDTH * len(label) / 2
        x_distances, y_distances, _ = abs(boxes - box).T
        overlaps = (x_distances < boxes[:, 2] + box[2]) & (y_distances < _LABEL_HEIGHT)
        if genes is not None or not overlaps.any():
            boxes = np.vstack([boxes, box])
            point = x[row], y[row]
            ax.annotate(label, point, (0, 3), textcoords="offset points", ha="center", size="x-small")
    return ax


@public
def pca(
    data: Any,
    *,
    groupby: PerSample | None = None,
    n_genes: Count = PCA_FEATURE_COUNT,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the samples on their first two principal components. Imputed values are not used.

    Parameters
    ----------
    groupby
        An `obs` column, or a label for each sample, by which to colour them.
    n_genes
        How many genes to use: the most variable of those with few missing values, which take the gene's mean.
    """
    matrix = build_matrix(data, layer)
    matrix.warn_of_outliers()
    return draw_pca(matrix, _style.arrange_samples(data, groupby), n_genes, ax)


def draw_pca(matrix: Matrix, layout: _style.SampleLayout, feature_count: int, ax: Axes | None) -> Axes:
    samples, features = matrix.find_inliers()
    if min(samples.sum(), features.sum()) < 2:
        raise ValueError("Principal components need at least two samples and two genes with values.")
    values = to_additive_scale(matrix.values[samples], matrix.scale)
    measured_fractions = np.mean(~np.isnan(values), axis=0) * features
    threshold = min(_MIN_MEASURED_FRACTION, np.median(measured_fractions[features]))
    values = values[:, measured_fractions >= threshold]
    centered = np.nan_to_num(values - compute_column_means(values))
    most_variable = np.argsort(-centered.var(axis=0))[:feature_count]
    left_vectors, singular_values, _ = np.linalg.svd(centered[:, most_variable], full_matrices=False)
    # The padding supplies a second component where there is only one.
    points = np.pad(left_vectors * singular_values, ((0, 0), (0, 1)))[:, :2]
    explained = np.append(singular_values**2 / (singular_values @ singular_values or 1), 0)

    ax = _style.prepare_axes(ax, 6, 4.4)
    codes, groups = pd.factorize(np.zeros(len(samples)) if layout.groups is None else layout.groups)
    codes = codes[np.argsort(layout.order)][samples]
    for code in range(len(groups)):
        ax.plot(*points[codes == code].T, ls="", alpha=0.85, **_style.get_series_style(code))
    if layout.groups is not None:
        labels = [_style.format_label(group) for group in groups[:_MAX_LEGEND_ENTRIES]]
        _style.add_side_legend(ax, ax.lines[:_MAX_LEGEND_ENTRIES], labels)
    if len(points) <= _MAX_LABELLED_SAMPLES:
        for name, point in zip(matrix.obs.index[samples], points, strict=True):
            label = _style.format_label(name, 16)
            ax.annotate(label, point, (0, 4), textcoords="offset points", ha="center", fontsize=6)
    ax.margins(0.15)
    ax.set(xlabel=f"PC1 ({explained[0]:.0%})", ylabel=f"PC2 ({explained[1]:.0%})")
    return ax


@public
def heatmap(
    adata: AnnData,
    *,
    genes: Genes = None,
    n_genes: Count = HEATMAP_FEATURE_COUNT,
    group: str | int | None = None,
    groupby: PerSample | None = None,
    key: str = "rank_genes",
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot mean-centred genes across the samples. A dot marks an imputed value, and grey a missing value.

    Parameters
    ----------
    adata
        An AnnData, imputed or not. Without `genes`, `ai.tl.rank_genes` must have ranked it.
    genes
        Names or symbols. By default the top of the ranking, by decreasing fold change.
    n_genes
        The number of top genes.
    group
        The class whose ranking is shown. By default the first.
    groupby
        An `obs` column, or a label for each sample, by which to arrange the samples. By default the ranking's.
    """
    if genes is None:
        features = select_heatmap_features(read_ranking(adata, key, group), n_genes)
    else:
        features = find_features(adata, genes)
    layout = _style.arrange_samples(adata, get_ranking_groupby(adata, key) if groupby is None else groupby)
    return draw_heatmap(build_matrix(adata, layer), slots.read_values(adata, layer), features, layout, ax)


def select_heatmap_features(ranking: pd.DataFrame, count: int) -> Indices:
    return ranking[:count].sort_values("log_fold_change", ascending=False)["position"].to_numpy()


def draw_heatmap(
    matrix: Matrix, stored_values: Floats, features: Indices, layout: _style.SampleLayout, ax: Axes | None
) -> Axes:
    """`stored_values` supplies the imputed values, which are NaN in `matrix`."""
    cells = np.ix_(layout.order, features)
    values = matrix.values[cells]
    if matrix.imputed_mask is not None:
        values = np.where(matrix.imputed_mask[cells], stored_values[cells], values)
    values = to_additive_scale(values, matrix.scale)
    centered = (values - compute_column_means(values)).T
    limit = float(np.quantile(np.append(abs(centered[~np.isnan(centered)]), 1e-9), 0.98))

    ax = _style.prepare_axes(ax, 6, 1.6 + 0.16 * len(features))
    cmap = colormaps["RdBu_r"].with_extremes(bad="#c8c8c8")
    image = ax.imshow(centered, cmap=cmap, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Difference from the mean", shrink=0.6, extend="both")
    if matrix.imputed_mask is not None:
        x, y = np.nonzero(matrix.imputed_mask[cells])
        ax.scatter(x, y, s=min(9, 300 / len(values)), c="black", edgecolors="white", lw=0.3, rasterized=True)
    rows = subsample_indices(len(features), 60)
    labels = format_feature_labels(matrix.var, features[rows])
    ax.set_yticks(rows, labels, fontsize=7 if len(features) > 15 else 9)
    _style.label_samples(ax, "x", layout)
    ax.spines[:].set_visible(False)
    return ax
