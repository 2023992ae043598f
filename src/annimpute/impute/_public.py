"""Building a method's public function, whose parameters are `data`, the kernel's options and `COMMON_OPTIONS`."""

import inspect
from typing import Any, Protocol

from annimpute._core.docstrings import complete_docstring
from annimpute._core.options import Data, Genes, Jobs, Seed, get_options, resolve_options
from annimpute.impute._method import Method


class Imputer(Protocol):
    __name__: str
    method: Method

    def __hash__(self) -> int: ...
    def __call__(
        self,
        data: Data,
        *,
        genes: Genes = None,
        layer: str | None = None,
        key_added: str | None = None,
        copy: bool = False,
        rng: Seed = 0,
        n_jobs: Jobs = None,
        **options: Any,
    ) -> Data | None: ...


COMMON_OPTIONS = get_options(Imputer.__call__)

_SHARED_DESCRIPTIONS = {
    "genes": "Impute only these genes: names (indices, for an array), or a Boolean for each gene. The others\n"
    "are still used to fit the model.",
    "key_added": "Store the result under this new name, and leave the source unchanged.",
    "centered": "Whether each gene was centred over its measured values, which biases imputed values to 0\n"
    "unless its offset is treated as unknown. By default it is inferred. False gives the textbook method.",
    "regularize": "Stabilise fits with few donors: supplement the complete genes with genes imputed by `ppca`, and\n"
    "shrink each fit towards that of all genes. False gives plain least squares on the complete genes.",
    "theta": "The membership grade that a donor must exceed: the fraction of differences between consecutive\n"
    "measured samples that have the same sign as the target's.",
}
_RETURNS = """\
result
    For an array or a DataFrame, an imputed copy. For an AnnData, None (a new one with `copy=True`), and it
    sets `X` or the layer, the mask `layers["was_missing"]` (`"<layer>_was_missing"` for a layer) and the
    record `uns["impute"]["X"]` (or the layer's name)."""


def make_imputer(method: Method, module: str, /, **presets: Any) -> Imputer:
    """`presets` override the defaults of the kernel's options."""

    def impute_data(data: Any, **options: Any) -> Any:
        from annimpute.impute._runner import run_method  # Listing the methods must not import anndata.

        return run_method(method, data, **resolve_options(impute_data, options))

    signature = inspect.signature(Imputer.__call__)
    parameters = [signature.parameters["data"]]
    for name, option in (get_options(method.kernel) | COMMON_OPTIONS).items():
        parameters.append(option.replace(default=presets.get(name, option.default)))
    impute_data.__name__ = impute_data.__qualname__ = method.name
    impute_data.__module__, impute_data.__doc__ = module, method.kernel.__doc__
    vars(impute_data).update(__signature__=signature.replace(parameters=parameters), method=method)
    references = "\n\n".join(method.citations)
    complete_docstring(impute_data, _SHARED_DESCRIPTIONS, Returns=_RETURNS, References=references)
    return impute_data  # type: ignore[return-value]
