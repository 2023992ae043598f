"""Convert between AnnData and the components of an R container, which `containers.R` defines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.warnings import allow_duplicate_names

type RContainer = dict[str, Any]

# The key of `uns` for the name of the assay that became X. zellkonverter uses the same key.
X_NAME_KEY = "X_name"


def extract_components(
    data: Any, layer: str | None = None, *, x_name: str = "X", values_only: bool = False
) -> RContainer:
    """`x_name` is the assay name for X, unless `uns` records one."""
    assays: dict[str, Any] = {"X": slots.read_values(data, layer, allow_infinite=True)}
    sample_names, gene_names = ([str(name) for name in names] for names in slots.get_axis_names(data))
    obs, var = pd.DataFrame(index=sample_names), pd.DataFrame(index=gene_names)
    uns: dict[str, Any] = {}
    if isinstance(data, AnnData) and not values_only:
        obs, var = slots.load_annotation(data.obs), slots.load_annotation(data.var)
        uns = dict(data.uns)
        layers = {name: values for name, values in data.layers.items() if name is not None}
        x_name = str(uns.pop(X_NAME_KEY, x_name))
        while x_name in layers:
            x_name += "_"
        x_assay = {} if data.X is None else {x_name: slots.get_stored_matrix(data)}
        assays = {layer or x_name: assays["X"], **x_assay, **layers}
        if layer is not None:
            assays, uns = records.promote_assay(assays, uns, layer, x_name)
        uns = _tag_impute_record(uns, layer or x_name)
    return {
        "assays": {name: values.T for name, values in assays.items()},
        "geneNames": gene_names,
        "sampleNames": sample_names,
        "geneData": var.reset_index(drop=True),
        "sampleData": obs.reset_index(drop=True),
        "metadata": uns,
    }


def get_updates(adata: AnnData, components: RContainer, layer: str | None) -> dict[str, Any]:
    """Return the assays and records that R must update after `layer` has changed. None removes an assay."""
    assays = {layer or components["mainAssay"]: slots.get_stored_matrix(adata, layer).T}
    if components["supportsAssays"]:
        assays |= dict.fromkeys(filter(records.is_companion, components["assays"]))
        companions = [name for name in adata.layers if name and records.is_companion(name)]
        assays |= {name: slots.get_stored_matrix(adata, name).T for name in companions}
    uns = _tag_impute_record(dict(adata.uns), components["mainAssay"])
    record_keys = (records.IMPUTE_KEY, records.SCALE_KEY, records.PREPARATION_KEY)
    return {"assays": assays, "records": {key: uns[key] for key in record_keys if key in uns}}


def _tag_impute_record(uns: dict[str, Any], assay: str) -> dict[str, Any]:
    """Store `assay` in the record of X, so that the mask stays with that assay if the assays are reordered."""
    if isinstance(entries := uns.get(records.IMPUTE_KEY), Mapping) and "X" in entries:
        return uns | {records.IMPUTE_KEY: {**entries, "X": {**entries["X"], "assay": assay}}}
    return uns


def build_anndata(components: RContainer) -> AnnData:
    def build_annotation(names_key: str, table_key: str) -> pd.DataFrame:
        index = pd.Series(components[names_key], dtype=object).fillna("NA").tolist()
        return components[table_key].set_axis(index) if table_key in components else pd.DataFrame(index=index)

    x_name = components["mainAssay"]
    assays, uns = records.promote_assay(components["assays"], components["metadata"] or {}, x_name, x_name)
    # R sends NULL for each assay that the operation does not need.
    layers = {name: values.T for name, values in assays.items() if values is not None}
    values = layers.pop(x_name, None)
    if values is not None and values.dtype.kind == "i":
        values = values.astype(np.float64)  # A matrix with NA arrives as float64, so the dtype is consistent.
    with allow_duplicate_names():
        obs, var = build_annotation("sampleNames", "sampleData"), build_annotation("geneNames", "geneData")
        return AnnData(values, obs=obs, var=var, layers=layers, uns=uns)


def isolate_assay(components: RContainer) -> AnnData:
    """Build an AnnData with the selected assay as X, and only that assay's companions as layers."""
    if (layer := components["layer"]) is None:
        return build_anndata(components)
    metadata = components["metadata"] or {}
    assays, uns = records.promote_assay(components["assays"], metadata, layer, components["mainAssay"])
    assays = {name: assays[name] for name in (layer, *records.find_companions(assays, None))}
    for key in uns.keys() & {records.IMPUTE_KEY, records.SCALE_KEY}:
        uns[key] = {"X": uns[key]["X"] | {"assay": layer}} if "X" in uns[key] else {}
    return build_anndata(components | {"assays": assays, "mainAssay": layer, "metadata": uns})
