"""Draw docs/images/overview.png from the simulated example: python docs/scripts/overview.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import annimpute as ai

adata = ai.datasets.example()
table = ai.tl.evaluate(adata, methods=["auto", "lls", "knn", "mean"], rates=[0.05, 0.1, 0.2, 0.3])
ai.impute.auto(adata)
missing_counts = ai.tl.missingness(adata)["n_missing"]
gene = missing_counts[adata.var["differential"]].idxmax()

figure = Figure(figsize=(13, 3.5), layout="constrained")
missing_ax, profile_ax, error_ax = figure.subplots(1, 3, width_ratios=[1, 1.1, 0.9])
ai.pl.gaps(adata, groupby="group", ax=missing_ax).set_title("Gaps in simulated data")
ai.pl.profile(adata, gene, groupby="group", ax=profile_ax).set_title("One gene, filled by auto")
gene_layers = adata[:, gene].layers
profile_ax.plot(
    np.where(gene_layers["was_missing"], gene_layers["truth"], np.nan), "_", color="black", label="True value"
)
profile_ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
ai.pl.evaluation(table, ax=error_ax).set_title("Error on hidden cells")

figure.savefig(Path(__file__).parents[1] / "images" / "overview.png", dpi=110)
