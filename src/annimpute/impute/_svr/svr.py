"""SVR imputation (Wang 2006): for each sample, a regression on the other samples with genes as cases."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from annotated_types import Ge, MinLen

from annimpute._core.arrays import Floats, Indices, split_range
from annimpute._core.citations import WANG
from annimpute._core.limits import require_memory
from annimpute._core.messages import format_count
from annimpute._core.options import NonNegative, Positive
from annimpute._core.threads import Pool
from annimpute._core.warnings import ConvergenceWarning, warn
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._svr import solver
from annimpute.impute._svr.coding import NewSampleCoding, TrainingCoding, factorize_distances

# C and ε are in standard deviations of the target, and γ is over the total variance of the inputs.
_DEFAULT_GRID = {"C": (1.0, 3.0, 9.0), "gamma": (0.06, 0.2, 0.5), "epsilon": (0.15, 0.4)}
_FOLD_COUNT = 5
_MAX_SEARCH_GENES, _MAX_SEARCH_SAMPLES = 1500, 8


class SvrParameters(NamedTuple):
    C: float
    gamma: float
    epsilon: float


@dataclass(frozen=True)
class SvrExtension:
    """Imputes each new sample by its own regression, with the inputs and the parameters from training."""

    features: Floats
    origin: Floats
    unit: float
    training_genes: Indices
    parameters: SvrParameters

    @classmethod
    def fit(cls, task: Task, **options: Any) -> Self:
        coded, training_genes, parameters, _ = _tune_svr(task, **options)
        origin = coded.origin.mean(axis=1, keepdims=True)
        return cls(coded.features, origin, float(np.median(coded.unit)), training_genes, parameters)

    def impute_samples(self, new_values: Floats, pool: Pool) -> Floats:
        scaled, missing = (new_values - self.origin) / self.unit, np.isnan(new_values)
        if missing.any():
            coded, cells = NewSampleCoding(self.features, scaled), np.nonzero(missing)
            scaled[missing] = _predict_cells(coded, self.training_genes, cells, self.parameters, pool)
        return np.where(missing, self.origin + self.unit * scaled, new_values)


@declare_method(
    "by support vector regression on the other samples, with {kind}s as cases",
    WANG,
    extender=SvrExtension,
    bytes_per_cell=80,
)
def svr(
    task: Task,
    *,
    C: Positive | Annotated[list[Positive], MinLen(1)] | None = None,
    gamma: Positive | Annotated[list[Positive], MinLen(1)] | None = None,
    epsilon: NonNegative | Annotated[list[NonNegative], MinLen(1)] | None = None,
    coding: Literal["orthogonal", "zero", "row_average"] = "orthogonal",
    scale: Literal["zscore", "minmax", "none"] = "zscore",
    center_genes: bool = True,
    centered: bool | None = None,
    max_train: Annotated[int, Ge(2)] = 15_000,
) -> Estimate:
    """Impute each sample by support vector regression on the other samples, with genes as cases.

    The imputed value is b + Σ βᵢ exp(−γ ‖x − xᵢ‖²) over the genes i that were measured in the sample. Unless `C`,
    `gamma` and `epsilon` are all single numbers, a 5-fold grid search chooses one set for all samples. The
    record in `uns` holds the choice, and the scores under "search".

    The paper's own setting is `scale="minmax", center_genes=False, centered=False`.

    Parameters
    ----------
    C
        The penalty on errors, or several to search. Like the next two, it applies to the scaled data.
    gamma
        The kernel's γ, or several to search.
    epsilon
        The size of error that costs nothing, or several to search.
    coding
        How a missing input is encoded: as 0 with an indicator of 1 beside it, as 0, or as the gene's average.
    scale
        How each sample is scaled.
    center_genes
        Regress deviations from each gene's mean, with that mean as a further input.
    max_train
        With more genes than this, train on a random subset. Memory is 4 bytes times its square.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.svr(adata, C=[1, 10], gamma=0.005, epsilon=0.1)
    >>> adata.uns["impute"]["X"]["search"]["C"]
    array([ 1., 10.])
    """
    genes, samples = task.cells
    options: dict[str, Any] = {"C": C, "gamma": gamma, "epsilon": epsilon, "max_train": max_train}
    coded, training, parameters, details = _tune_svr(task, coding, scale, center_genes, centered, **options)
    if coded.coding == "row_average":
        scaled: Floats = np.empty(len(genes))
        for sample in task.pool.track(np.unique(samples), "samples"):
            mask, averaged = samples == sample, coded.insert_row_averages(sample)
            cells = genes[mask], samples[mask]
            scaled[mask] = _predict_cells(averaged, training, cells, parameters, task.pool)
    else:
        scaled = _predict_cells(coded, training, task.cells, parameters, task.pool)
    imputed = coded.gain[samples] * (coded.origin[genes, samples] + coded.unit[samples] * scaled)
    return Estimate(imputed, details | parameters._asdict())


def _tune_svr(
    task: Task,
    coding: str,
    scale: str,
    center_genes: bool,
    centered: bool | None,
    max_train: int,
    **axes: Any,
) -> tuple[TrainingCoding, Indices, SvrParameters, dict[str, object]]:
    """Return the coded matrix, the training genes, the best parameters among `axes`, and details for `uns`."""
    shuffled_genes = task.rng.permutation(len(task.values))
    training = np.sort(shuffled_genes[:max_train])
    require_memory(4 * len(training) ** 2, f"svr on {len(training):,} training genes", "Lower max_train.")
    coded = TrainingCoding.fit(task.values, coding, scale, center_genes, centered)
    grid = _build_grid(coded, axes)
    details: dict[str, object] = {"n_training_genes": len(training)}
    if len(grid) == 1:
        return coded, training, grid[0], details
    samples = np.unique(task.cells[1]) if len(task.target_genes) else np.arange(task.values.shape[1])
    rmses = _score_grid(coded, grid, shuffled_genes, task.rng.permutation(samples), task.pool)
    details["search"] = dict(zip(SvrParameters._fields, np.transpose(grid), strict=True)) | {"rmse": rmses}
    return coded, training, grid[np.argmin(rmses)], details


def _build_grid(coded: TrainingCoding, axes: dict[str, float | list[float] | None]) -> list[SvrParameters]:
    variances = coded.features.var(axis=0, dtype=float)
    sd = float(np.sqrt(variances[: len(coded.unit)].mean())) or 1.0
    units = {"C": sd, "gamma": 1 / (variances.sum() or 1.0), "epsilon": sd}
    candidates = [
        units[name] * np.array(_DEFAULT_GRID[name]) if axes[name] is None else np.array(axes[name], ndmin=1)
        for name in SvrParameters._fields
    ]
    return [SvrParameters(*map(float, point)) for point in itertools.product(*candidates)]


def _score_grid(
    coded: TrainingCoding, grid: list[SvrParameters], genes: Indices, samples: Indices, pool: Pool
) -> Floats:
    """Return the cross-validated RMSE of each point of `grid`, pooled over a subset of the samples and genes."""
    n_genes = int(np.clip(len(genes) // 2, 300, _MAX_SEARCH_GENES))
    samples = samples[: np.clip(len(samples) // 4, 2, _MAX_SEARCH_SAMPLES)]

    def sum_squared_errors(sample_index: int) -> tuple[Floats, int]:
        sample = samples[sample_index]
        inputs = coded.insert_row_averages(sample) if coded.coding == "row_average" else coded
        y, usable = inputs.compute_targets(sample, genes)
        # Each sample uses different genes, so that the scores cover as much of the data as possible.
        subset = np.roll(np.flatnonzero(usable), -sample_index * n_genes)[:n_genes]
        totals = np.zeros(len(grid))
        if len(subset) < 2:
            return totals, 0
        left, right = factorize_distances(inputs.features[genes[subset]])
        distances, rows = left @ right.T, np.arange(len(subset))
        adjustment = inputs.compute_adjustment(sample, genes[subset])
        for gamma in {point.gamma for point in grid}:
            matrix = solver.compute_kernel_matrix(distances, rows, *adjustment, np.float32(gamma))
            for index, (C, point_gamma, epsilon) in enumerate(grid):
                if point_gamma == gamma:
                    errors = solver.compute_held_out_errors(matrix, y[subset], rows % _FOLD_COUNT, C, epsilon)
                    totals[index] = errors @ errors * inputs.unit[sample] ** 2
        return totals, len(subset)

    totals, counts = zip(*pool.map(sum_squared_errors, range(len(samples)), "grid search"), strict=True)
    return np.sqrt(np.sum(totals, axis=0) / max(sum(counts), 1))


def _predict_cells(
    coded: TrainingCoding | NewSampleCoding,
    training: Indices,
    cells: tuple[Indices, ...],
    parameters: SvrParameters,
    pool: Pool,
) -> Floats:
    """Fit a model for each sample in `cells`, which are genes and samples, and predict on the coded scale."""
    genes, samples = cells
    left, right = factorize_distances(coded.features[training])
    distances = np.empty((len(training), len(training)), np.float32)
    blocks = split_range(len(training), 256)
    pool.map(lambda rows: np.matmul(left[rows], right.T, out=distances[rows]), blocks, None)

    model_samples, cell_models = np.unique(samples, return_inverse=True)
    f, g, beta = np.zeros((3, len(model_samples), len(training)), np.float32)
    cell_f, cell_g = np.zeros((2, len(genes)), np.float32)
    bias = np.full(len(model_samples), np.nan)

    def fit_sample(model: int) -> bool:
        sample, mask = model_samples[model], cell_models == model
        y, usable = coded.compute_targets(sample, training)
        if not usable.any():
            return True
        cell_f[mask], cell_g[mask] = coded.compute_adjustment(sample, genes[mask])
        f[model], g[model] = adjustment = coded.compute_adjustment(sample, training)
        beta[model], bias[model], converged = solver.solve_svr(distances, adjustment, y, usable, *parameters)
        return converged

    if n_failed := pool.map(fit_sample, range(len(model_samples)), "models").count(False):
        warn(ConvergenceWarning, f"svr did not converge for {format_count(n_failed, 'sample')}.", "Lower C.")

    def predict_block(block: slice) -> Floats:
        targets, rows = np.unique(genes[block], return_inverse=True)
        target_distances = factorize_distances(coded.features[targets])[0] @ right.T
        # A missing value's own indicator is no input of its model, but it added 1 to the shared distances.
        gamma, offset = np.float32(parameters.gamma), np.float32(coded.coding == "orthogonal")
        per_cell = rows, cell_models[block], cell_f[block], cell_g[block]
        return solver.compute_kernel_sums(target_distances, *per_cell, f, g, beta, gamma, offset)

    kernel_sums = pool.map(predict_block, split_range(len(genes), 512), "predictions")
    return np.concatenate(kernel_sums) + bias[cell_models]
