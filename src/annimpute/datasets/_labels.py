"""The class labels and the citation that every recipe adds."""

from collections.abc import Iterable, Sequence

import pandas as pd
from anndata import AnnData


def add_labels(
    adata: AnnData, name: str, citation: str, groups: Iterable[str], order: Sequence[str]
) -> AnnData:
    """`order` lists the classes, with the reference class first."""
    adata.obs["group"] = pd.Categorical(list(groups), order)
    adata.uns["dataset"] = {"name": name, "citation": citation}
    return adata
