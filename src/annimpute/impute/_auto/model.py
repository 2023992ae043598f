"""The combined model, which is fitted to the training genes and applied block by block."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, split_range
from annimpute._core.centering import Centering
from annimpute._core.missingness.batches import NO_BATCH
from annimpute._core.missingness.censoring import CENSORED_RMSE_RATIO
from annimpute._core.missingness.model import Mechanism, Missingness
from annimpute.impute._auto.calibration import HoldoutErrors
from annimpute.impute._auto.regression import McarPrediction, McarRegression, select_training_rows
from annimpute.impute._auto.transform import Transform
from annimpute.impute._method import Estimate, Task

type RowReader = Callable[[Indices], Floats]

GENES_PER_BLOCK = 2048
_PANEL_RATIO = 2  # The panel weight rises from 0 at this many genes per sample to 1 at the inverse ratio.


class AutoOptions(NamedTuple):
    mechanism: Mechanism
    batch: Any
    transform: str
    centered: bool | None
    draws: int


def compute_panel_weight(n_genes: int, n_samples: int) -> float:
    """Return the weight of the fit with samples as cases. The longer axis gives the better and cheaper fit."""
    return float(np.clip(0.5 + np.log(n_samples / n_genes) / (2 * np.log(_PANEL_RATIO)), 0, 1))


@dataclass
class MixtureEnsemble:
    transform: Transform
    missingness: Missingness
    centered: bool
    regression: McarRegression | None  # With genes as cases.
    panel_moments: Floats | None  # The means and SDs with samples as cases, each genes × samples.
    panel_weight: float
    rmse_ratio: float | None  # The RMSE over the root mean variance, which exceeds 1 under heavy tails.
    measured_sd: float
    seed: int
    n_draws: int
    block_size: int

    @classmethod
    def fit(cls, task: Task, n_genes: int, options: AutoOptions) -> Self:
        """`task` holds the rows `select_training_rows(n_genes)` of the matrix."""
        rows = select_training_rows(n_genes)
        panel_weight = compute_panel_weight(n_genes, task.source.shape[1]) if len(rows) == n_genes else 0.0
        centering = Centering.from_values(task.values, options.centered)
        kind = "none" if centering and options.transform == "auto" else options.transform
        transform = Transform.fit(task.values, task.scale, kind, is_panel=panel_weight > 0)
        values = transform.transform_rows(task.values, rows)
        missingness = Missingness.fit(values.T, task.scale, options.batch, options.mechanism)
        regression = panel_moments = None
        if panel_weight > 0:
            panel_moments, holdouts = _predict_panel(values, task)
        if panel_weight < 1:
            regression, holdouts = McarRegression.fit(values, n_genes, centering, missingness.batches, task)
        ratios = [_compute_rmse_ratio(holdout, values, transform) for holdout in holdouts]
        return cls(
            transform=transform,
            missingness=missingness,
            centered=bool(centering),
            regression=regression,
            panel_moments=panel_moments,
            panel_weight=panel_weight,
            rmse_ratio=_average_rmse_ratios(ratios[0], ratios[-1], missingness) if ratios else None,
            measured_sd=float(np.nanstd(task.values)),
            seed=int(task.rng.integers(2**63)),
            n_draws=options.draws,
            block_size=GENES_PER_BLOCK,
        )

    def impute_task(self, task: Task) -> Estimate:
        is_cached = len(select_training_rows(len(task.source))) == len(task.source)
        block_size = GENES_PER_BLOCK // 8 if is_cached else GENES_PER_BLOCK
        blocks = [task.target_genes[block] for block in split_range(len(task.target_genes), block_size)]
        fetch = task.source.__getitem__
        estimates = task.pool.map(lambda rows: self.impute_rows(fetch, rows, task.target_mask[rows]), blocks)
        estimate = Estimate.from_parts(estimates)
        return replace(estimate, details=self.to_record(estimate.sd))

    def get_required_rows(self, rows: Indices) -> Indices:
        return self.regression.get_required_rows(rows) if self.regression else rows

    def predict_mcar(self, fetch: RowReader, rows: Indices) -> tuple[Floats, McarPrediction]:
        """Return the transformed genes at `rows`, and the prediction of their missing values under MCAR."""
        required_rows = self.get_required_rows(rows)
        required_values = self.transform.transform_rows(fetch(required_rows), required_rows)
        values = required_values[np.searchsorted(required_rows, rows)]
        if self.panel_moments is None:
            return values, self.regression.predict(required_values, rows)  # type: ignore[union-attr]
        means, sds = self.panel_moments[:, rows][:, np.isnan(values)]
        if self.regression is None:
            return values, McarPrediction(means, sds, np.zeros_like(sds))
        by_gene = self.regression.predict(required_values, rows)
        weights = self.panel_weight / (self.panel_weight + (1 - self.panel_weight) * (sds / by_gene.sds) ** 2)
        means, sds = weights * np.array([means, sds]) + (1 - weights) * np.array([by_gene.means, by_gene.sds])
        return values, McarPrediction(means, sds, (1 - weights) * by_gene.correlations)

    def impute_rows(self, fetch: RowReader, rows: Indices, target_mask: Mask) -> Estimate:
        """Impute `target_mask` in the genes at `rows`, which is sorted. `fetch` returns the genes at given rows."""
        values, mcar = self.predict_mcar(fetch, rows)
        missing = np.isnan(values)
        genes, samples = np.nonzero(missing)
        means, sds = self.missingness.adjust_for_censoring(values.T, mcar.means, mcar.sds)
        # A gene's missing values have a common cause, so the variance that censoring adds is common to them.
        independent_fraction = (1 - mcar.correlations) * np.minimum(mcar.sds / sds, 1) ** 2
        rng = np.random.default_rng([self.seed, rows[0]])
        draws = []
        for _ in range(self.n_draws):
            noise = np.sqrt(1 - independent_fraction) * rng.normal(size=len(rows))[genes]
            noise += np.sqrt(independent_fraction) * rng.normal(size=len(genes))
            draws.append(self.transform.inverse_transform(means + sds * noise, rows[genes], samples))
        imputed, sds = self.transform.inverse_transform_with_sds(means, sds, rows[genes], samples)
        return Estimate(imputed, sd=sds, draws=draws).select_cells(np.flatnonzero(target_mask[missing]))

    def to_record(self, sd: Floats | None) -> dict[str, Any]:
        """Return the record of the fit, given the standard deviations of the imputed values."""
        record = {
            "mechanism": "intensity" if self.missingness.is_censored else "random",
            "missingness": self.missingness.to_record(),
            "transform": self.transform.kind,
            "centered": self.centered,
            "n_mixtures": len(self.regression.members) if self.regression else 0,
        }
        if self.rmse_ratio is None or self.measured_sd == 0 or sd is None or not len(sd):
            return record
        rmse = float(self.rmse_ratio * np.sqrt(np.nanmean(np.square(sd, dtype=float))))
        return record | {"expected_rmse": rmse, "expected_nrmse": rmse / self.measured_sd}


def _predict_panel(genes: Floats, task: Task) -> tuple[Floats, list[HoldoutErrors]]:
    """Fit with the samples as cases, and return `panel_moments` and the holdouts, oriented like `genes`."""
    samples, training_rows = genes.T, select_training_rows(genes.shape[1])
    centering, no_batches = Centering.from_values(samples[training_rows]), np.full(len(genes), NO_BATCH)
    model, holdouts = McarRegression.fit(samples[training_rows], len(samples), centering, no_batches, task)
    moments = np.zeros((2, *samples.shape))
    targets = np.flatnonzero(np.isnan(samples).any(axis=1))

    def predict_block(block: slice) -> None:
        rows = targets[block]
        indices, columns = np.nonzero(np.isnan(samples[rows]))
        moments[:, rows[indices], columns] = model.predict(samples[model.get_required_rows(rows)], rows)[:2]

    task.pool.map(predict_block, split_range(len(targets), GENES_PER_BLOCK // 8))
    holdouts = [cells._replace(rows=cells.columns, columns=training_rows[cells.rows]) for cells in holdouts]
    return moments.transpose(0, 2, 1), holdouts


def _compute_rmse_ratio(holdout: HoldoutErrors, values: Floats, transform: Transform) -> float:
    cells = holdout.rows, holdout.columns
    imputed, sds = transform.inverse_transform_with_sds(values[cells] - holdout.errors, holdout.sds, *cells)
    errors = transform.inverse_transform(values[cells], *cells) - imputed
    return float(np.sqrt(np.sum(errors**2) / (sds @ sds + 1e-300)))


def _average_rmse_ratios(cell_ratio: float, dropout_ratio: float, missingness: Missingness) -> float:
    dropout_fraction, censored_fraction = missingness.cause_fractions["batch"], missingness.censored_fraction
    fractions = 1 - dropout_fraction - censored_fraction, dropout_fraction
    return np.dot(fractions, [cell_ratio, dropout_ratio]) + censored_fraction * CENSORED_RMSE_RATIO
