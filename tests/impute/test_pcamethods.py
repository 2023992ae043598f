"""bpca, lls, svd and ppca compared with stored results of pcaMethods, and with the package on real matrices."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import annimpute as ai

DATA_DIRECTORY = Path(__file__).parents[1] / "pcamethods"
R_COMPATIBLE_OPTIONS = {
    "bpca": {"centered": False, "max_iter": 100, "tol": 0},
    "lls": {"centered": False, "regularize": False},
    "svd": {"centered": False, "regularize": False},
}


def read_table(name):
    return pd.read_csv(DATA_DIRECTORY / f"{name}.tsv", sep="\t", comment="#")


@pytest.mark.parametrize("matrix", ["ratios", "intensities"])
@pytest.mark.parametrize("case", read_table("ratios_imputed").columns)
def test_imputed_values_match_stored_pcamethods_results(matrix, case):
    values = read_table(matrix).to_numpy().T
    method, size = case.split("_")
    options = {} if size == "full" else {"k" if method == "lls" else "n_components": int(size)}
    imputed = ai.impute.METHODS[method](values, **R_COMPATIBLE_OPTIONS[method], **options)
    expected = read_table(f"{matrix}_imputed")[case].to_numpy()
    # R does not clip a negative intensity.
    comparable = (expected > 0) | (matrix == "ratios")
    np.testing.assert_allclose(imputed[np.isnan(values)][comparable], expected[comparable], rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def khanmiss(tmp_path_factory):
    directory = tmp_path_factory.mktemp("khanmiss")
    code = 'data(khanmiss, package="impute"); write.csv(khanmiss[-1, -(1:2)], "x.csv", row.names=FALSE)'
    subprocess.run(["Rscript", "-e", code], cwd=directory, check=True)
    return pd.read_csv(directory / "x.csv").to_numpy().T


@pytest.fixture(scope="module")
def gasch(real_data):
    return np.load(real_data / "panel" / "gasch_05.npz")["given"].astype(float)


@pytest.mark.rpy2
@pytest.mark.parametrize("matrix", ["khanmiss", "gasch"])
@pytest.mark.parametrize(
    ("method", "options", "r_options"),
    [
        # R needs a minute for its default of 100 iterations, which benchmarks/speed_linear.py compares.
        ("bpca", {"max_iter": 5}, {"method": "bpca", "max_steps": 5}),
        ("lls", {"k": 42}, {"method": "llsImpute", "k": 42}),
        ("svd", {"n_components": 10}, {"method": "svdImpute", "n_pcs": 10}),
    ],
)
@pytest.mark.filterwarnings("ignore:Less than 50% of the genes are complete")
def test_imputed_values_match_pcamethods_on_real_data(request, matrix, method, options, r_options):
    values = request.getfixturevalue(matrix)
    imputed = ai.impute.METHODS[method](values, **R_COMPATIBLE_OPTIONS[method] | options)
    np.testing.assert_allclose(imputed, ai.r.pca_methods(values, **r_options), rtol=0, atol=1e-6)


@pytest.mark.rpy2
@pytest.mark.parametrize("matrix", ["khanmiss", "gasch"])
def test_ppca_is_as_accurate_as_pcamethods(request, matrix):
    truth = request.getfixturevalue(matrix)
    values = np.where(np.random.default_rng(0).random(truth.shape) < 0.05, np.nan, truth)
    imputed = ai.impute.ppca(values, n_components=10)
    r_imputed = ai.r.pca_methods(values, method="ppca", n_pcs=10)
    assert np.nansum((imputed - truth) ** 2) <= np.nansum((r_imputed - truth) ** 2)
