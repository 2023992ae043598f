"""Compare marker panels with four other feature selectors, by the mean AUC over the same folds.

    python benchmarks/markers.py DIRECTORY

DIRECTORY contains `data/cohorts`. Each peer's genes go to a ridge logistic regression and to a shrunken linear
discriminant, and the peer is credited with the one that is better on average.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from cohorts import load_cohort, load_leukemia
from joblib import Parallel, delayed
from scipy.stats import mannwhitneyu
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, enet_path
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import time_call

import annimpute as ai

PANEL_SIZES = 5, 10
CLASSIFIERS = {"logistic": LogisticRegression(), "discriminant": LinearDiscriminantAnalysis("lsqr", "auto")}


def load_datasets(directory):
    datasets = {name: getattr(ai.datasets, name)() for name in ("prostate", "dlbcl", "breast")}
    datasets["ALL"] = load_leukemia()
    datasets["ALL"].obs["group"] = datasets["ALL"].obs["mol.biol"]
    datasets |= {
        name: load_cohort(directory, name)
        for name in ("blood_methylation", "colon_methylation", "plasma_lcms", "urine_nmr")
    }
    ai.pp.log2(datasets["urine_nmr"])
    for name, classes in (("ALL", ["BCR/ABL", "NEG"]), ("urine_nmr", ["GC", "HE"])):
        ai.pp.select_samples(datasets[name], "group", classes)
    return {name: (adata.X, pd.factorize(adata.obs["group"])[0]) for name, adata in datasets.items()}


def select_by_wilcoxon(values, labels):
    p_values = mannwhitneyu(values[labels == 0], values[labels == 1], method="asymptotic").pvalue
    order = np.argsort(p_values, kind="stable")  # The default order of ties varies by processor.
    return {size: order[:size] for size in PANEL_SIZES}


def select_by_elastic_net(values, labels):
    """Select the largest coefficients at the first penalty with enough nonzero ones."""
    path = enet_path(values, labels - labels.mean(), l1_ratio=0.5, eps=0.05, precompute=False)[1]
    counts = np.maximum.accumulate(np.count_nonzero(path, axis=0))
    return {
        size: np.argsort(-abs(path[:, min(counts.searchsorted(size), len(counts) - 1)]))[:size]
        for size in PANEL_SIZES
    }


def select_by_mrmr(values, labels):
    """Select by Ding and Peng's quotient of the F statistic and the mean correlation."""
    relevance = f_regression(values, labels)[0]
    selected = [relevance.argmax()]
    redundancy = 0
    while len(selected) < max(PANEL_SIZES):
        redundancy += np.maximum(abs(values.T @ values[:, selected[-1]]) / len(values), 1e-3)
        relevance[selected] = 0
        selected.append((relevance / redundancy).argmax())
    return {size: selected[:size] for size in PANEL_SIZES}


def select_by_rfe(values, labels):
    """Guyon's recursive feature elimination drops 20% of the genes per iteration, and the last 30 singly."""
    remaining = np.arange(values.shape[1])
    genes_by_size = {}
    while len(remaining) > min(PANEL_SIZES):
        svm = SVC(kernel="precomputed", C=0.1).fit(values[:, remaining] @ values[:, remaining].T, labels)
        weights = abs(svm.dual_coef_[0] @ values[np.ix_(svm.support_, remaining)])
        n_retained = max(len(remaining) * 4 // 5, min(30, len(remaining) - 1))
        remaining = remaining[np.argsort(-weights)[:n_retained]]
        genes_by_size[len(remaining)] = remaining
    return genes_by_size


SELECTORS = {
    "wilcoxon": select_by_wilcoxon,
    "elastic_net": select_by_elastic_net,
    "mrmr": select_by_mrmr,
    "rfe": select_by_rfe,
}


def score_peers(values, labels, test_mask):
    preprocessor = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    scaled = preprocessor.fit(values[~test_mask]).transform(values)
    rows = []
    for method, select_genes in SELECTORS.items():
        selected = select_genes(scaled[~test_mask], labels[~test_mask])
        for size in PANEL_SIZES:
            for name, classifier in CLASSIFIERS.items():
                model = classifier.fit(scaled[~test_mask][:, selected[size]], labels[~test_mask])
                scores = model.decision_function(scaled[test_mask][:, selected[size]])
                rows.append((size, method, name, roc_auc_score(labels[test_mask], scores)))
    return rows


def compare_selectors(values, labels):
    rows = []
    for size in PANEL_SIZES:
        panel = ai.tl.select_panel(values, labels, n_genes=size, repeats=5, rng=7)
        folds = panel.predictions.groupby(["repeat", "fold"])
        rows += [
            (size, "panel", "own", roc_auc_score(labels[fold["sample"]], fold["p_1"])) for _, fold in folds
        ]
    test_masks = [np.isin(range(len(labels)), fold["sample"]) for _, fold in folds]
    for fold_rows in Parallel(-1)(delayed(score_peers)(values, labels, mask) for mask in test_masks):
        rows += fold_rows
    table = pd.DataFrame(rows, columns=["size", "method", "classifier", "auc"])
    return table.groupby(["size", "method", "classifier"])["auc"].mean()


if __name__ == "__main__":
    cases = load_datasets(sys.argv[1])
    table = pd.DataFrame({name: compare_selectors(*case) for name, case in cases.items()})
    table["mean"] = table.mean(axis=1)
    print(table.loc[table["mean"].groupby(["size", "method"]).idxmax()].round(3).to_string())

    rng = np.random.default_rng(0)
    null_aucs = pd.DataFrame(
        ai.tl.select_panel(values, rng.permutation(labels), repeats=2).scores.loc["auc"]
        for values, labels in cases.values()
        for _ in range(8)
    )
    coverage = np.mean((null_aucs["low"] <= 0.5) & (null_aucs["high"] >= 0.5))
    estimates = null_aucs["estimate"]
    print(f"Shuffled: AUC {estimates.mean():.3f} ± {estimates.sem():.3f}; {coverage:.0%} cover 0.5")
    values, labels = cases["prostate"]
    search_seconds, _ = time_call(lambda: ai.sklearn.GeneSelector(10, method="panel").fit(values, labels))
    print(f"prostate: search {search_seconds:.2f} s")
    for sizes in (10, [3, 5, 10]):
        nested_seconds, _ = time_call(partial(ai.tl.select_panel, values, labels, n_genes=sizes), 1)
        print(f"nested, {sizes}: {nested_seconds:.1f} s")
