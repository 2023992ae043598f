"""Convert AnnData to and from R's containers."""

from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from annimpute._bridge import session
from annimpute._bridge.wire import RObjectHandle
from annimpute._core.docstrings import public
from annimpute._core.messages import format_names
from annimpute.r._components import X_NAME_KEY, build_anndata, extract_components


@public
def to_r(
    data: Any,
    *,
    kind: Literal["SummarizedExperiment", "ExpressionSet", "matrix"] = "SummarizedExperiment",
    layer: str | None = None,
) -> Any:
    """Convert `data` to an R object with genes in rows and NA for missing values.

    Parameters
    ----------
    kind
        The class of the result. The two containers get the layers as further assays, `obs` and `var` as
        their annotation, with categories as factors, and `uns` as their metadata or notes.
    layer
        Make this layer the matrix, or the first assay, instead of `X`.

    Returns
    -------
    object
        An rpy2 object, for `rpy2.robjects.globalenv` or any R function.

    Examples
    --------
    >>> tuple(ai.r.to_r(ai.datasets.example(), kind="matrix").dim)
    (1000, 24)
    """
    components = extract_components(data, layer, values_only=kind == "matrix")
    if kind == "ExpressionSet":
        for names in map(pd.Index, (components["geneNames"], components["sampleNames"])):
            if len(duplicates := names[names.duplicated()]):
                raise ValueError(
                    f"An ExpressionSet needs unique names, but these are duplicated: {format_names(duplicates)}. "
                    "Call var_names_make_unique or obs_names_make_unique, or pass kind='SummarizedExperiment'."
                )
        if "exprs" in list(components["assays"])[1:]:
            raise ValueError("An ExpressionSet reserves 'exprs'. Pass layer='exprs', or rename that layer.")
    container = session.call_r("buildContainerHandle", components, kind)
    from rpy2.robjects import default_converter

    return default_converter.rpy2py(container)


def from_r(value: Any) -> AnnData:
    """Convert an R matrix, data frame, ExpressionSet or SummarizedExperiment to an AnnData.

    Parameters
    ----------
    value
        An rpy2 object, with genes in rows.

    Returns
    -------
    adata
        Samples × genes, with NaN for NA. The first assay is `X` and the others are layers. Factors become
        categories, dates and lists become text, and the metadata or notes go to `uns`.

    Examples
    --------
    >>> ai.r.from_r(ai.r.to_r(ai.datasets.example())).obs["group"].cat.categories.tolist()
    ['control', 'case']
    """
    if not isinstance(value, session.start_r().Sexp):
        raise TypeError(f"value must be an rpy2 object, not {type(value).__name__}.")
    components = session.call_r("extractAllComponents", RObjectHandle(value))
    adata = build_anndata(components)
    if components["mainAssay"] != "X":
        adata.uns[X_NAME_KEY] = components["mainAssay"]
    return adata
