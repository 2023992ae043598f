import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import annimpute as ai

NAN = np.nan
LOADING = np.array([0, 1, -1, 0.5, -2, 1.5])


def simulate_loading():
    """A third of the genes double in the last three samples. The fifth sample has lost its lowest values."""
    rng = np.random.default_rng(0)
    values = rng.normal(20, 2, 3000) + rng.normal(0, 0.25, (6, 3000)) + LOADING[:, None]
    values[3:, ::3] += 1
    return np.where(values < 17, NAN, values)


def test_offsets_are_robust_to_censoring_and_differential_genes():
    values = simulate_loading()
    assert np.nanmedian(values - ai.pp.normalize(values), axis=1) == pytest.approx(LOADING, abs=0.03)
    np.testing.assert_allclose(np.log2(ai.pp.normalize(2**values)), ai.pp.normalize(values), atol=1e-3)


def test_imputed_values_are_shifted_and_do_not_affect_offsets():
    values = ai.pp.filter_missing(simulate_loading()[:, :600])
    adata = ai.impute.auto(AnnData(values), copy=True)
    after = ai.pp.normalize(adata, copy=True)
    assert np.ptp(after.X - adata.X, axis=1).max() < 1e-9
    np.testing.assert_allclose(after.layers["imputed_sd"], adata.layers["imputed_sd"])
    np.testing.assert_allclose(ai.pp.restore_missing(after, copy=True).X, ai.pp.normalize(values))


@pytest.mark.r("limma")
def test_quantile_normalization_matches_limma(tmp_path):
    values = simulate_loading().round(1)
    np.savetxt(tmp_path / "x", values.T)
    code = 'write.csv(limma::normalizeQuantiles(as.matrix(read.table("x"))), "y", row.names = FALSE)'
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(ai.pp.normalize(values, method="quantile"), pd.read_csv(tmp_path / "y").T)


def test_reference_channels_keep_a_difference_between_plexes():
    rng = np.random.default_rng(0)
    values = rng.normal(20, 2, 300) + np.repeat(rng.normal(size=(2, 300)), 3, axis=0)
    values[4:, :20] += 2
    frame, plex = pd.DataFrame(values, [*"abcdef"]), [1, 1, 1, 2, 2, 2]
    result = ai.pp.normalize(frame, batch=plex, reference=["a", "d"])
    np.testing.assert_allclose(result.loc["e"] - result.loc["b"], np.repeat([2, 0], [20, 280]), atol=1e-3)
    with pytest.raises(ValueError, match="no reference channel"):
        ai.pp.normalize(frame, batch=plex, reference=["a"])


def test_log2_if_needed_skips_logs():
    logs = simulate_loading()
    for values in (logs, 2**logs):
        np.testing.assert_allclose(ai.pp.log2(values, if_needed=True), logs)


def test_normalize_rejects_single_sample_and_singleton_batch():
    values = ai.datasets.example().X
    with pytest.raises(ValueError, match=r"one sample.*'x'"):
        ai.pp.normalize(values, batch=["x"] + ["y"] * 23)
    with pytest.raises(ValueError, match="two samples or more"):
        ai.pp.normalize(values[:1])
