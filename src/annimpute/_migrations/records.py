"""Records in `uns`. Format 2 stored some facts only as text, in a wording that can no longer change."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from annimpute._core.citations import BOLSTAD

_LONG_LAYOUTS = ("DIA-NN report", "Spectronaut report", "Olink NPX")


def migrate_step_sentence(sentence: str) -> dict[str, Any]:
    """The fields of a `StepRecord`."""
    citations = [BOLSTAD] if sentence.startswith("Samples were normalised by quantiles") else []
    return {"name": "text", "parameters": {"sentence": str(sentence)}, "citations": citations}


def migrate_ranking(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 has no comparison in words, and no ranks: its rows are in their order."""
    if "ranks" in entry:
        return entry
    ranks = dict.fromkeys(entry["names"].dtype.names, np.arange(1, len(entry["names"]) + 1))
    return {**entry, "ranks": ranks, "params": {"comparison": "between the groups", **entry["params"]}}


def migrate_read_record(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `ReadRecord`."""
    layout = entry["layout"]
    structure = "plain" if layout == "a plain table" else "long" if layout in _LONG_LAYOUTS else "wide"
    return {"structure": structure, "is_normalized": layout == "Olink NPX", **entry}
