"""Helpers for the tests that run `ai.impute.auto` on a matrix whose true values are known."""

import numpy as np
from anndata import AnnData

import annimpute as ai


def impute_masked(truth, missing, **options):
    return ai.impute.auto(AnnData(np.where(missing, np.nan, truth)), copy=True, **options)


def get_record(adata):
    return adata.uns["impute"]["X"]


def compute_rmse(values, truth, missing):
    return np.sqrt(np.mean((values - truth)[missing] ** 2))


def find_covered(adata, truth):
    """Return, for each imputed value, whether its 90% interval contains the true value."""
    return (abs(adata.X - truth) < 1.645 * adata.layers["imputed_sd"])[adata.layers["was_missing"]]
