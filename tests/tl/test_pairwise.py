import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import nan_euclidean_distances

import annimpute as ai


@pytest.mark.filterwarnings("ignore::RuntimeWarning:numpy")
@given(
    seed=st.integers(0, 999),
    n_samples=st.integers(1, 70),
    rate=st.floats(0, 0.8),
    min_overlap=st.integers(1, 5),
)
def test_metrics_match_pandas_and_scikit_learn(seed, n_samples, rate, min_overlap):
    rng = np.random.default_rng(seed)
    values = rng.integers(4, size=(n_samples, 9)).astype(float)  # Ties and constants are common.
    values[rng.random(values.shape) < rate] = np.nan
    frame, measured = pd.DataFrame(values.T), (~np.isnan(values)).astype(int)
    expected = {
        "pearson": frame.corr(),
        "spearman": frame.corr("spearman"),
        "covariance": frame.cov(min_periods=2),
        "correlation_distance": 1 - frame.corr(),
        "euclidean": nan_euclidean_distances(values),
    }
    for metric, table in expected.items():
        actual = ai.tl.pairwise(values, metric=metric, min_overlap=min_overlap)
        np.testing.assert_allclose(
            actual, np.where(measured @ measured.T < min_overlap, np.nan, table), atol=1e-9
        )


def test_gene_table_is_named_and_exactly_symmetric():
    adata = ai.datasets.example(n_genes=200)
    table = ai.tl.pairwise(adata, between="genes", n_jobs=3)
    pd.testing.assert_frame_equal(table, adata.to_df().corr())
    np.testing.assert_array_equal(table, table.T)
    assert not np.diag(ai.tl.pairwise(adata, metric="correlation_distance")).any()


def test_large_offset_causes_no_cancellation():
    values = np.array([[1, 2, 3, np.nan], [1, 3, 2, 5]]) + 1e12
    assert ai.tl.pairwise(values).iloc[0, 1] == pytest.approx(0.5, abs=1e-12)


def test_imputed_cells_count_as_missing_unless_use_imputed():
    adata = ai.datasets.example(n_genes=100)
    expected = ai.tl.pairwise(adata)
    ai.impute.mean(adata, key_added="mean")
    pd.testing.assert_frame_equal(ai.tl.pairwise(adata, layer="mean"), expected)
    np.testing.assert_allclose(
        ai.tl.pairwise(adata, layer="mean", use_imputed=True), np.corrcoef(adata.layers["mean"])
    )


def test_table_too_large_for_memory_is_rejected():
    with pytest.raises(MemoryError, match=r"2,000,000 genes needs about .* subset of the genes"):
        ai.tl.pairwise(np.zeros((1, 2_000_000)), between="genes")
