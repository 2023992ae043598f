"""Landmark genes, which show that a new sample differs from the reference. A panel has too few genes for that."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from annimpute._core.arrays import Floats, Indices, Mask, compute_quantiles, require_shapes, subsample_indices
from annimpute._core.new_samples import ReferenceRange

_N_LANDMARKS = 200
_DISTANCE_MARGIN = 1.25
_NULL_MEDIAN, _NULL_MARGIN = 0.67, 3  # The median of n absolute z-scores rarely exceeds 0.67 + 3 / √n.


def append_landmarks(panel_genes: Indices, values: Floats, names: pd.Index) -> Indices:
    """`panel_genes`, followed by other genes that have few missing values and a unique name."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    eligible = (counts >= max(2, np.median(counts))) & ~names.duplicated(keep=False)
    candidates = np.setdiff1d(np.flatnonzero(eligible), panel_genes)
    return np.concatenate([panel_genes, candidates[subsample_indices(len(candidates), _N_LANDMARKS)]])


@dataclass(frozen=True)
class Landmarks:
    reference_range: ReferenceRange = field(metadata={"alias": "range"})
    medians: Floats = field(metadata={"alias": "typical"})
    sds: Floats = field(metadata={"alias": "spreads"})
    max_distance: float = field(metadata={"alias": "farthest"})
    """The 99th percentile of the reference samples' distances."""

    def __post_init__(self) -> None:
        require_shapes(self, sds=self.medians.shape)

    @classmethod
    def fit(cls, values: Floats, reference_range: ReferenceRange) -> Self:
        medians = np.nan_to_num(compute_quantiles(values.T.astype(float), 0.5))
        deviations = reference_range.to_additive_scale(values) - reference_range.to_additive_scale(medians)
        counts = np.count_nonzero(~np.isnan(deviations), axis=0)
        sds = np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum(counts - 1, 1))
        model = cls(reference_range, medians, sds, 0)
        distances = model._compute_distances(values)[0]
        return replace(model, max_distance=float(np.nan_to_num(compute_quantiles(distances[None], 0.99)[0])))

    def find_distant_samples(self, values: Floats) -> Mask:
        distances, counts = self._compute_distances(values)
        null_bounds = _NULL_MEDIAN + _NULL_MARGIN / np.sqrt(np.maximum(counts, 1))
        return distances > np.maximum(_DISTANCE_MARGIN * self.max_distance, null_bounds)

    def _compute_distances(self, values: Floats) -> tuple[Floats, Indices]:
        """Each sample's median absolute z-score, and the number of its z-scores."""
        transform = self.reference_range.to_additive_scale
        z_scores = abs(transform(values) - transform(self.medians)) / np.where(self.sds > 0, self.sds, np.nan)
        return compute_quantiles(z_scores, 0.5), np.count_nonzero(~np.isnan(z_scores), axis=1)
