"""Aggregating peptides to proteins, probes to genes, and technical replicates to samples."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats, Indices, compute_column_means, compute_median
from annimpute._core.docstrings import public
from annimpute._core.features import FeatureKind
from annimpute._core.messages import format_count, format_names
from annimpute._core.options import PerSample
from annimpute._core.read_record import get_read_record
from annimpute._core.scale import Scale
from annimpute._core.steps import StepRecord, make_step_update
from annimpute._core.warnings import ExclusionWarning, warn
from annimpute._inference.features import infer_feature_kind
from annimpute._inference.matrix import build_matrix

_KIND_OF_COLUMN: dict[str, FeatureKind] = {"protein_id": "protein", "gene_symbol": "gene"}
_ITERATIONS, _UNWEIGHTED_ITERATIONS = 20, 2
_MAX_BINS, _ROWS_PER_BIN = 10, 50
_HUBER_THRESHOLD = 2  # In median absolute residuals, which is 1.345 standard deviations.


@public
def aggregate(
    data: Any,
    by: PerSample,
    *,
    per: Literal["gene", "sample"] = "gene",
    robust: bool = True,
    layer: str | None = None,
) -> Any:
    """Aggregate the genes, or the samples, that share a label.

    Each log value is modelled as its protein's level in that sample plus its peptide's offset, and both are fitted
    with Huber's weights, in which low-abundance peptides count less if they are noisier. So a missing peptide does
    not bias its protein's level. Imputed values are ignored.

    Parameters
    ----------
    by
        A `var` column such as `protein_id` or `gene_symbol`, or a label for each gene. Those without one are dropped.
    per
        With `sample`, `by` is an `obs` column, and technical replicates are aggregated.
    robust
        False weights all values equally. Without missing values that is the mean of the logs, as limma's `avereps`.

    Returns
    -------
    result
        A new object of the same kind and scale. An AnnData keeps the annotation on which a label's members agree,
        and has their number in `n_aggregated`.

    Examples
    --------
    >>> ai.pp.aggregate(np.array([[20, 24], [np.nan, 25], [22, 26]]), ["P1", "P1"]).round(2).ravel()
    array([22., 23., 24.])
    """
    matrix, is_per_gene = build_matrix(data, layer), per == "gene"
    matrix.warn_of_outliers(cells_only=True)
    labels = (slots.get_feature_values if is_per_gene else slots.get_sample_values)(data, by, "by")
    codes, names = encode_labels(labels, per)
    kind = infer_feature_kind(data) if is_per_gene and isinstance(data, AnnData) else per
    if unlabelled_count := np.count_nonzero(codes < 0):
        warn(ExclusionWarning, f"Dropped {format_count(unlabelled_count, kind)} without a label.")
    order = np.argsort(codes, kind="stable")[unlabelled_count:]
    rows = np.asarray((matrix.values.T if is_per_gene else matrix.values)[order], dtype=float)
    levels = _aggregate_rows(rows, codes[order], matrix.scale, robust)
    values = np.ascontiguousarray(levels.T if is_per_gene else levels, dtype=matrix.values.dtype)
    if isinstance(data, pd.DataFrame):
        index = pd.Index(names).infer_objects().rename(labels.name)
        return pd.DataFrame(values, *((data.index, index) if is_per_gene else (index, data.columns)))
    if not isinstance(data, AnnData):
        return values

    annotation = aggregate_annotation(matrix.var if is_per_gene else matrix.obs, codes, names)
    obs, var = (matrix.obs.copy(), annotation) if is_per_gene else (annotation, matrix.var.copy())
    uns = {key: data.uns[key] for key in ("geo", records.READ_KEY) if key in data.uns}
    result = AnnData(values, obs, var, uns)
    output_kind = _KIND_OF_COLUMN.get(str(labels.name), "feature")
    if is_per_gene and (read_record := get_read_record(data)):
        result.uns.update(replace(read_record, features=output_kind).make_update())
    outcome = {"input_kind": kind, "input_count": len(order), "output_count": len(names)}
    outcome["output_kind"] = output_kind if is_per_gene else per
    result.uns.update(records.make_scale_update(result, None, matrix.scale, values))
    result.uns.update(make_step_update(data, StepRecord("aggregate", {"column": labels.name}, outcome)))
    return result


def encode_labels(labels: pd.Series, noun: str) -> tuple[Indices, pd.Index]:
    """An empty label has the code -1."""
    codes, names = pd.factorize(labels.astype(object).mask(labels.astype(object) == ""))
    if not len(names):
        column = format_names([labels.name or "by"])
        raise ValueError(f"No {noun} has a label in {column}. Choose another column.")
    return codes, names


def aggregate_annotation(annotation: pd.DataFrame, codes: Indices, names: pd.Index) -> pd.DataFrame:
    """Keep the columns on which each label's members agree."""
    members = annotation[codes >= 0].groupby(codes[codes >= 0])
    shared = members.first().loc[:, members.nunique().max() <= 1]
    return shared.assign(n_aggregated=members.size()).set_axis(names.astype(str))


def _aggregate_rows(rows: Floats, codes: Indices, scale: Scale, robust: bool) -> Floats:
    """Return one row per code, on the scale of `rows`, which are sorted by code."""
    if scale.needs_log:
        return np.exp2(_fit_levels(scale.to_log2(rows), codes, robust))
    levels = _fit_levels(rows, codes, robust)
    if not scale.is_fraction:
        return levels
    # Offsets can move a fraction outside its members' range.
    starts = np.searchsorted(codes, np.arange(len(levels)))
    lower, upper = (extreme.reduceat(extreme.reduce(rows, axis=1), starts) for extreme in (np.fmin, np.fmax))
    return levels.clip(lower[:, None], upper[:, None])


def _fit_levels(rows: Floats, codes: Indices, robust: bool) -> Floats:
    """Iteratively reweighted least squares. The offsets of a code's rows average 0."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    is_measured = ~np.isnan(rows)
    values, weights = np.nan_to_num(rows), is_measured.astype(float)
    offsets = abundance = np.nan_to_num(compute_column_means(rows.T))
    has_replicate = is_measured & ((members @ weights)[codes] > 1)
    for iteration in range(_ITERATIONS):
        levels = members @ (weights * (values - offsets[:, None])) / np.maximum(members @ weights, 1e-300)
        deviations = values - levels[codes]
        offsets = np.einsum("ij,ij->i", weights, deviations) / np.maximum(weights.sum(axis=1), 1e-300)
        residuals = abs(deviations - offsets[:, None])
        if iteration == _UNWEIGHTED_ITERATIONS:
            noise = _estimate_noise(np.where(has_replicate, residuals, np.nan), abundance)[:, None]
        if iteration >= _UNWEIGHTED_ITERATIONS and robust:
            weights = is_measured / (noise * np.maximum(residuals / _HUBER_THRESHOLD, noise))
    mean_offsets = members @ offsets / np.maximum(members @ is_measured.any(axis=1).astype(float), 1)
    return np.where(members @ weights > 0, levels + mean_offsets[:, None], np.nan)


def _estimate_noise(residuals: Floats, abundance: Floats) -> Floats:
    """Return the median absolute residual at each row's `abundance`."""
    informative = np.flatnonzero(~np.isnan(residuals).all(axis=1))
    if not len(informative):
        return np.ones(len(residuals))
    bin_count = int(np.clip(len(informative) // _ROWS_PER_BIN, 1, _MAX_BINS))
    bins = np.array_split(informative[np.argsort(abundance[informative])], bin_count)
    # A probe at background level varies little only because it measures nothing, so it never gets more weight.
    noise = np.maximum.accumulate([compute_median(residuals[rows]) for rows in bins[::-1]])[::-1]
    knots = [compute_median(abundance[rows]) for rows in bins]
    return np.interp(abundance, knots, noise.clip(noise[0] / 10)) + 1e-9
