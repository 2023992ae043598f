import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import annimpute as ai

NAN = np.nan


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=12, n_genes=40, missing=0.15)


@pytest.mark.parametrize(
    ("rule", "marked"),
    [
        ({}, [0]),
        ({"values": [-999, 5.89822]}, [1, 2]),
        ({"below": 5.89822}, [0, 1, 4]),
        ({"infinite": True}, [4]),
        ({"values": 8, "infinite": True}, [3, 4]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_rule_marks_only_its_values(rule, marked, dtype):
    values = np.array([[0, -999, 5.89822, 8, -np.inf]], dtype=dtype)
    expected = values.copy()
    expected[0, marked] = NAN
    np.testing.assert_array_equal(ai.pp.mark_missing(values, **rule), expected)


def test_mark_missing_accepts_a_sparse_matrix():
    adata = AnnData(sparse.csr_matrix([[0, 2], [3, 0]]))
    ai.pp.mark_missing(adata)
    np.testing.assert_array_equal(adata.X.toarray(), [[NAN, 2], [3, NAN]])


def test_restore_missing_works_after_a_transform(adata):
    expected = np.log2(adata.X)
    ai.impute.mean(adata)
    ai.pp.log2(adata)
    ai.pp.restore_missing(adata)
    np.testing.assert_array_equal(adata.X, expected)
    with pytest.raises(ValueError, match="no imputation to undo"):
        ai.pp.restore_missing(adata)
