"""The `StepRecord`s that only the report makes, and their renderers."""

from typing import Any

import numpy as np
from anndata import AnnData

from annimpute._core import records
from annimpute._core.messages import format_count
from annimpute._core.sentences import register_renderer
from annimpute._core.steps import StepRecord
from annimpute.impute._registry import METHODS, R_FUNCTIONS

IMPUTERS = METHODS | R_FUNCTIONS
HIDDEN_CELLS = {
    "batch": "cells in whole batches",
    "random": "randomly chosen values",
    "intensity": "of the lowest values",
}


def read_imputation_steps(adata: AnnData, layer: str | None, feature_kind: str) -> list[StepRecord]:
    """Return the calls that imputed a value, earliest first, unless no imputed value remains."""
    mask = records.read_imputed_mask(adata, layer)
    entry = records.get_entry(adata, records.IMPUTE_KEY, layer) if mask is not None and mask.any() else None
    entries: list[dict[str, Any]] = []
    while entry:
        if entry["n_filled"]:
            entries.insert(0, entry)
        entry = entry.get("previous")
    return [make_imputation_step(entry, feature_kind, index) for index, entry in enumerate(entries)]


def make_imputation_step(entry: dict[str, Any], feature_kind: str, index: int) -> StepRecord:
    """`entry` is from `uns["impute"]`. It may name a method that this version does not have."""
    method = str(entry["method"])
    # A saved file returns the options as NumPy values.
    options = {name: np.asarray(value).tolist() for name, value in sorted(entry.get("options", {}).items())}
    parameters = {"method": method, "version": entry["version"], "options": options, "index": index}
    parameters |= {"seed": entry.get("seed"), "reference_count": entry.get("n_reference")}
    outcome = {"imputed_count": entry["n_filled"], "fallback_count": entry["n_fallback"]}
    outcome |= {"transform": entry.get("transform", "none"), "expected_rmse": entry.get("expected_rmse")}
    citations = IMPUTERS[method].method.citations if method in IMPUTERS else ()
    return StepRecord("imputation", parameters, outcome, {"feature_kind": feature_kind}, citations)


def get_recorded_option(imputations: list[StepRecord], name: str, default: Any = None) -> Any:
    """Return the latest value of an imputer's option, which the report must not contradict."""
    all_options = (step.parameters["options"] for step in reversed(imputations))
    return next((options[name] for options in all_options if name in options), default)


def format_settings(parameters: dict[str, Any]) -> str:
    """`parameters` are those of an imputation's record."""
    shared = {"rng": parameters["seed"], "reference samples": parameters["reference_count"]}
    settings = parameters["options"] | {name: value for name, value in shared.items() if value is not None}
    return ", ".join(
        f"{name} = {len(value)} values" if isinstance(value, list) and len(value) > 8 else f"{name} = {value}"
        for name, value in settings.items()
    )


def format_percent(fraction: float) -> str:
    return "–" if np.isnan(fraction) else "<0.1%" if 0 < fraction < 0.001 else f"{fraction:.1%}"


def format_number(value: float) -> str:
    text = f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:#.3g}"
    return "–" if np.isnan(value) else text.replace("-", "−")


@register_renderer
def render_export(layout: str, quantity: str) -> str:
    return f"The values were read from {layout} ({quantity})."


@register_renderer
def render_software(activity: str, version: str) -> str:
    return f"Data were {activity} with annimpute {version}."


@register_renderer
def render_missing_fraction(feature_kind: str, feature_count: int, sample_count: int, fraction: float) -> str:
    shape = f"{format_count(feature_count, feature_kind)} and {format_count(sample_count, 'sample')}"
    return f"In the matrix of {shape}, {format_percent(fraction)} of the values were missing."


@register_renderer
def render_adjustment(fdr: float) -> str:
    threshold = f"a false discovery rate under {fdr * 100:g}% counted as significant"
    return f"P-values were adjusted within each comparison, and {threshold}."


@register_renderer
def render_imputation(method: str, version: str, index: int, feature_kind: str, **fields: Any) -> str:
    subject = f"The method “{method}” of annimpute {version} ({format_settings(fields)})"
    description = IMPUTERS[method].method.description.format(kind=feature_kind) if method in IMPUTERS else ""
    purpose = f"impute missing values {description}".strip()
    return f"{subject} was {'then ' if index else ''}used to {purpose}."


@register_renderer
def render_holdout(
    method: str, pattern: str, is_recentered: bool, hidden_count: int, rmse: float, nrmse: float
) -> str:
    protocol = f"{hidden_count:,} {HIDDEN_CELLS[pattern]} were hidden and imputed with “{method}”"
    protocol += ", after centring again" if is_recentered else ""
    normalized = "" if np.isnan(nrmse) else f" (normalised, {format_number(nrmse)})"
    return f"When {protocol}, the root mean squared error was {format_number(rmse)}{normalized}."
