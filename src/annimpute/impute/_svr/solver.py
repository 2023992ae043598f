"""ε-support vector regression with an RBF kernel, on squared distances that many models share.

The dual has one coefficient β in [-C, C] for each gene, and the coefficients sum to 0. Each iteration takes the
genes that most violate optimality, solves for them by sequential minimal optimisation (SMO) on their own small
kernel matrix, and then updates every gene's residual. No full kernel matrix is stored.

The loops are written so that they vectorise: they have no branches, and take maxima over the bits of floats.
"""

from typing import NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask
from annimpute._core.compiled import compile_kernel

_VIOLATORS_PER_SIDE = 128
_MAX_FULL_WORKING_SET = 1000  # Up to this many genes, the working set holds them all.
_TOLERANCE_SDS = 2e-3
_MAX_ITERATIONS = 20_000
_INFEASIBLE = np.float32(1e30)
_INDEX_MASK = np.int32(2**12 - 1)  # A kernel matrix has at most this many rows.

f32 = np.float32
type Scalar = float | np.floating


class DistanceAdjustment(NamedTuple):
    """One model's distance between genes a and b is the shared one plus (f[a] - f[b]) · (g[a] - g[b])."""

    f: Floats
    g: Floats


def solve_svr(
    distances: Floats,
    adjustment: DistanceAdjustment,
    y: Floats,
    usable: Mask,
    C: float,
    gamma: float,
    epsilon: float,
) -> tuple[Floats, float, bool]:
    """Fit `y` over the `usable` genes. Return the coefficients, the bias, and whether the fit converged."""
    tolerance, (f, g) = _compute_tolerance(y[usable]), adjustment
    beta, residual = np.zeros(len(y), f32), np.where(usable, y, 0).astype(f32)
    for _ in range(_MAX_ITERATIONS):
        gains, losses = _compute_gradients(beta, residual, usable, f32(C), f32(epsilon))
        violation = gains.max() - losses.min()
        if violation < tolerance:
            break
        working = _select_working_set(gains, losses, beta, C)
        matrix = compute_kernel_matrix(distances, working, f[working], g[working], f32(gamma))
        new_beta = beta[working]
        inner_tolerance = f32(max(tolerance / 2, violation / 10 if len(working) < len(y) else 0))
        _run_smo(matrix, new_beta, residual[working], usable[working], f32(C), f32(epsilon), inner_tolerance)
        _update_residuals(distances, f, g, f32(gamma), working, new_beta - beta[working], residual)
        beta[working] = new_beta
    return beta, float(gains.max() + losses.min()) / 2, bool(violation < tolerance)


def compute_held_out_errors(matrix: Floats, y: Floats, folds: Indices, C: float, epsilon: float) -> Floats:
    """Return each gene's error under a model that was fitted on the other folds of a full kernel `matrix`."""
    errors = np.zeros(len(y))
    tolerance = f32(10 * _compute_tolerance(y))  # Ranking a grid needs less precision.
    for fold in range(folds.max() + 1):
        training, residual = folds != fold, y.astype(f32)
        bias = _run_smo(matrix, np.zeros(len(y), f32), residual, training, f32(C), f32(epsilon), tolerance)
        errors[~training] = residual[~training] - bias
    return errors


def _compute_tolerance(y: Floats) -> float:
    return float(max(_TOLERANCE_SDS * y.std(), 1e-6 * np.abs(y).max(), 1e-20))


def _select_working_set(gains: Floats, losses: Floats, beta: Floats, C: float) -> Indices:
    """Select the worst violators, and the free support vectors, whose optimality any step disturbs."""
    if len(gains) <= _MAX_FULL_WORKING_SET:
        return np.arange(len(gains))
    selected = (beta != 0) & (np.abs(beta) < f32(C))
    selected[np.flatnonzero(selected)[_INDEX_MASK - 2 * _VIOLATORS_PER_SIDE :]] = False
    selected[np.argpartition(-gains, _VIOLATORS_PER_SIDE)[:_VIOLATORS_PER_SIDE]] = True
    selected[np.argpartition(losses, _VIOLATORS_PER_SIDE)[:_VIOLATORS_PER_SIDE]] = True
    return np.flatnonzero(selected)


@compile_kernel
def _compute_kernel_row(
    distances: Floats, f: Floats, g: Floats, row_f: float, row_g: float, gamma: float, row: Floats
) -> None:
    """Write exp(-γ d) to `row`, as a power of two times a polynomial, because libm's exp does not vectorise."""
    factor = f32(-1.4426950408889634) * gamma
    for index in range(len(row)):
        power = factor * (distances[index] + (f[index] - row_f) * (g[index] - row_g))
        power = power if power > f32(-60) else f32(-60)
        power = power if power < f32(0) else f32(0)
        exponent = np.floor(power + f32(0.5))
        x = power - exponent
        tail = f32(0.05550327) + x * (f32(0.00961806) + x * (f32(0.00134004) + x * f32(0.00015461)))
        mantissa = f32(1) + x * (f32(0.69314719) + x * (f32(0.24022651) + x * tail))
        row[index] = mantissa * np.int32((np.int32(exponent) + 127) << 23).view(np.float32)


@compile_kernel
def compute_kernel_matrix(distances: Floats, genes: Indices, f: Floats, g: Floats, gamma: float) -> Floats:
    matrix, gathered = np.empty((len(genes), len(genes)), f32), np.empty(len(genes), f32)
    for index in range(len(genes)):
        row = distances[genes[index]]
        for column in range(len(genes)):
            gathered[column] = row[np.uint64(genes[column])]
        _compute_kernel_row(gathered, f, g, f[index], g[index], gamma, matrix[index])
    return matrix


@compile_kernel
def _update_residuals(
    distances: Floats, f: Floats, g: Floats, gamma: float, genes: Indices, changes: Floats, residual: Floats
) -> None:
    row, total = np.empty(len(f), f32), np.zeros(len(f), f32)
    for index in range(len(genes)):
        gene, change = genes[index], changes[index]
        if change != 0:
            _compute_kernel_row(distances[gene], f, g, f[gene], g[gene], gamma, row)
            for column in range(len(row)):
                total[column] += change * row[column]
    for column in range(len(row)):
        residual[column] -= total[column]


@compile_kernel
def compute_kernel_sums(
    distances: Floats,
    rows: Indices,
    models: Indices,
    cell_f: Floats,
    cell_g: Floats,
    f: Floats,
    g: Floats,
    beta: Floats,
    gamma: float,
    offset: float,
) -> Floats:
    """Return Σ β K for each pair of a row of `distances`, less `offset`, and a row of `f`, `g` and `beta`."""
    sums, row, shifted = np.zeros(len(rows)), np.empty(beta.shape[1], f32), np.empty(beta.shape[1], f32)
    for cell, model in enumerate(models):
        if cell == 0 or rows[cell] != rows[cell - 1]:
            for column in range(len(row)):
                shifted[column] = distances[rows[cell], column] - offset
        _compute_kernel_row(shifted, f[model], g[model], cell_f[cell], cell_g[cell], gamma, row)
        total = f32(0)
        for column in range(len(row)):
            total += beta[model, column] * row[column]
        sums[cell] = total
    return sums


@compile_kernel
def _compute_offsets(beta: float, usable: bool, C: float, epsilon: float) -> tuple[Scalar, Scalar]:
    """Return what to add to a residual to get the gain from raising β, and the loss from lowering it."""
    up = -epsilon if beta >= 0 else epsilon
    down = epsilon if beta <= 0 else -epsilon
    return (up if usable and beta < C else -_INFEASIBLE), (down if usable and beta > -C else _INFEASIBLE)


@compile_kernel
def _compute_gradients(
    beta: Floats, residual: Floats, usable: Mask, C: float, epsilon: float
) -> tuple[Floats, Floats]:
    gains, losses = np.empty(len(beta), f32), np.empty(len(beta), f32)
    for gene in range(len(beta)):
        up, down = _compute_offsets(beta[gene], usable[gene], C, epsilon)
        gains[gene], losses[gene] = residual[gene] + up, residual[gene] + down
    return gains, losses


@compile_kernel
def _to_sort_key(value: float) -> np.int32:
    """Return an integer that sorts as `value` does. The map of the bits is its own inverse."""
    bits = f32(value).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@compile_kernel
def _run_smo(
    matrix: Floats, beta: Floats, residual: Floats, usable: Mask, C: float, epsilon: float, tolerance: float
) -> Scalar:
    """Update `beta` and `residual` pair by pair, with second-order selection (Fan 2005). Return the bias."""
    n = len(beta)
    up, down = _compute_gradients(beta, np.zeros(n, f32), usable, C, epsilon)
    max_gain = violation = f32(0)
    for _ in range(200 * n):
        best_key, first = np.int32(-(2**31)), np.int32(0)
        for gene in range(n):
            best_key = max(best_key, _to_sort_key(residual[gene] + up[gene]))
        for gene in range(n):
            is_best = _to_sort_key(residual[gene] + up[gene]) == best_key
            first = max(first, np.int32(gene) if is_best else np.int32(0))
        max_gain, first_row = residual[first] + up[first], matrix[first]
        best_key = violation_key = np.int32(-(2**31))
        for gene in range(n):
            slope = max_gain - (residual[gene] + down[gene])
            violation_key = max(violation_key, _to_sort_key(slope))
            slope = slope if slope > f32(0) else f32(0)
            improvement = f32(slope * slope / (f32(1.000001) - first_row[gene])).view(np.int32)
            # The low bits of the key hold the index.
            best_key = max(best_key, np.int32((improvement & ~_INDEX_MASK) | gene))
        violation = np.int32(_to_sort_key(np.int32(violation_key).view(np.float32))).view(np.float32)
        if violation < tolerance:
            break
        second = best_key & _INDEX_MASK
        # A step ends at a bound, or at 0, where the ε term changes sign.
        upper, lower = (f32(0) if beta[first] < 0 else C), (f32(0) if beta[second] > 0 else -C)
        step = (max_gain - (residual[second] + down[second])) / (f32(2) * (f32(1.000001) - first_row[second]))
        max_increase, max_decrease = upper - beta[first], beta[second] - lower
        step = min(step, max_increase, max_decrease)
        beta[first] = upper if step == max_increase else beta[first] + step
        beta[second] = lower if step == max_decrease else beta[second] - step
        up[first], down[first] = _compute_offsets(beta[first], True, C, epsilon)
        up[second], down[second] = _compute_offsets(beta[second], True, C, epsilon)
        second_row = matrix[second]
        for gene in range(n):
            residual[gene] -= step * (first_row[gene] - second_row[gene])
    return max_gain - violation / 2
