"""LRFDVImpute (Saha et al. 2016) and FDVLLSImpute: regression on the donors of the FDV search."""

from typing import Literal

import numpy as np

from annimpute._core.arrays import Floats, Mask
from annimpute._core.citations import SAHA
from annimpute._core.options import Fraction
from annimpute.impute._local_regression.donors import Donors, require_feasible_regression
from annimpute.impute._local_regression.fdv import make_fdv_search
from annimpute.impute._method import Estimate, Task, declare_method


@declare_method(
    "by linear regression on the {kind}s that rise and fall with the target (LRFDVImpute)",
    SAHA,
    uses_sample_order=True,
    bytes_per_cell=40,
)
def lrfdv(
    task: Task,
    *,
    theta: Fraction = 0.6,
    variant: Literal["modified", "original"] = "modified",
    regularize: bool = True,
    centered: bool | None = None,
) -> Estimate:
    """Impute missing values by linear regression on the genes that rise and fall with the target (LRFDVImpute).

    The donors are the cases, the gene's measured samples the predictors, and there is an intercept.

    Parameters
    ----------
    variant
        "original" imputes the most complete genes first and adds each to the donors, on one thread.
        "modified" keeps the donors fixed, so that errors do not accumulate.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.lrfdv(adata, theta=0.55)
    >>> int(np.isnan(adata.X).sum())
    0
    """
    if variant == "original":
        require_feasible_regression(task, len(task.source), int(np.sum(~task.measured_mask.all(axis=1))))
    donors = Donors.from_task(task, regularize, centered)
    if variant == "original":
        imputed = _impute_sequentially(task, donors, theta)
    else:
        imputed = donors.predict(task, make_fdv_search(theta, donors), intercept=True)
    return Estimate(imputed, {"n_donors": len(donors.genes)})


@declare_method(
    "by least squares on the {kind}s that rise and fall with the target (FDVLLSImpute)",
    SAHA,
    uses_sample_order=True,
    bytes_per_cell=32,
)
def fdv_lls(
    task: Task, *, theta: Fraction = 0.6, regularize: bool = True, centered: bool | None = None
) -> Estimate:
    """Impute missing values by least squares on the genes that rise and fall with the target (FDVLLSImpute).

    The donors are those of `lrfdv`, and the fit is that of `lls`, with no intercept.
    """
    donors = Donors.from_task(task, regularize, centered)
    imputed = donors.predict(task, make_fdv_search(theta, donors), intercept=False)
    return Estimate(imputed, {"n_donors": len(donors.genes)})


def _impute_sequentially(task: Task, initial_donors: Donors, theta: float) -> Floats:
    """Impute the genes in ascending order of their missing counts. Each becomes a donor for the later ones."""
    missing_counts = np.count_nonzero(~task.measured_mask, axis=1)
    queue = np.argsort(missing_counts, kind="stable")[np.count_nonzero(missing_counts == 0) :]
    queue = queue[: np.flatnonzero(np.isin(queue, task.target_genes))[-1] + 1]
    donors = initial_donors.reserve_rows(np.setdiff1d(queue, initial_donors.genes))
    donor_indices = {gene: index for index, gene in enumerate(donors.genes)}
    is_available = np.arange(len(donor_indices)) < len(initial_donors.genes)
    search = make_fdv_search(theta, donors)

    def find_donors(targets: Floats, excluded: Mask) -> Mask:
        return search(targets, excluded) & is_available

    values = task.values.copy()
    for gene in task.pool.track(queue):
        values[[gene]] = donors.impute_genes(values[[gene]], np.array([gene]), find_donors, intercept=True)
        if not np.isnan(values[gene]).any():
            donors.set_profile(donor_indices[gene], values[gene])
            is_available[donor_indices[gene]] = True
    return values[task.cells]
