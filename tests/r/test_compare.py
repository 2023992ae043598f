import numpy as np
import pytest

import annimpute as ai

pytestmark = pytest.mark.rpy2


def test_native_methods_match_r():
    table = ai.r.compare(ai.datasets.example(n_samples=10, n_genes=200)).set_index("method")
    assert list(table["error"].unique()) == [""]
    assert table["max_difference"].drop("ppca").max() < 1e-6
    assert table.loc["ppca", "nrmse"] < 1.02 * table.loc["ppca", "r_nrmse"] < 0.6
    assert (table[["seconds", "r_seconds"]] > 0).all(axis=None)


def test_compare_uses_the_same_holdout_as_evaluate():
    values = ai.datasets.example(n_samples=10, n_genes=120).X
    row = ai.r.compare(values, methods="knn", matched=False).loc[0]
    expected = ai.tl.evaluate(values, methods=["knn", "impute.knn"], repeats=1)["nrmse"]
    assert [row["nrmse"], row["r_nrmse"]] == expected.tolist()
    assert row["max_difference"] > 0


@pytest.mark.filterwarnings("ignore:the standard deviation is zero:annimpute.RWarning")
def test_lls_matches_r_except_for_tied_donors():
    values = ai.datasets.example(n_samples=8, n_genes=600, missing=0.02).X
    values[3:, :100] = np.nan
    row = ai.r.compare(values, methods="lls").iloc[0]
    assert row["n_arbitrary"] > 0
    assert row["max_difference"] < 1e-6
