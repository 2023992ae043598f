import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import annimpute as ai

NAN = np.nan


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=12, n_genes=40, missing=0.15)


@pytest.mark.parametrize(("fraction", "min_values"), [(0, 12), (0.25, 9), (None, 1)])
def test_filter_missing_matches_pandas_dropna(adata, fraction, min_values):
    adata.X[:, 3] = NAN
    frame = adata.to_df().copy()
    expected = frame.dropna(axis=1, thresh=min_values)
    pd.testing.assert_frame_equal(ai.pp.filter_missing(frame, fraction), expected)
    np.testing.assert_array_equal(ai.pp.filter_missing(adata.X, fraction), expected)
    ai.pp.filter_missing(adata, fraction)
    pd.testing.assert_frame_equal(adata.to_df(), expected)
    assert adata.layers["truth"].shape == expected.shape
    assert not adata.is_view


def test_dropped_sample_is_excluded_from_gene_missing_fractions():
    values = np.array([[1, 2, NAN], [4, 5, 6], [7, NAN, NAN], [NAN, NAN, NAN]])
    np.testing.assert_array_equal(ai.pp.filter_missing(values, 0, max_sample_missing=0.5), [[1, 2], [4, 5]])
    np.testing.assert_array_equal(ai.pp.filter_missing(values), values[:3])


def test_gene_complete_in_one_group_is_kept():
    values = np.array([[1, 1, 1], [2, 2, NAN], [3, NAN, 3], [4, NAN, NAN]])
    np.testing.assert_array_equal(ai.pp.filter_missing(values, 0, groupby=list("aabb")), values[:, :2])
    with pytest.raises(ValueError, match="groupby needs max_missing"):
        ai.pp.filter_missing(values, groupby=list("aabb"))


def test_filter_counts_imputed_cells_as_missing(adata):
    complete = adata.to_df().dropna(axis=1).columns
    ai.impute.mean(adata)
    assert ai.pp.filter_missing(adata, 0, copy=True).var_names.equals(complete)
    assert adata.n_vars == 40


def test_filter_keeps_the_sparse_format():
    filtered = ai.pp.filter_missing(sparse.coo_matrix([[0, NAN, 3], [4, 5, 6]]), 0)
    assert filtered.format == "coo"
    np.testing.assert_array_equal(filtered.toarray(), [[0, 3], [4, 6]])


@pytest.mark.parametrize(
    ("fraction", "message"),
    [(0, "No gene would be left"), (20, "fraction from 0 to 1"), ("half", "fraction from 0 to 1")],
)
def test_invalid_filter_drops_nothing(fraction, message):
    adata = AnnData(np.array([[1, NAN], [NAN, 2]]))
    with pytest.raises(ValueError, match=message):
        ai.pp.filter_missing(adata, fraction)
    assert adata.shape == (2, 2)


def test_select_samples_filters_by_annotation():
    adata = AnnData(
        np.arange(4.0)[:, None], pd.DataFrame({"day": [1, 2, 1, 3], "use": ["y", None, "n", "y"]}, [*"abcd"])
    )
    assert list(ai.pp.select_samples(adata, "use", copy=True).obs_names) == [*"acd"]
    with pytest.raises(ValueError, match="pass one or more of '1', '2', '3'"):
        ai.pp.select_samples(adata, "day", 4)
    ai.pp.select_samples(adata, "day", [1, 3])
    assert adata.X.ravel().tolist() == [0, 2, 3]


def test_select_samples_takes_dates():
    days = pd.to_datetime(["2020-01-01", "2021-01-01", "2020-01-01"])
    assert ai.pp.select_samples(np.arange(3.0)[:, None], days, [days[0]]).ravel().tolist() == [0, 2]
