"""Options are declared once, in annotations, and checked the same way from Python, R and the shell."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, TypeAliasType, TypeVar, Union, get_args, get_origin

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from annimpute._core.messages import format_names, format_option

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from numpy.typing import NDArray
    from pydantic import TypeAdapter

# Declared once, because a type parameter would repeat these constraints in every public function.
Data = TypeVar("Data", "AnnData", "pd.DataFrame", "NDArray[Any]")
type Count = Annotated[int, Ge(1)]
type Positive = Annotated[float, Gt(0), Lt(float("inf"))]
type NonNegative = Annotated[float, Ge(0), Lt(float("inf"))]
type Fraction = Annotated[float, Ge(0), Le(1)]
type Seed = Annotated[int, Ge(0), Lt(2**63)] | np.random.Generator | None
type Jobs = Count | Annotated[int, Lt(0)] | None
type Genes = str | list[Any] | set[Any] | None
type PerSample = str | list[Any]


def expand_aliases(annotation: Any) -> Any:
    """Replace each `type` alias in `annotation` with its value, which `get_args` does not look into."""
    if isinstance(annotation, TypeAliasType):
        return expand_aliases(annotation.__value__)
    if (origin := get_origin(annotation)) in (Annotated, Union, list, set, tuple, dict):
        return origin[*map(expand_aliases, get_args(annotation))]
    return annotation


def get_choices(alias: Any) -> tuple[Any, ...]:
    """Return the values of a `Literal` alias."""
    return get_args(expand_aliases(alias))


@functools.cache
def get_options(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the keyword-only parameters of a public function, with the aliases in their annotations expanded."""
    return {
        name: parameter.replace(annotation=expand_aliases(parameter.annotation))
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def get_per_sample_options(function: Callable[..., Any]) -> list[str]:
    """Return the options that accept the name of an `obs` column, or one value per sample."""
    per_sample = expand_aliases(PerSample | None)
    return [name for name, parameter in get_options(function).items() if parameter.annotation == per_sample]


def reject_unknown_options(
    options: Iterable[str], function: Callable[..., Any], owner: str, excluded: Collection[str] = ()
) -> None:
    """Reject the options that `function` does not declare, and the `excluded` ones."""
    valid = [name for name in get_options(function) if name not in excluded]
    if unknown := [name for name in options if name not in valid]:
        raise ValueError(
            f"{owner} takes no option {format_names(unknown)}. It takes {format_names(valid, 30)}."
        )


@functools.cache
def _get_validator(function: Callable[..., Any], name: str) -> TypeAdapter[Any] | None:
    from pydantic import TypeAdapter

    annotation = get_options(function)[name].annotation if name in get_options(function) else ""
    if isinstance(annotation, str):
        return None
    wrapped: Any = GenericAlias(tuple, annotation)  # pydantic accepts no config for some bare types.
    return TypeAdapter(wrapped, config={"arbitrary_types_allowed": True})


def convert_options(options: Mapping[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """Validate options by their annotations, except quoted ones. R's 10.0 and the shell's "10" become 10."""

    def convert_option(name: str, value: Any) -> Any:
        if (validator := _get_validator(function, name)) is None:
            return value
        # A Series or Categorical keeps its index and its order, by which labels are matched and sorted.
        if hasattr(value, "isna") and list[Any] in get_args(get_options(function)[name].annotation):
            return value
        try:
            return validator.validate_python((value,))[0]
        except ValueError as error:
            reasons = dict.fromkeys(
                problem["msg"].removeprefix("Input should be ").split(", unable")[0]
                for problem in error.errors()  # type: ignore[attr-defined]
            )
            message = f"{format_option(name, value)} is not valid. It should be {' or '.join(reasons)}."
            raise ValueError(f"{function.__name__}: {message}") from None

    return {name: convert_option(name, value) for name, value in options.items()}


def resolve_options(
    function: Callable[..., Any], options: Mapping[str, Any], excluded: Collection[str] = ()
) -> dict[str, Any]:
    """Return every option's validated value or its default. Options in `excluded` are rejected."""
    reject_unknown_options(options, function, function.__name__, excluded)
    defaults = {name: parameter.default for name, parameter in get_options(function).items()}
    return defaults | convert_options(options, function)


def validate_options[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Decorate `function` so that its keyword-only options are validated and converted on each call."""

    @functools.wraps(function)
    def call_with_converted(*args: P.args, **kwargs: P.kwargs) -> Result:
        options: Any = convert_options(kwargs, function)
        return function(*args, **options)

    return call_with_converted


def resolve_seed(rng: Seed) -> int:
    """Return an integer seed that can be recorded, and that reproduces the run when passed as `rng`."""
    return rng if isinstance(rng, int) else int(np.random.default_rng(rng).integers(2**31))
