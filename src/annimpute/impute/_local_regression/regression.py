"""Batched local regression: each target gene is predicted by a fit to its own donor genes.

The donors are the cases, the target's measured samples the predictors and its missing samples the responses. The
minimum-norm solution equals that of writing the target as a linear combination of its donors.
"""

from typing import NamedTuple

import numpy as np

from annimpute._core import cholesky
from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.compiled import compile_kernel

# This ridge, relative to the largest diagonal entry, lets a singular system be factorised.
_RELATIVE_RIDGE = 1e-14
# Singular values under this fraction of the largest count as 0, as in R's `ginv`.
_RCOND = float(np.sqrt(np.finfo(float).eps))


class TrainingSet(NamedTuple):
    values: Floats
    """Donors × samples, without missing values."""
    noise: Floats
    """For each donor, the variance of independent noise that is added to its `values`."""
    offsets: Floats
    """The rows from `Centering.make_offset_features`, which are part of every fit."""
    prior: Floats
    """The prior covariance of a gene about 0."""
    prior_weight: float
    """The weight of `prior` in every fit, as a number of genes."""


def impute_by_regression(targets: Floats, selected: Mask, training: TrainingSet, intercept: bool) -> Floats:
    """Impute each target from its `selected` donors. Without any donor or prior, its missing values stay NaN."""
    fitted, ill_conditioned = np.full(targets.shape, np.nan), np.zeros(len(targets), dtype=bool)
    buffer = np.empty((len(training.values) + len(training.offsets), targets.shape[1]))
    mean = np.empty(targets.shape[1])
    _fit_targets(targets, selected, training, intercept, buffer, mean, fitted, ill_conditioned)
    # The normal equations square the condition number, so the few ill-conditioned fits are repeated by SVD.
    for target in np.flatnonzero(ill_conditioned):
        n_rows, _ = _gather_rows(selected[target], training, intercept, buffer, mean)
        rows, measured = buffer[:n_rows], ~np.isnan(targets[target])
        weights = np.linalg.lstsq(rows[:, measured].T, (targets[target] - mean)[measured], _RCOND)[0]
        fitted[target] = mean + weights @ rows
    return np.where(np.isnan(targets), fitted, targets)


@compile_kernel
def _fit_targets(
    targets: Floats,
    selected: Mask,
    training: TrainingSet,
    intercept: bool,
    buffer: Floats,
    mean: Floats,
    fitted: Floats,
    ill_conditioned: Mask,
) -> None:
    n_samples = len(mean)
    measured, values = np.empty(n_samples, np.int64), np.empty(n_samples)
    system, weights = np.empty((n_samples, n_samples)), np.empty(n_samples)
    for target in range(len(targets)):
        n_rows, noise = _gather_rows(selected[target], training, intercept, buffer, mean)
        if n_rows == len(training.offsets) and training.prior_weight == 0:
            continue
        n_measured = 0
        for sample in range(n_samples):
            fitted[target, sample] = mean[sample]
            if not np.isnan(targets[target, sample]):
                measured[n_measured], values[n_measured] = sample, targets[target, sample] - mean[sample]
                n_measured += 1
        is_unregularized = noise == 0 and training.prior_weight == 0
        rows, samples = buffer[:n_rows], measured[:n_measured]
        # Solve the smaller of two equivalent systems: one unknown per donor, or one per measured sample.
        if is_unregularized and n_rows < n_measured:
            basis = _set_donor_system(rows, samples, values, system, weights)
        else:
            basis = _set_sample_system(rows, samples, values, system, weights, training, mean, noise)
        ill_conditioned[target] = _solve_system(system, len(basis), weights, is_unregularized)
        for row in range(len(basis)):
            for sample in range(n_samples):
                fitted[target, sample] += weights[row] * basis[row, sample]


@compile_kernel
def _gather_rows(
    selected: Mask, training: TrainingSet, intercept: bool, rows: Floats, mean: Floats
) -> tuple[int, float]:
    """Write the donors, minus their `mean` if `intercept`, and the offsets to `rows`. Return the count and noise."""
    values, n_samples = training.values, len(mean)
    n_donors, noise = 0, 0.0
    for donor in range(len(selected)):
        if selected[donor]:
            for sample in range(n_samples):
                rows[n_donors, sample] = values[donor, sample]
            noise += training.noise[donor]
            n_donors += 1
    total_weight = n_donors + training.prior_weight
    for sample in range(n_samples):
        mean[sample] = 0
    if intercept:
        for row in range(n_donors):
            for sample in range(n_samples):
                mean[sample] += rows[row, sample] / total_weight
        for row in range(n_donors):
            for sample in range(n_samples):
                rows[row, sample] -= mean[sample]
    for block in range(len(training.offsets)):
        for sample in range(n_samples):
            rows[n_donors + block, sample] = np.sqrt(total_weight) * training.offsets[block, sample]
    return n_donors + len(training.offsets), noise


@compile_kernel
def _set_donor_system(rows: Floats, measured: Indices, values: Floats, system: Floats, rhs: Floats) -> Floats:
    """Write the normal equations to `system` and `rhs`. Return the basis that their solution weights."""
    predictors = np.empty((len(rows), len(measured)))
    for row in range(len(rows)):
        rhs[row] = 0
        for column in range(len(measured)):
            predictors[row, column] = rows[row, measured[column]]
            rhs[row] += predictors[row, column] * values[column]
        for column in range(row + 1):
            system[row, column] = cholesky.dot_rows(predictors, predictors, row, column, 0, len(measured))
    return rows


@compile_kernel
def _set_sample_system(
    rows: Floats,
    measured: Indices,
    values: Floats,
    system: Floats,
    rhs: Floats,
    training: TrainingSet,
    mean: Floats,
    noise: float,
) -> Floats:
    """This is the dual of `_set_donor_system`. The basis is the `measured` rows of the second moments."""
    moments, prior, prior_weight = np.dot(rows.T, rows), training.prior, training.prior_weight
    for row in range(len(measured)):
        sample = measured[row]
        for column in range(len(mean)):
            prior_moment = prior[sample, column] + mean[sample] * mean[column]
            moments[row, column] = moments[sample, column] + prior_weight * prior_moment
        for column in range(row + 1):
            system[row, column] = moments[row, measured[column]]
        system[row, row] += noise
        rhs[row] = values[row]
    return moments[: len(measured)]


@compile_kernel
def _solve_system(system: Floats, size: int, vector: Floats, check_condition: bool) -> bool:
    """Solve in place. With `check_condition`, return whether the ridge changed the solution's first eight digits."""
    ridge = 1e-300
    for row in range(size):
        ridge = max(ridge, _RELATIVE_RIDGE * system[row, row])
    for row in range(size):
        system[row, row] += ridge
    cholesky.factorize_in_place(system, size)
    cholesky.solve_in_place(system, size, vector)
    if not check_condition:
        return False
    sensitivity, squared_error, squared_norm = vector.copy(), 0.0, 0.0
    cholesky.solve_in_place(system, size, sensitivity)
    for row in range(size):
        squared_error += (ridge * sensitivity[row]) ** 2
        squared_norm += vector[row] ** 2
    return not squared_error <= 1e-16 * squared_norm
