"""Stratified cross-validation splits that keep each subject's samples in one fold."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from annimpute._core.arrays import Indices
from annimpute._core.messages import format_count, format_option
from annimpute._differential.design import Design

type Split = tuple[Indices, Indices]
"""The training samples and the test samples."""


def draw_splits(design: Design, folds: int, seed: int, repeats: int) -> list[Split]:
    states = np.random.SeedSequence(seed).generate_state(repeats)
    return [split for state in states for split in _split_samples(design, folds, int(state))]


def draw_inner_splits(design: Design, folds: int, seed: int) -> list[Split]:
    return _split_samples(design, max(2, min(folds, int(design.subject_counts.min()))), seed % 2**32)


def _split_samples(design: Design, folds: int, seed: int) -> list[Split]:
    counts = design.subject_counts
    if counts.min() < folds:
        units = format_count(counts.min(), "sample" if design.subjects is None else "subject")
        summary = f"The class {design.classes[counts.argmin()]!r} has {units}, too few for {folds} folds."
        action = f"Lower {format_option('folds')}, or exclude" if counts.min() > 1 else "Exclude"
        raise ValueError(f"{summary} {action} the class.")
    splitter_class = StratifiedKFold if design.subjects is None else StratifiedGroupKFold
    splitter = splitter_class(folds, shuffle=True, random_state=seed)
    return list(splitter.split(design.codes, design.codes, design.subjects))
