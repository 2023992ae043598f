"""FDVSplineImpute: predicting the target's curve from B-splines in time of the donors of the FDV search."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import orth

from annimpute._core.arrays import Floats
from annimpute._core.citations import SAHA
from annimpute._core.messages import format_names
from annimpute._core.options import Count, Fraction, PerSample
from annimpute.impute._local_regression.donors import Donors
from annimpute.impute._local_regression.fdv import make_fdv_search
from annimpute.impute._local_regression.regression import TrainingSet
from annimpute.impute._method import Estimate, Task, declare_method


@declare_method(
    "in a time course from B-splines of the {kind}s that rise and fall with the target",
    SAHA,
    uses_sample_order=True,
    bytes_per_cell=56,
)
def fdv_spline(
    task: Task,
    *,
    times: PerSample | None = None,
    groupby: PerSample | None = None,
    theta: Fraction = 0.6,
    n_splines: Count | None = None,
    regularize: bool = True,
    centered: bool | None = None,
) -> Estimate:
    """Impute missing values in a time course from B-splines of the genes that rise and fall with the target.

    Each donor of `lrfdv` is fitted with a cubic spline. The mean and covariance of those curves, and the
    residual variance, give the best linear prediction of the target's curve (FDVSplineImpute).

    Parameters
    ----------
    times
        A column of the samples' annotation, or a number for each sample, in any order. Replicates share a time.
        By default the samples are evenly spaced in their order.
    groupby
        A column of the samples' annotation, or a label for each sample, where there are several time courses.
        Each gets its own splines.
    n_splines
        The number of B-splines in a course. By default two thirds of its distinct times, and at least 4.
    """
    import pandas as pd

    n_samples = task.source.shape[1]
    sample_times = np.arange(n_samples, dtype=float) if times is None else _parse_times(times)
    courses = np.zeros(n_samples)
    if groupby is not None:
        courses = pd.factorize(pd.Series(groupby), use_na_sentinel=False)[0]
    # The search compares consecutive samples, so they are sorted by time.
    order = np.lexsort((sample_times, courses))
    sample_times, courses = sample_times[order], courses[order]
    sorted_task = replace(task, source=task.source[:, order], target_mask=task.target_mask[:, order])
    donors = Donors.from_task(sorted_task, regularize, centered)

    smoother = np.zeros((n_samples, n_samples))
    for in_course in (courses == course for course in np.unique(courses)):
        basis = _build_spline_basis(sample_times[in_course], n_splines)
        smoother[np.ix_(in_course, in_course)] = basis @ basis.T
    donors.training = _smooth_training_set(donors.training, smoother)
    imputed = donors.predict(sorted_task, make_fdv_search(theta, donors), intercept=True)
    genes, samples = sorted_task.cells
    return Estimate(imputed[np.lexsort((order[samples], genes))], {"n_donors": len(donors.genes)})


def _parse_times(times: Any) -> Floats:
    import pandas as pd

    series = pd.Series(np.asarray(times), times.index).infer_objects()
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if len(invalid := series[~np.isfinite(numbers) | series.isna().to_numpy()]):
        raise ValueError(
            f"times must give each sample a number, but has {format_names(invalid)} for "
            f"{format_names(invalid.index)}. Remove any unit, and drop samples that have no time."
        )
    return numbers


def _build_spline_basis(times: Floats, n_splines: int | None) -> Floats:
    """Return orthonormal columns that span the cubic splines with knots at quantiles of the distinct `times`."""
    from scipy.interpolate import BSpline

    distinct = np.unique(times)
    n_splines = min(len(distinct), n_splines or max(4, 2 * len(distinct) // 3))
    if n_splines == 1:
        return orth(np.ones((len(times), 1)))
    degree = min(3, n_splines - 1)
    knots = np.pad(np.quantile(distinct, np.linspace(0, 1, n_splines - degree + 1)), degree, mode="edge")
    return orth(BSpline.design_matrix(times, knots, degree).toarray())


def _smooth_training_set(training: TrainingSet, smoother: Floats) -> TrainingSet:
    """Replace each donor with its least-squares spline, and treat the residuals as independent noise."""
    residual_df = max(len(smoother) - np.trace(smoother), 1)
    curves, smooth_prior = training.values @ smoother, smoother @ training.prior @ smoother
    noise = np.sum((training.values - curves) ** 2, axis=1) / residual_df
    prior_noise = np.eye(len(smoother)) * max(np.trace(training.prior - smooth_prior), 0) / residual_df
    return training._replace(values=curves, noise=noise, prior=smooth_prior + prior_noise)
