"""Which features of a ranking are significant."""

import pandas as pd

from annimpute._core.arrays import Mask


def find_significant(table: pd.DataFrame, fdr: float) -> Mask:
    return table["p_adjusted"].to_numpy() < fdr


def count_significant(table: pd.DataFrame, fdr: float) -> dict[str, int]:
    """Count the `tested` features of one comparison, and the significant ones that are `higher` and `lower`."""
    changes = table["log_fold_change"][find_significant(table, fdr)]
    higher_count = int((changes > 0).sum())
    tested_count = int(table["p_value"].count())
    return {"tested": tested_count, "higher": higher_count, "lower": len(changes) - higher_count}
