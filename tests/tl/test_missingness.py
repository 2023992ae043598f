import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import annimpute as ai

NAN = np.nan


@pytest.fixture
def adata():
    values = np.array([[1, 5, NAN, 9], [3, NAN, NAN, 9], [NAN, 7, NAN, 9], [NAN, 9, NAN, 9], [2, 7, NAN, 9]])
    obs = pd.DataFrame({"group": pd.Categorical([*"bbaa", None], categories=[*"bza"])}, index=[*"vwxyz"])
    return AnnData(values, obs=obs, var=pd.DataFrame(index=["low", "mid", "never", "always"]))


def test_gene_table_has_counts_means_and_group_columns(adata):
    expected = pd.DataFrame(
        {
            "n_missing": [2, 1, 5, 0],
            "share_missing": [0.4, 0.2, 1, 0],
            "mean": [2, 7, NAN, 9],
            "share_missing_b": [0, 0.5, 1, 0],
            "share_missing_a": [1.0, 0, 1, 0],
            "absent_from": ["a", "", "b, a", ""],
        },
        index=adata.var_names,
    )
    pd.testing.assert_frame_equal(ai.tl.missingness(adata, groupby="group")[expected.columns], expected)


def test_sample_table_has_fractions_means_and_groups(adata):
    table = ai.tl.missingness(adata, per="sample", groupby="group")
    assert table["share_missing"].tolist() == [0.25, 0.5, 0.5, 0.5, 0.25]
    assert table["mean"].tolist() == [5, 6, 8, 9, 6]
    assert table["group"]["x"] == "a"


def test_group_table_omits_empty_groups_and_unlabelled_samples(adata):
    table = ai.tl.missingness(adata, per="group", groupby="group")
    assert table.index.tolist() == ["b", "a"]
    assert table.iloc[:, :5].to_numpy().tolist() == [[2, 3, 3 / 8, 2, 1], [2, 4, 0.5, 2, 2]]
    assert table["intensity_auc"].tolist() == [0.5, 1]


def test_dependence_on_intensity_matches_scipy_and_scikit_learn():
    values = ai.datasets.example(missing=0.2).X.round()
    missing, means = np.isnan(values), np.nanmean(values, axis=0)
    row = ai.tl.missingness(values, per="matrix").iloc[0]
    assert row["intensity_correlation"] == pytest.approx(spearmanr(means, missing.mean(axis=0)).statistic)
    assert row["intensity_auc"] == pytest.approx(roc_auc_score(missing.ravel(), -np.tile(means, len(values))))


@pytest.mark.parametrize("value", [1.0, NAN])
def test_intensity_dependence_is_nan_for_complete_or_empty_matrix(value):
    row = ai.tl.missingness(np.full((3, 4), value), per="matrix").iloc[0]
    assert row[["intensity_correlation", "intensity_auc"]].isna().all()


def test_imputed_cells_count_as_missing():
    adata = ai.datasets.example()
    pd.testing.assert_frame_equal(
        ai.tl.missingness(ai.impute.zero(adata, copy=True)), ai.tl.missingness(adata)
    )


def test_per_group_requires_groupby(adata):
    with pytest.raises(ValueError, match="needs groupby"):
        ai.tl.missingness(adata, per="group")
