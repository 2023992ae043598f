"""An imputed table keeps its mask in a companion file or sheet."""

import numpy as np
import pandas as pd
import pytest

import annimpute as ai


@pytest.fixture(scope="module")
def imputed():
    adata = ai.datasets.example(n_samples=8, n_genes=60)
    adata.var_names = ["=x", "007", "NA", *adata.var_names[3:]]
    adata.X[0, :3] = np.nan
    return ai.impute.auto(adata, copy=True)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "parquet", "gct", "pcl", "rds"])
def test_mask_and_standard_deviations_round_trip(imputed, tmp_path, suffix):
    ai.write(imputed, path := tmp_path / f"a.{suffix}")
    adata = ai.read(path)
    for name in ("was_missing", "imputed_sd"):
        np.testing.assert_allclose(adata.layers[name], imputed.layers[name])
    ai.write(ai.pp.restore_missing(adata, copy=True), path)
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.filterwarnings("ignore::annimpute.FormatWarning", "ignore:.* names are not unique")
def test_mask_of_layer_round_trips_with_duplicate_names(tmp_path):
    adata = ai.datasets.example(n_samples=8, n_genes=60)
    ai.impute.mean(adata, key_added="mean")
    adata.var_names = ["a", "b"] * 30
    ai.write(adata, tmp_path / "a.csv", layer="mean")
    np.testing.assert_array_equal(ai.read(tmp_path / "a.csv").layers["was_missing"], np.isnan(adata.X))


def test_mask_applies_to_sorted_subset_but_not_to_changed_values(imputed, tmp_path):
    ai.write(imputed, path := tmp_path / "a.csv")
    table = pd.read_csv(path, index_col=0)[imputed.obs_names]
    table.iloc[:9:-1, 1:].round(2).to_csv(path)
    np.testing.assert_array_equal(
        ai.read(path).layers["was_missing"], imputed.layers["was_missing"][1:, :9:-1]
    )
    (table[3:] + 1).to_csv(path)
    with pytest.warns(ai.FormatWarning, match="lists imputed values that this table does not have"):
        assert "was_missing" not in ai.read(path).layers
    (tmp_path / "a.csv.was_missing.csv").write_text("")
    with pytest.raises(ValueError, match="lists the imputed cells, is corrupt"):
        ai.read(path)
