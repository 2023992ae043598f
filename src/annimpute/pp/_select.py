"""Dropping features and samples: by their missing values, their flags or their labels."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Mask
from annimpute._core.docstrings import public
from annimpute._core.features import FLAG_COLUMNS
from annimpute._core.messages import format_names
from annimpute._core.options import Data, Fraction, PerSample
from annimpute._core.steps import StepRecord
from annimpute.pp._storage import subset_data


@public
def filter_missing(
    data: Data,
    max_missing: float | None = None,
    *,
    max_sample_missing: Fraction | None = None,
    groupby: PerSample | None = None,
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Drop the genes and samples that have no measured value, or too many missing ones, imputed ones included.

    Samples are filtered first, so that a failed array does not raise the genes' missing fractions.

    Parameters
    ----------
    max_missing
        Also drop genes with a larger fraction of missing values than this. 0 is listwise deletion.
    max_sample_missing
        Also drop samples with a larger fraction of missing values than this.
    groupby
        An `obs` column, or a label for each sample. A gene is kept if it meets `max_missing` in any one group.
    layer
        Count the missing values of this layer instead of `X`.

    Examples
    --------
    >>> ai.pp.filter_missing(np.array([[1, np.nan, 3], [4, 5, 6]]), 0)
    array([[1., 3.],
           [4., 6.]])
    """
    if max_missing is not None and not (isinstance(max_missing, Real) and 0 <= max_missing <= 1):
        raise ValueError(f"max_missing={max_missing!r} is invalid. Use a fraction from 0 to 1, such as 0.2.")
    if groupby is not None and max_missing is None:
        raise ValueError("groupby needs max_missing, the missing fraction that a gene may have in a group.")
    missing = np.isnan(records.read_measured(data, layer))
    samples, genes = ~missing.all(axis=1), ~missing.all(axis=0)
    if max_sample_missing is not None and genes.any():
        samples &= missing[:, genes].mean(axis=1) <= max_sample_missing
    genes = ~missing[samples].all(axis=0)
    if max_missing is not None:
        labels = (
            np.zeros(len(missing)) if groupby is None else slots.get_sample_values(data, groupby, "groupby")
        )
        codes = np.where(samples, pd.factorize(np.asarray(labels))[0], -1)
        fractions = [missing[codes == code].mean(axis=0) for code in np.unique(codes[codes >= 0])]
        genes &= (np.reshape(fractions, (-1, len(genes))) <= max_missing).any(axis=0)
    samples &= ~missing[:, genes].all(axis=1)
    if not genes.any():
        raise ValueError("No gene would be left, so nothing was dropped. Raise max_missing.")
    step = StepRecord(
        "filter_missing",
        {"max_missing": max_missing, "per_group": groupby is not None},
        {"kept_count": genes.sum(), "total_count": len(genes), "dropped_sample_count": (~samples).sum()},
    )
    return subset_data(data, np.asarray(samples), np.asarray(genes), copy, step)


@public
def drop_flagged(adata: AnnData, *, copy: bool = False) -> AnnData | None:
    """Drop the decoys, the contaminants and the proteins only identified by site, as `ai.read` flags them.

    Parameters
    ----------
    adata
        An AnnData with any of the `var` columns `decoy`, `contaminant` and `only_by_site`.
    """
    if not isinstance(adata, AnnData) or (flagged := find_flagged(adata)) is None:
        raise ValueError(
            f"var has none of the flags {format_names(FLAG_COLUMNS)}. Read the vendor's original export."
        )
    step = StepRecord("drop_flagged", outcome={"dropped_count": flagged.sum()})
    return subset_data(adata, np.ones(adata.n_obs, bool), ~flagged, copy, step)


def find_flagged(adata: AnnData) -> Mask | None:
    """Return None if `var` has no flag column."""
    flags = slots.load_annotation(adata.var).filter(list(FLAG_COLUMNS))
    return flags.isin([True]).any(axis=1).to_numpy() if len(flags.columns) else None


@public
def select_samples(data: Data, by: PerSample, values: Any = None, *, copy: bool = False) -> Data | None:
    """Keep the samples that have certain values in a column of their annotation.

    Parameters
    ----------
    by
        An `obs` column, such as one from the sample sheet, or a label for each sample.
    values
        The label or labels to keep. By default, every sample that has one.

    Examples
    --------
    >>> ai.pp.select_samples(np.array([[1.0], [2], [3]]), ["liver", "lung", "liver"], "liver").ravel()
    array([1., 3.])
    """
    selected, step = find_selected_samples(data, by, values)
    return subset_data(data, selected, np.ones(data.shape[1], bool), copy, step)


def find_selected_samples(data: Any, by: PerSample, values: Any) -> tuple[Mask, StepRecord]:
    labels = slots.get_sample_values(data, by, "by")
    available = labels.dropna().astype(str).unique()
    requested = available if values is None else pd.Index(np.ravel(np.array(values, object))).astype(str)
    if not len(requested) or not set(requested) <= set(available):
        raise ValueError(
            f"To select by {labels.name or 'these labels'}, pass one or more of {format_names(available, 20)}."
        )
    selected = np.array(labels.notna() & labels.astype(str).isin(requested))
    parameters = {"column": labels.name, "labels": list(requested)}
    return selected, StepRecord("select_samples", parameters, {"sample_count": selected.sum()})
