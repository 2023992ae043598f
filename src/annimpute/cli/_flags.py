"""Build flags from a public function's signature and docstring. The function converts and validates their values."""

import argparse
from collections.abc import Callable, Collection
from typing import Any, Literal, get_args, get_origin

from annimpute._core.docstrings import get_parameter_descriptions
from annimpute._core.options import get_options


def add_flags(
    parser: argparse.ArgumentParser, function: Callable[..., Any], title: str, skip: Collection[str] = ()
) -> None:
    """Add a flag for each option of `function`, except those in `skip` and those that the command excludes."""
    descriptions = get_parameter_descriptions(function)
    group = parser.add_argument_group(title)
    for name, option in get_options(function).items():
        if name in skip or name in parser.get_default("excluded_options"):
            continue
        default_text = "" if option.default in (None, False, option.empty) else f" Default: {option.default}."
        help_text = (descriptions.get(name, "") + default_text).replace("%", "%%").replace("`", "")
        settings: dict[str, Any] = {"help": help_text, "default": argparse.SUPPRESS}
        members = _flatten_annotation(option.annotation)
        if bool in members and not any(isinstance(member, str) for member in members):
            settings["action"] = argparse.BooleanOptionalAction
        else:
            choices = ",".join(member for member in members[1:] if isinstance(member, str))
            is_literal = get_origin(option.annotation) is Literal
            settings["metavar"] = f"{{{choices}}}" if is_literal else name.upper()
            if any(get_origin(member) is list for member in members):
                settings["nargs"] = "+"
        flags = [f"--{name.replace('_', '-')}", *(["--seed"] if name == "rng" else [])]
        group.add_argument(*flags, dest=_get_destination(function, name), **settings)


def get_flag_values(args: argparse.Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """Return the options of `function` that the command line sets, as keyword arguments."""
    options = {}
    for name, option in get_options(function).items():
        if (value := getattr(args, _get_destination(function, name), None)) is not None:
            is_singleton = isinstance(value, list) and len(value) == 1
            options[name] = value[0] if is_singleton and get_origin(option.annotation) is not list else value
    return options


def _flatten_annotation(annotation: Any) -> list[Any]:
    nested = [member for argument in get_args(annotation) for member in _flatten_annotation(argument)]
    return [annotation, *nested]


def _get_destination(function: Callable[..., Any], name: str) -> str:
    return f"{function.__name__}.{name}"
