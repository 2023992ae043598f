"""The one path that every test takes: validate, build the matrix and the design, test, and tabulate."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from annimpute import __version__
from annimpute._core import records, slots
from annimpute._core.arrays import Floats, compute_column_means
from annimpute._core.blocks import FEATURES_PER_BLOCK, map_feature_blocks
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_option
from annimpute._core.options import get_options, reject_unknown_options, resolve_options
from annimpute._core.threads import Pool
from annimpute._differential.config import DesignConfig, TestConfig
from annimpute._differential.design import Design, is_formula
from annimpute._differential.design_builder import build_design
from annimpute._differential.inputs import build_lazy_tested_matrix, mask_untestable_outliers
from annimpute._differential.method import DifferentialResult, TestTask
from annimpute._differential.registry import TEST_METHODS
from annimpute._inference.matrix import build_matrix
from annimpute._inference.scale import reject_raw_counts


def validate_test(design: DesignConfig, config: TestConfig) -> None:
    """Reject the options and the parts of a design that the method does not take."""
    method, name = TEST_METHODS[config.method], format_option("method", config.method)
    for option in config.options.keys() - get_options(method.function).keys():
        if owners := [key for key, other in TEST_METHODS.items() if option in get_options(other.function)]:
            hint = f"Omit it, or use {format_option('method', owners[0])}."
            raise ValueError(f"{name} takes no option {option!r}. {hint}")
    reject_unknown_options(config.options, method.function, name)
    batch = design.aligned_batch or design.batch
    terms = {"covariates": design.covariates, "batch": batch, "contrasts": design.contrasts}
    requested = [format_option(option) for option, value in terms.items() if value is not None]
    if not method.is_linear_model and (requested or is_formula(design.groupby)):
        unsupported = requested[0] if requested else "a formula"
        raise ValueError(f"{name} cannot take {unsupported}. Use {format_option('method', 'auto')}.")


def run_test(data: Any, design_config: DesignConfig, config: TestConfig) -> DifferentialResult:
    """The result's tables have every column of `ai.get.ranked_genes`, and its `params` are those of `uns`."""
    validate_test(design_config, config)
    method = TEST_METHODS[config.method]
    matrix, design = _build_inputs(data, replace(design_config, allow_trend=method.is_linear_model), config)
    result = apply_method(matrix, design, config)
    if method.check_power:
        method.check_power(design, config.alternative)
    _complete_tables(result, matrix, design)
    is_scale_inferred = config.logged is None and not matrix.scale.recorded
    inferred = {**design.inferred, "scale": matrix.scale.kind if is_scale_inferred else None}
    params = {name: getattr(config, name) for name in ("method", "alternative", "use_imputed", "layer")} | {
        "groupby": design.name if isinstance(design_config.groupby, str) else None,
        "paired": design_config.paired,
        "reference": design.reference_name,
        "comparison": design.comparison,
        "logged": matrix.scale.logged,
        "inferred": {name: choice for name, choice in inferred.items() if choice},
        "use_raw": False,  # scanpy reads this and the next.
        "corr_method": "benjamini-hochberg",
        "version": __version__,
    }
    return result._replace(params=params | result.params)


def apply_method(matrix: Matrix, design: Design, config: TestConfig) -> DifferentialResult:
    method = TEST_METHODS[config.method]
    options = resolve_options(method.function, config.options)
    if config.logged is None and not method.accepts_counts:
        reject_raw_counts(matrix.values, matrix.scale, f"set {format_option('logged', False)}")
    with Pool(config.n_jobs, "rank_genes") as pool:
        result = method.function(TestTask(matrix, design, config.alternative, config.rng, pool), **options)
    return result._replace(params=options | result.params)


def _build_inputs(data: Any, design_config: DesignConfig, config: TestConfig) -> tuple[Matrix, Design]:
    is_lazy = isinstance(data, AnnData) and slots.is_lazy(slots.get_stored_matrix(data, config.layer))
    if is_lazy and TEST_METHODS[config.method].accepts_dask and not config.use_imputed:
        design = build_design(data, design_config)
        matrix = build_lazy_tested_matrix(data, config.layer, design.codes)
    else:
        matrix = build_matrix(data, config.layer, use_imputed=config.use_imputed)
        design = build_design(data, design_config)
        matrix = mask_untestable_outliers(matrix, design.codes)
    if config.use_imputed:
        companions = records.read_companions(data, config.layer)
        draws = [companions[key] for key in companions if key.startswith(records.DRAW_PREFIX)]
        matrix = replace(matrix, draws=draws)
    return replace(matrix, scale=matrix.scale.override_logged(config.logged)), design


def _complete_tables(result: DifferentialResult, matrix: Matrix, design: Design) -> None:
    """Insert the columns that do not depend on the method."""
    if matrix.scale.is_fraction and design.kind == "classes":
        for table, difference in zip(result.tables.values(), _subtract_means(matrix, design), strict=True):
            position = table.columns.get_loc("log_fold_change") + 1
            table.insert(position, "mean_difference", difference[table.index])
    for name, table in result.tables.items():
        table.insert(0, "group", name)
        table.insert(1, "reference", design.reference_name)
        table.insert(2, "rank", np.arange(1, len(table) + 1))
        table.insert(3, "gene", matrix.var.index.to_flat_index()[table.index])


def _subtract_means(matrix: Matrix, design: Design) -> Floats:
    """Contrasts × features: the mean of the tested class less that of its reference, on the data's own scale."""
    pairs = [contrast.sides for contrast in design.contrasts if contrast.sides]

    def subtract_in_block(block: Floats, _: slice) -> Floats:
        means = np.array([[compute_column_means(block[side]) for side in sides] for sides in pairs])
        return means[:, 0] - means[:, 1]

    return np.hstack(map_feature_blocks(subtract_in_block, matrix.values, FEATURES_PER_BLOCK, Pool(1)))
