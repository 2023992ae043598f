"""Feature kinds, and the standard columns of `var` with their vendor-specific names."""

from typing import Literal

import pandas as pd

type FeatureKind = Literal["gene", "probe", "protein", "peptide", "site", "feature"]

COLUMN_SYNONYMS = {
    "protein_id": "Leading razor protein|Majority protein IDs|Protein IDs|Proteins|Protein.Group|PG.ProteinGroups"
    "|PG.ProteinAccessions|Protein ID|Accession|Master Protein Accessions|UniProt|Uniprot ID",
    "gene_symbol": "Gene names|Genes|PG.Genes|Gene Symbol|Gene|Assay",
    "n_peptides": "Razor + unique peptides|Peptides|Number of Peptides|Combined Total Peptides|N.Sequences"
    "|PG.NrOfStrippedSequencesIdentified (Experiment-wide)",
}
"""Maps a column of `var` to its vendor-specific names, in order of preference."""
FLAG_COLUMNS = {
    "decoy": ("Reverse|Decoy|EG.IsDecoy", r"(?i)rev_"),
    "contaminant": ("Potential contaminant|Contaminant", r"(?i)con__|contam_|cont_|crap[-_]"),
    "only_by_site": ("Only identified by site", None),
}
"""Maps a flag to its vendor-specific names, and to a pattern for the identifier prefixes that also set it."""


def find_synonym_columns(column: str, var: pd.DataFrame) -> list[pd.Series]:
    """Return `column` and its synonyms, because an AnnData from another reader has only vendor-specific names."""
    return [var[name] for name in (column, *COLUMN_SYNONYMS[column].split("|")) if name in var]


def get_symbols(var: pd.DataFrame) -> pd.Series | None:
    return next(iter(find_synonym_columns("gene_symbol", var)), None)
