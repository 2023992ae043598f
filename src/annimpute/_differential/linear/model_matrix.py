"""The linear model of a `Design`, and the rejection of designs that cannot be fitted."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats
from annimpute._core.messages import format_names, format_option
from annimpute._core.warnings import DesignWarning, warn
from annimpute._differential.design import Design
from annimpute._differential.linear.least_squares import LinearModel

MAX_COLUMNS = 300


def build_model(design: Design) -> tuple[LinearModel, bool]:
    """For a design without excluded samples: its model, and whether a contrast lies between subjects."""
    if design.kind == "classes":
        sizes = np.bincount(design.codes, minlength=len(design.classes))
        if singletons := [label for label, size in zip(design.classes, sizes, strict=True) if size == 1]:
            summary = "These classes have one sample, so their findings may be that sample's alone"
            warn(DesignWarning, f"{summary}: {format_names(singletons)}.")
    blocks = {name: _encode_covariate(column) for name, column in design.covariates.items()}
    model = _stack_model(design, blocks)
    _validate_model(model, design, blocks)
    if design.subjects is None:
        return model, False
    subject_count, model = len(set(design.subjects)), replace(model, subjects=design.subjects)
    if subject_count == len(design.subjects):
        raise ValueError(
            "No subject has two samples. paired must give the samples of a subject the same value."
        )
    is_between_subjects = not _is_estimable(model, design)
    if is_between_subjects and np.linalg.matrix_rank(design.terms) >= subject_count:
        raise ValueError(
            f"Each class of {design.name!r} has one subject, so there are no replicates to test."
        )
    if not is_between_subjects and not _count_residual_df(model):
        raise ValueError(
            f"With {format_option('paired')} no sample is left to estimate the variance. Add subjects."
        )
    return model, is_between_subjects


def pad_weights(weights: Floats, model: LinearModel) -> Floats:
    """A contrast's weights, with zeros for the covariates' columns."""
    return np.pad(weights, (0, model.matrix.shape[1] - len(weights)))


def _encode_covariate(column: pd.Series) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pd.factorize(column)[0]
        return (codes[:, None] == np.arange(1, min(codes.max(initial=0), MAX_COLUMNS) + 1)).astype(float)
    values = column.to_numpy(float)[:, None]
    if not np.isfinite(values).all():
        raise ValueError(
            f"The covariate {column.name!r} has an infinite value. Correct it, or leave it empty."
        )
    return (values - values.mean()) / (values.std() or 1)


def _stack_model(design: Design, blocks: Mapping[str, Floats]) -> LinearModel:
    matrix = np.hstack([design.terms, *blocks.values()])
    if matrix.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"The model has over {MAX_COLUMNS} columns. Give subjects as {format_option('paired')}, and "
            "continuous variables as numbers."
        )
    return LinearModel(matrix, np.ones(len(matrix)))


def _is_estimable(model: LinearModel, design: Design) -> bool:
    fit = model.fit(np.zeros((len(model.matrix), 1)))
    estimates = [
        fit.estimate_contrast(pad_weights(weights, model))[0] for weights in design.contrast_weights.values()
    ]
    return not np.isnan(estimates).any()


def _count_residual_df(model: LinearModel) -> float:
    return float(model.fit(np.zeros((len(model.matrix), 1))).df[0])


def _validate_model(model: LinearModel, design: Design, blocks: dict[str, Floats]) -> None:
    if not _is_estimable(model, design):
        if not _is_estimable(_stack_model(design, {}), design):
            raise ValueError(
                f"The comparison cannot be made from {design.name!r}: its columns are confounded, or a class or "
                "a combination has no sample. Drop a term."
            )
        for name in list(blocks):  # Reduce to a minimal set of confounding covariates.
            others = {other: block for other, block in blocks.items() if other != name}
            blocks = blocks if _is_estimable(_stack_model(design, others), design) else others
        raise ValueError(
            f"{design.name!r} is confounded with {format_names(blocks)}, so their effects cannot be told apart. "
            "Drop that covariate if you can assume that it has no effect. If it names subjects, give it as "
            f"{format_option('paired')}."
        )
    if not _count_residual_df(model):
        raise ValueError(
            f"{format_names([design.name, *blocks])} leave no replicates to estimate the variance from. "
            "Drop a term, or add samples."
        )
