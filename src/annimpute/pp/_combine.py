"""Combining several studies or platforms into one AnnData."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.docstrings import public
from annimpute._core.messages import format_names
from annimpute._core.scale import Scale
from annimpute._core.steps import StepRecord, make_step_update
from annimpute._inference.scale import resolve_scale
from annimpute.io._annotation import to_storable_frame


@public
def combine(
    parts: Mapping[Any, Any] | Sequence[Any], *, shared_only: bool = False, key_added: str = "batch"
) -> AnnData:
    """Stack the samples of several matrices, matching genes by name. A gene that a part lacks is missing there.

    Masks, standard deviations and draws are kept, and so are the layers that all parts have.

    Parameters
    ----------
    parts
        AnnData objects or DataFrames on one scale: a list, or a dict keyed by name.
    shared_only
        Keep only the genes that every part has.
    key_added
        The `obs` column that names each sample's part. Sample names that repeat get it as a suffix.

    Examples
    --------
    >>> first, second = ai.datasets.example()[:6, :30], ai.datasets.example()[6:, 20:40]
    >>> ai.pp.combine({"a": first, "b": second}).shape
    (24, 40)
    """
    items = parts.items() if isinstance(parts, Mapping) else enumerate(parts, 1)
    if isinstance(parts, AnnData | pd.DataFrame) or len(parts) < 2:
        raise ValueError("parts must be a list or a dict of at least two matrices.")
    named_parts = {str(name): _validate_part(str(name), part, key_added) for name, part in items}
    scale, adatas = _resolve_common_scale(named_parts), list(named_parts.values())
    var = pd.concat([part.var for part in adatas]).groupby(level=0, sort=False)
    part_counts = var.size()
    if part_counts.max() < 2 or (shared_only and part_counts.max() < len(adatas)):
        raise ValueError(
            "The parts have no gene name in common. Name all by symbol first, with ai.pp.aggregate."
        )
    genes = var.first()[part_counts >= (len(adatas) if shared_only else 1)]

    obs = pd.concat([part.obs for part in adatas])
    part_labels = np.repeat(list(named_parts), [part.n_obs for part in adatas])
    obs[key_added] = pd.Categorical(part_labels, list(named_parts))
    if obs.index.has_duplicates:
        obs.index = obs.index + "_" + np.asarray(obs[key_added])

    def stack_aligned(matrices: list[Any], fill_value: Any = np.nan) -> Any:
        aligned = []
        for matrix, part in zip(matrices, adatas, strict=True):
            indexer = part.var_names.get_indexer(genes.index)
            aligned.append(np.where(indexer < 0, fill_value, matrix[:, indexer]))
        return np.vstack(aligned)

    values = [slots.read_values(part) for part in adatas]
    companion_sets = [records.read_companions(part, None) for part in adatas]
    shared_layers = set.intersection(*(set(filter(None, part.layers)) for part in adatas))
    layers = {
        name: stack_aligned([slots.read_values(part, name) for part in adatas])
        for name in sorted(shared_layers)
    }
    for name in dict.fromkeys(name for companions in companion_sets for name in companions):
        fill_value = {records.MASK_LAYER: False, records.SD_LAYER: 0}.get(name, np.nan)
        is_draw = name.startswith(records.DRAW_PREFIX)
        arrays = []
        for companions, array in zip(companion_sets, values, strict=True):
            default = array if is_draw else np.full_like(array, fill_value, type(fill_value))
            arrays.append(companions.get(name, default))
        layers[name] = stack_aligned(arrays, fill_value)
    combined = stack_aligned(values)
    result = AnnData(combined, to_storable_frame(obs), to_storable_frame(genes), layers=layers)
    result.uns.update(records.make_scale_update(result, None, scale, combined))
    result.uns.update(make_step_update(result, StepRecord("combine", outcome={"part_count": len(adatas)})))
    return result


def _validate_part(name: str, part: Any, key: str) -> AnnData:
    if isinstance(part, pd.DataFrame):
        part = AnnData(part.rename(index=str, columns=str))
    if not isinstance(part, AnnData):
        raise TypeError(f"Part {name} has no gene names. Pass an AnnData or a DataFrame.")
    if part.var_names.has_duplicates:
        repeated = format_names(part.var_names[part.var_names.duplicated()].unique())
        raise ValueError(
            f"In part {name}, the names {repeated} repeat. Aggregate them first, with ai.pp.aggregate."
        )
    if key in part.obs:
        raise ValueError(f"Part {name} has an obs column {key!r} already. Choose another key_added.")
    return part


def _resolve_common_scale(parts: dict[str, AnnData]) -> Scale:
    scales = {name: resolve_scale(part, None, slots.read_values(part)) for name, part in parts.items()}
    if len({(scale.kind, scale.base) for scale in scales.values()}) > 1:
        kinds = ", ".join(
            f"{name} is {scale.kind}{f' to base {scale.base:.3g}' if scale.logged else ''}"
            for name, scale in scales.items()
        )
        raise ValueError(
            f"The parts are on different scales: {kinds}. Convert them to one, as with ai.pp.log2."
        )
    return next(iter(scales.values()))
