"""Any GEO data set or series, by its accession."""

import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.messages import format_names
from annimpute._core.options import Positive, validate_options
from annimpute._core.warnings import ExclusionWarning, FormatWarning, ignore_warnings, warn
from annimpute._pipeline.config import AnalysisConfig
from annimpute.datasets import _ncbi
from annimpute.datasets._download import DownloadError
from annimpute.datasets._store import get_cache_directory
from annimpute.io import read
from annimpute.io._annotation import to_storable_frame
from annimpute.io._geo.records import join_platform_annotation
from annimpute.io._request import MAX_GB

ACCESSION_PATTERN = re.compile(r"(?i)G(DS|SE|PL|SM)[0-9]+")


@validate_options
def geo(
    accession: str,
    *,
    platform: str | None = None,
    annotate: bool = True,
    prepared: bool = False,
    max_gb: Positive = MAX_GB,
) -> AnnData:
    """Load a data set (GDS) or series (GSE) of NCBI's Gene Expression Omnibus.

    A file is downloaded only if it is neither in the directory `ANNIMPUTE_DATA` nor in the cache.

    Parameters
    ----------
    accession
        Such as GDS4382 or GSE349.
    platform
        The platform to take from a series that has several, such as GPL570.
    annotate
        Also load the gene annotation of a series' platform, which is a separate file.
    prepared
        Take log2 if the values are not logs yet, with a floor of 1 if some are not positive; normalise by
        quantiles; and average the probes of each gene symbol.
    max_gb
        Reject a file that decompresses to more gigabytes than this.

    Returns
    -------
    adata
        Samples × probes, with the values as they were submitted.

        - `obs`: a column for each kind of subset or characteristic, such as `disease_state`.
        - `var`: the platform's annotation, with `gene_symbol` first.
        - `uns["geo"]`: the record's title, summary and other fields.
    """
    accession = str(accession).strip().upper()
    platform = platform and platform.upper()
    if not (ACCESSION_PATTERN.fullmatch(accession) and accession.startswith(("GDS", "GSE"))):
        raise ValueError(
            f"{accession!r} is not the accession of a data set or a series, such as GDS4382 or GSE349. "
            "GEO's page for a sample (GSM) or a platform (GPL) lists its series."
        )
    adata = _load_submitted_values(accession, platform, annotate or prepared, max_gb)
    if not prepared:
        return adata
    from annimpute._pipeline.plan import resolve_plan, run_plan  # It imports every imputer and test.

    floor = 1 if (np.asarray(adata.X) <= 0).any() else None
    config = AnalysisConfig(
        log2=None, log2_floor=floor, normalize="quantile", aggregate="gene_symbol", robust_aggregation=False
    )
    with ignore_warnings(ExclusionWarning):  # Many probes have no symbol.
        return run_plan(adata, resolve_plan(adata, config))[0]


def _load_submitted_values(accession: str, platform: str | None, annotate: bool, max_gb: float) -> AnnData:
    if accession.startswith("GDS"):
        return read(_ncbi.fetch_dataset_file(accession, max_gb), platform=platform, max_gb=max_gb)
    paths = _ncbi.fetch_series_files(accession, platform, max_gb)
    adata = _concat_parts([read(path, platform=platform, max_gb=max_gb) for path in paths])
    platform = adata.uns["geo"]["platform"]
    if re.match(f"{accession}_series_matrix-", paths[0].name):
        _require_all_samples(adata, accession)
    if annotate and adata.var.columns.empty and re.fullmatch("GPL[0-9]+", platform):
        try:
            _add_gene_annotation(adata, _ncbi.fetch_platform_file(platform, max_gb), max_gb)
        except (DownloadError, ValueError) as error:
            warn(FormatWarning, f"{accession} was loaded without gene annotation.", str(error))
    return adata


def _add_gene_annotation(adata: AnnData, path: Path, max_gb: float) -> None:
    try:
        join_platform_annotation(adata, read(path, max_gb=max_gb).var)
    except ValueError:
        if path.suffix != ".gz" and _ncbi.is_platform_without_table(path):
            return
        if path.parent == get_cache_directory():  # The next call then downloads it again.
            path.unlink()
        raise


def _require_all_samples(adata: AnnData, accession: str) -> None:
    expected_samples = set(adata.uns["geo"].get("sample_id", "").split())
    if missing_samples := sorted(expected_samples.difference(adata.obs_names)):
        names = format_names(missing_samples)
        raise ValueError(f"{accession} is split into numbered files, and the one with {names} is missing.")


def _concat_parts(parts: list[AnnData]) -> AnnData:
    if len(parts) == 1:
        return parts[0]
    combined = anndata.concat([AnnData(part.X, part.obs[[]], part.var) for part in parts], join="outer")
    obs = pd.concat([slots.load_annotation(part.obs).astype(object) for part in parts])
    combined.obs = to_storable_frame(obs)
    combined.uns = parts[0].uns
    return combined[:, parts[0].var_names.union(combined.var_names, sort=False)].copy()
