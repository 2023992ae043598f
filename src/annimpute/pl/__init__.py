"""Plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from annimpute.pl._accuracy import evaluation, true_vs_imputed
from annimpute.pl._experiment import heatmap, pca, volcano
from annimpute.pl._imputed import distributions, profile
from annimpute.pl._missing import gaps, missingness
from annimpute.pl._ranking import accuracy, convergence, roc, top_genes

__all__ = [
    "accuracy",
    "convergence",
    "distributions",
    "evaluation",
    "gaps",
    "heatmap",
    "missingness",
    "pca",
    "profile",
    "roc",
    "top_genes",
    "true_vs_imputed",
    "volcano",
]
