"""Changes of scale. Missing values stay missing."""

from typing import Literal

import numpy as np
import pandas as pd

from annimpute._core import slots
from annimpute._core.arrays import Z_90, Floats, compute_column_means, compute_quantiles
from annimpute._core.bins import assign_quantile_bins
from annimpute._core.docstrings import public
from annimpute._core.messages import (
    format_count,
    format_mark_missing_call,
    format_option,
    select_interface_text,
)
from annimpute._core.options import Count, Data, NonNegative, PerSample, Positive
from annimpute._core.scale import Scale
from annimpute._core.steps import StepRecord
from annimpute._inference.scale import resolve_scale
from annimpute.pp._storage import transform_data

type Per = Literal["gene", "sample"]


def _orient_columns(values: Floats, per: Per) -> Floats:
    """Transpose `values` if necessary, so that each column is one `per`. This function is its own inverse."""
    return np.asarray(values if per == "gene" else values.T, dtype=float)


@public
def log2(
    data: Data,
    *,
    offset: NonNegative = 0,
    floor: Positive | None = None,
    if_needed: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Take log2(value + offset). Values that have no logarithm are rejected.

    Parameters
    ----------
    offset
        A pseudocount, such as 1 where zeros are real measurements.
    floor
        Clip lower values to this first, such as the negative values that background subtraction produces.
    if_needed
        Leave logs, log ratios and fractions unchanged.
    """
    values = slots.read_values(data, layer)
    if if_needed and not resolve_scale(data, layer, values).needs_log:
        return transform_data(data, layer, copy, np.array, None, transform_sd=np.array)
    shifted = np.maximum(values.astype(float), floor or -np.inf) + offset
    if count := np.count_nonzero(shifted <= 0):
        options = f"{format_option('floor')} or {format_option('offset')}"
        raise ValueError(
            f"{format_count(count, 'value')} would be the log of 0 or less. If zeros mean 'not measured', mark "
            f"them with {format_mark_missing_call('0')}; if the values are real, set "
            f"{select_interface_text(options, shell='--log2-floor')}. Negative values may be logs already."
        )
    minimum = floor + offset if floor else np.fmin.reduce(shifted, None, initial=np.inf) / 2

    def take_log2(array: Floats) -> Floats:
        argument = array.astype(float) + offset  # A draw may be negative.
        return np.log2(np.where(argument <= (minimum if floor else 0), minimum, argument))

    def transform_sd(sd: Floats) -> Floats:
        """Return the SD of the interval that is symmetric in logs and has the same width."""
        return np.arcsinh(Z_90 * sd / shifted) / (Z_90 * np.log(2))

    step = StepRecord("log2", {"offset": offset, "floor": floor})
    return transform_data(data, layer, copy, take_log2, step, Scale("log"), transform_sd)


@public
def center(
    data: Data,
    *,
    per: Per = "gene",
    statistic: Literal["mean", "median"] = "mean",
    groupby: PerSample | None = None,
    logged: bool | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Subtract the mean or the median of the measured values.

    Parameters
    ----------
    statistic
        What to subtract.
    groupby
        An `obs` column, or a label for each sample. Each gene is then centred within each group.
    logged
        Whether the values are logarithms. By default this is inferred. Samples of raw intensities differ by a
        factor, so centring those is rejected.
    """
    if groupby is not None and per == "sample":
        raise ValueError("groupby centres genes within groups of samples. Omit it, or use per='gene'.")
    values = slots.read_values(data, layer)
    scale, columns = resolve_scale(data, layer, values), _orient_columns(values, per)
    if per == "sample" and (scale.skewed if logged is None else not logged):
        raise ValueError(
            "These look like raw intensities, half of which centring would make negative. Call ai.pp.log2 first, "
            "or pass logged=True if they are logarithms."
        )
    labels = np.zeros(len(columns)) if groupby is None else slots.get_sample_values(data, groupby, "groupby")
    codes, groups = pd.factorize(labels, use_na_sentinel=False)
    blocks = (columns[codes == code] for code in range(len(groups)))
    if statistic == "mean":
        centers = np.array([compute_column_means(block) for block in blocks])
    else:
        centers = np.array([compute_quantiles(block.T, 0.5) for block in blocks])
    shift = _orient_columns(centers if groupby is None else centers[codes], per)
    step = StepRecord("rescale", {"method": f"{statistic} centring", "per": per})
    centered_scale = Scale("signed", base=scale.base)
    return transform_data(data, layer, copy, lambda array: array - shift, step, centered_scale)


def _rescale_data(data: Data, per: Per, scale: Scale, layer: str | None, copy: bool) -> Data | None:
    """Convert to z-scores if `scale` is signed, and otherwise to fractions of the range."""
    columns = _orient_columns(slots.read_values(data, layer), per)
    origin, unit = np.fmin.reduce(columns), np.fmax.reduce(columns) - np.fmin.reduce(columns)
    varies = unit > 0
    if scale.kind == "signed":
        origin, counts = compute_column_means(columns), np.count_nonzero(~np.isnan(columns), axis=0)
        unit = np.sqrt(compute_column_means((columns - origin) ** 2) * counts / np.maximum(counts - 1, 1))
    shift = _orient_columns(origin[None], per)
    divisor = _orient_columns(np.where(varies, unit, np.inf)[None], per)
    step = StepRecord("rescale", {"method": "z-scores" if scale.kind == "signed" else "min-max", "per": per})
    return transform_data(data, layer, copy, lambda array: (array - shift) / divisor + 0.0, step, scale)


@public
def zscore(data: Data, *, per: Per = "gene", layer: str | None = None, copy: bool = False) -> Data | None:
    """Scale to mean 0 and standard deviation 1, with n − 1 as in R's `scale`. A constant becomes 0."""
    return _rescale_data(data, per, Scale("signed"), layer, copy)


@public
def minmax(data: Data, *, per: Per = "gene", layer: str | None = None, copy: bool = False) -> Data | None:
    """Scale to the range from 0 to 1. A constant becomes 0."""
    return _rescale_data(data, per, Scale("fraction"), layer, copy)


@public
def discretize(
    data: Data, *, bins: Count = 10, per: Per = "gene", layer: str | None = None, copy: bool = False
) -> Data | None:
    """Replace values by the index, from 0, of their equal-frequency bin. Equal values share a bin.

    Parameters
    ----------
    bins
        The number of bins.
    """
    values = slots.read_values(data, layer)

    def assign_bins(array: Floats) -> Floats:
        indices = assign_quantile_bins(_orient_columns(array, per), bins, _orient_columns(values, per))
        return _orient_columns(np.where(indices < 0, np.nan, indices), per)

    step = StepRecord("rescale", {"method": f"{bins} quantile bins", "per": per})
    return transform_data(data, layer, copy, assign_bins, step, Scale("log"))
