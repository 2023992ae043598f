"""A simulated data set that needs no download."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

from annimpute._core.docstrings import public
from annimpute._core.options import Count, Fraction, Seed

N_MODULES = 6


@public
def example(
    *, n_samples: Count = 24, n_genes: Count = 1000, missing: Fraction = 0.06, rng: Seed = 0
) -> AnnData:
    """Simulated log2 intensities: two classes, modules of correlated genes, and realistic missing values.

    No value here was measured. Missingness is likelier at low intensity, and in poor samples and probes.

    Parameters
    ----------
    n_samples
        The number of samples. The first half are controls.
    n_genes
        The number of genes. About one in twenty differs between the classes.
    missing
        The fraction of values that are missing.

    Returns
    -------
    adata
        With the classes in `obs["group"]`, the genes that truly differ in `var["differential"]`, and the
        values before any were hidden in `layers["truth"]`.

    Examples
    --------
    >>> ai.datasets.example().shape
    (24, 1000)
    """
    generator = np.random.default_rng(rng)
    shape = (n_samples, n_genes)
    is_case = np.arange(n_samples) >= n_samples / 2
    module = generator.integers(N_MODULES, size=n_genes)
    is_differential = generator.random(n_genes) < 0.05
    baseline = 6 + generator.gamma(4, 0.7, n_genes)
    loadings = generator.normal(0, 0.1, (N_MODULES, n_genes))
    loadings[module, np.arange(n_genes)] += generator.normal(0, 0.7, n_genes)
    activity = generator.normal(size=(n_samples, N_MODULES))
    for class_mask in (is_case, ~is_case):  # Center in each class, so that no module differs between them.
        activity[class_mask] -= activity[class_mask].sum(axis=0) / max(int(class_mask.sum()), 1)
    effect = is_differential * generator.choice([-1, 1], n_genes) * generator.uniform(1, 2, n_genes)
    noise = generator.normal(size=shape) * (0.15 + 0.35 * expit(7.5 - baseline))
    truth = baseline + activity @ loadings + np.outer(is_case - 0.5, effect) + noise

    log_odds = generator.normal(0, 0.4, (n_samples, 1)) + generator.normal(0, 0.6, n_genes) - 0.15 * truth
    risk = log_odds + generator.logistic(size=shape)
    risk[risk.argmin(axis=0), np.arange(n_genes)] = risk.min()  # Every gene keeps a value.
    is_missing = risk > np.quantile(risk, 1 - missing)
    groups = pd.Categorical(np.where(is_case, "case", "control"), categories=["control", "case"])
    obs = pd.DataFrame({"group": groups}, index=[f"sample{index + 1}" for index in range(n_samples)])
    gene_names = [f"gene{index + 1}" for index in range(n_genes)]
    var = pd.DataFrame({"module": module, "differential": is_differential}, index=gene_names)
    uns = {"source": "Simulated by annimpute.datasets.example; not real measurements."}
    return AnnData(np.where(is_missing, np.nan, truth), obs=obs, var=var, layers={"truth": truth}, uns=uns)
