"""Marking values as missing, and undoing an imputation."""

import numpy as np
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.docstrings import public
from annimpute._core.options import Data
from annimpute._core.steps import StepRecord
from annimpute.pp._storage import transform_data


@public
def mark_missing(
    data: Data,
    *,
    values: float | list[float] | None = None,
    below: float | None = None,
    infinite: bool = False,
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Set the values that encode "not measured" to NaN. By default, those are the zeros.

    Parameters
    ----------
    values
        One or more sentinels, such as 0 or -999.
    below
        A detection limit. Values strictly below it become missing.
    infinite
        Mark infinities, which the log of 0 produces.

    Examples
    --------
    >>> ai.pp.mark_missing(np.array([[0, 3, -999, 8]]), values=[0, -999])
    array([[nan,  3., nan,  8.]])
    """
    matrix = slots.read_values(data, layer, allow_infinite=True)
    if values is None and below is None and not infinite:
        values = 0
    # In the matrix's own precision, so that 5.89822 equals its float32 representation.
    marked = np.isin(matrix, np.array([] if values is None else values, dtype=matrix.dtype))
    if below is not None:
        marked |= matrix < below
    if infinite:
        marked |= np.isinf(matrix)
    parameters = {"values": np.ravel([] if values is None else values), "below": below, "infinite": infinite}
    step = StepRecord("mark_missing", parameters, {"marked_count": marked.sum()})
    return transform_data(data, layer, copy, lambda array: np.where(marked, np.nan, array), step)


@public
def restore_missing(adata: AnnData, *, layer: str | None = None, copy: bool = False) -> AnnData | None:
    """Undo imputation: restore the missing values, and remove the mask, standard deviations, draws and record.

    Parameters
    ----------
    adata
        An AnnData with imputed values.
    layer
        Restore this layer instead of `X`.
    """
    container = slots.get_stored_matrix(adata, layer)
    if records.read_imputed_mask(adata, layer) is None:
        raise ValueError(
            f"There is no layers[{records.get_companion_key(records.MASK_LAYER, layer)!r}], so no imputation to undo. "
            "If it was stored with key_added, pass that name as layer=."
        )
    layers: dict[str | None, object] = dict.fromkeys(records.find_companions(adata.layers, layer).values())
    layers[layer] = slots.wrap_like(container, records.read_measured(adata, layer))
    uns = records.make_entry_update(adata, records.IMPUTE_KEY, layer, None)
    return slots.write_slots(adata, copy=copy, layers=layers, uns=uns)
