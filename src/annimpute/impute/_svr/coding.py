"""The inputs and targets of the per-sample SVR models.

Every model reads the same matrix of features, less its own sample. Leaving that sample out, and centring
each gene over the rest, moves each gene along one fixed direction, so a model's distances are the shared
ones plus a `DistanceAdjustment`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.centering import Centering
from annimpute.impute._svr.solver import DistanceAdjustment


def factorize_distances(features: Floats) -> tuple[Floats, Floats]:
    """Return `left` and `right`, where `left @ right.T` holds the squared distances between the rows."""
    squares = (features**2).sum(axis=1, keepdims=True)
    ones = np.ones_like(squares)
    return np.hstack([features, squares, ones]), np.hstack([-2 * features, ones, squares])


@dataclass(frozen=True)
class TrainingCoding:
    scaled: Floats
    """Genes × samples, with 0 for a missing value. A value is `gain * (origin + unit * scaled)`."""
    origin: Floats
    unit: Floats
    gain: Floats
    measured: Mask
    blocks: Indices
    """For each sample, the block within which genes are centred, or -1."""
    gene_means: Floats
    """One column with the mean that was subtracted from each gene, or no column if that is uninformative."""
    mean_weight: float
    coding: str

    @classmethod
    def fit(cls, values: Floats, coding: str, scale: str, center_genes: bool, centered: bool | None) -> Self:
        measured = ~np.isnan(values)
        detected = Centering.from_values(values, centered)
        centering = detected or Centering(np.full(values.shape[1], 0 if center_genes else -1))
        # A sample on another scale would dominate the genes' means, and through them every other sample.
        gain = np.nanstd(values, axis=0) / (np.median(np.nanstd(values, axis=0)) or np.inf)
        gain = np.where((gain > 4) & (center_genes and not detected), gain, 1)
        values = values / gain
        origin, gene_means = np.zeros(values.shape), np.empty((len(values), 0))
        if centering:
            origin += np.nanmean(values - centering.compute_block_means(values, measured), axis=0)
            block_means = centering.compute_block_means(values - origin, measured)
            origin += block_means
            gene_means = gene_means if detected else block_means[:, :1].astype(np.float64)
        elif scale != "none":
            origin += np.nanmin(values, axis=0) if scale == "minmax" else np.nanmean(values, axis=0)
        shifted = values - origin
        unit = {
            "zscore": np.nanstd(shifted, axis=0),
            "minmax": np.nanmax(shifted, axis=0) - np.nanmin(shifted, axis=0),
            "none": np.ones(values.shape[1]),
        }[scale]
        unit = np.where(unit > 1e-9 * np.nanmax(np.abs(values)), unit, unit.max() or 1)
        scaled = np.nan_to_num(shifted / unit)
        # The mean has the weight that it would have uncentred, capped so that it cannot dominate the profile.
        mean_weight = np.sqrt(len(unit)) / np.median(unit)
        if gene_means.size and gene_means.std() > 0:
            mean_weight = min(mean_weight, 0.5 * np.sqrt(scaled.var(axis=0).sum()) / gene_means.std())
        if coding == "row_average" and centering:  # A centred gene's average is 0.
            coding = "zero"
        return cls(scaled, origin, unit, gain, measured, centering.blocks, gene_means, mean_weight, coding)

    def insert_row_averages(self, sample: int) -> Self:
        """Replace each missing value with its gene's average over the inputs of the model for `sample`."""
        inputs = self.measured & (np.arange(len(self.unit)) != sample)
        averages = (self.scaled * inputs).sum(axis=1) / np.maximum(inputs.sum(axis=1), 1)
        return replace(self, scaled=np.where(self.measured, self.scaled, averages[:, None]))

    @cached_property
    def features(self) -> Floats:
        indicators = [~self.measured] if self.coding == "orthogonal" else []
        features = np.hstack([self.scaled, self.mean_weight * self.gene_means, *indicators])
        return (features - features.mean(axis=0)).astype(np.float32)

    def _get_block_mask(self, sample: int) -> Mask:
        return (self.blocks == self.blocks[sample]) & (self.blocks >= 0)

    def compute_adjustment(self, sample: int, genes: Indices) -> DistanceAdjustment:
        block = self._get_block_mask(sample)
        mean_shift = self.unit[sample] / max(block.sum() - 1, 1)
        mean_direction = np.full(self.gene_means.shape[1], -mean_shift * self.mean_weight)
        direction = np.concatenate([block * mean_shift / self.unit, mean_direction])
        direction[sample] = -1
        f = self.features[genes, sample]
        cross_terms = 2 * self.features[genes, : len(direction)] @ direction.astype(np.float32)
        return DistanceAdjustment(f, (cross_terms + f * (direction @ direction)).astype(np.float32))

    def compute_targets(self, sample: int, genes: Indices) -> tuple[Floats, Mask]:
        """Return the sample's values, relative to each gene's other samples if centred, and the usable genes."""
        y, usable = self.scaled[genes, sample], self.measured[genes, sample]
        block = self._get_block_mask(sample)
        if not block.any():
            return y, usable
        counts = self.measured[genes].sum(axis=1, where=block)
        return y * counts / np.maximum(counts - 1, 1), usable & (counts > 1)


@dataclass(frozen=True)
class NewSampleCoding:
    """New samples are the targets, and all the training samples are the inputs."""

    features: Floats
    scaled: Floats
    """Genes × new samples, with NaN for a missing value."""
    coding = "zero"
    """A new sample has no missingness indicator among the `features`."""

    def compute_adjustment(self, sample: int, genes: Indices) -> DistanceAdjustment:
        return DistanceAdjustment(*np.zeros((2, len(genes)), np.float32))

    def compute_targets(self, sample: int, genes: Indices) -> tuple[Floats, Mask]:
        return np.nan_to_num(self.scaled[genes, sample]), ~np.isnan(self.scaled[genes, sample])
