"""Access to the tree that rdata parses. Only data slots are converted, not functions or environments."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType

from annimpute._core.arrays import Floats


class RNode:
    """An R object. `node[name]` is a slot or an attribute, or an empty node if there is none."""

    def __init__(self, parsed: RObject | None = None) -> None:
        self._parsed: Any = parsed and (parsed.referenced_object or parsed)
        self.r_type = self._parsed.info.type if self._parsed else RObjectType.NILVALUE

    def __bool__(self) -> bool:
        # An S4 slot holds NULL as a symbol.
        return self.r_type not in (RObjectType.NILVALUE, RObjectType.SYM)

    def __getitem__(self, name: str) -> RNode:
        return self._attributes.get(name, RNode())

    @cached_property
    def _attributes(self) -> dict[str, RNode]:
        return dict(RNode(self._parsed and self._parsed.attributes).items())

    def items(self) -> Iterator[tuple[str, RNode]]:
        """Yield the members of a list, a pairlist or an environment."""
        if self.r_type is RObjectType.VEC:
            names = self["names"].get_texts() or [str(index + 1) for index in range(len(self._parsed.value))]
            yield from zip(names, map(RNode, self._parsed.value), strict=True)
        elif self.r_type is RObjectType.ENV:
            buckets = [bucket for _, bucket in RNode(self._parsed.value.hash_table).items()]
            for bucket in (RNode(self._parsed.value.frame), *buckets):
                yield from bucket.items()
        pair = self
        while pair.r_type is RObjectType.LIST:
            yield _decode_string(RNode(pair._parsed.tag)._parsed.value) or "", RNode(pair._parsed.value[0])
            pair = RNode(pair._parsed.value[1])

    def get_member(self, name: str) -> RNode:
        return dict(self.items()).get(name, RNode())

    def get_texts(self) -> list[str]:
        return ["NA" if pd.isna(value) else str(value) for value in self.get_vector()] if self else []

    def get_numbers(self) -> Floats:
        if self.r_class == "integer64":  # bit64 stores its integers in the bits of doubles.
            integers = np.asarray(self._parsed.value, np.float64).view(np.int64)
            return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)
        with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN, so arithmetic on it would warn.
            values = np.ma.filled(self._parsed.value.astype(float), np.nan)
            return np.where(np.isnan(values), np.nan, values)

    def get_vector(self) -> Any:
        """Return None for an object that cannot be a column of annotation."""
        if self.r_type is RObjectType.STR:
            return np.array([_decode_string(string) for string in self._parsed.value], dtype=object)
        if self["values"] and self["lengths"]:  # These are the slots of an Rle.
            return self["values"].get_vector().repeat(self["lengths"].get_vector())
        if not self.is_numeric:
            return None
        values = self.get_numbers()
        if levels := self["levels"]:
            return pd.Categorical.from_codes(np.nan_to_num(values).astype(int) - 1, levels.get_texts())
        if unit := {"Date": "D", "POSIXct": "s"}.get(self.r_class):
            return pd.to_datetime(values, unit=unit)
        if self.r_type is RObjectType.REAL:
            return values
        if np.isnan(values).any():
            return pd.array(values, dtype="boolean" if self.r_type is RObjectType.LGL else "Int64")
        return values.astype(bool if self.r_type is RObjectType.LGL else np.int64)

    @property
    def r_class(self) -> str:
        return next(iter(self["class"].get_texts()), self.r_type.name.lower())

    @property
    def is_numeric(self) -> bool:
        return self.r_type in (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)

    @property
    def is_matrix(self) -> bool:
        return len(self["dim"].get_texts()) == 2 or self.r_class == "dgCMatrix"


def _decode_string(string: RObject) -> str | None:
    encoding = "latin-1" if string.info.gp & CharFlags.LATIN1 else "utf-8"
    return None if string.value is None else string.value.decode(encoding, "replace")
