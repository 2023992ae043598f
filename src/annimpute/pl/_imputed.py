"""Plots of imputed values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from annimpute._core import records, slots
from annimpute._core.arrays import Z_90, Floats, compute_column_means
from annimpute._core.docstrings import public
from annimpute._core.matrix import Matrix
from annimpute._core.options import PerSample
from annimpute._inference.matrix import build_matrix
from annimpute.pl import _style
from annimpute.pl._features import find_features, format_feature_labels

_HISTOGRAM_STYLES: dict[str, dict] = {
    "Measured": {"color": _style.MEASURED_COLOR, "fill": True, "alpha": 0.35},
    "Imputed": {"color": _style.IMPUTED_COLOR, "lw": 1.8},
}


@public
def distributions(adata: AnnData, *, layer: str | None = None, ax: Axes | None = None) -> Axes:
    """Compare the histograms of measured and imputed values, each as fractions of its own total.

    Parameters
    ----------
    adata
        An AnnData with imputed values.
    """
    matrix = build_matrix(adata, layer)
    if matrix.imputed_mask is None or not matrix.imputed_mask.any():
        raise ValueError(f"layer={layer!r} has no imputed value. Impute first, or pass key_added as layer=.")
    matrix.warn_of_outliers()
    return draw_distributions(matrix, slots.read_values(adata, layer), ax)


def draw_distributions(matrix: Matrix, stored_values: Floats, ax: Axes | None) -> Axes:
    """`stored_values` supplies the imputed values, which are NaN in `matrix`."""
    inliers = ~matrix.outlier_samples[:, None] & ~matrix.outlier_features & ~np.isnan(stored_values)
    series = {
        "Measured": matrix.values[inliers & ~np.isnan(matrix.values)],
        "Imputed": stored_values[inliers & np.asarray(matrix.imputed_mask)],
    }
    series = {name: values for name, values in series.items() if values.size}
    # The limits come from subsamples, because quantiles of all values are slow.
    subsamples = [values[:: 1 + len(values) // 100_000].astype(float) for values in series.values()]
    axis_scale = _style.select_axis_scale(matrix.scale, np.concatenate(subsamples))
    transform, invert = (np.log, np.exp) if axis_scale == "log" else (np.asarray, np.asarray)
    limits = transform([np.quantile(values, [0.0005, 0.9995]) for values in subsamples])
    bin_count = int(np.clip(np.sqrt(min(map(len, subsamples))), 15, 80))
    edges = invert(np.histogram_bin_edges(limits, bin_count))

    ax = _style.prepare_axes(ax)
    for name, values in series.items():
        counts, _ = np.histogram(np.clip(values, edges[0], edges[-1], dtype=float), edges)
        ax.stairs(counts / len(values), edges, label=f"{name} ({len(values):,})", **_HISTOGRAM_STYLES[name])
    _style.add_top_legend(ax)
    _style.set_percent_format(ax.yaxis)
    ax.set(xscale=axis_scale, xlabel="Value", ylabel="Fraction of values")
    return ax


@public
def profile(
    adata: AnnData,
    gene: str,
    *,
    groupby: PerSample | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot one gene across the samples, with its imputed values and, if the imputer gave them, their 90% intervals.

    Parameters
    ----------
    adata
        An AnnData, imputed or not.
    gene
        A name from `var_names`, or a symbol. If several genes have the symbol, the highest mean is shown.
    groupby
        An `obs` column, or a label for each sample, by which to arrange the samples.
    """
    matches, stored_values = find_features(adata, gene), slots.read_values(adata, layer)
    if len(matches) > 1 and gene in adata.var_names:
        raise ValueError(f"{len(matches)} genes match gene={gene!r}. Call var_names_make_unique() first.")
    feature = matches[np.argsort(-compute_column_means(stored_values[:, matches]))[0]]
    labels = [*format_feature_labels(adata.var, [feature]), _style.format_label(adata.var_names[feature], 24)]
    layout = _style.arrange_samples(adata, groupby)
    cells, x = (layout.order, feature), np.arange(adata.n_obs)
    values, companions = stored_values[cells], records.read_companions(adata, layer)
    imputed = companions[records.MASK_LAYER][cells] if companions else np.zeros(len(x), dtype=bool)
    sd = companions.get(records.SD_LAYER)

    ax = _style.prepare_axes(ax, 7, 3.8)
    marker_size = 5 if len(x) <= 100 else 3
    ax.plot(x[~imputed], values[~imputed], "o", color=_style.MEASURED_COLOR, ms=marker_size, label="Measured")
    if imputed.any():
        errors = None if sd is None else Z_90 * sd[cells][imputed]
        label = "Imputed" if sd is None else "Imputed, with\n90% interval"
        style: dict = {"fmt": "D", "color": _style.IMPUTED_COLOR, "mfc": "white", "ms": marker_size}
        ax.errorbar(x[imputed], values[imputed], errors, elinewidth=1, label=label, **style)
    if len(missing := x[np.isnan(values)]):
        y, transform = np.full(len(missing), 0.02), ax.get_xaxis_transform()
        ax.plot(missing, y, "x", color=_style.GREY, transform=transform, label="Missing")
    _style.add_side_legend(ax)
    _style.label_samples(ax, "x", layout)
    ax.set(title=", ".join(dict.fromkeys(labels)), ylabel="Value", xlim=(-1, len(x)))
    return ax
