"""The design of an experiment: its groups, covariates, batches, experimental unit and contrasts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.messages import format_count, format_names, format_option
from annimpute._core.warnings import ExclusionWarning, warn

REST, NO_TREND = "rest", "no trend"
"""Values of the `reference` column in stored results."""
EXCLUDED = -1


class Contrast(NamedTuple):
    name: str
    weights: Floats
    """One for each column of `Design.terms`."""
    sides: tuple[Mask, Mask] | None = None
    """In a comparison of classes, the samples of the tested class and those of its reference."""


@dataclass(frozen=True)
class Design:
    """Built by `build_design`. Every array has one entry, or row, for each sample."""

    name: str
    """The column or the formula."""
    kind: Literal["classes", "trend", "formula"]
    codes: Indices
    """The index in `classes` (in a formula, of the combination of factors), or `EXCLUDED`."""
    terms: Floats
    """The tested columns of the model matrix."""
    contrast_weights: Mapping[str, Floats]
    classes: list[str] = field(default_factory=list)
    reference: int | None = None
    """The class that the others are compared with. None compares each class with the rest."""
    groups: Indices | None = None
    """The groups of replicates that filtering and batch alignment keep apart, or `EXCLUDED`."""
    subjects: Indices | None = None
    """The experimental unit. Without it, each sample is one."""
    covariates: Mapping[str, pd.Series] = field(default_factory=dict)
    """Factors are categorical. The batch is one of them."""
    batch: Any = None
    formula_factors: tuple[str, ...] = ()
    inferred: Mapping[str, Any] = field(default_factory=dict)
    """The choices that the caller left to `_inference`."""

    @property
    def tested_codes(self) -> list[int]:
        return [code for code in range(len(self.classes)) if code != self.reference]

    @property
    def reference_name(self) -> str:
        if self.kind != "classes":
            return NO_TREND if self.kind == "trend" else "0"
        return REST if self.reference is None else self.classes[self.reference]

    @property
    def comparison(self) -> str:
        names = ", ".join(self.contrast_weights)
        tested = {
            "classes": f"{names} against {self.reference_name}",
            "trend": f"the trend per unit of {self.name}",
            "formula": f"{names} in {self.name.strip()}",
        }[self.kind]
        return f"{tested}, adjusted for {', '.join(self.covariates)}" if self.covariates else tested

    @property
    def contrasts(self) -> list[Contrast]:
        if self.kind != "classes":
            return [Contrast(name, weights) for name, weights in self.contrast_weights.items()]
        pairs = zip(self.tested_codes, self.contrast_weights.items(), strict=True)
        return [Contrast(name, weights, self._get_side_masks(code)) for code, (name, weights) in pairs]

    @property
    def subject_counts(self) -> Indices:
        """The number of experimental units in each class."""
        codes = self.codes if self.subjects is None else np.unique([self.codes, self.subjects], axis=1)[0]
        return np.bincount(codes, minlength=len(self.classes))

    @property
    def is_fully_paired(self) -> bool:
        """Whether every subject has exactly one sample in each of two classes."""
        if self.subjects is None or len(self.classes) != 2 or self.reference is None:
            return False
        subject_count = len(set(self.subjects))
        return bool((self.subject_counts == subject_count).all()) and len(self.codes) == 2 * subject_count

    def subset_samples(self, samples: Indices | Mask) -> Self:
        arrays = {name: getattr(self, name) for name in ("codes", "terms", "groups", "subjects", "batch")}
        subsets = {name: array[samples] for name, array in arrays.items() if array is not None}
        covariates = {name: column.iloc[samples] for name, column in self.covariates.items()}
        return replace(self, covariates=covariates, **subsets)

    def find_compared_samples(self) -> Indices:
        """The samples that have a class and, in a paired design, a partner."""
        return np.unique(
            np.concatenate([side for code in self.tested_codes for side in self.find_sides(code)])
        )

    def find_sides(self, code: int) -> tuple[Indices, Indices]:
        """The samples of one class and of its reference. In a paired design, partners have the same position."""
        tested, reference = self._get_side_masks(code)
        if self.subjects is None:
            return np.flatnonzero(tested), np.flatnonzero(reference)
        if self.reference is None:
            raise ValueError(
                f"A paired test compares two classes. Set {format_option('reference')} to one of "
                f"{format_names(self.classes)}."
            )
        first, second = _index_by_subject(self.subjects, tested), _index_by_subject(self.subjects, reference)
        paired = first.index.intersection(second.index)
        if paired.empty:
            raise ValueError(
                f"No subject has a sample in both {self.classes[code]!r} and {self.reference_name!r}. "
                "paired must give the two samples of a subject the same value."
            )
        if unpaired_count := np.count_nonzero(tested | reference) - 2 * len(paired):
            warn(ExclusionWarning, f"Excluded {format_count(unpaired_count, 'sample')} without a partner.")
        return first[paired].to_numpy(), second[paired].to_numpy()

    def _get_side_masks(self, code: int) -> tuple[Mask, Mask]:
        tested = self.codes == code
        return tested, (self.codes >= 0) & ~tested if self.reference is None else self.codes == self.reference


def exclude_incomplete(included: Mask, has_value: Mask, names: Any) -> Mask:
    """`included` without the samples that lack a value in the columns `names`, with a warning."""
    if count := np.count_nonzero(included & ~has_value):
        samples = format_count(count, "sample")
        warn(ExclusionWarning, f"Excluded {samples} without a value of {format_names(names)}.")
    return included & has_value


def is_formula(groupby: Any) -> bool:
    return isinstance(groupby, str) and groupby.lstrip().startswith("~")


def _index_by_subject(subjects: Indices, mask: Mask) -> pd.Series:
    samples = pd.Series(np.flatnonzero(mask), index=subjects[mask])
    if samples.index.has_duplicates:
        raise ValueError(
            "A subject has several samples in one class, so the pairs are ambiguous. "
            "Average such replicates first, or give paired a value for each pair."
        )
    return samples
