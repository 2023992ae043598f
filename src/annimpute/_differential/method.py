"""The record of a test method, what its function is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Mask
from annimpute._core.matrix import Matrix
from annimpute._core.options import Seed
from annimpute._core.threads import Pool
from annimpute._differential.config import Alternative
from annimpute._differential.design import Design


class TestTask(NamedTuple):
    matrix: Matrix
    """Its `values` are those to test."""
    design: Design
    alternative: Alternative
    rng: Seed
    pool: Pool


class DifferentialResult(NamedTuple):
    tables: dict[str, pd.DataFrame]
    """One for each contrast, indexed by the feature's column in the matrix: the best first, the untested last."""
    params: dict[str, Any]
    """What the method estimated or chose, for `uns`."""
    histories: Sequence[pd.DataFrame] = ()


@dataclass(frozen=True)
class TestMethod:
    function: Callable[..., DifferentialResult]
    """Takes a `TestTask`. Its keyword-only parameters and their descriptions become options of `rank_genes`."""
    description: str
    """Completes "Changes were tested by"."""
    paired_description: str = ""
    citations: tuple[str, ...] = ()
    is_linear_model: bool = False
    """Whether it takes trends, formulas, covariates and batches."""
    accepts_counts: bool = False
    accepts_dask: bool = False
    check_power: Callable[[Design, Alternative], None] | None = None
    """Warns a caller who reads p-values, and not only the order, that none can be significant."""


def adjust_p_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment, over the tested features."""
    from scipy.stats import false_discovery_control

    adjusted, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    adjusted[tested] = false_discovery_control(p_values[tested])
    return adjusted


def compute_imputed_fractions(imputed_mask: Mask | None, sides: Sequence[Any]) -> dict[str, Any]:
    fractions = [
        0.0
        if imputed_mask is None or not len(rows := imputed_mask[samples])
        else np.asarray(rows.mean(axis=0))
        for samples in sides
    ]
    return dict(zip(("imputed_group", "imputed_reference"), fractions, strict=True))
