import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import annimpute as ai

NAN = np.nan


def test_missing_or_outlier_peptide_does_not_bias_protein_level():
    rng = np.random.default_rng(0)
    levels = np.array([0, 1, 2, 3, 1, 0])
    values = 20 + levels[:, None] + np.tile([-3, -1, 0, 1, 3], 40) + rng.normal(0, 0.03, (6, 200))
    values[0, :2], values[2, 4] = NAN, 20
    adata = AnnData(
        2**values, var={"protein": np.repeat(range(40), 5), "own": range(200), "kind": ["a"] * 200}
    )
    proteins = ai.pp.aggregate(adata, "protein")
    first = np.log2(proteins.X[:, 0])
    assert first - first[5] == pytest.approx(levels, abs=0.1)
    assert proteins.var.iloc[0].to_dict() == {"protein": 0, "kind": "a", "n_aggregated": 5}


def test_technical_replicates_are_aggregated():
    frame = pd.DataFrame([[10, 12], [12, NAN], [20, 21]], columns=["g", "h"])
    result = ai.pp.aggregate(frame, ["a", "a", "b"], per="sample")
    pd.testing.assert_frame_equal(
        result,
        pd.DataFrame([[11.0, 13.0], [20, 21]], ["a", "b"], ["g", "h"]),
        atol=0.01,
    )


def test_aggregated_fractions_stay_within_their_members_range():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((30, 300)) < 0.2, np.nan, rng.beta(0.5, 0.5, (30, 300)).clip(0.01, 0.99))
    aggregated = ai.pp.aggregate(values, np.arange(300) // 3)
    assert 0.01 <= np.nanmin(aggregated) < np.nanmax(aggregated) <= 0.99
