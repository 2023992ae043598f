"""The prediction of each missing value under MCAR. Rows are called genes here, though in a panel they are samples."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, MissingIndex, compute_column_means, subsample_indices
from annimpute._core.centering import Centering
from annimpute._core.missingness.batches import find_batch_dropouts
from annimpute.impute._auto.calibration import Calibration, HoldoutErrors, choose_holdout_masks
from annimpute.impute._auto.ensemble import EnsembleTrainer, predict_new_genes
from annimpute.impute._auto.expectation import Components
from annimpute.impute._auto.residuals import PredictedGenes, ResidualPredictors
from annimpute.impute._method import Task

MAX_TRAINING_GENES = 25_000
_N_SEGMENTS = 25  # The training genes are contiguous segments, so that lags can be estimated.
_MAX_SEARCH_OPERATIONS, _MIN_DONORS = 5e11, 2000  # The neighbour search costs genes × donors × samples.
_MIN_GENES_TO_SCALE = 8


def select_training_rows(n_genes: int) -> Indices:
    if n_genes <= MAX_TRAINING_GENES:
        return np.arange(n_genes)
    # A very large matrix uses fewer, to limit the time of the neighbour search and leave memory for the result.
    count = MAX_TRAINING_GENES if n_genes < 10 * MAX_TRAINING_GENES else MAX_TRAINING_GENES // 2
    return (subsample_indices(n_genes, _N_SEGMENTS)[:, None] + np.arange(count // _N_SEGMENTS)).ravel()


class McarPrediction(NamedTuple):
    """Each array has one entry per missing value, ordered by gene."""

    means: Floats
    sds: Floats
    correlations: Floats  # With the gene's other missing values.


@dataclass
class McarRegression:
    n_genes: int
    sample_offsets: Floats
    sample_scales: Floats
    centering: Centering
    batches: Indices
    root: Components
    members: list[Components]
    predictors: ResidualPredictors
    calibrations: list[Calibration]  # For single cells and for batch dropouts. If only one, it serves both.
    cached_genes: PredictedGenes | None  # Set if every gene was a training gene.

    @classmethod
    def fit(
        cls, genes: Floats, n_genes: int, centering: Centering, batches: Indices, task: Task
    ) -> tuple[Self, list[HoldoutErrors]]:
        """`genes` holds the rows `select_training_rows(n_genes)` of the matrix."""
        n_samples, rows, pool = genes.shape[1], select_training_rows(n_genes), task.pool
        operations = 5 * (np.isnan(genes).sum(axis=1) ** 3.0).sum() + 20.0 * n_samples**3
        n_bytes = 200 * n_samples**2 + 100 * genes.size
        task.require_feasible(operations=operations, n_bytes=n_bytes, alternative="mean")
        offsets, scales = _estimate_offsets_and_scales(genes, centering)
        values = np.ascontiguousarray((genes - offsets) / scales, dtype=np.float32)
        masks = choose_holdout_masks(values, batches, task.rng)
        trainer = EnsembleTrainer.fit_root(np.where(masks[0] | masks[1], np.nan, values), centering, pool)
        trainer.fit_members(0 if len(rows) == n_genes else n_genes, task.rng, pool)
        max_donors = max(_MIN_DONORS, int(_MAX_SEARCH_OPERATIONS / (n_genes * n_samples)))
        donors = subsample_indices(len(rows), max_donors)

        predictors, predicted = ResidualPredictors.fit(trainer, rows, donors)
        results = [Calibration.fit(values, mask, predictors, predicted, pool) for mask in masks if mask.any()]
        trainer.restore_holdout(values, pool)
        predictors, predicted = ResidualPredictors.fit(trainer, rows, donors)
        regression = cls(
            n_genes=n_genes,
            sample_offsets=offsets,
            sample_scales=scales,
            centering=centering,
            batches=batches,
            root=trainer.root.components,
            members=[member.components for member in trainer.members],
            predictors=predictors,
            calibrations=[calibration for calibration, _ in results],
            cached_genes=predicted if len(rows) == n_genes else None,
        )
        return regression, [
            HoldoutErrors(holdout_rows, columns, errors * scales[columns], sds * scales[columns])
            for _, (holdout_rows, columns, errors, sds) in results
        ]

    def get_required_rows(self, rows: Indices) -> Indices:
        """Return `rows`, and the rows at the fitted lags from them unless those are cached."""
        if self.cached_genes:
            return rows
        required = np.unique(rows[:, None] + np.r_[0, self.predictors.lags, -self.predictors.lags])
        return required[(required >= 0) & (required < self.n_genes)]

    def predict(self, required_values: Floats, rows: Indices) -> McarPrediction:
        """`rows` is sorted, and `required_values` holds the genes at `get_required_rows(rows)`."""
        predicted = self.cached_genes or self._predict_genes(required_values, self.get_required_rows(rows))
        targets = np.searchsorted(predicted.rows, rows)
        missing, prediction = predicted.missing[targets], predicted.prediction
        genes, samples = np.nonzero(missing)
        means = prediction.completed[targets][missing].astype(float)
        sds = np.sqrt(prediction.variances[targets][missing], dtype=float)
        if self.calibrations:
            design = self.predictors.predict(predicted, targets, missing)
            is_dropout = find_batch_dropouts(missing.T, self.batches).T[missing]
            cell_calibration, dropout_calibration = self.calibrations[0], self.calibrations[-1]
            for cells, calibration in (~is_dropout, cell_calibration), (is_dropout, dropout_calibration):
                means[cells] += design[cells] @ calibration.predictor_weights
                sds[cells] *= calibration.sd_factor
        offsets, scales = self.sample_offsets[samples], self.sample_scales[samples]
        return McarPrediction(offsets + scales * means, scales * sds, prediction.correlations[targets][genes])

    def _predict_genes(self, genes: Floats, rows: Indices) -> PredictedGenes:
        values = np.ascontiguousarray((genes - self.sample_offsets) / self.sample_scales, dtype=np.float32)
        missing = MissingIndex(np.isnan(values))
        prediction = predict_new_genes(values, missing, self.root, self.members, self.centering)
        residuals = self.predictors.standardizer.transform(prediction, missing.mask)
        return PredictedGenes(rows, missing.mask, prediction, residuals)


def _estimate_offsets_and_scales(genes: Floats, centering: Centering) -> tuple[Floats, Floats]:
    """Offsets are relative to the gene means, so that missing low-abundance genes do not bias them."""
    deviations = genes - compute_column_means(genes.T)[:, None]
    offsets = np.nan_to_num(compute_column_means(deviations)) + np.nanmean(genes)
    sds = np.sqrt(np.nan_to_num(compute_column_means((genes - offsets) ** 2)))
    common_sd = np.median(sds) or sds.max() or 1.0
    use_common_sd = bool(centering) or len(genes) < _MIN_GENES_TO_SCALE
    return offsets, np.where(use_common_sd | (sds < 1e-9 * common_sd), common_sd, sds)
