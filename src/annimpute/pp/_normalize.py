"""Making samples comparable, from their measured values alone."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from annimpute._core import slots
from annimpute._core.arrays import (
    Floats,
    Indices,
    Mask,
    compute_column_means,
    compute_median,
    compute_quantiles,
    subsample_indices,
)
from annimpute._core.citations import BOLSTAD
from annimpute._core.docstrings import public
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_names, format_option
from annimpute._core.options import Data, PerSample
from annimpute._core.steps import StepRecord
from annimpute._inference.matrix import build_matrix
from annimpute.pp._storage import ArrayTransform, transform_data

_TRIMMING_ITERATIONS, _MAX_GENES, _MIN_STABLE_GENES = 12, 20_000, 10
_MAX_BACKFITTING_ITERATIONS, _BACKFITTING_TOLERANCE = 50, 1e-3


@public
def normalize(
    data: Data,
    *,
    method: Literal["shared", "quantile"] = "shared",
    batch: PerSample | None = None,
    reference: PerSample | None = None,
    groupby: PerSample | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Remove the differences between samples that come from loading and depth. Imputed values are adjusted too.

    Parameters
    ----------
    method
        `shared` shifts each sample's logs, or scales its intensities, to agree with the others on the genes that
        vary least. Missing values do not bias it, and neither does a third of the genes changing one way.
        `quantile` gives all samples one distribution, as limma's `normalizeQuantiles`.
    batch
        An `obs` column, or a label for each sample, that names its plex. Each gene is then brought to one level in
        all plexes. Without `reference` that level is the plex's mean, so name any groups that are spread unevenly.
    reference
        The reference channels: the names of those samples, or an `obs` column that is true for them.
    groupby
        With `batch`: the groups whose differences are to be kept.

    Examples
    --------
    >>> ai.pp.normalize(np.array([[10, 12, 14, 16], [np.nan, 14, 16, 18]]))
    array([[11., 13., 15., 17.],
           [nan, 13., 15., 17.]])
    """
    for name, value in {"reference": reference, "groupby": groupby}.items():
        if value is not None and batch is None:
            raise ValueError(
                f"{format_option(name)} is for aligning plexes. Name them with {format_option('batch')}."
            )
    matrix = build_matrix(data, layer, batch=batch)
    scale = matrix.scale
    if scale.is_fraction and (method == "shared" or batch is not None):
        raise ValueError("Fractions cannot be shifted or scaled. Use the method 'quantile', without batches.")
    codes, batches = _split_batches(matrix, has_reference=reference is not None)

    map_quantiles: ArrayTransform = (
        _fit_quantile_map(matrix.values, scale.logged) if method == "quantile" else np.asarray
    )
    values = map_quantiles(matrix.values).astype(float)
    logs = values if scale.logged else np.log(np.where(values > 0, values, np.nan))
    shifts = np.zeros((len(logs), 1))
    if method == "shared":
        for members in batches.values():
            shifts[members, 0] = estimate_sample_offsets(logs[members])
    if len(batches) > 1:
        channels = None if reference is None else find_reference_channels(data, reference)
        logs = logs - shifts
        if groupby is not None and channels is None:
            groups = pd.factorize(slots.get_sample_values(data, groupby, "groupby"))[0] + 1
            logs = logs - _estimate_group_effects(logs, codes, groups)
        shifts = shifts + _estimate_batch_offsets(logs, batches, channels)[codes]

    def apply_shifts(array: Floats) -> Floats:
        return map_quantiles(array) - shifts if scale.logged else map_quantiles(array) * np.exp(-shifts)

    keeps_groups = groupby is not None
    parameters = {"method": method, "by_reference": reference is not None, "keeps_groups": keeps_groups}
    citations = (BOLSTAD,) if method == "quantile" else ()
    step = StepRecord("normalize", parameters, {"batch_count": len(batches)}, citations=citations)
    return transform_data(data, layer, copy, apply_shifts, step, scale)


def _split_batches(matrix: Matrix, has_reference: bool) -> tuple[Indices, dict[Any, Mask]]:
    """Each sample's batch code, and each batch's samples."""
    codes, names = pd.factorize(np.zeros(len(matrix.values)) if matrix.batch is None else matrix.batch)
    if (codes < 0).any():
        raise ValueError(
            f"{format_option('batch')} lacks a label for some samples. Label them, or drop them."
        )
    if len(codes) == 1:
        option = format_option("normalize")
        raise ValueError(
            f"Normalising needs two samples or more. A saved model's {option} aligns one to its reference."
        )
    if not has_reference and len(singletons := names[np.bincount(codes) == 1]):
        raise ValueError(
            f"These batches have one sample, so alignment would remove its signal: {format_names(singletons)}. "
            f"Check {format_option('batch')}, or merge them with another batch."
        )
    return codes, {name: codes == code for code, name in enumerate(names)}


def estimate_sample_offsets(logs: Floats) -> Floats:
    """Least trimmed squares: alternately, the half of the genes that vary least, and the medians over those."""
    counts = np.count_nonzero(~np.isnan(logs), axis=0)
    shared, offsets = np.flatnonzero(counts > 1), np.zeros(len(logs))
    if not len(shared):
        return offsets
    genes = shared[subsample_indices(len(shared), _MAX_GENES)]
    # A gene near the detection limit is detected only where it happens to be high.
    logs, is_well_measured = logs[:, genes], counts[genes] >= np.median(counts[shared])
    is_stable = is_well_measured
    for _ in range(_TRIMMING_ITERATIONS):
        deviations = logs - compute_column_means(logs - offsets[:, None])
        medians = compute_quantiles(deviations[:, is_stable], 0.5)
        is_sparse = np.count_nonzero(~np.isnan(deviations[:, is_stable]), axis=1) < _MIN_STABLE_GENES
        medians[is_sparse] = compute_quantiles(deviations[is_sparse], 0.5)
        offsets = np.nan_to_num(medians - compute_column_means(medians[:, None]))
        variances = compute_column_means((deviations - offsets[:, None]) ** 2)
        is_stable = is_well_measured & (variances <= np.median(variances[is_well_measured]))
    return offsets


def find_reference_channels(data: Any, reference: Any) -> Mask:
    """`reference` holds sample names, or a truth value for each sample, or names an `obs` column of those."""
    samples = slots.get_axis_names(data)[0]
    entries = pd.Index([reference] if isinstance(reference, str) else list(reference))
    if entries.isin(samples).all() and entries.dtype != bool:
        return samples.isin(entries)
    if not isinstance(reference, str) and len(entries) != len(samples):
        raise ValueError(f"These references are not samples: {format_names(entries.difference(samples))}.")
    column = slots.get_sample_values(data, reference, "reference")
    if not column.isin([True, False]).all():
        raise ValueError(f"{format_option('reference')} must name samples, or be true or false for each one.")
    return column.to_numpy(bool)


def _estimate_group_effects(logs: Floats, batches: Indices, groups: Indices) -> Floats:
    """Each cell's group effect, in a least-squares fit of groups and batches by backfitting."""
    weights = (~np.isnan(logs)).astype(float)

    def average_within(values: Floats, codes: Indices) -> Floats:
        members = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
        return (members @ (values * weights) / np.maximum(members @ weights, 1))[codes]

    logs, effects = np.nan_to_num(logs), np.zeros_like(logs)
    for _ in range(_MAX_BACKFITTING_ITERATIONS):
        previous, effects = effects, average_within(logs - average_within(logs - effects, batches), groups)
        if abs(effects - previous).max() < _BACKFITTING_TOLERANCE:
            break
    return effects


def _estimate_batch_offsets(logs: Floats, batches: dict[Any, Mask], channels: Mask | None) -> Floats:
    """Batches × genes. Where the reference channels lack a gene, the batch's mean replaces them."""
    anchors = np.array([compute_column_means(logs[members]) for members in batches.values()])
    if channels is not None:
        if names := [name for name, members in batches.items() if not channels[members].any()]:
            raise ValueError(
                f"These batches have no reference channel: {format_names(names)}. Name one in each."
            )
        for anchor, members in zip(anchors, batches.values(), strict=True):
            channel_means = compute_column_means(logs[members & channels])
            fallback = anchor + np.nan_to_num(compute_median(channel_means - anchor))
            anchor[:] = np.where(np.isnan(channel_means), fallback, channel_means)
    return np.nan_to_num(anchors - compute_column_means(anchors))


def _fit_quantile_map(values: Floats, logged: bool) -> ArrayTransform:
    """Bolstad et al. 2003. An incomplete sample is stretched over all quantiles, and ties share their mean rank."""
    probabilities = np.linspace(0, 1, values.shape[1])
    target = compute_column_means(compute_quantiles(values.astype(float), probabilities).T)
    curves = []
    for sample in values:
        distinct, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
        ranks = counts.cumsum() - (counts + 1) / 2
        curves.append((distinct, np.interp(ranks / max(int(counts.sum()) - 1, 1), probabilities, target)))

    def map_quantiles(array: Floats) -> Floats:
        result = array.astype(float)
        for sample, (knots, images) in zip(result, curves, strict=True):
            if len(knots):  # An imputed log beyond the measured ones keeps its distance from them.
                excess = sample - sample.clip(knots[0], knots[-1]) if logged else 0
                sample[:] = np.interp(sample, knots, images) + excess
        return result

    return map_quantiles
