"""Wang et al. 2006: the three codings, SVR against kNN, BPCA and LLS, and the noise experiment.

Under the paper's protocol the methods are the textbook ones. Under the leak-free one they have their
defaults, and the paper's SVR is included to isolate the effect of the protocol.
"""

import pandas as pd
from tables import print_table, save_figure

import annimpute as ai

RATES = [0.01, 0.05, 0.1, 0.2]
NOISE_LEVELS = [0, 0.01, 0.05, 0.1, 0.15, 0.2]
PUBLISHED_SVR_OPTIONS = {"scale": "minmax", "center_genes": False, "centered": False}


def build_methods(protocol, codings=("orthogonal", "zero", "row_average")):
    svr_options, peer_options = (
        (PUBLISHED_SVR_OPTIONS, {"centered": False}) if protocol == "paper" else ({}, {})
    )
    methods = {f"svr {coding}": ("svr", svr_options | {"coding": coding}) for coding in codings}
    methods |= {
        "knn": "knn",
        "bpca": ("bpca", peer_options),
        "lls": ("lls", peer_options | {"regularize": protocol != "paper"}),
    }
    return methods if protocol == "paper" else methods | {"published svr": ("svr", PUBLISHED_SVR_OPTIONS)}


def tabulate_nrmse(adata, index_column, methods, **options):
    runs = ai.tl.evaluate(adata, methods=methods, **options)
    # Plain LLS needs complete genes, and G has none at 20% missing.
    if errors := {error for error in runs["error"] if error and "complete genes" not in error}:
        raise RuntimeError(errors)
    return runs.pivot_table("nrmse", index_column, "method", sort=False).rename(index="{:g}".format)


if __name__ == "__main__":
    matrices = {name: ai.datasets.wang(name) for name in "AEGC"}
    # C is a tenth of the others' size, so it needs several repeats to hide as many cells.
    repeats = {"A": 1, "E": 1, "G": 1, "C": 5}
    print({name: adata.shape[::-1] for name, adata in matrices.items()})
    panels = []
    for protocol in ("paper", "leak_free"):
        tables = {
            name: tabulate_nrmse(
                adata, "rate", build_methods(protocol), rates=RATES, repeats=repeats[name], protocol=protocol
            )
            for name, adata in matrices.items()
        }
        print_table(f"NRMSE, protocol {protocol}", pd.concat(tables, names=["data"]))
        panels.append({f"{name}, {protocol}": table for name, table in tables.items()})
        methods = build_methods(protocol, ["orthogonal"])
        noise_table = tabulate_nrmse(
            matrices["C"], "noise", methods, noise=NOISE_LEVELS, repeats=repeats["C"], protocol=protocol
        )
        print_table(f"NRMSE on C with 5% hidden and noise added, protocol {protocol}", noise_table)
    save_figure("wang", panels, "Share hidden", "NRMSE")
