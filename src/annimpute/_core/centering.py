"""Detecting genes that were centred over their measured values, and correcting regressions for that.

In centred data, a complete gene's value is minus the sum of its other values. A gene with a missing value already
sums to zero, so a regression fitted on complete genes predicts 0. The correction treats each gene's offset as
unknown: either subtract `compute_block_means` over the same samples from each gene, or use `inflate_covariance`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from annimpute._core.arrays import Floats, Indices, Mask, compute_quantiles
from annimpute._core.missingness.batches import find_batch_dropouts

# A gene's sum divided by its norm is about 0.7 without centring, and about 0.01 after centring and rounding.
_MAX_RELATIVE_SUM = 0.1
_MAX_RELATIVE_MEDIAN = 0.05
_MIN_GENES = 8
OFFSET_VARIANCE_RATIO = 1e3  # The variance of an unknown offset, relative to that of the data.


@dataclass(frozen=True)
class Centering:
    blocks: Indices
    """For each sample, the block within which genes were centred, or -1."""
    statistic: Literal["mean", "median"] = "mean"
    scaled: bool = False
    """Whether genes were also scaled to a common standard deviation."""

    @classmethod
    def from_values(cls, values: Floats, centered: bool | None = None) -> Self:
        """Infer the centring of a genes × samples matrix. `centered` overrides whether there is any."""
        no_blocks, single_block = np.full(values.shape[1], -1), np.zeros(values.shape[1], dtype=int)
        if centered is False:
            return cls(no_blocks)
        genes = _select_most_complete_genes(values)
        if len(genes) >= _MIN_GENES:
            for labels in (_find_candidate_blocks(genes), single_block):
                accepted = [label for label in np.unique(labels) if _has_zero_sums(genes[:, labels == label])]
                if accepted:
                    blocks = np.where(np.isin(labels, accepted), np.searchsorted(accepted, labels), -1)
                    return cls(blocks, "mean", _has_common_sd(genes[:, blocks == 0]))
            if _has_zero_medians(genes):
                return cls(single_block, "median")
        return cls(single_block if centered else no_blocks)

    def __bool__(self) -> bool:
        return bool(self.blocks.max() >= 0)

    @cached_property
    def membership(self) -> Floats:
        """The samples × blocks indicator matrix."""
        return (self.blocks[:, None] == np.arange(self.blocks.max() + 1)).astype(float)

    def compute_block_means(self, values: Floats, mask: Mask) -> Floats:
        """Return, for each cell, the mean of its gene's `mask` cells in its block, or 0 outside the blocks."""
        sums, counts = np.where(mask, values, 0) @ self.membership, mask @ self.membership
        return (sums / np.maximum(counts, 1)) @ self.membership.T

    def find_empty_blocks(self, missing: Mask) -> Mask:
        """Return the cells of blocks in which a gene has no value. Their offset is not unknown, but 0 by definition."""
        return find_batch_dropouts(missing.T, self.blocks).T

    def inflate_covariance(self, covariance: Floats) -> Floats:
        """Add a large variance along each block's offset to a covariance between samples."""
        variance = np.trace(covariance, axis1=-2, axis2=-1)[..., None, None] / len(self.blocks)
        return covariance + OFFSET_VARIANCE_RATIO * variance * (self.membership @ self.membership.T)

    def make_offset_features(self, variance: float) -> Floats:
        """Return one constant gene per block. In a regression, they have the effect of `inflate_covariance`."""
        return np.sqrt(OFFSET_VARIANCE_RATIO * variance) * self.membership.T

    @cached_property
    def contrasts(self) -> Floats:
        """An orthonormal basis, in columns, of the complement of the blocks' offsets."""
        return np.linalg.qr(self.membership, mode="complete")[0][:, self.membership.shape[1] :]

    def reduce_covariance(self, covariance: Floats) -> Floats:
        """Project a covariance between samples onto `contrasts`, where centring does not make it singular."""
        return self.contrasts.T @ covariance @ self.contrasts if self else covariance

    def expand_matrix(self, reduced: Floats, offset_eigenvalue: float) -> Floats:
        """Invert `reduce_covariance`, with `offset_eigenvalue` along each block's offset."""
        if not self:
            return reduced
        shifted = reduced - offset_eigenvalue * np.eye(len(reduced))
        return self.contrasts @ shifted @ self.contrasts.T + offset_eigenvalue * np.eye(len(self.blocks))

    def expand_precision(self, reduced: Floats, total_variance: float) -> Floats:
        """Convert a precision between `contrasts` to one between samples that leaves the offsets unconstrained."""
        return self.expand_matrix(reduced, 1 / (OFFSET_VARIANCE_RATIO * total_variance))

    def compute_recentering(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the shift and scale of each cell that would centre `values` again in the same way."""
        measured = ~np.isnan(values)
        shift = self.compute_block_means(values, measured)
        if self.statistic == "median":
            shift[:] = np.ma.median(np.ma.masked_invalid(values), axis=1).filled(0)[:, None]
        if not self.scaled:
            return shift, np.ones_like(shift)
        sd = np.sqrt(self.compute_block_means((values - shift) ** 2, measured))
        return shift, np.where(sd > 0, sd, 1)


def _select_most_complete_genes(values: Floats) -> Floats:
    """Constant genes are excluded, because they carry no evidence of centring."""
    max_genes = max(300, 3 * values.shape[1])
    genes = np.asarray(values[:: max(1, len(values) // (20 * max_genes))], dtype=float)
    genes = genes[np.fmax.reduce(genes, axis=1) > np.fmin.reduce(genes, axis=1)]
    return genes[np.argsort(np.isnan(genes).sum(axis=1), kind="stable")[:max_genes]]


def _find_candidate_blocks(genes: Floats) -> Indices:
    """With missing values set to zero, the indicator of a centred block is a null vector of `genes`."""
    normalized = np.nan_to_num(genes)
    normalized /= np.linalg.norm(normalized, axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(normalized.T @ normalized)
    threshold = max(_MAX_RELATIVE_SUM**2 * np.median(eigenvalues), 1e-12 * eigenvalues[-1])
    null_space = eigenvectors[:, eigenvalues < threshold]
    return connected_components(null_space @ null_space.T > 0.5 / genes.shape[1], directed=False)[1]


def _has_zero_sums(genes: Floats) -> bool:
    norms = np.sqrt(np.nansum(genes**2, axis=1))
    relative_sums = np.abs(np.nansum(genes, axis=1))[norms > 0] / norms[norms > 0]
    return len(relative_sums) >= _MIN_GENES and bool(np.median(relative_sums) < _MAX_RELATIVE_SUM / 2)


def _has_zero_medians(genes: Floats) -> bool:
    """Quartiles are robust to one variable in large units. Requiring a negative one excludes sparse counts."""
    lower, median, upper = compute_quantiles(genes, [0.25, 0.5, 0.75])
    is_centered = (lower < 0) & (abs(median) < _MAX_RELATIVE_MEDIAN * np.minimum(-lower, upper))
    return bool(np.mean(is_centered) > 0.75)


def _has_common_sd(genes: Floats) -> bool:
    sds = np.sqrt(np.nansum(genes**2, axis=1) / np.maximum((~np.isnan(genes)).sum(axis=1), 1))
    low, high = np.quantile(sds, [0.1, 0.9])
    return bool(high < 1.1 * low)
