"""Imputing low values, for missing values that are below the detection limit."""

from typing import Literal

import numpy as np

from annimpute._core.arrays import Floats
from annimpute._core.citations import TYANOVA
from annimpute._core.messages import format_option
from annimpute._core.options import Fraction, NonNegative
from annimpute.impute._method import Estimate, Task, declare_method


@declare_method("with random low values", TYANOVA, uses_gene_values=False, bytes_per_cell=56)
def downshift(
    task: Task,
    *,
    shift: NonNegative = 1.8,
    width: NonNegative = 0.3,
    quantile: Fraction | None = None,
    per: Literal["sample", "matrix"] = "sample",
    log: bool | None = None,
) -> Estimate:
    """Impute missing values with random low values, as is common in proteomics.

    Each is drawn from a normal distribution with mean m − shift × s and standard deviation width × s, where
    m and s are those of the sample's measured values. Every missing value is assumed to be below the detection
    limit, even an isolated one in an abundant protein; `auto` distinguishes the two kinds.

    Parameters
    ----------
    shift
        How many standard deviations below the mean the draws are centred.
    width
        The standard deviation of the draws, as a multiple of s.
    quantile
        Instead of drawing, impute this quantile of the measured values, such as 0.01.
    per
        Compute the statistics for each sample, or for the whole matrix.
    log
        Draw on the log scale and convert back, as raw intensities need. By default it is inferred.

    Examples
    --------
    >>> ai.impute.downshift(np.array([[18.0, 20.0, 22.0, np.nan], [1, 2, 3, 4]]), width=0)[0]
    array([18. , 20. , 22. , 16.4])
    """
    values, samples = task.values, task.cells[1]
    if quantile is not None:
        quantiles = np.nanquantile(values, quantile, axis=0 if per == "sample" else None)
        return Estimate(np.broadcast_to(quantiles, values.shape[1])[samples])
    log = task.scale.skewed if log is None else log
    if log and not task.scale.skewed and ((values < 0).any() or not (values > 0).any()):
        option = format_option("log", True)
        raise ValueError(f"{option} needs positive intensities, but these may be logs already. Omit it.")
    if log:
        values = np.log(np.where(values > 0, values, np.nan))

    per_sample, pooled = _compute_mean_and_sd(values), _compute_mean_and_sd(values.reshape(-1, 1))
    mean, sd = np.where((per == "sample") & np.isfinite(per_sample[1]), per_sample, pooled)[:, samples]
    # Every missing value gets a draw, so that a gene's result does not depend on the option `genes`.
    noise = task.rng.standard_normal(np.count_nonzero(~task.measured_mask))[
        task.target_mask[~task.measured_mask]
    ]
    imputed = mean + sd * (width * noise - shift)
    return Estimate(np.exp(imputed) if log else imputed, {"log": log})


def _compute_mean_and_sd(columns: Floats) -> Floats:
    """Return 2 × columns. The standard deviation of fewer than two values is NaN."""
    counts = np.count_nonzero(~np.isnan(columns), axis=0)
    means = np.nansum(columns, axis=0) / np.maximum(counts, 1)
    variances = np.nansum((columns - means) ** 2, axis=0) / np.where(counts > 1, counts - 1, np.nan)
    return np.array([means, np.sqrt(variances)])
