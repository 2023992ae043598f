"""The validation and warnings that all imputers share."""

import numpy as np
import pytest
from anndata import AnnData

import annimpute as ai


def test_zeros_without_missing_values_warn():
    with pytest.warns(ai.FallbackWarning, match="zeros are values.*mark_missing"):
        ai.impute.mean(AnnData(np.eye(3)))


def test_options_are_coerced_or_rejected():
    values = ai.datasets.example().X
    np.testing.assert_array_equal(ai.impute.knn(values, k=10.0), ai.impute.knn(values, k="10"))
    with pytest.raises(ValueError, match=r"k=2\.5 is not valid"):
        ai.impute.knn(values, k=2.5)
    with pytest.raises(ValueError, match="'distance' or 'uniform'"):
        ai.impute.knn(values, weights="equal")


def test_label_series_is_aligned_by_sample_name(tmp_path):
    adata = ai.datasets.example(missing=0.01)
    expected = ai.impute.mean(adata, groupby="group", copy=True)
    incomplete_labels = adata.obs["group"].iloc[::-3]
    with pytest.raises(ValueError, match="It lacks 'sample1'"):
        ai.impute.mean(adata, groupby=incomplete_labels)
    ai.impute.mean(adata, groupby=adata.obs["group"].sample(frac=1, random_state=0))
    np.testing.assert_array_equal(adata.X, expected.X)
    adata.write_h5ad(tmp_path / "imputed.h5ad")
