"""Calibration on held-out cells: the weights of the residual predictors, and the width of the intervals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Z_90, Floats, Indices, Mask, split_range, subsample_indices
from annimpute._core.holdout import choose_holdout_mask
from annimpute._core.missingness.batches import NO_BATCH, find_batch_dropouts
from annimpute._core.threads import Pool
from annimpute.impute._auto.residuals import PredictedGenes, ResidualPredictors

_MIN_RATE, _MAX_RATE = 0.05, 0.15
_MIN_CELLS, _TARGET_CELLS, _MAX_CELLS = 5, 1000, 20_000
_MIN_GENES = 500
_PRIOR_CELLS = 100  # The ridge prior lets each predictor explain about 1 / this of the error variance.


def choose_holdout_masks(values: Floats, batches: Indices, rng: np.random.Generator) -> list[Mask]:
    """Return genes × samples masks of single cells and of whole batches. A mask with too few cells is cleared."""
    rate = float(np.clip(_TARGET_CELLS / values.size, _MIN_RATE, _MAX_RATE))
    # Each gene with a held-out cell needs a neighbour search, so a large matrix uses a subset of its genes.
    max_genes = max(int(_MAX_CELLS / (rate * values.shape[1])), _MIN_GENES)
    genes = np.zeros(len(values), dtype=bool)
    genes[subsample_indices(len(values), max_genes)] = True
    blocks = np.zeros(values.shape, dtype=bool)
    if (dropouts := find_batch_dropouts(np.isnan(values).T, batches)).any():
        batches = np.where(dropouts.any(axis=1), batches, NO_BATCH)
        blocks = choose_holdout_mask(values.T, rate, rng, "batch", genes, batches=batches, stratified=True).T
    remaining = np.where(blocks, np.nan, values)
    cells = choose_holdout_mask(
        remaining.T, rate, rng, eligible=genes & ~blocks.any(axis=1), stratified=True
    ).T
    return [np.ascontiguousarray(mask) & (mask.sum() >= _MIN_CELLS) for mask in (cells, blocks)]


class HoldoutErrors(NamedTuple):
    rows: Indices
    columns: Indices
    errors: Floats
    sds: Floats  # The predicted standard deviations, after calibration.


@dataclass(frozen=True)
class Calibration:
    predictor_weights: Floats
    sd_factor: float  # Scales the standard deviations so that 90% intervals cover 90% of the held-out cells.

    @classmethod
    def fit(
        cls, values: Floats, mask: Mask, predictors: ResidualPredictors, predicted: PredictedGenes, pool: Pool
    ) -> tuple[Self, HoldoutErrors]:
        targets = np.flatnonzero(mask.any(axis=1))
        chunks = [targets[chunk] for chunk in split_range(len(targets), 256)]
        design = pool.map(lambda rows: predictors.predict(predicted, rows, mask[rows]), chunks, "calibration")
        sds = np.sqrt(predicted.prediction.variances[mask], dtype=float)
        residuals = values[mask].astype(float) - predicted.prediction.completed[mask]
        weights, errors = _fit_ridge(np.concatenate(design), residuals, sds)
        sd_factor = max(float(np.quantile(np.abs(errors) / sds, 0.9, method="weibull")) / Z_90, 1e-6)
        rows, columns = np.nonzero(mask)
        return cls(weights, sd_factor), HoldoutErrors(rows, columns, errors, sd_factor * sds)


def _fit_ridge(design: Floats, residuals: Floats, sds: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and the leave-one-out errors of a weighted ridge regression."""
    weights = 1 / np.sqrt(sds**2 + np.mean(sds**2))
    weighted_design, response = design * weights[:, None], residuals * weights
    gram = weighted_design.T @ weighted_design
    penalties = (np.diag(gram) + 1e-3 * response @ response) * _PRIOR_CELLS / len(residuals) + 1e-30
    inverse = np.linalg.inv(gram + np.diag(penalties))
    coefficients = inverse @ weighted_design.T @ response
    leverages = ((weighted_design @ inverse) * weighted_design).sum(axis=1)
    return coefficients, (residuals - design @ coefficients) / (1 - leverages)
