import numpy as np
import pytest

import annimpute as ai
from annimpute._core.holdout import choose_holdout_mask


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=12, n_genes=300)


@pytest.fixture
def complete(adata):
    return adata.layers["truth"]


@pytest.mark.parametrize("pattern", ["random", "own", "intensity"])
@pytest.mark.parametrize("rate", [0.01, 0.3, 0.6])
def test_mask_reaches_rate_and_empties_no_gene_or_sample(adata, pattern, rate):
    measured = ~np.isnan(adata.X)
    hidden = choose_holdout_mask(adata.X, rate, np.random.default_rng(0), pattern)
    assert hidden.sum() == (hidden & measured).sum() == round(rate * measured.sum())
    assert (measured & ~hidden).any(axis=0).all()
    assert (measured & ~hidden).any(axis=1).all()


def test_within_restricts_mask_to_selected_genes(complete):
    hidden = choose_holdout_mask(complete, 0.5, np.random.default_rng(0), eligible=np.arange(300) < 10)
    assert hidden.sum() == hidden[:, :10].sum() == 60


def test_intensity_pattern_hides_low_values_on_any_scale(complete):
    log_mask, raw_mask = (
        choose_holdout_mask(values, 0.1, np.random.default_rng(0), "intensity")
        for values in (complete, 2**complete)
    )
    np.testing.assert_array_equal(log_mask, raw_mask)
    assert (
        np.quantile(complete[log_mask], 0.95) < np.quantile(complete, 0.25) < complete[log_mask].max() + 0.5
    )


def test_own_pattern_preserves_samples_runs_and_intensity(complete):
    values = complete.copy()
    gene_means = complete.mean(axis=0)
    values[np.ix_([2, 3, 7], np.argsort(gene_means)[:90:3])] = np.nan
    hidden = choose_holdout_mask(values, 0.02, np.random.default_rng(0), "own")
    assert np.flatnonzero(hidden.any(axis=1)).tolist() == [2, 3, 7]
    assert hidden.any(axis=0).sum() == 24  # 70 cells, in runs of three.
    assert gene_means[hidden.any(axis=0)].max() < np.median(gene_means)
