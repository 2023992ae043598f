from functools import partial

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats
from sklearn.preprocessing import minmax_scale

import annimpute as ai

NAN = np.nan
TRANSFORMS = [
    partial(ai.pp.mark_missing, below=7),
    ai.pp.log2,
    ai.pp.center,
    ai.pp.zscore,
    ai.pp.minmax,
    ai.pp.discretize,
]


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=12, n_genes=40, missing=0.15)


@pytest.mark.parametrize(("per", "axis"), [("gene", 0), ("sample", 1)])
def test_scalers_match_scipy_scikit_learn_and_pandas(adata, per, axis):
    values, frame = adata.X, adata.to_df()
    expected = {
        ai.pp.zscore: stats.zscore(values, axis, ddof=1, nan_policy="omit"),
        ai.pp.minmax: minmax_scale(values, axis=axis),
        ai.pp.center: frame.sub(frame.mean(axis=axis), axis=1 - axis),
        partial(ai.pp.center, statistic="median"): frame.sub(frame.median(axis=axis), axis=1 - axis),
    }
    for transform, result in expected.items():
        np.testing.assert_allclose(transform(values, per=per), result, atol=1e-12)


def test_centering_within_groups_matches_pandas(adata):
    adata.obs.loc[adata.obs_names[:3], "group"] = NAN
    frame = adata.to_df()
    means = frame.groupby(adata.obs["group"].astype(object), dropna=False).transform("mean")
    ai.pp.center(adata, groupby="group")
    np.testing.assert_allclose(adata.X, frame - means, atol=1e-12)
    with pytest.raises(ValueError, match="groupby centres genes"):
        ai.pp.center(adata, groupby="group", per="sample")


@pytest.mark.parametrize("transform", [ai.pp.zscore, ai.pp.minmax, ai.pp.discretize])
def test_constant_becomes_zero_and_empty_gene_stays_empty(transform):
    values = np.array([[0.1, NAN, 7], [0.1, NAN, NAN], [0.1, NAN, NAN]])
    np.testing.assert_array_equal(transform(values), values * 0)


def test_log2_takes_an_offset_and_rejects_nonpositive_values():
    adata = AnnData(np.array([[0, 1, NAN, 7]]))
    with pytest.raises(ValueError, match=r"1 value would be the log of 0.*mark_missing.*offset"):
        ai.pp.log2(adata)
    ai.pp.log2(adata, offset=1)
    np.testing.assert_array_equal(adata.X, [[0, 1, NAN, 3]])


def test_discretize_matches_qcut_and_keeps_ties_together():
    values = np.r_[np.random.default_rng(0).normal(size=20), NAN, NAN]
    np.testing.assert_array_equal(
        ai.pp.discretize(values[:, None], bins=4)[:, 0], pd.qcut(values, 4, labels=False)
    )
    tied = np.array([[5, 1, 1, 1, NAN, 2, 3]])
    np.testing.assert_array_equal(ai.pp.discretize(tied, bins=3, per="sample"), [[2, 0, 0, 0, NAN, 1, 2]])


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_follow_the_imputers_calling_convention(adata, transform):
    adata.X = adata.X.astype(np.float32)
    adata.layers["other"] = before = adata.X.copy()
    expected, frame = transform(before), adata.to_df()
    assert expected.dtype == np.float32
    pd.testing.assert_frame_equal(transform(frame), pd.DataFrame(expected, frame.index, frame.columns))
    np.testing.assert_array_equal(transform(adata, copy=True).X, expected)
    assert transform(adata[:6]) is transform(adata, layer="other") is None
    np.testing.assert_array_equal(adata.layers["other"], expected)
    np.testing.assert_array_equal(adata.X, before)
    np.testing.assert_array_equal(frame, before)
