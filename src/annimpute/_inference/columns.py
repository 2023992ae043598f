"""The type of a column of sample annotation: a continuous variable or a factor."""

import re

import pandas as pd

from annimpute._core.messages import format_names

# Text with more distinct values, nearly all of them numbers, is a numeric column with typos.
_MAX_TEXT_LEVELS, _MAX_TYPO_FRACTION = 6, 0.25
_MIN_SAMPLES_PER_LEVEL = 3
_FACTOR_NAME = re.compile(
    r"(?i)(?<![a-z])(batch|plex|run|lab|site|subject|patient|donor|block|plate|pair|replicate|id"
    r"|group|grp|class|cluster|condition)(?![a-z])"
)


def is_continuous(column: pd.Series) -> bool:
    """Numbers are continuous, except whole numbers under the name of a factor."""
    has_factor_name = _FACTOR_NAME.search(str(column.name))
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return not (has_factor_name and (column.dropna() % 1 == 0).all())
    levels = pd.Series(column.dropna().astype(str).unique(), dtype=object)
    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    are_typos = len(words) <= _MAX_TYPO_FRACTION * len(levels) or words.str.fullmatch(r"[\d,]+").all()
    if not has_factor_name and len(levels) > _MAX_TEXT_LEVELS and len(words) and are_typos:
        raise ValueError(
            f"{column.name!r} holds numbers, except {format_names(words)}. Write those as plain numbers, "
            "or leave them empty."
        )
    return False


def is_trend(column: pd.Series) -> bool:
    return is_continuous(column) and column.nunique() > 2


def is_grouping_factor(column: pd.Series) -> bool:
    """A factor with fewer samples per level identifies subjects."""
    return not is_continuous(column) and len(column) >= _MIN_SAMPLES_PER_LEVEL * column.nunique()


def infer_batch_column(obs: pd.DataFrame) -> str | None:
    """The readers of multiplexed exports write `plex`."""
    return "plex" if "plex" in obs and obs["plex"].nunique() > 1 else None
