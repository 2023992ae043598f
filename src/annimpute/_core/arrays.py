"""Array type aliases, and small operations on matrices with missing values."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.floating]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.integer]

Z_90 = 1.645
"""The half-width of a 90% normal interval, in standard deviations."""


def split_range(length: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def subsample_indices(length: int, max_count: int) -> Indices:
    """Return at most `max_count` evenly spaced indices below `length`."""
    count = min(length, max_count)
    return np.arange(count) * length // max(count, 1)


def compute_quantiles(rows: Floats, probabilities: ArrayLike) -> Floats:
    """Return probabilities × rows like `np.nanquantile`, but much faster and with no warning for an empty row."""
    sorted_rows, row_indices = np.sort(rows, axis=1), np.arange(len(rows))
    ranks = np.multiply.outer(probabilities, np.maximum(np.count_nonzero(~np.isnan(rows), axis=1) - 1, 0))
    lower = sorted_rows[row_indices, np.floor(ranks).astype(int)]
    upper = sorted_rows[row_indices, np.ceil(ranks).astype(int)]
    return lower + (upper - lower) * (ranks % 1)


def compute_median(values: Floats) -> float:
    """Ignore missing values. The result is NaN if all are missing."""
    return float(compute_quantiles(np.append(values, np.nan)[None], 0.5)[0])


def compute_column_means(values: Floats) -> Floats:
    """Ignore missing values. An empty column has the mean NaN."""
    measured = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=0, where=measured, dtype=float) / measured.sum(axis=0)


def find_nonempty_axes(mask: Mask) -> tuple[Mask, Mask]:
    """Return the rows and the columns in which `mask` has a true cell."""
    return np.asarray(mask.any(axis=1)), np.asarray(mask.any(axis=0))


def take_submatrix(matrix: NDArray, rows: Mask, columns: Mask) -> NDArray:
    """Return `matrix` itself, and not a copy, if all `rows` and `columns` are selected."""
    return matrix if rows.all() and columns.all() else matrix[np.ix_(rows, columns)]


def require_shapes(model: object, **expected_shapes: tuple[int, ...]) -> None:
    """Raise a ValueError unless each named attribute of `model` is a finite array of the expected shape."""
    for name, expected_shape in expected_shapes.items():
        array = getattr(model, name)
        if array.shape != expected_shape:
            raise ValueError(f"{name!r} has shape {array.shape}, expected {expected_shape}.")
        if not np.isfinite(array).all():
            raise ValueError(f"{name!r} has NaN or infinite values.")


class MissingIndex:
    """A mask in compressed sparse row form: a row's missing samples are `samples[starts[row]:starts[row + 1]]`."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.starts = np.concatenate([[0], mask.sum(axis=1).cumsum()])
        self.samples = np.flatnonzero(mask) % mask.shape[1]
