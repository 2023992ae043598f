"""Formatting for messages, in the syntax of the interface that the user called: Python, the shell or R."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

type Interface = Literal["python", "shell", "r"]
_INTERFACE: ContextVar[Interface] = ContextVar("interface", default="python")


@contextmanager
def use_interface(interface: Interface) -> Iterator[None]:
    with _INTERFACE.set(interface):
        yield


def select_interface_text(python: str, *, shell: str | None = None, r: str | None = None) -> str:
    """The text for the active interface. The default is Python's."""
    return {"shell": shell, "r": r}.get(_INTERFACE.get()) or python


def format_literal(value: object) -> str:
    r_constant = "NULL" if value is None else str(value).upper() if isinstance(value, bool) else None
    return select_interface_text(repr(value), r=r_constant)


def format_option(name: str, value: object = ...) -> str:
    """The keyword argument or flag that sets the option `name`."""
    flag = name.replace("_", "-")
    if value is ...:
        return select_interface_text(f"{name}=", shell=f"--{flag}")
    flags = f"--{'' if value else 'no-'}{flag}" if isinstance(value, bool) else f"--{flag} {value}"
    return select_interface_text(f"{name}={format_literal(value)}", shell=flags)


def format_imputer_call(name: str) -> str:
    return select_interface_text(f"ai.impute.{name}", shell=f"--method {name}", r=f'the method "{name}"')


def format_mark_missing_call(value: str) -> str:
    """The call that marks `value`, such as 0, as missing."""
    return select_interface_text(
        f"ai.pp.mark_missing(data, values={value})", shell=f"--na-values={value}", r=f"x[x == {value}] <- NA"
    )


def format_count(count: int | Any, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_names(names: Iterable[object], limit: int = 5) -> str:
    """The first `limit` names, quoted, and the number of the others."""
    quoted = [repr(str(name)) for name in names]
    remainder = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return (", ".join(quoted[:limit]) or "none") + remainder
