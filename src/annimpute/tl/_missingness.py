"""Counts of the missing values, and estimates of their causes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from annimpute._core import slots
from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means, split_range, take_submatrix
from annimpute._core.docstrings import public
from annimpute._core.matrix import Matrix
from annimpute._core.missingness.batches import NO_BATCH
from annimpute._core.missingness.model import CAUSES, FEATURES_PER_PASS, Missingness, to_additive_scale
from annimpute._core.options import Data, PerSample
from annimpute._inference.matrix import build_matrix


@public
def missingness(
    data: Data,
    *,
    per: Literal["gene", "sample", "group", "matrix"] = "gene",
    groupby: PerSample | None = None,
    batch: PerSample | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Count the missing values, imputed ones included, and estimate their causes as `ai.impute.auto` does.

    Parameters
    ----------
    per
        What a row of the table describes.
    groupby
        An `obs` column, or a label for each sample. Samples with no label belong to no group.

    Returns
    -------
    table
        Every row has `n_missing`, `share_missing`, and the fractions of its missing values by cause: `share_chance`,
        `share_depth` (a shallow sample), `share_soft_limit`, `share_hard_limit`, `share_absence` and
        `share_batch`. `kind` names the causes of at least a fifth, as MCAR, MAR (whole batches) or MNAR
        (left- or right-censored). Group labels do not affect these.

        A gene or a sample also has the `mean` of its measured values, and a sample the number of its `batch`,
        or −1. With `groupby`, a sample has its `group`, and a gene has `share_missing_<group>` and `absent_from`,
        which names the groups in which it was never measured.

        A group or the matrix has `n_samples`, `n_complete_genes`, `n_absent_genes` (never measured in it) and
        two measures of dependence on intensity. `intensity_correlation` is Spearman's, between a gene's mean
        and its missing fraction, and is negative if low genes lose more. `intensity_auc` is the probability that a
        missing cell's gene has a lower mean than a measured cell's: 0.5 for random missingness, and 1 at most.

    Examples
    --------
    >>> values = np.array([[1, 5], [2, 6], [np.nan, 7], [np.nan, np.nan]])
    >>> table = ai.tl.missingness(values, groupby=["a", "a", "b", "b"])
    >>> table["share_missing"].tolist(), table["absent_from"].tolist()
    ([0.5, 0.25], ['b', ''])
    """
    if per == "group" and groupby is None:
        raise ValueError("per='group' needs groupby, such as the name of an obs column.")
    matrix = build_matrix(data, layer, batch=batch)
    labels = None if groupby is None else slots.get_sample_values(data, groupby, "groupby")
    return MissingnessTabulator(matrix, labels).build_table(per)


class MissingnessTabulator:
    """Builds the tables of `missingness` from one fit of the missingness model.

    `matrix` is the result of `build_matrix`, without imputed values. `labels` has each sample's group.
    """

    def __init__(self, matrix: Matrix, labels: Any = None) -> None:
        self._matrix = matrix
        self._missing = np.isnan(matrix.measured)
        self._causes = _estimate_causes(matrix)
        self._labels = None if labels is None else pd.Categorical(labels)
        groups = [] if self._labels is None else self._labels.dropna().unique().sort_values()
        self._group_masks: dict[Any, Mask] = {group: self._labels == group for group in groups}

    def build_table(self, per: str) -> pd.DataFrame:
        if per == "sample":
            return self._build_sample_table()
        if per == "gene":
            return self._build_gene_table()
        return self._build_summary_table(self._group_masks if per == "group" else {"all": slice(None)})

    def _build_sample_table(self) -> pd.DataFrame:
        causes = self._causes
        table = _count_by_column(self._matrix.values.T, self._missing.T, self._matrix.obs.index)
        table = table.assign(**causes.build_columns(causes.by_sample), batch=causes.batches)
        return table if self._labels is None else table.assign(group=self._labels)

    def _build_gene_table(self) -> pd.DataFrame:
        table = _count_by_column(self._matrix.values, self._missing, self._matrix.var.index)
        table = table.assign(**self._causes.build_columns(self._causes.by_gene))
        if self._labels is None:
            return table
        absent_from = np.full(len(table), "", dtype=object)
        for group, members in self._group_masks.items():
            table[f"share_missing_{group}"] = self._missing[members].mean(axis=0)
            absent_from[self._missing[members].all(axis=0)] += f", {group}"
        return table.assign(absent_from=[groups.removeprefix(", ") for groups in absent_from])

    def _build_summary_table(self, groups: dict[Any, Any]) -> pd.DataFrame:
        gene_means = compute_column_means(self._matrix.values)
        rows = [_summarize_missingness(self._missing[members], gene_means) for members in groups.values()]
        totals = [self._causes.by_sample[members].sum(axis=0) for members in groups.values()]
        cause_columns = self._causes.build_columns(np.reshape(totals, (-1, len(CAUSES))))
        return pd.DataFrame(rows, index=list(groups)).assign(**cause_columns)


@dataclass(frozen=True)
class _CauseCounts:
    """The expected numbers of missing values, with a column for each of `CAUSES`."""

    by_sample: Floats
    by_gene: Floats
    batches: Indices
    model: Missingness | None = None

    def build_columns(self, counts: Floats) -> dict[str, Any]:
        totals = counts.sum(axis=1, keepdims=True)
        fractions = counts / np.where(totals > 0, totals, np.nan)
        kinds = self.model.classify_mechanisms(fractions) if self.model else ""
        return {"kind": kinds} | {f"share_{cause}": fractions[:, index] for index, cause in enumerate(CAUSES)}


def _estimate_causes(matrix: Matrix) -> _CauseCounts:
    by_sample, by_gene = (np.zeros((size, len(CAUSES))) for size in matrix.values.shape)
    batches = np.full(len(by_sample), NO_BATCH)
    if not matrix.nonempty_samples.any():
        return _CauseCounts(by_sample, by_gene, batches)
    sample_mask, gene_mask = matrix.find_inliers()
    values = to_additive_scale(take_submatrix(matrix.values, sample_mask, gene_mask), matrix.scale)
    model = Missingness.fit(values, matrix.scale, None if matrix.batch is None else matrix.batch[sample_mask])
    batches[sample_mask] = model.batches
    for block in split_range(values.shape[1], FEATURES_PER_PASS):
        genes, samples = np.nonzero(np.isnan(values[:, block]).T)
        probabilities = model.compute_cause_probabilities(values[:, block]).T
        np.add.at(by_sample, np.flatnonzero(sample_mask)[samples], probabilities)
        np.add.at(by_gene, np.flatnonzero(gene_mask)[block][genes], probabilities)
    return _CauseCounts(by_sample, by_gene, batches, model)


def _count_by_column(values: Floats, missing: Mask, names: pd.Index) -> pd.DataFrame:
    n_missing = missing.sum(axis=0)
    counts = {"n_missing": n_missing, "share_missing": n_missing / len(values)}
    return pd.DataFrame(counts | {"mean": compute_column_means(values)}, names)


def _summarize_missingness(missing: Mask, gene_means: Floats) -> dict[str, Any]:
    n_missing = missing.sum(axis=0)
    has_mean = ~np.isnan(gene_means)
    means, counts = gene_means[has_mean], n_missing[has_mean]
    _, ranks = np.unique(means, return_inverse=True)
    missing_by_rank = np.bincount(ranks, counts)
    measured_by_rank = np.bincount(ranks, len(missing) - counts)
    n_pairs = missing_by_rank.sum() * measured_by_rank.sum()
    n_concordant = measured_by_rank @ (missing_by_rank.cumsum() - missing_by_rank / 2)
    return {
        "n_samples": len(missing),
        "n_missing": n_missing.sum(),
        "share_missing": n_missing.sum() / missing.size,
        "n_complete_genes": np.count_nonzero(n_missing == 0),
        "n_absent_genes": np.count_nonzero(n_missing == len(missing)),
        "intensity_correlation": pd.DataFrame({"mean": means, "count": counts}).corr("spearman").iloc[0, 1],
        "intensity_auc": n_concordant / n_pairs if n_pairs else np.nan,
    }
