"""A formula over the samples' annotation, such as `~ genotype * treatment`, and contrasts of its coefficients."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints

from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.messages import format_names, format_option
from annimpute._core.slots import get_sample_values
from annimpute._differential.config import DesignConfig
from annimpute._differential.design import EXCLUDED, Design, exclude_incomplete
from annimpute._inference.columns import is_continuous, is_grouping_factor
from annimpute._inference.reference import to_ordered_classes


def build_formula_design(data: Any, config: DesignConfig) -> Design:
    if config.reference is not None:
        raise ValueError(
            f"A formula has no {format_option('reference')}. Name the comparison with {format_option('contrasts')}."
        )
    formula, variables = _parse_formula(config.groupby)
    columns = {name: get_sample_values(data, name, "groupby") for name in variables}
    continuous = [name for name, column in columns.items() if is_continuous(column)]
    table = pd.DataFrame(
        {
            name: column.to_numpy(float, na_value=np.nan)
            if name in continuous
            else to_ordered_classes(column)
            for name, column in columns.items()
        }
    )
    complete, incomplete_columns = table.notna().all(axis=1).to_numpy(), table.columns[table.isna().any()]
    included = exclude_incomplete(np.ones_like(complete), complete, incomplete_columns)
    model_matrix = formula.get_model_matrix(table[included], context={}, output="numpy")
    terms = np.zeros((len(table), model_matrix.shape[1]))
    terms[included] = model_matrix
    coefficients = [name.replace("[T.", "[") for name in model_matrix.model_spec.column_names]
    contrasts = [config.contrasts] if isinstance(config.contrasts, str) else config.contrasts
    if contrasts is None:
        if "Intercept" not in coefficients:
            choices = format_names(coefficients, 30)
            raise ValueError(
                f"A formula without an intercept needs {format_option('contrasts')}, from {choices}."
            )
        contrasts = coefficients[1:]
    weights = {contrast: _parse_contrast(contrast, coefficients) for contrast in contrasts}
    factors = table.drop(columns=continuous)
    codes = _encode_combinations(factors, included)
    grouping = [name for name, column in columns.items() if is_grouping_factor(column)]
    groups = _encode_combinations(table[grouping], included) if grouping else None
    design = Design(config.groupby, "formula", codes, terms, weights, groups=groups)
    return replace(design, formula_factors=tuple(factors), inferred={"continuous": continuous})


def _encode_combinations(factors: pd.DataFrame, included: Mask) -> Indices:
    codes = np.column_stack([np.zeros(len(factors)), *(column.cat.codes for _, column in factors.items())])
    return np.where(included, np.unique(codes, axis=0, return_inverse=True)[1].ravel(), EXCLUDED)


def _parse_formula(text: str) -> tuple[Any, list[str]]:
    """The formula, and the names of its variables."""
    try:
        formula: Any = Formula(text.strip().removeprefix("~"))
        factors = [
            factor for term in formula for factor in term.factors if factor.eval_method.value != "literal"
        ]
    except FormulaicError, AttributeError, SyntaxError:
        factors = []
    # formulaic would run any other factor as Python code.
    if not factors or any(factor.eval_method.value != "lookup" for factor in factors):
        raise ValueError(
            f"Cannot read the formula {text!r}. It takes names of columns, joined by +, : and *. Put a name with "
            "spaces in backticks."
        )
    return formula, [factor.expr for factor in factors]


def _parse_contrast(text: str, coefficients: list[str]) -> Floats:
    """The coefficients' names have brackets and colons, so identifiers replace them for the parser."""
    pattern = "|".join(map(re.escape, sorted(coefficients, key=len, reverse=True)))
    expression = re.sub(pattern, lambda match: f" b{coefficients.index(match[0])} ", text)
    identifiers = [f"b{index}" for index in range(len(coefficients))]
    try:
        constraints = LinearConstraints.from_spec(expression, variable_names=identifiers)
        (weights,), (constant,) = constraints.constraint_matrix, constraints.constraint_values
    except Exception:  # The parser raises many kinds.
        weights, constant = np.zeros(1), 0
    if constant or not weights.any():
        choices = format_names(coefficients, 30)
        raise ValueError(f"Cannot read the contrast {text!r}. It adds, subtracts and scales {choices}.")
    return np.asarray(weights, dtype=float)
