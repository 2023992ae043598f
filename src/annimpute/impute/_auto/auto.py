"""The entry points of `auto`, for a matrix in memory and for the blocks of a Dask array."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from annimpute._core.arrays import Indices
from annimpute._core.missingness.model import Mechanism
from annimpute._core.options import PerSample
from annimpute.impute._auto.model import AutoOptions, MixtureEnsemble
from annimpute.impute._auto.regression import select_training_rows
from annimpute.impute._method import Estimate, Task, declare_method


def _fit_blockwise(build_task: Callable[[Indices], Task], n_genes: int, **options: Any) -> MixtureEnsemble:
    return MixtureEnsemble.fit(build_task(select_training_rows(n_genes)), n_genes, AutoOptions(**options))


@declare_method(
    "from an ensemble of Student-t mixtures over {kind}s, refined by related {kind}s",
    has_factors=True,
    fit_block_model=_fit_blockwise,
    bytes_per_cell=12,
)
def auto(
    task: Task,
    *,
    mechanism: Mechanism = "auto",
    batch: PerSample | None = None,
    transform: Literal["auto", "none", "log", "logit"] = "auto",
    centered: bool | None = None,
    draws: Annotated[int, Ge(0), Le(1000)] = 0,
) -> Estimate:
    """Impute from an ensemble of Student-t mixtures over genes, refined by the residuals of related genes.

    Accepts log ratios, log or raw intensities, and fractions. It infers the missingness mechanism, adjusts the
    values that a detection limit or absence explains, and is calibrated on held-out cells. In an AnnData it stores
    each imputed value's standard deviation in `layers["imputed_sd"]`. Its record has what was inferred
    ("missingness", "mechanism", "transform", "centered") and the expected error ("expected_rmse", "expected_nrmse").

    An AnnData backed by Dask is imputed block by block, and stays lazy.

    Parameters
    ----------
    mechanism
        `random` assumes MCAR, and `intensity` that all but batch dropouts are censored. By default it is inferred.
    batch
        A column of the samples' annotation, or a label for each sample, that names its plex or study. A gene that
        is missing in a whole batch is not treated as censored there. By default batches are inferred.
    transform
        The scale to model on. By default raw intensities are logged and fractions take logits. Imputed values
        are returned in the data's units.
    draws
        For multiple imputation: store this many random completions in `layers["imputed_draw_1"]` and so on.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.auto(adata)
    >>> errors = (adata.X - adata.layers["truth"])[adata.layers["was_missing"]]
    >>> sds = adata.layers["imputed_sd"][adata.layers["was_missing"]]
    >>> float(np.mean(abs(errors) < 1.645 * sds).round(1))
    0.9
    """
    n_genes = len(task.source)
    training_task = replace(task, source=task.source[select_training_rows(n_genes)])
    options = AutoOptions(mechanism, batch, transform, centered, draws)
    return MixtureEnsemble.fit(training_task, n_genes, options).impute_task(task)
