"""How a reader interpreted a file, as stored in `uns["read_as"]`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from anndata import AnnData

from annimpute._core.features import FeatureKind
from annimpute._core.records import READ_KEY
from annimpute._migrations.records import migrate_read_record


@dataclass(frozen=True)
class ReadRecord:
    """The field names are keys in stored files."""

    layout: str
    quantity: str
    names: str = ""
    """The column that names the features."""
    zero_is_gap: bool = False
    features: FeatureKind | Literal[""] = ""
    structure: Literal["plain", "wide", "long"] = "plain"
    """A plain table, or a program's export with a column for each sample or a row for each measurement."""
    is_normalized: bool = False
    """Whether the format defines its values as normalised."""

    def make_update(self) -> dict[str, Any]:
        """The update to `uns` that stores this record."""
        return {READ_KEY: asdict(self) | {"names": self.names or "an unnamed column, or several"}}


def get_read_record(adata: AnnData) -> ReadRecord | None:
    return ReadRecord(**migrate_read_record(adata.uns[READ_KEY])) if READ_KEY in adata.uns else None
