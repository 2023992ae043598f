"""The features and samples whose imputed values are least reliable."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records
from annimpute._core.features import get_symbols

_MIN_HIDDEN_PER_SAMPLE = 20


def flag_features(table: pd.DataFrame, adata: AnnData, layer: str | None) -> pd.DataFrame:
    """`table` is the missingness per feature. The error is the root mean square of the imputed values' SDs."""
    errors = np.full(len(table), np.nan)
    if (sd := records.read_companions(adata, layer).get(records.SD_LAYER)) is not None:
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(np.nansum(np.square(sd, dtype=float), axis=0) / (sd > 0).sum(axis=0))
    if (symbols := get_symbols(adata.var)) is not None:
        table = table.assign(symbol=symbols.astype(object).fillna("").to_numpy())
    absences = table["absent_from"].where(table["share_missing"] < 1, "") if "absent_from" in table else None
    reasons = [""] * len(table) if absences is None else [name and f"absent from {name}" for name in absences]
    return _select_flagged(table, errors, "", reasons)


def flag_samples(table: pd.DataFrame, hidden_cells: pd.DataFrame | None) -> pd.DataFrame:
    """`table` is the missingness per sample. The error is a median, so that one cell cannot flag a sample."""
    errors = pd.Series(np.nan, range(len(table)))
    if hidden_cells is not None:
        by_sample = (hidden_cells["imputed"] - hidden_cells["truth"]).abs().groupby(hidden_cells["sample"])
        errors.update(by_sample.median()[by_sample.size() >= _MIN_HIDDEN_PER_SAMPLE])
    median_fraction = table["share_missing"].median()
    is_sparse = table["share_missing"] > max(2 * median_fraction, median_fraction + 0.05)
    sparse_reasons = np.where(is_sparse, "over twice the median missing fraction", "")
    error_reasons = np.where(errors > 2 * errors.dropna().median(), "over twice the median error", "")
    return _select_flagged(table, errors.to_numpy(), sparse_reasons, error_reasons)


def join_reasons(*columns: Any) -> list[str]:
    """Each column has a reason, or "", for every row."""
    return ["; ".join(filter(None, reasons)) for reasons in zip(*columns, strict=True)]


def _select_flagged(table: pd.DataFrame, errors: Any, if_sparse: Any, other_reasons: Any) -> pd.DataFrame:
    """Return the rows that have a reason, worst first. `if_sparse` is the reason up to a missing fraction of 0.5."""
    fractions = table["share_missing"]
    labels = np.select([fractions == 1, fractions > 0.5], ["never measured", "mostly missing"], if_sparse)
    reasons = join_reasons(labels, other_reasons)
    rows = table.assign(name=table.index, symbol=table.get("symbol", ""), error=errors, reasons=reasons)
    rows = rows[rows["reasons"] != ""]
    # A row that was never measured was not imputed either, so the modulo sorts it last.
    return rows.sort_values("share_missing", key=lambda column: column % 1, ascending=False, kind="stable")
