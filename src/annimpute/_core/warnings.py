"""The warning classes, and the functions that issue, filter and collect warnings."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])
# Python's own filters and recording are global by default, so they would mix the calls of different threads.
_IGNORED_CLASSES: ContextVar[tuple[type[Warning], ...]] = ContextVar("ignored_classes", default=())
_RECORDED_SUMMARIES: ContextVar[list[str]] = ContextVar("recorded_summaries")


class AnnimputeWarning(UserWarning):
    """The base class of this library's warnings."""


class ConvergenceWarning(AnnimputeWarning):
    """An iterative method reached its iteration limit."""


class DesignWarning(AnnimputeWarning):
    """The design or the sample size limits what a result can show."""


class ExclusionWarning(AnnimputeWarning):
    """Samples or features were excluded, because they lack a label, a partner or any measured value."""


class FallbackWarning(AnnimputeWarning):
    """A method did not apply to some or all of the data, so it used a simpler result or changed nothing."""


class FormatWarning(AnnimputeWarning):
    """Part of a file was ambiguous, or was not read or written."""


class InstallationWarning(AnnimputeWarning):
    """An optional part of the installation is unavailable."""


class OutlierWarning(AnnimputeWarning):
    """Values, samples or features lie outside the outlier bounds, and were not used."""


class ReferenceMismatchWarning(AnnimputeWarning):
    """New samples differ from the reference on which a model was fitted."""


class RWarning(AnnimputeWarning):
    """R issued a warning."""


class UnlistedSampleWarning(FormatWarning):
    """The sample sheet has no row for some samples."""


def warn(category: type[AnnimputeWarning], summary: str, hint: str = "") -> None:
    """Issue a warning at the caller's line outside this package. `hint` states the remedy."""
    if not issubclass(category, _IGNORED_CLASSES.get()):
        _RECORDED_SUMMARIES.get([]).append(summary)  # The hint may contain local paths.
        warnings.warn(f"{summary} {hint}".strip(), category, skip_file_prefixes=(PACKAGE_DIRECTORY,))


@contextmanager
def ignore_warnings(category: type[Warning] = Warning, *, library_message: str = "") -> Iterator[None]:
    """Thread-safe. `library_message` is a pattern for another library's warning that has no class of its own."""
    with ExitStack() as stack:
        if not library_message:
            stack.enter_context(_IGNORED_CLASSES.set((*_IGNORED_CLASSES.get(), category)))
        if not issubclass(category, AnnimputeWarning):
            stack.enter_context(_add_ignore_filter(category, library_message))
        yield


@contextmanager
def _add_ignore_filter(category: type[Warning], library_message: str) -> Iterator[None]:
    if sys.flags.context_aware_warnings:  # The active filters are in a context variable.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", library_message, category)
            yield
        return
    # The filters are global, and `catch_warnings` would restore those that another thread has removed.
    entry = ("ignore", re.compile(library_message), category, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)


def allow_duplicate_names() -> AbstractContextManager[None]:
    return ignore_warnings(library_message=".* names are not unique")


@contextmanager
def record_warnings() -> Iterator[list[str]]:
    """Thread-safe. The list receives the summary of each of this library's warnings, which is issued as well."""
    summaries: list[str] = []
    with _RECORDED_SUMMARIES.set(summaries):
        yield summaries


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """For a front end. On exit, the list holds the one-line text of each distinct warning of any library."""
    texts: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield texts
    finally:
        texts += dict.fromkeys(" ".join(str(entry.message).split()) for entry in caught)
