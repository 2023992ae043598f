"""The order of a factor's classes, and the reference class."""

import re

import pandas as pd

_CONTROL_LABEL = re.compile(
    r"(?i)(?<![a-z])(controls?|ctrl?|ctl|normal|healthy|wt|wild.?type|untreated|unstimulated|uninfected|vehicle"
    r"|mock|dmso|placebo|sham|baseline|parental|reference|before|pre.?treatment|pre$)(?![a-z])"
)


def to_ordered_classes(column: pd.Series) -> pd.Categorical:
    """The caller's order of categories. A merely sorted order carries no information, so there controls go first.

    Text is sorted without regard to case, as in R, so that a change has the same sign in every interface.
    """
    labels = pd.Categorical(column).remove_unused_categories()
    if "" in labels.categories:
        labels = labels.remove_categories("")
    if labels.ordered or labels.categories.inferred_type != "string":
        return labels
    alphabetical = sorted(labels.categories, key=str.casefold)
    if list(labels.categories) not in (sorted(labels.categories), alphabetical):
        return labels
    return labels.reorder_categories(sorted(alphabetical, key=lambda label: not _CONTROL_LABEL.search(label)))


def infer_reference(classes: list[str], prefer_control: bool) -> int | None:
    """The first of two ordered classes. Of more, the only control if `prefer_control`, or None for the rest."""
    if len(classes) == 2:
        return 0
    controls = [code for code, label in enumerate(classes) if _CONTROL_LABEL.search(label)]
    return controls[0] if prefer_control and len(controls) == 1 else None
