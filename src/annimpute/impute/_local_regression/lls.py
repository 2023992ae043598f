"""Local least squares (Kim, Golub and Park 2005): regression on the k most correlated genes."""

from functools import partial

import numpy as np

from annimpute._core.arrays import Floats, Mask, subsample_indices
from annimpute._core.citations import KIM
from annimpute._core.compiled import compile_kernel
from annimpute._core.options import Count
from annimpute.impute._local_regression.donors import Donors
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._tuning import hold_out_cells, search_geometric_grid

_HOLDOUT_GENES = 256


@declare_method("by local least squares on the k most correlated {kind}s", KIM, bytes_per_cell=32)
def lls(
    task: Task, *, k: Count | None = None, regularize: bool = True, centered: bool | None = None
) -> Estimate:
    """Impute missing values by local least squares on the k most correlated genes.

    The result is B A⁺ y, where y holds the gene's measured values, and A and B hold the donors' values in its
    measured and missing samples. `regularize=False, centered=False` gives the result of pcaMethods'
    `llsImpute`.

    Parameters
    ----------
    k
        The number of donors. By default it is chosen on held-out cells. If there are fewer, all are used.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.lls(adata, k=50)
    >>> int(np.isnan(adata.X).sum()), adata.uns["impute"]["X"]["k"]
    (0, 50)
    """
    donors = Donors.from_task(task, regularize, centered)
    search = _CorrelationSearch(donors.profiles)
    k = min(k or _tune_k(task, donors, search, regularize), len(donors.genes))
    imputed = donors.predict(task, partial(search, k), intercept=False)
    return Estimate(imputed, {"k": k, "n_donors": len(donors.genes)})


def _tune_k(task: Task, donors: Donors, search: _CorrelationSearch, regularize: bool) -> int:
    genes = subsample_indices(len(task.source), _HOLDOUT_GENES)
    truth = np.array(task.source[genes], dtype=float)
    training, holdout_mask = hold_out_cells(truth, 0.1, task.rng)

    def compute_error(k: int) -> float:
        def compute_chunk_error(chunk: slice) -> float:
            imputed = donors.impute_genes(training[chunk], genes[chunk], partial(search, k), intercept=False)
            return np.sum((imputed - truth[chunk])[holdout_mask[chunk]] ** 2)

        return sum(task.pool.map(compute_chunk_error, donors.split_targets(len(genes)), f"trying k={k}"))

    # The unregularised error peaks where k equals the number of samples, and the best k is often larger.
    max_stalls, max_k = 2 if regularize else np.inf, len(donors.genes)
    return search_geometric_grid(compute_error, min(10, max_k), max_k, ratio=3, max_stalls=max_stalls)


class _CorrelationSearch:
    """Selects the `k` donors with the largest absolute correlation over a target's measured samples."""

    def __init__(self, profiles: Floats) -> None:
        # Centring prevents catastrophic cancellation in the variances of genes with large means.
        self._donors = np.ascontiguousarray((profiles - profiles.mean(axis=1, keepdims=True)).T)
        self._squared_norms = np.sum(self._donors**2, axis=0)

    def __call__(self, k: int, targets: Floats, excluded: Mask) -> Mask:
        if k >= excluded.shape[1]:
            return ~excluded
        missing = np.isnan(targets)
        deviations = np.where(missing, 0, targets - targets.mean(axis=1, where=~missing, keepdims=True))
        scores = deviations @ self._donors
        _normalize_products(scores, missing, self._donors, self._squared_norms)
        scores[excluded] = -1
        selected = np.zeros_like(excluded)
        np.put_along_axis(selected, np.argpartition(scores, -k, axis=1)[:, -k:], True, axis=1)
        return selected


@compile_kernel
def _normalize_products(products: Floats, missing: Mask, donors: Floats, squared_norms: Floats) -> None:
    """Convert `products` to squared correlations, up to a factor for each target. A constant donor gets 0."""
    n_samples, n_donors = donors.shape
    for target in range(len(products)):
        missing_sums, missing_squares, n_measured = np.zeros(n_donors), np.zeros(n_donors), n_samples
        for sample in range(n_samples):
            if missing[target, sample]:
                n_measured -= 1
                for donor in range(n_donors):
                    missing_sums[donor] += donors[sample, donor]
                    missing_squares[donor] += donors[sample, donor] ** 2
        for donor in range(n_donors):
            variation = squared_norms[donor] - missing_squares[donor] - missing_sums[donor] ** 2 / n_measured
            is_variable = variation > 1e-12 * squared_norms[donor]
            products[target, donor] = products[target, donor] ** 2 / variation if is_variable else 0.0
