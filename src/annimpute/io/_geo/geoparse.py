"""The conversion of GEOparse's objects to AnnData."""

from typing import Any

import pandas as pd
from anndata import AnnData

from annimpute._core.options import validate_options
from annimpute.io._annotation import build_anndata, build_annotation
from annimpute.io._geo import records


@validate_options
def from_geoparse(record: Any, *, platform: str | None = None) -> AnnData:
    """Convert a GDS or GSE object of GEOparse.

    GEOparse has already turned a probe such as 007 into 7, and NA into a blank. `ai.read` on the file
    keeps them.

    Parameters
    ----------
    record
        What `GEOparse.get_GEO` returned.
    platform
        The platform to take from a series that has several.

    Returns
    -------
    adata
        Samples × genes, annotated as by `ai.datasets.geo`.
    """
    from GEOparse import GDS, GSE

    if not isinstance(record, GDS | GSE):
        raise TypeError(f"record must be a GDS or GSE object of GEOparse, not {type(record).__name__}.")
    if record.table.empty if isinstance(record, GDS) else not record.gsms:
        raise ValueError(
            "record is empty. GEOparse returns an empty object for a series matrix, an old SOFT file "
            "or a failed download. Read the file with ai.read."
        )
    if isinstance(record, GSE):
        return _convert_series(record, platform)
    records.select_platform(record.name, record.metadata.get("platform", ()), platform)
    values = record.table.filter(regex=r"^GSM\d+$")
    var = _convert_annotation(record.table.drop(columns=values.columns))
    adata = build_anndata(values.to_numpy(float, copy=True).T, build_annotation(values.columns), var)
    subsets = [subset.metadata for subset in record.subsets.values()]
    descriptions = record.columns["description"].to_dict()
    return records.annotate_dataset(adata, record.name, record.metadata, subsets, descriptions)


def _convert_series(series: Any, platform: str | None) -> AnnData:
    values = {
        name: pd.Series(sample.table["VALUE"].to_numpy(float), index=sample.table.iloc[:, 0].astype(str))
        for name, sample in series.gsms.items()
        if "VALUE" in sample.table
    }
    samples = {name: sample.metadata for name, sample in series.gsms.items()}
    adata, platform = records.build_series(series.name, series.metadata, samples, values, platform)
    if platform in series.gpls and not series.gpls[platform].table.empty:
        var = _convert_annotation(series.gpls[platform].table)
        records.join_platform_annotation(adata, records.add_gene_symbols(var))
    return adata


def _convert_annotation(table: pd.DataFrame) -> pd.DataFrame:
    return build_annotation(table.iloc[:, 0], table.iloc[:, 1:].items(), table.columns[0])
