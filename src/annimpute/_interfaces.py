"""The table of operations that the command line and the R package expose. It imports no heavy module."""

import pkgutil
from typing import Any, NamedTuple


class Operation(NamedTuple):
    """An empty field means that the operation is not available in that interface."""

    function_path: str = ""
    """The public Python function, as a dotted path below `annimpute`."""
    r_name: str = ""
    r_handler: str = ""
    """The function in `r._handlers` that converts the arguments and the result."""
    command: str = ""
    """The subcommand. The module of this name in `cli` implements it."""
    summary: str = ""
    cli_excluded_options: tuple[str, ...] = ("copy", "key_added")
    r_excluded_options: tuple[str, ...] = ("copy", "layer")
    """R always returns a copy, and has the argument `assay` in place of `layer`."""

    def import_function(self) -> Any:
        return pkgutil.resolve_name(f"annimpute:{self.function_path}")


_R_RANK_EXCLUDED = ("copy", "layer", "key_added")  # R gets the ranking as a table, which has no key.

OPERATIONS = (
    Operation("analyze", "analyze", "analyze_study", "analyze", "analyze a study and write a report"),
    Operation("impute.auto", "imputeValues", "impute_assay", "impute", "impute missing values"),
    Operation("impute.fit", "fitImputer", "fit_imputer", "fit", "fit an imputer for use on new samples"),
    Operation("tl.evaluate", "evaluateImputers", "evaluate_imputers", "evaluate", "compare imputers' errors"),
    Operation(
        "tl.rank_genes",
        "rankGenes",
        "rank_genes",
        "rank",
        "rank genes by their difference between groups",
        r_excluded_options=_R_RANK_EXCLUDED,
    ),
    Operation("tl.select_panel", "selectPanel", "select_panel", "panel", "select or apply a marker panel"),
    Operation("datasets.load", "readExpression", "read_source", "fetch", "download a data set or GEO record"),
    Operation(command="install-r", summary="install the R package and configure it to use this Python"),
    Operation("pp.drop_flagged", "dropFlagged", "filter_container"),
    Operation("pp.filter_missing", "filterMissing", "filter_container"),
    Operation("pp.log2", "log2Values", "transform_assay"),
    Operation("pp.normalize", "normalizeValues", "transform_assay"),
    Operation("pp.aggregate", "aggregateValues", "aggregate_assay"),
    Operation("pp.combine", "combineStudies", "combine_studies"),
    Operation("impute.load", "loadImputer", "describe_model"),
    Operation("tl.load_panel", "loadPanel", "describe_model"),
    Operation("impute.Model.apply", "predict.annimputeImputer", "apply_imputer"),
    Operation("tl.PanelModel.predict", "predict.annimputePanel", "apply_panel"),
    Operation(
        "report", "writeReport", "write_report", r_excluded_options=(*_R_RANK_EXCLUDED, "groupby", "key")
    ),
)
COMMANDS = {operation.command: operation for operation in OPERATIONS if operation.command}
R_OPERATIONS = {operation.r_name: operation for operation in OPERATIONS if operation.r_name}
