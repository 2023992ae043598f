import numpy as np
import pytest
from sklearn.impute import SimpleImputer

import annimpute as ai


def test_overlap_is_one_for_true_values_and_low_for_opposite_values():
    truth = np.random.default_rng(0).normal(size=(40, 300))
    truth[20:, :10] += 2.5
    labels = np.repeat([0, 1], 20)
    hidden_masks = []

    def impute_truth(masked):
        hidden_masks.append(np.isnan(masked))
        return truth

    def impute_opposite_class(masked):
        return np.where(np.isnan(masked), (99 - 198 * labels)[:, None], masked)

    table = ai.tl.rank_stability(
        truth, labels, imputer=[impute_truth, impute_opposite_class], n_genes=[5, 10], rate=0.3, repeats=2
    )
    overlap = table.pivot_table("overlap", "imputer", "n_genes")
    assert overlap.loc["impute_truth"].tolist() == [1, 1]
    assert overlap.loc["impute_opposite_class"].max() <= 0.2
    assert overlap.loc["unfilled", 10] == 1
    assert table.query("imputer == 'impute_truth'")["rmse"].max() == 0
    assert [(hidden[:, :10].sum(), hidden[:, 10:].sum()) for hidden in hidden_masks] == [(120, 0)] * 2
    assert not np.array_equal(*hidden_masks)


def test_imputers_get_the_same_cells_and_real_missing_values_stay_missing():
    adata = ai.datasets.example(n_genes=200)
    imputers = {"builtin": "mean", "external": SimpleImputer()}
    table = ai.tl.rank_stability(adata, "group", imputer=imputers, method="wrst_ga", repeats=1)
    builtin, external = (table.loc[table["imputer"] == name, ["n_common", "rmse"]] for name in imputers)
    np.testing.assert_allclose(builtin, external)
    oracle = ai.tl.rank_stability(adata, "group", imputer=lambda _: adata.layers["truth"], repeats=1)
    assert oracle["overlap"][:3].tolist() == [1, 1, 1]


def test_centered_genes_leak_only_under_paper_protocol():
    values = ai.pp.zscore(ai.datasets.example(n_genes=200, missing=0).X)

    def impute_from_sum(masked):
        return np.where(np.isnan(masked), -np.nansum(masked, axis=0), masked)

    def compute_rmse(protocol):
        options = {"imputer": impute_from_sum, "rate": 0.001, "repeats": 1, "protocol": protocol}
        return ai.tl.rank_stability(values, [0] * 12 + [1] * 12, **options)["rmse"][0]

    assert compute_rmse("paper") == pytest.approx(0, abs=1e-9)
    assert compute_rmse("leak_free") > 0.1
