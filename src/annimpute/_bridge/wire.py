"""The wire format for values that pass between Python and R. `wire.R` implements the R side.

reticulate and rpy2 convert dicts, lists, None and arrays of doubles, integers or strings. Data frames, factors and
logical arrays are split into those, because both libraries' converters for them corrupt missing values.
NaN maps to R's NA, and an R vector of length 1 maps to a scalar.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from annimpute._core.warnings import RWarning, warn

type Node = NDArray[Any] | dict[str, Any] | None

_NA_INTEGER = np.iinfo(np.int32).min
_NA_DOUBLE_BITS = 0x7FF00000000007A2
_MAX_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class RObjectHandle:
    """An rpy2 object that is passed to R without conversion."""

    value: Any


def encode_value(value: Any) -> Node:
    if value is None:
        return None
    if isinstance(value, RObjectHandle):
        return {"type": "object", "value": value.value}
    if isinstance(value, pd.DataFrame):
        index = None if isinstance(value.index, pd.RangeIndex) else _encode_strings(value.index.tolist())
        columns = _encode_list(value.columns, [column for _, column in value.items()])
        return {"type": "frame", "columns": columns, "index": index, "rows": encode_value(len(value))}
    if isinstance(value, Mapping):
        return _encode_list(value.keys(), value.values())
    if sparse.issparse(value):
        return encode_value(value.toarray())
    if isinstance(value, list | tuple) and not all(map(pd.api.types.is_scalar, value)):
        return encode_value(dict(enumerate(value, start=1)))
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return _encode_array(np.asarray(value)) if value.ndim == 2 else encode_value(list(value))
    if isinstance(value, np.ndarray):
        return encode_value(pd.DataFrame(value)) if value.dtype.names else _encode_array(value.reshape(-1))
    return _encode_array(pd.Series(value if pd.api.types.is_list_like(value) else [value]).array)


def _encode_list(names: Iterable[Any], items: Iterable[Any]) -> dict[str, Any]:
    return {"type": "list", "names": _encode_strings(names), "items": [encode_value(item) for item in items]}


def _encode_strings(values: Iterable[Any]) -> NDArray[np.object_]:
    # R strings cannot contain NUL.
    return np.array([str(value).replace("\0", "") for value in values], object)


def _encode_array(values: Any) -> Node:
    """`values` is a NumPy array of one or two dimensions, or a pandas array."""
    missing = np.asarray(pd.isna(values))
    if isinstance(values, pd.Categorical):
        codes = _encode_integers(values.codes + np.int32(1), missing)
        levels = _encode_strings(values.categories)
        ordered = encode_value(bool(values.ordered))
        return {"type": "factor", "codes": codes, "levels": levels, "ordered": ordered}
    kind = pd.api.types.infer_dtype(values.ravel()) if values.dtype.kind == "O" else values.dtype.kind
    if kind in ("b", "boolean"):
        return {"type": "logical", "codes": _encode_integers(values, missing)}
    if kind in ("i", "u", "integer"):
        observed = np.asarray(values[~missing])
        max_magnitude = max(int(observed.max(initial=0)), -int(observed.min(initial=0)))
        if max_magnitude < -_NA_INTEGER:
            return _encode_integers(values, missing)
        kind = "f" if max_magnitude <= _MAX_EXACT_INTEGER else "text"
    if kind in ("f", "floating", "mixed-integer-float"):
        numbers = values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)
        doubles = np.array(numbers, float)
        doubles.view(np.uint64)[missing] = _NA_DOUBLE_BITS
        return doubles
    strings = _encode_strings(values.ravel().tolist()).reshape(values.shape)
    strings[missing] = None
    return strings


def _encode_integers(values: Any, missing: NDArray[np.bool_]) -> NDArray[np.int32]:
    if not missing.any():
        return np.asarray(values, np.int32)
    integers = np.full(values.shape, _NA_INTEGER, np.int32)
    integers[~missing] = values[~missing]
    return integers


def decode_value(node: Any) -> Any:
    match node:
        case None:
            return None
        case {"type": "object", "value": value}:
            return value
        case {"type": "function", "call": function}:
            return functools.partial(send_request, function)
        case {"type": "list", "names": names, "items": items}:
            return dict(zip(names, map(decode_value, items), strict=True))
        case {"type": "frame", "columns": {"names": names, "items": items}, "index": index, "rows": rows}:
            index = pd.RangeIndex(decode_value(rows)) if index is None else pd.Index(index, dtype="str")
            return pd.DataFrame(dict(zip(names, map(_decode_column, items), strict=True)), index=index)
    values = _decode_array(node)
    return values.tolist()[0] if values.shape == (1,) else values


def _decode_column(node: Node) -> Any:
    values = _decode_array(node)
    # pandas would not infer the string dtype for a column in which every value is missing.
    return pd.array(values, dtype="str") if values.dtype == object else values


def _decode_array(node: Any) -> Any:
    """Return a copy, because `node` is a view of R's memory."""
    match node:
        case {"type": "factor", "codes": codes, "levels": levels, "ordered": ordered}:
            levels = np.where(pd.isna(levels), "NA", levels)
            return pd.Categorical.from_codes(np.maximum(codes, 0) - 1, levels, decode_value(ordered))
        case {"type": "logical", "codes": codes}:
            return _mask_missing(codes != 0, codes == _NA_INTEGER, pd.arrays.BooleanArray)
    if node.dtype.kind == "i":
        return _mask_missing(node.astype(np.int64), node == _NA_INTEGER, pd.arrays.IntegerArray)
    # A missing string is None, and a missing double is a signalling NaN, on which NumPy warns.
    return np.where(pd.isna(node), np.nan, node)


def _mask_missing(values: NDArray[Any], missing: NDArray[np.bool_], nullable_type: type) -> Any:
    """NumPy's integers and booleans have no NA, so a vector becomes `nullable_type` and a matrix floats."""
    if not missing.any():
        return values
    return nullable_type(values, missing) if values.ndim == 1 else np.where(missing, np.nan, values)


def send_request(handler: Callable[[Node], Any], *arguments: Any) -> Any:
    """Call an R function that `handleRequest` wraps, and raise its conditions in Python."""
    response = handler(_encode_list(range(len(arguments)), arguments))
    for message in response["warnings"]:
        warn(RWarning, " ".join(message.split()))
    if "interrupt" in response:
        raise KeyboardInterrupt
    if "missingPackage" in response:
        raise ImportError(decode_value(response["missingPackage"]))
    if "error" in response:
        raise RuntimeError(decode_value(response["error"]))
    return decode_value(response["value"])
