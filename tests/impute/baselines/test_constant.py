import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.impute import SimpleImputer

import annimpute as ai


def test_mean_and_zero_match_reference_implementations():
    values = ai.datasets.example().X
    np.testing.assert_allclose(ai.impute.mean(values), SimpleImputer().fit_transform(values))
    np.testing.assert_array_equal(ai.impute.zero(values), np.nan_to_num(values))


def test_group_mean_falls_back_if_group_is_empty():
    values = np.array([[1, np.nan, 3, 10, np.nan, np.nan], [np.nan, np.nan, np.nan, 4, 6, 8], [1] * 6]).T
    adata = AnnData(values, obs=pd.DataFrame({"group": [*"aaabb", None]}, index=list("uvwxyz")))
    ai.impute.mean(adata, groupby="group")
    np.testing.assert_allclose(adata.X.T[:2], [[1, 2, 3, 10, 10, 14 / 3], [6, 6, 6, 4, 6, 8]])
    assert adata.uns["impute"]["X"]["n_fallback"] == 4
    with pytest.raises(ValueError, match="not a column of obs, which has 'group'"):
        ai.impute.mean(adata, groupby="class")
