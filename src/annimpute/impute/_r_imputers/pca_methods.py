"""Bioconductor's pcaMethods package."""

from typing import Any, Literal, NamedTuple

import numpy as np

from annimpute._core.arrays import Floats, Indices
from annimpute._core.centering import Centering
from annimpute._core.citations import STACKLIES
from annimpute._core.limits import require_memory
from annimpute._core.messages import format_imputer_call, format_option
from annimpute._core.options import Count, Positive
from annimpute._core.warnings import FallbackWarning, ignore_warnings, warn
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._r_imputers.calling import BYTES_PER_CELL, impute_in_r

type PcaMethod = Literal["bpca", "ppca", "svdImpute", "nipals", "llsImpute"]

LLS_DONORS = 300


class _PcaSettings(NamedTuple):
    """The default settings for one of the methods of R's `pca`."""

    components_per_sample: float
    cases: str
    max_steps_argument: str = "maxSteps"


_PCA_SETTINGS = {
    "bpca": _PcaSettings(1.0, "genes"),
    "ppca": _PcaSettings(0.2, "genes", "maxIterations"),
    "nipals": _PcaSettings(0.2, "samples"),
    "svdImpute": _PcaSettings(0.1, "samples"),
}


@declare_method(
    "with Bioconductor's pcaMethods package", STACKLIES, bytes_per_cell=BYTES_PER_CELL, r_package="pcaMethods"
)
def pca_methods(
    task: Task,
    *,
    method: PcaMethod = "bpca",
    n_pcs: Count | None = None,
    k: Count | None = None,
    all_variables: bool | None = None,
    cases: Literal["genes", "samples"] | None = None,
    center: bool | None = None,
    scale: Literal["none", "pareto", "vector", "uv"] | None = None,
    max_steps: Count | None = None,
    threshold: Positive | None = None,
) -> Estimate:
    """Impute missing values with a method from Bioconductor's pcaMethods package.

    The defaults are the settings with which each method is accurate, not the package's 2 components and 10
    donors. The settings that R received are recorded under `"r_options"`.

    Parameters
    ----------
    method
        The method, by its name in R.
    n_pcs
        The number of components. By default samples − 1 for bpca, a fifth of the samples for ppca and
        nipals, and a tenth for svdImpute, but always below the matrix's rank.
    k
        For llsImpute: the number of donor genes. By default 300. If there are fewer, all are used.
    all_variables
        For llsImpute: let genes with missing values be donors too. By default only if there are fewer than two
        complete genes for each sample.
    cases
        What the rows of R's matrix are. By default genes for bpca and ppca, and samples for svdImpute and
        nipals.
    center
        Subtract the mean of each of R's columns. By default yes, except for llsImpute.
    scale
        How to scale R's columns. By default not at all.
    max_steps
        The maximum number of iterations. By default the package's.
    threshold
        The change below which iteration stops. By default the package's.

    Examples
    --------
    >>> adata = ai.datasets.example(n_genes=200)
    >>> ai.r.pca_methods(adata, method="ppca")
    >>> adata.uns["impute"]["X"]["r_options"]
    {'nPcs': 5}
    """
    settings = _PCA_SETTINGS.get(method)
    pca_options: dict[str, Any] = {"n_pcs": n_pcs, "cases": cases, "scale": scale, "threshold": threshold}
    unsupported = {"k": k, "all_variables": all_variables} if settings else pca_options
    if names := [name for name, value in unsupported.items() if value is not None]:
        raise ValueError(f"{method} does not use {' or '.join(names)}. Omit it, or choose another method.")
    if Centering.from_values(task.values):
        summary = f"The genes are centred, so pcaMethods' {method} shrinks the imputed values toward 0."
        warn(FallbackWarning, summary, "annimpute's own methods correct for centring.")
    max_steps_argument = settings.max_steps_argument if settings else "maxSteps"
    arguments = {"center": center, "scale": scale, "threshold": threshold, max_steps_argument: max_steps}
    options = {name: value for name, value in arguments.items() if value is not None}
    nonconstant = np.flatnonzero(np.nanmax(task.values, axis=1) > np.nanmin(task.values, axis=1))
    if not settings:
        return _impute_lls(task, nonconstant, k or LLS_DONORS, all_variables, options)
    genes_in_columns = (cases or settings.cases) == "samples"
    if genes_in_columns and settings.cases == "genes":  # These methods store a covariance between columns.
        _require_gene_pair_memory(method, len(task.values), f"Use {format_option('cases', 'genes')}.")
    genes = np.arange(len(task.values) if len(nonconstant) else 0)
    options["nPcs"] = n_pcs or get_default_n_pcs(method, task.values)
    return impute_in_r(task, method, genes, options, genes_in_columns)


def get_default_n_pcs(method: str, values: Floats) -> int:
    """The result is below the rank of `values` (genes × samples), because pcaMethods needs residual variance."""
    n_pcs = round(_PCA_SETTINGS[method].components_per_sample * values.shape[1])
    rank = int(np.linalg.matrix_rank(np.nan_to_num(values - np.nanmean(values, axis=0))))
    return max(1, min(max(2, n_pcs), rank - 1))


def _impute_lls(task: Task, genes: Indices, k: int, all_variables: bool | None, options: Any) -> Estimate:
    """`genes` must not be constant: an undefined correlation makes llsImpute fail or select the wrong donors."""
    is_complete = task.measured_mask[genes].all(axis=1)
    if all_variables is None:
        all_variables = bool(is_complete.sum() < 2 * task.measured_mask.shape[1])
    if all_variables:
        hint = f"Use {format_imputer_call('lls')}."
        _require_gene_pair_memory("llsImpute with all_variables", len(genes), hint)
    elif not is_complete.any():
        option = format_option("all_variables", True)
        raise ValueError(f"No gene is complete, so llsImpute has no donors. Pass {option}.")
    n_donors = len(genes) - 1 if all_variables else int(is_complete.sum())
    options |= {"k": min(k, n_donors), "allVariables": all_variables}
    # With allVariables, llsImpute finds the right donors only for genes in the leading columns.
    genes = genes[np.argsort(is_complete, kind="stable")]
    # R recommends allVariables even when there are enough complete genes.
    with ignore_warnings(library_message="Less than 50% of the genes are complete"):
        return impute_in_r(task, "llsImpute", genes, options, genes_in_columns=True)


def _require_gene_pair_memory(job: str, n_genes: int, hint: str) -> None:
    require_memory(24.0 * n_genes**2, f"{job} on {n_genes:,} genes", hint)
