"""A ranking as one order of features, for the tools that choose the best few."""

from typing import Any

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Indices
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_names
from annimpute._core.options import convert_options
from annimpute._core.outliers import OutlierBounds
from annimpute._core.scale import Scale
from annimpute._differential.config import DesignConfig, TestConfig
from annimpute._differential.design import Design
from annimpute._differential.registry import TEST_METHODS
from annimpute._differential.runner import apply_method, validate_test
from annimpute._differential.storage import interleave_rankings

SHARED_OPTIONS = ("alternative", "logged")


def resolve_ranking(method: Any, options: dict[str, Any] | None, rng: int, n_jobs: int | None) -> TestConfig:
    """`options` may hold the method's own options and `SHARED_OPTIONS`. Anything else is rejected."""
    if method not in TEST_METHODS:
        raise ValueError(f"method={method!r} is not a test method. Choose from {format_names(TEST_METHODS)}.")
    options = dict(options or {})
    shared = convert_options(
        {name: options.pop(name) for name in SHARED_OPTIONS if name in options}, TestConfig
    )
    config = TestConfig(method=method, options=options, rng=rng, n_jobs=n_jobs, **shared)
    validate_test(DesignConfig(None), config)
    return config


def rank_features(values: Floats, scale: Scale, design: Design, config: TestConfig) -> Indices:
    """The columns of `values`, which has no outliers, best first. Several classes' rankings are interleaved."""
    matrix = Matrix.from_values(
        values, scale.override_logged(config.logged), OutlierBounds(np.zeros(len(values), dtype=bool))
    )
    tables, ranks = apply_method(matrix, design, config).tables.values(), np.arange(values.shape[1])
    return interleave_rankings(pd.concat([table.assign(rank=ranks) for table in tables])).index.to_numpy()


def resolve_sizes(n_genes: int | list[int], available_count: int) -> list[int]:
    """The distinct numbers of top features, ascending, and at most `available_count`."""
    sizes = np.unique(np.minimum(n_genes, available_count)).tolist()
    if not sizes:
        raise ValueError("n_genes is empty. Give one number of genes or more, such as [10, 50].")
    return sizes
