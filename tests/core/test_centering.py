import numpy as np
import pytest

import annimpute as ai
from annimpute._core.centering import Centering

VALUES = ai.datasets.example(missing=0.1).X


def test_uncentered_data_is_not_detected_as_centered():
    assert not Centering.from_values(VALUES.T)
    assert not Centering.from_values(np.random.default_rng(0).normal(size=(500, 12)))
    assert not Centering.from_values(np.random.default_rng(0).poisson(0.3, (500, 12)).astype(float))


def test_interleaved_blocks_are_detected_after_rounding():
    labels = np.arange(24) % 3
    centered = np.where((labels == 0)[:, None], VALUES, ai.pp.center(VALUES, groupby=labels)).round(2)
    np.testing.assert_array_equal(Centering.from_values(centered.T).blocks, labels - 1)


@pytest.mark.parametrize(
    "prepare", [ai.pp.center, ai.pp.zscore, lambda x: ai.pp.center(x, statistic="median")]
)
def test_recentering_matches_centering_after_holdout(prepare):
    holdout_mask = np.random.default_rng(1).random(VALUES.shape) < 0.1
    training = np.where(holdout_mask, np.nan, prepare(VALUES)).T
    shift, scale = Centering.from_values(prepare(VALUES).T).compute_recentering(training)
    expected = prepare(np.where(holdout_mask, np.nan, VALUES))
    # The tolerance allows for the denominators n and n - 1 of the variance.
    np.testing.assert_allclose(((training - shift) / scale).T, expected, rtol=0.05, atol=1e-9)
