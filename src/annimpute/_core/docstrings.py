"""Reading docstrings for the front ends, and completing them with the parameters that many functions share."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import docstring_parser

from annimpute._core.options import validate_options

_SHARED_DESCRIPTIONS = {
    "data": "Samples × genes, with NaN for missing values: an AnnData, a DataFrame or an array.",
    "per": "Treat each gene, or each sample, separately.",
    "layer": "Use this layer instead of `X`.",
    "copy": "Return a new AnnData instead of changing this one.",
    "rng": "A seed or a NumPy generator. The same seed gives the same result at any `n_jobs`.",
    "n_jobs": "The number of threads. By default, one for each core.",
    "groupby": "An `obs` column, or a class for each sample.",
    "key": "The `key_added` of the ranking.",
    "rate": "The fraction of the measured cells to hide.",
    "repeats": "The number of independent draws of the hidden cells.",
    "pattern": "Which cells are hidden: `random` ones, copies of the data's `own` missing values, those of low\n"
    "`intensity`, or a gene's values in a whole `batch`.",
    "batch": "An `obs` column, or a label for each sample, that names its plex or study. By default batches are\n"
    "inferred from the missingness pattern.",
    "protocol": "If genes are centred or z-scored, `leak_free` repeats that after hiding. `paper` does not,\n"
    "as in the published benchmarks, where a hidden cell can be computed from the sum of the others.",
    "rank_options": 'Further options of `ai.tl.rank_genes`, such as `{"population": 100}` for `wrst_ga`.',
    "ax": "The axes to draw on.",
}
_SECTION_ORDER = ("Parameters", "Returns", "References", "Examples")


def get_summary(function: Callable[..., Any]) -> str:
    return str(inspect.getdoc(function)).splitlines()[0]


def get_parameter_descriptions(function: Callable[..., Any]) -> dict[str, str]:
    parsed = docstring_parser.parse(function.__doc__ or "", docstring_parser.Style.NUMPYDOC)
    return {parameter.arg_name: parameter.description or "" for parameter in parsed.params}


def complete_docstring(function: Callable[..., Any], shared: Mapping[str, str], **sections: str) -> None:
    """Add `sections` to the docstring of `function`, and the `shared` descriptions of the parameters it omits."""
    descriptions = {**_SHARED_DESCRIPTIONS, **shared, **get_parameter_descriptions(function)}
    summary, *parts = re.split(r"(?m)^(\w+)\n-{3,}\n", str(inspect.getdoc(function)))
    sections |= dict(zip(parts[::2], parts[1::2], strict=True))
    sections["Parameters"] = "\n".join(
        f"{name}\n{textwrap.indent(descriptions[name], '    ')}"
        for name in inspect.signature(function).parameters
    )
    blocks = (
        f"{name}\n{'-' * len(name)}\n{sections[name].strip()}"
        for name in _SECTION_ORDER
        if sections.get(name)
    )
    function.__doc__ = "\n\n".join([summary.strip(), *blocks]) + "\n"


def public[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate a public function: validate its options, and add the shared descriptions to its docstring."""
    complete_docstring(function, {})
    return validate_options(function)
