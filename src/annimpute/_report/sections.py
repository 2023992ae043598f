"""One builder for each section. It returns the variables of its template, or None if the section does not apply."""

from collections.abc import Callable
from functools import partial
from typing import Any

from annimpute import __version__
from annimpute._core.arrays import compute_median
from annimpute._core.citations import BENJAMINI
from annimpute._core.read_record import get_read_record
from annimpute._core.steps import StepRecord
from annimpute._differential.registry import TEST_METHODS
from annimpute._report.context import ReportContext
from annimpute._report.flags import flag_samples
from annimpute._report.steps import HIDDEN_CELLS
from annimpute.pl import _accuracy, _experiment, _features, _imputed, _missing, _style

type Variables = dict[str, Any] | None
"""A plot among them is a function of `ax`, which the template's `figure` macro draws."""

_MAX_PLOTTED_COMPARISONS = 12


def build_summary(context: ReportContext) -> Variables:
    imputations = context.imputations
    has_estimate = len(imputations) == 1 and context.missingness.is_censored
    return {
        "methods": [step.parameters["method"] for step in imputations],
        # A holdout cannot reproduce censoring, so the imputer's own estimate is preferred there.
        "expected_rmse": imputations[0].outcome["expected_rmse"] if has_estimate else None,
        "holdout_rmses": sorted(holdout.scores["rmse"] for holdout in context.holdouts if holdout.scores),
    }


def build_findings(context: ReportContext) -> Variables:
    if (findings := context.findings) is None:
        return None
    adata, matrix, layout, key = context.adata, context.matrix, context.layout, findings.key
    if layout.groups is None:  # The heatmap of a trend is sorted by the tested column.
        layout = _style.arrange_samples(adata, _features.get_ranking_groupby(adata, key))
    volcanoes, heatmaps = {}, {}
    for comparison in findings.comparisons[:_MAX_PLOTTED_COMPARISONS]:
        group = comparison.group
        features = _experiment.select_heatmap_features(comparison.table, _experiment.HEATMAP_FEATURE_COUNT)
        volcanoes[group] = partial(_experiment.volcano, adata, group=group, fdr=findings.fdr, key=key)
        heatmaps[group] = partial(_experiment.draw_heatmap, matrix, context.stored_values, features, layout)
    has_differences = "mean_difference" in findings.comparisons[0].table
    # Trends, formulas and older files lack that column, and of those only linear models give odds.
    is_linear_model = TEST_METHODS[findings.params["method"]].is_linear_model
    is_fraction = matrix.scale.is_fraction and not findings.params["logged"]
    return {
        "warnings": adata.uns.get("analysis", {}).get("warnings", []),
        "has_differences": has_differences,
        "has_log_odds": has_differences or (is_linear_model and is_fraction),
        "volcanoes": volcanoes,
        "heatmaps": heatmaps,
    }


def build_results(context: ReportContext) -> Variables:
    return {"results": context.findings.build_search_data()} if context.findings else None


def build_sample_quality(context: ReportContext) -> Variables:
    matrix, quality = context.matrix, context.sample_quality
    has_similarity_plots = min(mask.sum() for mask in matrix.find_inliers()) > 2
    draw_pca = partial(_experiment.draw_pca, matrix, context.layout, _experiment.PCA_FEATURE_COUNT)
    return {
        "median_correlation": compute_median(quality.correlations.ravel()),
        "draw_correlations": quality.draw_correlations if has_similarity_plots else None,
        "draw_pca": draw_pca if has_similarity_plots else None,
    }


def build_missingness(context: ReportContext) -> Variables:
    return {
        "groups": None if context.layout.groups is None else context.tabulator.build_table("group"),
        "draw_map": partial(_missing.draw_missing_map, context.matrix, context.layout, context.feature_kind),
        "draw_trend": partial(_missing.draw_missingness, context.matrix, context.feature_kind),
    }


def build_processing(context: ReportContext) -> Variables:
    return {
        "decisions": list(context.adata.uns.get("analysis", {}).get("decisions", [])),
        "recorded_count": sum(step.outcome["imputed_count"] for step in context.imputations),
        "remaining_count": context.totals["n_missing"] - context.imputed_count,
    }


def build_accuracy(context: ReportContext) -> Variables:
    if not context.assesses_imputation:
        return None
    matrix, holdouts, plots = context.matrix, context.holdouts, {}
    for holdout in holdouts:
        if holdout.hidden_cells is not None:
            truth, imputed = holdout.hidden_cells[["truth", "imputed"]].to_numpy().T
            plots[holdout.pattern] = partial(_accuracy.draw_true_vs_imputed, truth, imputed, matrix.scale)
    draw_distributions = partial(_imputed.draw_distributions, matrix, context.stored_values)
    better_methods = set.intersection(*(holdout.better_methods for holdout in holdouts)) if holdouts else []
    return {
        "hidden_cells": HIDDEN_CELLS,
        "better_methods": sorted(better_methods),
        "plots": plots,
        "draw_distributions": draw_distributions if context.imputed_count else None,
    }


def build_flags(context: ReportContext) -> Variables:
    if not context.assesses_imputation:
        return None
    hidden_cells = context.holdouts[0].hidden_cells if context.holdouts else None
    return {"flagged_samples": flag_samples(context.tabulator.build_table("sample"), hidden_cells)}


def build_methods(context: ReportContext) -> Variables:
    adata, findings, steps = context.adata, context.findings, []
    if not (context.imputations or findings):
        return None
    if (reader := get_read_record(adata)) and reader.structure != "plain":
        steps.append(StepRecord("export", {"layout": reader.layout, "quantity": reader.quantity}))
    if context.preparation:
        steps.append(StepRecord("software", {"activity": "prepared", "version": __version__}))
        steps += context.preparation
    shape = {"feature_kind": context.feature_kind, "feature_count": adata.n_vars, "sample_count": adata.n_obs}
    steps.append(StepRecord("missing_fraction", shape, {"fraction": context.totals["share_missing"]}))
    if findings:
        steps.append(StepRecord("software", {"activity": "tested", "version": findings.params["version"]}))
        steps += [findings.test, StepRecord("adjustment", {"fdr": findings.fdr}, citations=(BENJAMINI,))]
    steps += [*context.imputations, *filter(None, (holdout.make_step() for holdout in context.holdouts))]
    references = dict.fromkeys(citation for step in steps for citation in step.citations)
    return {"steps": steps, "references": {text: number for number, text in enumerate(references, start=1)}}


SECTIONS: list[tuple[Callable[[ReportContext], Variables], str]] = [
    (build_summary, "summary.html"),
    (build_findings, "findings.html"),
    (build_results, "results.html"),
    (build_sample_quality, "sample_quality.html"),
    (build_missingness, "missingness.html"),
    (build_processing, "processing.html"),
    (build_accuracy, "accuracy.html"),
    (build_flags, "flags.html"),
    (build_methods, "methods.html"),
]
