"""Converting each way to specify an imputer to a `Candidate`, which can be run and timed on a matrix."""

import functools
import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_names
from annimpute._core.options import Jobs, get_per_sample_options, reject_unknown_options
from annimpute._core.warnings import ignore_warnings
from annimpute.datasets import example
from annimpute.impute._method import Method
from annimpute.impute._registry import get_imputer

# These options select the cells to impute and the destination, which a comparison must control.
_RESERVED_OPTIONS = ("genes", "layer", "key_added", "copy")


class ImputerOutput(NamedTuple):
    values: Floats
    sd: Floats | None
    seconds: float


@dataclass(frozen=True)
class Candidate:
    label: str
    function: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    method: Method | None = None
    """The registry's record, if `function` belongs to `ai.impute` or `ai.r`."""

    @property
    def is_r_method(self) -> bool:
        return bool(self.method and self.method.r_package)

    def run_imputer(self, values: Floats, matrix: Matrix, seed: int, n_jobs: Jobs) -> ImputerOutput:
        """Impute a copy of `values`, which `matrix` annotates. The time excludes imports, R's start and numba's JIT."""
        from numba.core.event import install_timer

        options = self.options
        if self.method:
            _warm_up_imputer(self.function)
            options = {"rng": seed, "n_jobs": n_jobs} | self._align_sample_options(matrix)
        takes_anndata = self.method or _get_first_parameter(self.function) == "adata"
        data = matrix.to_anndata(values.copy()) if takes_anndata else values.copy()
        compile_seconds: list[float] = []
        with install_timer("numba:compiler_lock", compile_seconds.append):
            start_time = time.perf_counter()
            try:
                result = self.function(data, **options)
            except AttributeError as error:
                if error.obj is data and not takes_anndata:
                    hint = "The method got an array. To get an AnnData, name its first parameter adata."
                    raise TypeError(f"{error}. {hint}") from error
                raise
            seconds = time.perf_counter() - start_time
        if result is None:  # The method imputed in place.
            result = data
        completed = slots.read_values(result, allow_infinite=True)
        if completed.shape != values.shape:
            raise ValueError(f"The method returned shape {completed.shape}, expected {values.shape}.")
        sd: Any = result.layers.get(records.SD_LAYER) if isinstance(result, AnnData) else None
        return ImputerOutput(completed, sd, seconds - sum(compile_seconds))

    def _align_sample_options(self, matrix: Matrix) -> dict[str, Any]:
        """`options`, with per-sample labels restricted to the samples of `matrix`, whose batches are the default."""
        options = dict(self.options)
        for name in get_per_sample_options(self.function):
            if name == "batch" and matrix.batch is not None and name not in options:
                options[name] = list(matrix.batch)
            elif np.shape(labels := options.get(name, ())) == matrix.source_rows.shape:
                has_names = isinstance(labels, pd.Series) and matrix.obs.index.isin(labels.index).all()
                options[name] = labels if has_names else list(pd.Series(labels)[matrix.source_rows])
        return options


def resolve_candidates(methods: Any) -> list[Candidate]:
    """Validate `methods`: one method, a list, or a dict from label to method."""
    if isinstance(methods, Mapping):
        candidates = [_build_candidate(method, str(label)) for label, method in methods.items()]
    else:
        is_single = not pd.api.types.is_list_like(methods) or _has_options(methods)
        candidates = [_build_candidate(method) for method in ([methods] if is_single else methods)]
    if not candidates:
        raise ValueError("methods is empty. Name at least one, such as 'knn'.")
    if (labels := pd.Index([candidate.label for candidate in candidates])).has_duplicates:
        duplicates = format_names(labels[labels.duplicated()].unique())
        raise ValueError(f"Several methods are called {duplicates}. Pass a dict from label to method.")
    return candidates


def _has_options(method: Any) -> bool:
    return isinstance(method, tuple | list) and len(method) == 2 and isinstance(method[1], Mapping)


def _build_candidate(method: Any, label: str | None = None) -> Candidate:
    method, options = method if _has_options(method) else (method, {})
    function: Callable[..., Any]
    if isinstance(method, str):
        name, function = method, get_imputer(method, with_r=True)
    elif hasattr(method, "fit_transform") and not isinstance(method, type):
        name, function = type(method).__name__, functools.partial(_run_estimator, method)
    elif callable(method) and not isinstance(method, type):
        name, function = getattr(method, "__name__", type(method).__name__), method
    else:
        raise TypeError(
            f"{method!r} is not a method. Pass a name, (name, options), a function from array to array, "
            "or a scikit-learn imputer such as KNNImputer()."
        )
    record = attribute if isinstance(attribute := getattr(function, "method", None), Method) else None
    if record:
        reject_unknown_options(options, function, name, excluded=_RESERVED_OPTIONS)
    arguments = ", ".join(f"{option}={value}" for option, value in options.items())
    return Candidate(label or (f"{name}({arguments})" if arguments else name), function, options, record)


def _run_estimator(estimator: Any, values: Floats, **options: Any) -> Any:
    from sklearn.base import clone

    estimator = clone(estimator, safe=False)
    return (estimator.set_params(**options) if options else estimator).fit_transform(values)


def _get_first_parameter(function: Callable[..., Any]) -> str | None:
    with suppress(ValueError):  # Compiled functions may have no signature.
        return next(iter(inspect.signature(function).parameters), None)
    return None


@functools.cache
def _warm_up_imputer(function: Callable[..., Any]) -> None:
    """Run `function` once per process. An error here recurs in the timed run, which reports it."""
    with ignore_warnings(), suppress(Exception):
        function(example(n_samples=8, n_genes=60, missing=0.02), n_jobs=1)
