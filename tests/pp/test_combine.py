import numpy as np
import pytest

import annimpute as ai


def test_combined_parts_keep_their_masks(tmp_path):
    first = ai.impute.auto(ai.datasets.example()[:12, :200].copy(), copy=True)
    second = ai.datasets.example()[:6, 299:99:-1].copy()
    combined = ai.pp.combine({"x": first, "y": second})
    assert (combined.shape, combined.obs_names[-1]) == ((18, 300), "sample6_y")
    np.testing.assert_array_equal(combined[12:, second.var_names].X, second.X)
    np.testing.assert_array_equal(
        combined[:12, first.var_names].layers["was_missing"], first.layers["was_missing"]
    )
    assert combined.layers["was_missing"].sum() == first.layers["was_missing"].sum()
    assert np.isnan(combined.X[:12, 200:]).all()
    combined.write_h5ad(tmp_path / "a.h5ad")
    second.X = 2**second.X
    with pytest.raises(ValueError, match="different scales: x is log to base 2, y is raw"):
        ai.pp.combine({"x": first, "y": second})
