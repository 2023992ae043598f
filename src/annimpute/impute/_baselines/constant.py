"""Imputing all of a gene's missing values with one constant: its mean, or zero."""

import numpy as np

from annimpute._core.options import PerSample
from annimpute.impute._method import Estimate, Task, declare_method


@declare_method("with the mean of their {kind}")
def mean(task: Task, *, groupby: PerSample | None = None) -> Estimate:
    """Impute each missing value with the mean of its gene.

    Parameters
    ----------
    groupby
        A column of the samples' annotation, or a label for each sample. The mean is then taken within the
        sample's group, and over all samples where the group has no value.

    Examples
    --------
    >>> ai.impute.mean(np.array([[1.0, 5.0], [np.nan, 6.0], [3.0, 7.0]]))[1]
    array([2., 6.])
    """
    import pandas as pd

    genes, samples = task.cells
    if groupby is None:
        return Estimate(task.gene_means[genes])
    codes, groups = pd.factorize(pd.Series(groupby))
    # An unlabelled sample has the code -1, which selects the extra column. Its mean is NaN, so the fallback applies.
    membership = (codes[:, None] == np.arange(len(groups) + 1)).astype(float)
    with np.errstate(invalid="ignore"):
        means = (np.where(task.measured_mask, task.values, 0) @ membership) / (
            task.measured_mask @ membership
        )
    return Estimate(means[genes, codes[samples]]).apply_fallback(task.gene_means[genes])


@declare_method("with 0", uses_gene_values=False)
def zero(task: Task) -> Estimate:
    """Impute each missing value with 0, which suits log ratios only."""
    return Estimate(np.zeros(np.count_nonzero(task.target_mask)))
