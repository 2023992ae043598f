"""The entry points that the R package calls through reticulate. `python.R` implements the R side."""

from collections.abc import Callable
from typing import Any

import pandas as pd

import annimpute as ai
from annimpute._bridge import session
from annimpute._bridge.wire import Node, decode_value, encode_value
from annimpute._core.docstrings import get_parameter_descriptions, get_summary
from annimpute._core.messages import format_literal, use_interface
from annimpute._core.options import get_options
from annimpute._core.warnings import allow_duplicate_names, capture_warnings
from annimpute._interfaces import R_OPERATIONS
from annimpute.impute._registry import get_imputer
from annimpute.r import _handlers
from annimpute.r._arguments import RCall

VERSION = ai.__version__


def register_r_imputer(r_function: Node) -> None:
    session.HOST_FUNCTIONS["runRImputer"] = decode_value(r_function)


def handle_request(function: Callable[..., Any], request: Node) -> dict[str, Node]:
    """Errors and warnings are returned in the response, so that R can raise them as ordinary conditions."""
    with use_interface("r"), capture_warnings() as warnings, allow_duplicate_names():
        try:
            response = {"value": encode_value(function(*decode_value(request).values()))}
        except KeyboardInterrupt:
            response = {"interrupt": encode_value(True)}
        except Exception as error:
            response = {"error": encode_value(str(error) or type(error).__name__)}
    return response | {"warnings": encode_value(warnings)}


def run_operation(r_name: str, options: dict[str, Any], *arguments: Any) -> Any:
    operation = R_OPERATIONS[r_name]
    name = r_name.partition(".")[0]  # Messages name the generic of an S3 method.
    call = RCall(name, operation.import_function(), options, operation.r_excluded_options)
    return getattr(_handlers, operation.r_handler)(call, *arguments)


def list_default_methods() -> list[str]:
    from annimpute.tl._evaluation.evaluate import DEFAULT_METHODS

    return list(DEFAULT_METHODS)


def list_methods() -> pd.DataFrame:
    summaries = [(name, get_summary(function)) for name, function in ai.impute.METHODS.items()]
    return pd.DataFrame(summaries, columns=["method", "description"])


def list_options(method: str) -> pd.DataFrame:
    function = get_imputer(str(method))
    documented = get_parameter_descriptions(function)
    descriptions = {name: " ".join(text.split()) for name, text in documented.items()}
    descriptions["genes"] = "Impute only these rows: names, indices or a logical vector."
    descriptions["rng"] = "A seed. By default one is drawn from R's generator."
    rows = [
        (name, format_literal(None if name == "rng" else option.default), descriptions[name])
        for name, option in get_options(function).items()
        if name not in R_OPERATIONS["imputeValues"].r_excluded_options
    ]
    return pd.DataFrame(rows, columns=["option", "default", "description"])
