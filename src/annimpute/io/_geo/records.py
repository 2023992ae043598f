"""The conversion of GEO's records to AnnData: sample annotation, gene symbols and metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records
from annimpute._core.messages import format_count, format_names
from annimpute._core.scale import Scale
from annimpute._core.warnings import FormatWarning, warn
from annimpute._inference.scale import infer_scale
from annimpute.io._annotation import (
    build_anndata,
    build_annotation,
    parse_annotation_column,
    to_storable_frame,
)

type Opener = Callable[[], TextIO]
type Metadata = Mapping[str, Sequence[str]]
type FieldsBySample = dict[str, dict[str, list[str]]]

_SYMBOL_COLUMNS = ["gene_symbol", "symbol", "gene_sym", "genesymbol", "ilmn_gene"]
_FALLBACK_SYMBOL_COLUMNS = ["gene_assignment", "identifier"]  # These hold more than symbols.
_NON_SYMBOL = r"[A-Z]{1,2}_?\d{5,}(\.\d+)?|[A-Z][a-z]\.\d+|--.*|AFFX.*|(?i:control|empty|blank)|.*[ :].*"
_SIGN_SUFFIXES = {"+": "_pos", "-": "_neg", "#": "_number", "%": "_percent"}
_LOG_BASES = {"log2 ratio": 2.0, "log10 ratio": 10.0, "log e ratio": np.e}


def _normalize_key(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def get_first_value(metadata: Metadata, key: str) -> str:
    return next(iter(metadata.get(key, ())), "")


def _build_uns(accession: str, metadata: Metadata) -> dict[str, Any]:
    fields = {name: "\n".join(values) for key, values in metadata.items() if (name := _normalize_key(key))}
    return fields | {"accession": accession}


def validate_row_count(accession: str, n_rows: int, expected_count: str) -> None:
    if expected_count.isdigit() and n_rows < int(expected_count):
        rows = format_count(int(expected_count), "row")
        raise ValueError(f"{accession} is incomplete: its table has {n_rows:,} of {rows}. Download it again.")


def build_truncation_error(accession: str) -> ValueError:
    return ValueError(f"{accession} is truncated before the end of its table. Download it again.")


def build_empty_table_error(accession: str, metadata: Metadata) -> ValueError:
    files = [url.rsplit("/", 1)[-1] for url in metadata.get("supplementary_file", ())]
    hint = "Look for supplementary files"
    if files:
        hint = f"Its values are in its supplementary files ({format_names(files)})"
    return ValueError(
        f"{accession} has an empty table, which is typical of sequencing studies. {hint}: download one from "
        f"https://www.ncbi.nlm.nih.gov/geo/query/acc.cgi?acc={accession} and read that. For human and mouse "
        f"RNA-seq, NCBI also generates a count matrix, named like {accession}_raw_counts_GRCh38.p13_NCBI.tsv.gz: "
        f"see https://www.ncbi.nlm.nih.gov/geo/download/?acc={accession}."
    )


def select_platform(accession: str, choices: Iterable[str], platform: str | None) -> str:
    choices = list(dict.fromkeys(choices))
    names = format_names(choices, 50)
    if platform is None and len(choices) > 1:
        hint = f"Choose one, as in platform={choices[0]!r}."
        raise ValueError(f"{accession} has samples on {len(choices)} platforms: {names}. {hint}")
    if platform is not None and platform.upper() not in choices:
        raise ValueError(f"{accession} has no samples on {platform} here, only on {names}.")
    return platform.upper() if platform else next(iter(choices), "")


def annotate_dataset(
    adata: AnnData, accession: str, metadata: Metadata, subsets: list[Metadata], columns: Mapping[str, str]
) -> AnnData:
    """Add a GDS record's annotation to its table. `columns` maps column names to descriptions."""
    expected_count = get_first_value(metadata, "feature_count") or get_first_value(metadata, "maximum_probes")
    validate_row_count(accession, adata.n_vars, expected_count)
    fields: FieldsBySample = {sample: defaultdict(list) for sample in adata.obs_names}
    for sample in fields:
        description = columns.get(sample, "").removeprefix(f"Value for {sample}:")
        title, _, source = description.partition("; src:")
        fields[sample].update(title=[title.strip()], source_name=[source.strip()])
    for subset in subsets:
        key = _normalize_key(get_first_value(subset, "type"))
        for sample in map(str.strip, ",".join(subset.get("sample_id", ())).split(",")):
            if sample not in fields:
                raise ValueError(f"{accession} is incomplete: its table lacks {sample}. Download it again.")
            fields[sample][key].append(get_first_value(subset, "description"))
    adata.obs = _build_obs(fields)
    adata.var = add_gene_symbols(adata.var)
    adata.uns["geo"] = _build_uns(accession, metadata)
    # value_type is often wrong, so only a log ratio is used, and only if the values look logged.
    values = np.asarray(adata.X)
    base = _LOG_BASES.get(get_first_value(metadata, "value_type"))
    if base and (scale := infer_scale(values)).logged:
        adata.uns.update(records.make_scale_update(adata, None, Scale(scale.kind, base=base), values))
    return adata


def annotate_series(
    adata: AnnData, accession: str, metadata: Metadata, samples: Mapping[str, Metadata], platform: str
) -> AnnData:
    """Add a GSE record's annotation. Protocols and contacts that all samples share go to `uns`."""
    fields = _disambiguate_signed_keys(
        {name: _parse_characteristics(samples[name]) for name in adata.obs_names}
    )
    shared = {
        key: values
        for key, values in samples[adata.obs_names[0]].items()
        if not key.startswith(("title", "source_name", "characteristics"))
        and all(samples[name].get(key) == values for name in fields)
    }
    for name, row in fields.items():
        for key, values in samples[name].items():
            if key not in shared and not key.startswith(("characteristics", "geo_accession")):
                column = _normalize_key(key.removesuffix("_ch1"))
                row[f"sample_{column}" if column in row else column] = list(values)
    adata.obs = _build_obs(fields)
    shared_metadata = {f"sample_{key}": values for key, values in shared.items()}
    adata.uns["geo"] = _build_uns(accession, {**shared_metadata, **metadata, "platform": [platform]})
    return adata


def _parse_characteristics(metadata: Metadata) -> dict[str, list[str]]:
    """Group a sample's "name: content" entries by name, because their order differs between samples."""
    fields = defaultdict(list)
    for key, values in metadata.items():
        for value in values if key.startswith("characteristics") else ():
            name, colon, content = value.partition(":")
            sign = name.strip()[-1] if colon and name.strip().endswith(tuple(_SIGN_SUFFIXES)) else ""
            name = _normalize_key(name)
            if not (colon and name):
                name, content = "characteristics", value
            channel = "_ch2" if key.endswith("ch2") else ""
            if content.strip():
                fields[name + channel + sign].append(content.strip())
    return fields


def _disambiguate_signed_keys(fields: FieldsBySample) -> FieldsBySample:
    """Replace a trailing sign with a word if it alone distinguishes two keys (cd4+, cd4-), or else drop it."""
    stems = {key: key.rstrip("".join(_SIGN_SUFFIXES)) for row in fields.values() for key in row}
    stem_counts = Counter(stems.values())
    new_keys = {
        key: stem + _SIGN_SUFFIXES.get(key.removeprefix(stem), "") if stem_counts[stem] > 1 else stem
        for key, stem in stems.items()
    }
    return {name: {new_keys[key]: values for key, values in row.items()} for name, row in fields.items()}


def _build_obs(fields: FieldsBySample) -> pd.DataFrame:
    keys = dict.fromkeys(key for row in fields.values() for key in row)
    columns = []
    for key in sorted(keys, key=lambda key: key != "title"):
        cells = ["; ".join(filter(None, row.get(key, ()))) for row in fields.values()]
        columns.append((key, cells if key == "title" else parse_annotation_column(cells)))
    return build_annotation(fields, columns)


def build_series(
    accession: str,
    metadata: Metadata,
    samples: Mapping[str, Metadata],
    values: Mapping[str, pd.Series],
    platform: str | None,
) -> tuple[AnnData, str]:
    """Align the samples' `values` by probe. Return the series and the selected platform."""
    sample_platforms = {name: get_first_value(sample, "platform_id") for name, sample in samples.items()}
    choices = filter(None, [*metadata.get("platform_id", ()), *sample_platforms.values()])
    platform = select_platform(accession, choices, platform)
    selected = [name for name in samples if sample_platforms[name] in (platform, "")]
    row_counts = {name: get_first_value(samples[name], "data_row_count") for name in selected}
    missing_samples = [name for name in metadata.get("sample_id", ()) if name not in samples]
    missing_samples += [name for name in selected if name not in values and row_counts[name] != "0"]
    if missing_samples or not samples:
        names = format_names(missing_samples)
        raise ValueError(f"{accession} is incomplete: it lacks samples ({names}). Download it again.")
    if not any(name in values for name in selected):
        raise build_empty_table_error(accession, metadata)
    empty_column = pd.Series(dtype=float, index=pd.Index([], dtype="str"))
    columns = {name: values.get(name, empty_column) for name in selected}
    for name, column in columns.items():
        validate_row_count(name, len(column), row_counts[name])
        if len(duplicates := column.index[column.index.duplicated()]):
            raise ValueError(f"{name} has several values for {format_names(duplicates)}.")
    table = pd.concat(columns, axis=1, sort=False)
    var = build_annotation(table.index, index_name="ID_REF")
    adata = build_anndata(table.to_numpy(float, copy=True).T, build_annotation(selected), var)
    return annotate_series(adata, accession, metadata, samples, platform), platform


def build_platform(accession: str, metadata: Metadata, var: pd.DataFrame) -> AnnData:
    uns = {"geo": _build_uns(accession, metadata)}
    return build_anndata(np.empty((0, len(var))), build_annotation([]), add_gene_symbols(var), uns=uns)


def join_platform_annotation(adata: AnnData, platform: pd.DataFrame) -> None:
    """Match probes exactly or else case-insensitively, because a series and its platform can differ in case."""
    probes = adata.var_names
    if not probes.isin(platform.index).all():
        platform_probes = set(platform.index)
        by_lower = {name.lower(): name for name in platform.index}
        probes = pd.Index(
            [name if name in platform_probes else by_lower.get(name.lower(), name) for name in probes]
        )
    if len(unknown := probes[~probes.isin(platform.index)]):
        count = format_count(len(unknown), "probe")
        warn(FormatWarning, f"The platform's annotation lacks {count}: {format_names(unknown)}.")
    var = platform[~platform.index.duplicated()].reindex(probes)
    adata.var = to_storable_frame(var.set_axis(adata.var_names))


def add_gene_symbols(var: pd.DataFrame) -> pd.DataFrame:
    """Copy the symbol column, whose name differs by platform, to a first column `gene_symbol`."""
    columns = {_normalize_key(name): name for name in var.columns}
    source = next((name for name in _SYMBOL_COLUMNS + _FALLBACK_SYMBOL_COLUMNS if name in columns), None)
    if source is None or "gene_symbol" in var:
        return var
    symbols = var[columns[source]].astype(object)
    if source == "gene_assignment":  # Affymetrix writes "accession // symbol // title // ...".
        symbols = symbols.str.split("//").str[1].str.strip()
    if source == "identifier":  # For a probe with no gene, GEO writes an accession or the probe's ID.
        symbols = symbols.mask(symbols.astype(str).str.fullmatch(_NON_SYMBOL) | (symbols == var.index))
    return build_annotation(var.index, [("gene_symbol", symbols), *var.items()], var.index.name or "")
