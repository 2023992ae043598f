"""From the caller's description of a design and the samples' annotation to a `Design`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from annimpute._core.messages import format_count, format_names, format_option, select_interface_text
from annimpute._core.slots import get_sample_values
from annimpute._core.warnings import ExclusionWarning, warn
from annimpute._differential.config import DesignConfig
from annimpute._differential.design import EXCLUDED, REST, Design, exclude_incomplete, is_formula
from annimpute._inference.columns import is_continuous, is_trend
from annimpute._inference.reference import infer_reference, to_ordered_classes


def build_design(data: Any, config: DesignConfig) -> Design:
    if is_formula(config.groupby):
        from annimpute._differential.formula import build_formula_design  # formulaic is slow to import.

        design = build_formula_design(data, config)
    elif config.contrasts is not None:
        raise ValueError(f"{format_option('contrasts')} needs a formula as groupby, such as '~ 0 + group'.")
    else:
        column = get_sample_values(data, config.groupby, select_interface_text("groupby", r="groups"))
        as_trend = config.allow_trend and config.reference is None and is_trend(column)
        design = _build_trend_design(column) if as_trend else _build_class_design(column, config)
    if config.paired is not None:
        codes = pd.factorize(get_sample_values(data, config.paired, "paired"))[0]
        # A sample without a subject is an experimental unit of its own.
        design = replace(design, subjects=np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))
    return _add_covariates(design, data, config)


def _build_trend_design(column: pd.Series) -> Design:
    name, values = str(column.name or "groupby"), column.to_numpy(float, na_value=np.nan)
    included = exclude_incomplete(np.ones(len(values), dtype=bool), np.isfinite(values), [name])
    terms = np.column_stack([np.ones(len(values)), values - values[included].mean()])
    codes = np.where(included, 0, EXCLUDED)
    return Design(name, "trend", codes, terms, {name: np.array([0, 1.0])}, inferred={"continuous": [name]})


def _build_class_design(column: pd.Series, config: DesignConfig) -> Design:
    labels, option = to_ordered_classes(column), select_interface_text("groupby", r="groups")
    classes, codes = [str(label) for label in labels.categories], labels.codes.astype(int)
    if len(classes) < 2:
        raise ValueError(
            f"Ranking needs two classes or more, and {option} has only one class or none: {format_names(classes)}."
        )
    if len(classes) == np.count_nonzero(codes >= 0):
        raise ValueError(
            "Every sample has a class of its own, so there are no replicates to test. "
            f"Check that {option} holds classes, not names or numbers."
        )
    if config.reference is None:
        reference = infer_reference(classes, config.prefer_control)
    else:
        reference = _find_reference(labels.categories, config.reference)
    if count := np.count_nonzero(codes < 0):
        warn(ExclusionWarning, f"Excluded {format_count(count, 'sample')} without a class.")
    weights, class_codes = {}, np.arange(len(classes))
    for code in class_codes[class_codes != reference]:
        baseline = class_codes != code if reference is None else class_codes == reference
        weights[classes[code]] = (class_codes == code) - baseline / baseline.sum()
    indicators = (codes[:, None] == class_codes).astype(float)
    design = Design(
        str(column.name or option), "classes", codes, indicators, weights, classes, reference, codes
    )
    return replace(design, inferred={"reference": design.reference_name} if config.reference is None else {})


def _find_reference(categories: pd.Index, reference: Any) -> int | None:
    for code, label in enumerate(categories):
        if label == reference or str(label) == str(reference):
            return code
    if reference != REST:
        choices = format_names(categories, 12)
        raise ValueError(f"reference={reference!r} is not a class. Choose {REST!r} or from {choices}.")
    return None


def _add_covariates(design: Design, data: Any, config: DesignConfig) -> Design:
    sources = [config.covariates] if isinstance(config.covariates, str) else config.covariates
    if not isinstance(sources, Mapping | pd.DataFrame):
        sources = {name: name for name in (() if sources is None else sources)}
    columns = {str(key): get_sample_values(data, sources[key], "covariates").rename(key) for key in sources}
    batch = None
    for source in (config.aligned_batch, config.batch):
        if source is not None:
            batch = get_sample_values(data, source, "batch").astype("category")
            if not isinstance(source, str):
                columns["batch"] = batch
            elif source not in design.formula_factors:
                columns[source] = batch
    included = design.codes >= 0
    for name, column in columns.items():
        included = exclude_incomplete(included, column.notna().to_numpy(), [name])
    continuous = [name for name, column in columns.items() if is_continuous(column[included])]
    return replace(
        design,
        codes=np.where(included, design.codes, EXCLUDED),
        covariates={
            name: column if name in continuous else column.astype("category")
            for name, column in columns.items()
        },
        batch=None if batch is None else batch.to_numpy(),
        inferred={**design.inferred, "continuous": [*design.inferred.get("continuous", []), *continuous]},
    )
