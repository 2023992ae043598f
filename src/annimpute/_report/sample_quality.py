"""The samples' depths, distributions and correlations, and the outliers among them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from annimpute._core import arrays
from annimpute._core.arrays import Floats, Indices, compute_median, compute_quantiles
from annimpute._core.matrix import Matrix
from annimpute._core.missingness.model import to_additive_scale
from annimpute._report.flags import join_reasons
from annimpute.pl import _style

_MAX_FEATURES = 5000
_MAX_DISTANCE_RATIO, _MIN_DEPTH_RATIO = 4.0, 0.7
# A sample counts as mislabelled only if most samples are nearest to their own group.
_MIN_CONSISTENT_FRACTION, _MAX_MISLABELLED_DISTANCE_RATIO = 0.8, 0.8


@dataclass(frozen=True)
class SampleQuality:
    """The samples are in the order of `layout`."""

    layout: _style.SampleLayout
    colors: list[str]
    depths: Indices
    quantiles: Floats
    correlations: Floats
    outliers: pd.DataFrame

    def draw_depths(self, ax: Axes) -> None:
        _style.prepare_axes(ax).bar(range(len(self.depths)), self.depths, 0.8, color=self.colors)
        _style.label_samples(ax, "x", self.layout)
        ax.set(ylabel="Values measured", xlim=(-0.7, len(self.depths) - 0.3))

    def draw_boxes(self, ax: Axes) -> None:
        x = np.arange(len(self.depths))
        low, lower, median, upper, high = self.quantiles
        _style.prepare_axes(ax).vlines(x, low, high, color=self.colors, lw=min(1, 60 / len(x)))
        ax.bar(x, np.nan_to_num(upper - lower), 0.8, np.nan_to_num(lower), color=self.colors)
        ax.hlines(median, x - 0.4, x + 0.4, color="black", lw=1)
        _style.label_samples(ax, "x", self.layout)
        ax.set(ylabel="Value", xlim=(-0.7, len(x) - 0.3))

    def draw_correlations(self, ax: Axes) -> None:
        image = ax.imshow(self.correlations, cmap="viridis", aspect="auto", interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="Correlation", shrink=0.7)
        for axis_name in "xy":
            _style.label_samples(ax, axis_name, self.layout)


def compute_sample_quality(matrix: Matrix, layout: _style.SampleLayout) -> SampleQuality:
    features = arrays.subsample_indices(len(matrix.var), _MAX_FEATURES)
    values = to_additive_scale(matrix.values[:, features], matrix.scale)[layout.order].astype(float)
    correlations, distances = _compare_sample_pairs(values)
    depths = np.count_nonzero(~np.isnan(matrix.measured), axis=1)[layout.order]
    groups = pd.Series([""] * len(depths)) if layout.groups is None else layout.groups
    scale_reasons = np.where(matrix.outlier_samples[layout.order], "on another scale", "")
    is_shallow = depths < _MIN_DEPTH_RATIO * pd.Series(depths).groupby(groups).transform("median")
    depth_reasons = np.where(is_shallow, "far fewer values than its group", "")
    table = pd.DataFrame({"name": layout.names, "group": groups, "depth": depths})
    table["reasons"] = join_reasons(scale_reasons, depth_reasons, _flag_distant_samples(distances, groups))

    colors = [_style.get_series_style(code)["color"] for code in pd.factorize(groups)[0]]
    quantiles = compute_quantiles(values, [0.05, 0.25, 0.5, 0.75, 0.95])
    if len(depths) <= _style.MAX_TICK_LABELS:  # The axes then name samples, and not groups.
        layout = layout._replace(groups=None)
    return SampleQuality(layout, colors, depths, quantiles, correlations, table[table["reasons"] != ""])


def _compare_sample_pairs(values: Floats) -> tuple[Floats, Floats]:
    """Return each pair's correlation and distance (the variance of the difference) over its shared features."""
    measured = (~np.isnan(values)).astype(float)
    centered = np.nan_to_num(values - arrays.compute_column_means(values.T)[:, None])
    with np.errstate(all="ignore"):  # Two samples may share no feature.
        shared_counts = measured @ measured.T
        means = centered @ measured.T / shared_counts
        variances = centered**2 @ measured.T / shared_counts - means**2
        covariances = centered @ centered.T / shared_counts - means * means.T
        correlations = covariances / np.sqrt(variances * variances.T)
    distances = variances + variances.T - 2 * covariances
    np.fill_diagonal(correlations, np.nan)
    np.fill_diagonal(distances, np.nan)
    return correlations, distances


def _flag_distant_samples(distances: Floats, groups: pd.Series) -> list[str]:
    """Return a reason, or "", for each sample."""
    codes, names = pd.factorize(groups)
    to_groups = np.array([compute_quantiles(distances[:, codes == code], 0.5) for code in range(len(names))])
    # The nearest replicate is used, so that one outlier in a group of three does not flag the other two.
    to_replicate = np.fmin.reduce(np.where(codes[:, None] == codes, distances, np.nan), axis=1)
    nearest_codes = np.nan_to_num(to_groups, nan=np.inf).argmin(axis=0)
    is_mislabelled = np.fmin.reduce(to_groups) < _MAX_MISLABELLED_DISTANCE_RATIO * to_replicate
    is_mislabelled &= (nearest_codes != codes) & (np.mean(nearest_codes == codes) >= _MIN_CONSISTENT_FRACTION)
    is_distant = to_replicate > _MAX_DISTANCE_RATIO * compute_median(to_replicate)
    reasons = [[f"more like {names[code]}" for code in nearest_codes], "unlike the rest of its group"]
    return np.select([is_mislabelled, is_distant], reasons, "").tolist()
