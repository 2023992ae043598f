"""Small symmetric positive definite systems, for use inside other kernels.

Each function works on the leading `size` rows and columns of a larger buffer, so that a loop allocates nothing.
"""

import numpy as np

from annimpute._core.arrays import Floats
from annimpute._core.compiled import compile_kernel


@compile_kernel
def dot_rows(left: Floats, right: Floats, left_row: int, right_row: int, start: int, stop: int) -> float:
    """Return `left[left_row, start:stop] @ right[right_row, start:stop]`."""
    total = 0.0
    # An unsigned index needs no check for a negative value, which lets the loop vectorise.
    for index in range(np.uint64(start), np.uint64(stop)):
        total += left[left_row, index] * right[right_row, index]
    return total


@compile_kernel
def _dot_four_rows(
    left: Floats, right: Floats, left_row: int, right_row: int, start: int, stop: int
) -> tuple[float, ...]:
    """Compute `dot_rows` for four consecutive rows of `right` in one loop, because loop overhead dominates."""
    total0 = total1 = total2 = total3 = 0.0
    for index in range(np.uint64(start), np.uint64(stop)):
        value = left[left_row, index]
        total0 += value * right[right_row, index]
        total1 += value * right[right_row + 1, index]
        total2 += value * right[right_row + 2, index]
        total3 += value * right[right_row + 3, index]
    return total0, total1, total2, total3


@compile_kernel
def factorize_in_place(matrix: Floats, size: int) -> None:
    """Replace the lower triangle by its Cholesky factor, with the reciprocals on the diagonal."""
    for column in range(size):
        diagonal = matrix[column, column]
        # Rounding can push the pivot of a singular system below zero.
        pivot = max(diagonal - dot_rows(matrix, matrix, column, column, 0, column), 1e-14 * diagonal)
        scale = matrix[column, column] = 1 / np.sqrt(pivot)
        unrolled_stop = size - (size - column - 1) % 4
        for row in range(column + 1, unrolled_stop, 4):
            for offset, product in enumerate(_dot_four_rows(matrix, matrix, column, row, 0, column)):
                matrix[row + offset, column] = (matrix[row + offset, column] - product) * scale
        for row in range(unrolled_stop, size):
            product = dot_rows(matrix, matrix, row, column, 0, column)
            matrix[row, column] = (matrix[row, column] - product) * scale


@compile_kernel
def solve_in_place(factor: Floats, size: int, vector: Floats) -> None:
    """Replace the right-hand side `vector` by the solution."""
    for row in range(size):
        residual = vector[row]
        for column in range(row):
            residual -= factor[row, column] * vector[column]
        vector[row] = residual * factor[row, row]
    for row in range(size - 1, -1, -1):
        solution = vector[row] = vector[row] * factor[row, row]
        for column in range(row):
            vector[column] -= factor[row, column] * solution


@compile_kernel
def invert_in_place(factor: Floats, size: int, scratch: Floats) -> None:
    """Replace `factor` by the lower triangle of the original matrix's inverse."""
    for row in range(size):
        scale = scratch[row, row] = factor[row, row]
        unrolled_stop = row - row % 4
        for column in range(unrolled_stop, row):
            scratch[row, column] = 0
        for column in range(0, unrolled_stop, 4):
            for offset, product in enumerate(_dot_four_rows(factor, scratch, row, column, column, row)):
                scratch[column + offset, row] = -product * scale
        for column in range(unrolled_stop, row):
            scratch[column, row] = -dot_rows(factor, scratch, row, column, column, row) * scale
    for row in range(size):
        unrolled_stop = row + 1 - (row + 1) % 4
        for column in range(0, unrolled_stop, 4):
            for offset, product in enumerate(_dot_four_rows(scratch, scratch, row, column, row, size)):
                factor[row, column + offset] = product
        for column in range(unrolled_stop, row + 1):
            factor[row, column] = dot_rows(scratch, scratch, row, column, row, size)
