"""The bagged kNN paper: deletion, mean, kNN and bagged kNN on all of Spellman, under five clusterings."""

import pandas as pd
from tables import print_table

import annimpute as ai

METHODS = {
    "mean": "mean",
    "knn": "knn",
    "bagged vote": ("bagged_knn", {"combine": "vote"}),
    "bagged": "bagged_knn",
}

if __name__ == "__main__":
    adata = ai.datasets.spellman()
    # The paper discretizes before it imputes.
    binned = ai.pp.discretize(ai.pp.minmax(adata, per="sample", copy=True), per="sample", copy=True)
    table = ai.tl.cluster_quality(binned, methods=METHODS)
    print(f"radius {table.attrs['radius']:.3f}")
    print_table(
        "Clusters", table.sort_values("clustering", kind="stable").set_index(["clustering", "method"])
    )
    distances = table.pivot(index="clustering", columns="method", values="within_distance")
    print_table("Distance within clusters", distances)
    errors = {
        protocol: ai.tl.evaluate(adata, methods=METHODS, protocol=protocol)
        .groupby("method", sort=False)["nrmse"]
        .mean()
        for protocol in ("paper", "leak_free")
    }
    print_table("NRMSE with 5% hidden", pd.DataFrame(errors))
