"""Ranking genes by how well they separate classes of samples."""

import inspect
from collections.abc import Callable
from typing import Any

import pandas as pd
from anndata import AnnData

from annimpute._core.docstrings import complete_docstring, get_parameter_descriptions
from annimpute._core.options import Jobs, PerSample, Seed, get_options, validate_options
from annimpute._differential import storage
from annimpute._differential.config import Alternative, DesignConfig, Label, TestConfig, TestMethodName
from annimpute._differential.registry import TEST_METHODS
from annimpute._differential.runner import run_test


def _add_method_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Replace `**options` in the signature and the docstring with the options that the test methods declare."""
    parameters, descriptions = dict[str, inspect.Parameter](), dict[str, str]()
    for method in TEST_METHODS.values():
        parameters |= get_options(method.function)
        descriptions |= get_parameter_descriptions(method.function)
    for option, description in descriptions.items():
        owners = [
            f"`{name}`" for name, method in TEST_METHODS.items() if option in get_options(method.function)
        ]
        descriptions[option] = f"{description}\nOnly for {' and '.join(owners)}."
    signature = inspect.signature(function)
    *shared, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*shared, *parameters.values()])
    complete_docstring(function, descriptions)
    return function


@validate_options
@_add_method_options
def rank_genes(
    data: Any,
    groupby: PerSample,
    *,
    method: TestMethodName = "auto",
    reference: Label | None = None,
    paired: PerSample | None = None,
    covariates: str | list[str] | dict[str, Any] | pd.DataFrame | None = None,
    batch: PerSample | None = None,
    contrasts: str | list[str] | None = None,
    alternative: Alternative = "two-sided",
    use_imputed: bool = False,
    logged: bool | None = None,
    layer: str | None = None,
    key_added: str = "rank_genes",
    copy: bool = False,
    rng: Seed = 0,
    n_jobs: Jobs = None,
    **options: Any,
) -> AnnData | pd.DataFrame | None:
    """Find the genes that differ between classes of samples, and rank them.

    Imputed values are not tested, so that imputation cannot create a discovery. Raw intensities are tested on logs. The
    linear models accept an AnnData backed by Dask, block by block.

    Parameters
    ----------
    groupby
        An `obs` column, or a class for each sample. The linear models test numbers with over two distinct values
        as a trend, and accept a formula over `obs`, such as `"~ genotype * treatment"`.
    method
        `moderated_t` is a linear model with empirical-Bayes variances, as in limma. `auto` also includes the
        likelihood of the missingness pattern, and gives noisy samples less weight. `wilcoxon` is the rank-sum test,
        which needs many samples. `wrst_ga` then reorders its best genes with the genetic algorithm of Saha et al.
        2016 (doi:10.1155/2016/6134736), which adds no evidence.
    reference
        The class that each other class is compared with, or `rest`. With two classes, the default is the one
        with a name such as control, or else the first. With more classes, it is `rest`.
    paired
        An `obs` column, or a value for each sample, that names its subject, for pairs or repeated measures.
    covariates
        `obs` columns to adjust for, numeric or categorical, or a table with a row for each sample.
    batch
        An `obs` column, or a label for each sample, that names its plex or study. It is adjusted for, and a gene
        that a whole batch lacks is not assumed to be low there.
    contrasts
        With a formula: the sums of coefficients to test, such as `"group[b] - group[a]"`. By default each one.
    alternative
        Look for any difference, or only for genes that are higher, or lower, than in the reference.
    use_imputed
        Test imputed values as if they were measured. The p-values are then not valid, unless there are draws,
        which the linear models pool by Rubin's rules.
    logged
        Whether the values are logarithms. By default this is inferred.
    key_added
        The name of the result in `uns`, and the prefix of its columns in `var`.

    Returns
    -------
    result
        For an array or a DataFrame, the table that `ai.get.ranked_genes` describes. For an AnnData, None
        (a new one with `copy=True`), and it sets `uns["rank_genes"]`, in scanpy's layout, and the `var`
        columns `rank_genes_rank`, `_group`, `_p_value`, `_p_adjusted` and `_effect`.

    Examples
    --------
    >>> adata = ai.datasets.example(n_samples=6)
    >>> ai.tl.rank_genes(adata, "group")
    >>> bool(adata.var["differential"][adata.var["rank_genes_rank"] <= 5].all())
    True
    """
    storage.validate_key(data, key_added)
    design = DesignConfig(groupby, reference, paired, covariates, batch, contrasts)
    config = TestConfig(
        method=method,
        options=options,
        alternative=alternative,
        use_imputed=use_imputed,
        logged=logged,
        layer=layer,
        rng=rng,
        n_jobs=n_jobs,
    )
    result = run_test(data, design, config)
    if isinstance(data, AnnData):
        return storage.store_result(data, key_added, result, copy)
    table = pd.concat(result.tables.values(), ignore_index=True)
    table.attrs["comparison"] = result.params["comparison"]
    return table
