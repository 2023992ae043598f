"""Saha et al. 2016: LRFDVImpute on four time courses; ranking, stability and classification on tumours.

python benchmarks/paper_saha.py              # alpha, cdc15, cdc28, elu, breast, prostate and dlbcl
python benchmarks/paper_saha.py colorectal   # any of those, or colorectal
"""

import sys

import numpy as np
import pandas as pd
from tables import print_table, save_figure

import annimpute as ai
from annimpute._core.holdout import Holdout, get_protocol_centering
from annimpute._inference.matrix import build_matrix
from annimpute.tl._evaluation.candidates import resolve_candidates
from annimpute.tl._evaluation.evaluate import score_candidate

TIME_COURSES = ("alpha", "cdc15", "cdc28", "elu")
TUMOUR_DATASETS = ("breast", "prostate", "dlbcl")
PROTOCOLS = ("paper", "leak_free")
THETAS = (0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8)
TEXTBOOK_OPTIONS = {"regularize": False, "centered": False}
N_HIDDEN = 500
SEEDS = range(5)


def compute_rmse(adata, protocol, methods):
    """As in the paper, keep the real missing values and hide one cell in each of N_HIDDEN complete genes."""
    matrix = build_matrix(adata).select_inliers()
    rng = np.random.default_rng(0)
    genes = rng.choice(np.flatnonzero(~np.isnan(matrix.values).any(axis=0)), N_HIDDEN, replace=False)
    hidden = np.zeros(matrix.values.shape, bool)
    hidden[rng.integers(len(hidden), size=N_HIDDEN), genes] = True
    holdout = Holdout.from_mask(matrix.values, hidden, get_protocol_centering(matrix.values, protocol))
    return pd.Series(
        {
            candidate.label: score_candidate(candidate, holdout, matrix, 0, None)[1]["rmse"]
            for candidate in resolve_candidates(methods)
        }
    )


def report_imputation(names):
    by_theta, by_method = {}, {}
    for name in names:
        adata = ai.datasets.spellman(name)
        for protocol in PROTOCOLS:
            options = TEXTBOOK_OPTIONS if protocol == "paper" else {}
            for variant in ("original", "modified"):
                methods = {
                    theta: ("lrfdv", options | {"theta": theta, "variant": variant}) for theta in THETAS
                }
                by_theta[name, protocol, variant] = compute_rmse(adata, protocol, methods)
            methods = {method: (method, options) for method in ("lrfdv", "svd", "lls", "fdv_lls")}
            methods |= {
                "fdv_spline": ("fdv_spline", options | {"times": "time"}),
                "knn": "knn",
                "zero": "zero",
            }
            methods["published lrfdv"] = ("lrfdv", TEXTBOOK_OPTIONS)
            by_method[name, protocol] = compute_rmse(adata, protocol, methods)
    print_table("RMSE against θ", pd.DataFrame(by_theta).T.rename_axis(["course", "protocol", "version"]))
    curves = pd.DataFrame(by_theta).sort_index(axis=1)
    panels = [{f"{name}, {protocol}": curves[name, protocol] for name in names} for protocol in PROTOCOLS]
    save_figure("saha_theta", panels, "θ", "RMSE")
    print_table("RMSE of the methods", pd.DataFrame(by_method).T.rename_axis(["course", "protocol"]))


def load_tumours(name):
    """Return the z-scored data, and the `rank_genes` options for the paper's labels and design."""
    adata = getattr(ai.datasets, name)()
    ai.pp.zscore(adata)
    design = {"groupby": "geo_group" if name == "breast" else "group"}
    return adata, design | ({"paired": "individual"} if name == "colorectal" else {})


def measure_agreement(adata, design):
    def rank_with_seed(seed, order=slice(None)):
        ranked = ai.tl.rank_genes(adata[order], **design, method="wrst_ga", rng=seed, copy=True)
        return ranked.uns["rank_genes"]["agreement"]["agreement"][0], ai.get.ranked_genes(ranked, n_genes=10)

    agreements, top_tables = zip(*map(rank_with_seed, SEEDS), strict=True)
    reordered = [
        rank_with_seed(seed, np.random.default_rng(seed).permutation(adata.n_obs))[1] for seed in SEEDS
    ]
    return {
        "ranks within ±2": np.mean(agreements),
        "top 10 shared with Wilcoxon": np.mean(
            [(table["wilcoxon_rank"] <= 10).mean() for table in top_tables]
        ),
        "with the next seed": compute_mean_overlap(top_tables[:-1], top_tables[1:]),
        "with samples reordered": compute_mean_overlap(top_tables, reordered),
    }


def compute_mean_overlap(top_tables, other_tables):
    pairs = zip(top_tables, other_tables, strict=True)
    return np.mean([first["gene"].isin(second["gene"]).mean() for first, second in pairs])


def report_ranking(names):
    agreements, stabilities, scores = {}, {}, {}
    for name in names:
        adata, design = load_tumours(name)
        agreements[name] = measure_agreement(adata, design)
        for method in ("wrst_ga", "wilcoxon"):
            for protocol in PROTOCOLS:
                shared_options = design | {"method": method, "protocol": protocol}
                imputers = {
                    "lrfdv": ("lrfdv", TEXTBOOK_OPTIONS if protocol == "paper" else {}),
                    "mean": "mean",
                }
                runs = ai.tl.rank_stability(adata, imputer=imputers, rate=0.02, **shared_options)
                overlaps = runs.query("n_genes == 20").groupby("imputer")["overlap"].mean()
                stabilities[name, method, protocol] = overlaps
                table = ai.tl.classify(adata, imputer="lrfdv", **shared_options).set_index("n_genes")
                scores[name, method, protocol] = table
    levels = ["data", "ranking", "protocol"]
    print_table("The genetic algorithm's ranks", pd.DataFrame(agreements).T.rename_axis("data"), 2)
    print_table("Fraction of the top 20 that stays", pd.DataFrame(stabilities).T.rename_axis(levels), 2)
    scores = pd.concat(scores, names=levels)
    print_table("Accuracy by number of genes", scores["accuracy"].unstack(sort=False))
    curves = {name: scores["accuracy"][name].unstack(["ranking", "protocol"]) for name in names}
    panels = {name: table.set_axis(table.columns.map(", ".join), axis=1) for name, table in curves.items()}
    save_figure("saha_accuracy", [panels], "Genes", "Accuracy")
    columns = ["accuracy", "sensitivity", "specificity", "f_score", "g_mean", "perfect_splits", "baseline"]
    print_table("With 10 genes", scores.xs(10, level="n_genes")[columns])


def report_shuffled_labels(names):
    rows = {}
    for name in names:
        adata, design = load_tumours(name)
        for seed in SEEDS:
            labels = np.random.default_rng(seed).permutation(adata.obs[design["groupby"]])
            for protocol in PROTOCOLS:
                table = ai.tl.classify(
                    adata, labels, n_genes=10, imputer="lrfdv", repeats=1, protocol=protocol
                )
                rows[name, protocol, seed] = table.loc[0, ["sensitivity", "specificity"]].mean()
    accuracies = pd.Series(rows).rename_axis(["data", "protocol", "seed"])
    means = accuracies.groupby(["data", "protocol"], sort=False).mean()
    print_table("Balanced accuracy of Wilcoxon's top 10 on shuffled labels", means.unstack(sort=False))


if __name__ == "__main__":
    requested = sys.argv[1:] or [*TIME_COURSES, *TUMOUR_DATASETS]
    if set(requested) - {*TIME_COURSES, *TUMOUR_DATASETS, "colorectal"}:
        sys.exit(__doc__)
    if courses := [name for name in requested if name in TIME_COURSES]:
        report_imputation(courses)
    if tumour_names := [name for name in requested if name not in TIME_COURSES]:
        report_ranking(tumour_names)
        report_shuffled_labels(tumour_names)
