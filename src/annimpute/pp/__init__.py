"""Preparation steps, all of which skip missing values."""

from annimpute.pp._aggregate import aggregate
from annimpute.pp._combine import combine
from annimpute.pp._missing import mark_missing, restore_missing
from annimpute.pp._normalize import normalize
from annimpute.pp._select import drop_flagged, filter_missing, select_samples
from annimpute.pp._transforms import center, discretize, log2, minmax, zscore

__all__ = [
    "aggregate",
    "center",
    "combine",
    "discretize",
    "drop_flagged",
    "filter_missing",
    "log2",
    "mark_missing",
    "minmax",
    "normalize",
    "restore_missing",
    "select_samples",
    "zscore",
]
