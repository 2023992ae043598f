"""Hiding measured cells, so that imputed values can be compared with the true ones.

Each pattern gives every cell a sort key. The cells with the lowest keys are hidden, and infinity protects a cell.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Gt, Lt

from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means
from annimpute._core.centering import Centering
from annimpute._core.messages import format_count, format_option
from annimpute._core.missingness.batches import NO_BATCH
from annimpute._core.missingness.model import resolve_batches

type Rate = Annotated[float, Gt(0), Lt(1)]
type Pattern = Literal["random", "own", "intensity", "batch"]
type Protocol = Literal["leak_free", "paper"]

_DETECTION_LIMIT_SD = 0.3  # The unit is the standard deviation of the values' normal scores.
_RANK_SUBSAMPLE_SIZE = 4096
_MAX_COPY_ITERATIONS = 24


def choose_holdout_mask(
    values: Floats,
    rate: float,
    rng: np.random.Generator,
    pattern: Pattern = "random",
    eligible: Mask | None = None,
    *,
    batches: Indices | None = None,
    stratified: bool = False,
) -> Mask:
    """Choose the fraction `rate` of the measured cells, or of those in `eligible` (broadcast to `values`).

    Every gene and sample keeps a measured value, because empty ones are not imputed. With `stratified`, the mask
    is stratified by gene, does not depend on the order of the samples, and is smaller if `rate` is unreachable.
    """
    measured = ~np.isnan(values)
    eligible = measured if eligible is None else measured & eligible
    count = max(1, round(rate * np.count_nonzero(eligible)))
    if pattern == "own":
        keys = _draw_keys_from_donors(values, eligible, count, rng)
    elif pattern == "intensity":
        keys = _draw_keys_by_intensity(values, measured, rng)
    elif pattern == "batch":
        keys = _draw_keys_by_batch(measured, resolve_batches(values) if batches is None else batches, rng)
    else:
        keys = rng.random(values.shape)
    if stratified and pattern == "random":
        keys = np.where(measured, keys[np.argsort(np.argsort(compute_column_means(values.T)))], np.inf)
        keys = (keys.argsort(axis=0).argsort(axis=0) + rng.random(values.shape[1])) / measured.sum(axis=0)
    keys = _protect_last_cells(np.where(eligible, keys[:, _find_first_copies(values.T)], np.inf), measured)
    if (max_count := int(np.count_nonzero(keys < np.inf))) < count and not stratified:
        raise ValueError(
            f"A rate of {rate:g} needs {format_count(count, 'hidden cell')}, but pattern={pattern!r} can hide only "
            f"{max_count:,} without emptying a gene or a sample. Lower the rate, or use more data."
        )
    hidden = np.zeros(values.shape, dtype=bool)
    hidden.flat[np.argpartition(keys, count - 1, axis=None)[: min(count, max_count)]] = True
    return keys <= keys.max(where=hidden, initial=-1) if pattern == "batch" else hidden


def _find_first_copies(genes: Floats) -> Indices:
    """For each row of genes × samples, the index of the first identical row. Constant genes are not matched.

    A cell must be hidden in all copies of its gene, or another copy leaks its value.
    """
    weights = np.sqrt(np.arange(2, genes.shape[1] + 2))
    checksums = np.where(np.isnan(genes), np.pi, genes * weights).sum(axis=1)
    _, first, inverse = np.unique(checksums, return_index=True, return_inverse=True)
    indices, matches = np.arange(len(genes)), first[inverse]
    is_variable = np.fmax.reduce(genes, axis=1) > np.fmin.reduce(genes, axis=1)
    copies = np.flatnonzero(is_variable & (matches != indices))
    rows, matched_rows = genes[copies], genes[matches[copies]]
    copies = copies[((rows == matched_rows) | (np.isnan(rows) & np.isnan(matched_rows))).all(axis=1)]
    indices[copies] = matches[copies]
    return indices


def _protect_last_cells(keys: Floats, measured: Mask) -> Floats:
    """Set the highest key of each gene and sample to infinity, in place."""
    for axis in (0, 1):
        last = np.where(measured, keys, -np.inf).argmax(axis=axis, keepdims=True)
        np.put_along_axis(keys, last, np.inf, axis=axis)
    return keys


def _draw_keys_by_batch(measured: Mask, batches: Indices, rng: np.random.Generator) -> Floats:
    """A gene's cells in one batch share a key. Its last measured batch is protected."""
    if batches.max() == NO_BATCH:
        raise ValueError(f"The missing values show no batches. Name them with {format_option('batch')}.")
    n_genes = measured.shape[1]
    keys = np.vstack([rng.random((batches.max() + 1, n_genes)), np.full(n_genes, np.inf)])[batches]
    return np.where(keys < keys.max(axis=0, where=measured, initial=0), keys, np.inf)


def _draw_keys_by_intensity(values: Floats, measured: Mask, rng: np.random.Generator) -> Floats:
    """The keys are noisy normal scores, so that raw and log intensities lose the same cells."""
    from scipy.special import ndtri

    # Ranks within a subsample are precise enough, and avoid sorting the whole matrix.
    subsample = np.sort(rng.choice(values[measured], _RANK_SUBSAMPLE_SIZE))
    scores = ndtri((np.arange(_RANK_SUBSAMPLE_SIZE + 1) + 0.5) / (_RANK_SUBSAMPLE_SIZE + 1))
    return scores[np.searchsorted(subsample, values)] + rng.normal(0, _DETECTION_LIMIT_SD, values.shape)


def _draw_keys_from_donors(values: Floats, eligible: Mask, count: int, rng: np.random.Generator) -> Floats:
    """Copy the missingness patterns of random donor genes to genes of similar mean.

    That preserves the missing rates of the samples, the runs within a gene and the dependence on intensity.
    """
    missing = np.isnan(values)
    n_measured = (~missing).sum(axis=0)
    genes = np.flatnonzero(n_measured)
    genes = genes[np.argsort(np.nansum(values, axis=0)[genes] / n_measured[genes], kind="stable")]
    incomplete = np.flatnonzero(n_measured[genes] < len(values))
    if not len(incomplete):
        raise ValueError("pattern='own' copies missing values, but the data has none. Use 'random'.")
    n_donors = int(np.ceil(count / (len(values) - n_measured[genes[incomplete]]).mean()))
    keys = np.full(values.shape, np.inf)
    for iteration in range(_MAX_COPY_ITERATIONS):
        donors = rng.choice(incomplete, n_donors)
        # The window widens, because the genes near a donor run out of measured cells.
        window = max(3.0, 0.02 * len(genes)) * 1.3**iteration
        targets = rng.uniform(np.maximum(donors - window, 0), np.minimum(donors + window + 1, len(genes)))
        samples, draws = np.nonzero(missing[:, genes[donors]])
        np.minimum.at(keys, (samples, genes[targets.astype(int)][draws]), iteration * n_donors + draws)
        protected_keys = _protect_last_cells(np.where(eligible, keys, np.inf), ~missing)
        if np.count_nonzero(protected_keys < np.inf) >= count:
            break
    return keys


def get_protocol_centering(values: Floats, protocol: Protocol = "leak_free") -> Centering:
    """The centring to repeat after hiding: that of `values`, or none if `protocol` is "paper"."""
    return Centering.from_values(values.T, centered=False if protocol == "paper" else None)


@dataclass(frozen=True)
class Holdout:
    """A matrix as it would have been published if the hidden cells had been missing."""

    masked_values: Floats
    hidden_mask: Mask
    true_values: Floats
    """The values of the hidden cells, in the original units."""
    shift: Floats | float = 0.0
    scale: Floats | float = 1.0

    @classmethod
    def from_mask(
        cls, values: Floats, hidden: Mask, centering: Centering, noise: Floats | float = 0.0
    ) -> Self:
        """`centering` is repeated, or a centred gene's hidden cell would be minus the sum of its other cells."""
        masked = np.where(hidden, np.nan, values + noise)
        truth = values[hidden].astype(float)
        if not centering:
            return cls(masked.astype(values.dtype, copy=False), hidden, truth)
        shift, scale = (array.T for array in centering.compute_recentering(masked.T))
        masked = ((masked - shift) / scale).astype(values.dtype, copy=False)
        return cls(masked, hidden, truth, shift[hidden], scale[hidden])

    def extract_imputed(self, completed: Floats) -> Floats:
        """The hidden cells of `completed`, an imputed copy of `masked_values`, in the original units."""
        return completed[self.hidden_mask].astype(float) * self.scale + self.shift


@dataclass(frozen=True)
class HoldoutPlan:
    """The parameters that determine a holdout, so that every process draws the same one."""

    rate: float
    pattern: Pattern
    centering: Centering
    seed: int
    noise: float = 0.0
    repeat: int = 1
    batch: Any = None
    """A label for each sample."""

    def draw_holdout(self, values: Floats) -> Holdout:
        # The streams differ from that of `seed`, which the imputers get and the caller may have used for masking.
        mask_rng, noise_rng = np.random.default_rng([self.seed, self.repeat]).spawn(2)
        batches = None if self.batch is None else resolve_batches(values, self.batch)
        hidden = choose_holdout_mask(values, self.rate, mask_rng, self.pattern, batches=batches)
        noise = noise_rng.normal(0, self.noise, values.shape) if self.noise else 0.0
        return Holdout.from_mask(values, hidden, self.centering, noise)
