"""Fitting and cross-validating a panel. A fit reads only the samples that it is given, so it can run in a fold."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices, find_nonempty_axes, take_submatrix
from annimpute._core.missingness.model import Missingness, to_additive_scale
from annimpute._core.scale import Scale
from annimpute._core.threads import Pool
from annimpute._differential.config import TestConfig
from annimpute._differential.design import Design
from annimpute._differential.top_features import rank_features
from annimpute._markers.panel.discriminant import Discriminant
from annimpute._markers.panel.search import Separation, search_gene_set
from annimpute._markers.scores import compute_auc
from annimpute._markers.splits import Split, draw_inner_splits

CENSORED_VALUE = -1e30
"""Replaces a censored missing value, so that it ranks below every measured value."""
_INNER_FOLDS = 5


class PanelFit(NamedTuple):
    genes: Indices
    discriminant: Discriminant
    censored: bool
    order: Indices
    """All genes, ranked by Wilcoxon's test."""

    def predict_probabilities(self, values: Floats) -> Floats:
        values = values[:, self.genes]
        if self.censored:
            values = np.nan_to_num(values, nan=CENSORED_VALUE)
        return self.discriminant.predict_probabilities(values)


def fit_panel(
    values: Floats, scale: Scale, design: Design, sizes: list[int], shortlist: int, seed: int
) -> PanelFit:
    """Choose the smallest of `sizes` whose cross-validated AUC is within one standard error of the best."""
    if len(sizes) > 1:
        rows = []
        for train, test in draw_inner_splits(design, _INNER_FOLDS, seed):
            fits = _fit_each_size(values[train], scale, design.subset_samples(train), sizes, shortlist, seed)
            probabilities = [fit.predict_probabilities(values[test]) for fit in fits]
            rows.append([compute_auc(design.codes[test], scores) for scores in probabilities])
        aucs = np.nan_to_num(rows, nan=0.5)
        losses = aucs[:, [aucs.mean(axis=0).argmax()]] - aucs
        is_acceptable = losses.mean(axis=0) <= losses.std(axis=0, ddof=1) / np.sqrt(len(losses))
        sizes = [sizes[is_acceptable.argmax()]]
    return _fit_each_size(values, scale, design, sizes, shortlist, seed)[0]


def cross_validate_panel(
    fit: Callable[[Indices], PanelFit], values: Floats, splits: list[Split], folds: int, pool: Pool
) -> tuple[list[Indices], Floats, Indices]:
    """Each split's genes, the probabilities (repeats × samples × classes), and the folds (repeats × samples)."""
    panels = pool.map(fit, [train for train, _ in splits], "folds")
    fold_numbers = np.empty((len(splits) // folds, len(values)), int)
    probabilities = np.empty((*fold_numbers.shape, panels[0].discriminant.n_classes))
    for index, (panel, (_, test)) in enumerate(zip(panels, splits, strict=True)):
        repeat, fold = divmod(index, folds)
        probabilities[repeat, test] = panel.predict_probabilities(values[test])
        fold_numbers[repeat, test] = fold + 1
    return [panel.genes for panel in panels], probabilities, fold_numbers


def _fit_each_size(
    values: Floats, scale: Scale, design: Design, sizes: list[int], shortlist: int, seed: int
) -> list[PanelFit]:
    if censored := _is_censored(values, scale):
        values = np.where(np.isnan(values), CENSORED_VALUE, values)
    ranking_design = design if design.is_fully_paired else replace(design, subjects=None)
    order = rank_features(values, scale, ranking_design, TestConfig(method="wilcoxon", n_jobs=1))
    top = order[: max(shortlist, 2 * sizes[-1])]
    with Pool(1) as pool:
        model = Discriminant.fit(values[:, top], design.codes, len(design.classes), values.shape[1], pool)
    # A gene contributes only in the samples in which it is measured.
    measured_fractions = np.mean(~np.isnan(values[:, top]), axis=0)
    separation = Separation(model.differences * np.sqrt(measured_fractions), model.correlations)
    gene_sets = [search_gene_set(separation, size, np.random.default_rng(seed)) for size in sizes]
    return [PanelFit(top[genes], model.select_genes(genes), censored, order) for genes in gene_sets]


def _is_censored(values: Floats, scale: Scale) -> bool:
    """Whether most missing values are left-censored, so that a protein that one class lacks is a marker."""
    if (measured := ~np.isnan(values)).all():
        return False
    nonempty_values = take_submatrix(values, *find_nonempty_axes(measured))
    model = Missingness.fit(to_additive_scale(nonempty_values, scale), scale)
    return model.direction > 0 and model.censored_fraction > 0.5
