"""Convert arguments from R to the types that the Python functions take."""

import os
from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from typing import Any, NamedTuple

import pandas as pd

from annimpute._core.options import reject_unknown_options


class RCall(NamedTuple):
    """A call of the Python `function` from the R function `name`."""

    name: str
    function: Callable[..., Any]
    options: dict[str, Any]
    excluded_options: tuple[str, ...]

    def validate_options(self, names: Iterable[str], function: Callable[..., Any]) -> None:
        if Parameter.VAR_KEYWORD in {parameter.kind for parameter in signature(function).parameters.values()}:
            # A function with **options validates the names that it does not declare.
            names = [name for name in names if name in self.excluded_options]
        reject_unknown_options(names, function, self.name, self.excluded_options)

    def call_function(self, *arguments: Any, **fixed_options: Any) -> Any:
        self.validate_options(self.options, self.function)
        return self.function(*arguments, **fixed_options, **convert_r_options(self.options))


def convert_r_options(options: dict[str, Any]) -> dict[str, Any]:
    """Drop the options that are NULL, which in R selects the default, and convert the others."""
    return {name: convert_r_value(value) for name, value in options.items() if value is not None}


def convert_r_value(value: Any) -> Any:
    """Vectors become lists. Whole doubles become integers, because R's 10 would be "10.0" in a label."""
    if isinstance(value, pd.DataFrame):  # `encodeNamedVector` sends a named vector as a table.
        return value["value"].set_axis(value["name"])
    if isinstance(value, dict):
        return convert_r_options(value)
    if hasattr(value, "categories"):
        return value
    if hasattr(value, "tolist"):
        return [convert_r_value(item) for item in value.tolist()]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def sync_environment(variables: dict[str, str]) -> None:
    """Python copies the environment at startup, so `os.environ` lacks later changes by R's Sys.setenv."""
    for name in [name for name in os.environ if name.startswith("ANNIMPUTE_")]:
        del os.environ[name]
    os.environ.update(variables)
