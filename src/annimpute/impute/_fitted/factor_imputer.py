"""The fitted imputer on arrays: a factor model of transformed values, censoring, and distances from the reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from annimpute._core import arrays
from annimpute._core.arrays import Floats, Mask, compute_quantiles, require_shapes
from annimpute._core.scale import Scale
from annimpute._core.threads import Pool
from annimpute.impute._auto.model import compute_panel_weight
from annimpute.impute._auto.transform import Transform
from annimpute.impute._fitted.estimation import fit_factor_model
from annimpute.impute._fitted.factors import PRIOR_GENE_COUNT, FactorModel

_MIN_DISTANCE_THRESHOLD, _DISTANCE_MARGIN = 2.0, 1.25
_PRIOR_MISSING_COUNT = 2
_HERMITE_NODES, _HERMITE_WEIGHTS = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6


class ImputedSamples(NamedTuple):
    values: Floats
    sds: Floats
    distances: Floats
    """Each sample's distance from the reference, which is 1 for a typical reference sample."""


@dataclass(frozen=True)
class FactorImputer:
    transform: Transform
    factors: FactorModel
    censoring_shifts: Floats = field(metadata={"alias": "falls"})
    """How far below its prediction each gene lies when it was assayed but not detected."""
    censoring_variance: float = field(metadata={"alias": "fall_variance"})
    limits: Floats
    """The minimum and the maximum of each gene's imputed values."""
    median_distances: Floats = field(metadata={"alias": "usual_distances"})
    distance_threshold: float = field(metadata={"alias": "far"})

    def __post_init__(self) -> None:
        n_genes = len(self.factors.means)
        column = (n_genes if self.transform.cofactor.size > 1 else 1, 1)
        require_shapes(self, censoring_shifts=(n_genes,), limits=(2, n_genes), median_distances=(2,))
        require_shapes(self.transform, cofactor=column, slope=column, level=column)

    @classmethod
    def fit(cls, values: Floats, imputed: Mask, scale: Scale, details: Mapping[str, Any], pool: Pool) -> Self:
        """`imputed` marks cells of the reference `values`. `details` has its imputer's options and results."""
        genes = np.arange(values.shape[1])
        kind = details.get("transform", "auto")
        is_panel = compute_panel_weight(*values.T.shape) > 0
        transform = Transform.fit(values.T, scale, "auto" if is_panel and kind == "log" else kind, is_panel)
        if len(transform.cofactor) == 1:  # A new sample cannot have a cofactor of its own.
            cofactor = np.median(transform.cofactor, keepdims=True)
            transform = replace(transform, cofactor=cofactor, slope=np.ones((1, 1)), level=np.log(cofactor))
        scaled = transform.transform_rows(values.T, genes).T
        offset_sd = float(scaled.mean(axis=0).std()) if scale.kind == "log" or scale.skewed else 0.0
        rank = details.get("n_components")
        use_neighbors = "n_components" not in details
        model, errors, distances = fit_factor_model(scaled, imputed, rank, use_neighbors, offset_sd, pool)

        shifts, shift_variance = np.zeros(len(genes)), 0.0
        if details.get("mechanism") == "intensity" and imputed.any():
            cell_shifts, counts = np.where(imputed, -errors, np.nan), imputed.sum(axis=0)
            prior_sum = _PRIOR_MISSING_COUNT * arrays.compute_median(arrays.compute_column_means(cell_shifts))
            shifts = (np.nansum(cell_shifts, axis=0) + prior_sum) / (counts + _PRIOR_MISSING_COUNT)
            shift_variance = float(np.nanmean((cell_shifts - shifts) ** 2))
        extremes = np.full(len(genes), float(np.finfo(np.float32).max))
        lower, upper = (scale.clip_to_bounds(sign * extremes, values, genes) for sign in (-1, 1))
        # All genes share one lower limit, because a gene's own would disclose its lowest value.
        lower[lower >= 0] = lower.min(where=lower >= 0, initial=extremes[0])
        medians = np.nan_to_num(compute_quantiles(distances.T, 0.5)) + 1e-9
        top_distance = np.nan_to_num(compute_quantiles((distances / medians).max(axis=1)[None], 0.99)[0])
        threshold = max(_MIN_DISTANCE_THRESHOLD, _DISTANCE_MARGIN * float(top_distance))
        return cls(transform, model, shifts, shift_variance, np.array([lower, upper]), medians, threshold)

    @property
    def typical_values(self) -> Floats:
        genes = np.arange(len(self.factors.means))
        return self.transform.inverse_transform(self.factors.means, genes, np.zeros_like(genes))

    def impute_samples(self, values: Floats, target_mask: Mask, assayed: Mask, pool: Pool) -> ImputedSamples:
        """Impute `target_mask` in samples × genes. Only the missing values of `assayed` genes can be censored."""
        result = ImputedSamples(values.astype(float), np.zeros(values.shape), np.full(len(values), np.nan))
        all_genes, transform = np.arange(values.shape[1]), self.transform

        def impute_row(row: int) -> None:
            genes = np.flatnonzero(target_mask[row])
            cells = genes, np.zeros_like(genes)
            scaled = transform.transform(result.values[row], all_genes, np.zeros_like(all_genes))
            means, sds, distances = self.factors.predict(scaled, genes)
            shifts = self.censoring_shifts[genes] * assayed[genes]
            means = means - shifts
            sds = np.sqrt(sds**2 + assayed[genes] * self.censoring_variance + shifts**2 / 2)
            imputed, result.sds[row, genes] = transform.inverse_transform_with_sds(means, sds, *cells)
            if transform.kind == "logit":  # Scores such as methylation clocks are sums, so they need means.
                imputed = _HERMITE_WEIGHTS @ transform.inverse_transform(means + _HERMITE_NODES * sds, *cells)
            result.values[row, genes] = imputed.clip(*self.limits[:, genes])
            n_measured = np.count_nonzero(~np.isnan(scaled))
            shrinkage = n_measured / (n_measured + PRIOR_GENE_COUNT)  # Few genes give a distance near 1.
            result.distances[row] = (distances / self.median_distances).max() ** shrinkage

        pool.map(impute_row, np.flatnonzero(~np.isnan(values).all(axis=1)).tolist(), "samples")
        return result
