"""The kind of feature that a matrix has in its columns."""

from anndata import AnnData

from annimpute._core.arrays import subsample_indices
from annimpute._core.features import FeatureKind
from annimpute._core.read_record import get_read_record

_UNIPROT_PATTERN = r"(?:^|\|)(?:[OPQ]\d[A-Z\d]{3}\d|A0A[A-Z\d]{7})(?:$|[-|;_])"
_PROBE_PATTERN = r"cg\d{8}.*|.*_at|ILMN_\d+"
_NAMES_TO_INSPECT = 200


def infer_feature_kind(adata: AnnData) -> FeatureKind:
    """From the reader's record or, without one, from the annotation and the majority of the names."""
    if (record := get_read_record(adata)) and record.features:
        return record.features
    names = adata.var_names[subsample_indices(adata.n_vars, _NAMES_TO_INSPECT)].astype(str)
    if "protein_id" in adata.var.columns or 2 * names.str.contains(_UNIPROT_PATTERN).sum() > len(names):
        return "protein"
    is_array = "geo" in adata.uns or 2 * names.str.fullmatch(_PROBE_PATTERN).sum() > len(names)
    return "probe" if is_array and "n_aggregated" not in adata.var.columns else "gene"


def infer_aggregation_column(adata: AnnData) -> str | None:
    """Peptides are aggregated into proteins."""
    return "protein_id" if infer_feature_kind(adata) == "peptide" and "protein_id" in adata.var else None
