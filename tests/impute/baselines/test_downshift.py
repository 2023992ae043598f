import numpy as np
import pytest
from scipy import stats

import annimpute as ai

nan = np.nan
SMALL_MATRIX = np.array([[18, 20, 22, nan], [nan, 26, 30, 34]])


@pytest.mark.parametrize(
    ("options", "shift", "width"), [({}, 1.8, 0.3), ({"shift": 2.5, "width": 0.5}, 2.5, 0.5)]
)
def test_draws_follow_shifted_normal_of_each_sample(options, shift, width):
    rng = np.random.default_rng(0)
    values = rng.normal([[20], [25], [30]], [[1], [3], [2]], (3, 6000))
    values[:2][rng.random((2, 6000)) < 0.4] = nan
    for sample, imputed in zip(values[:2], ai.impute.downshift(values, **options), strict=False):
        mean, sd = np.nanmean(sample), np.nanstd(sample, ddof=1)
        expected = stats.norm(mean - shift * sd, width * sd)
        assert stats.kstest(imputed[np.isnan(sample)], expected.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"width": 0}, [20 - 1.8 * 2, 30 - 1.8 * 4]),
        ({"width": 0, "shift": 1, "per": "matrix"}, [25 - 38**0.5] * 2),
        ({"quantile": 0.25}, [19, 28]),
        ({"quantile": 0, "per": "matrix"}, [18, 18]),
    ],
)
def test_imputed_values_match_closed_form(options, expected):
    np.testing.assert_allclose(ai.impute.downshift(SMALL_MATRIX, **options)[np.isnan(SMALL_MATRIX)], expected)


def test_seed_determines_draws():
    first, repeated, other = (ai.impute.downshift(SMALL_MATRIX, rng=seed)[0, 3] for seed in (1, 1, 2))
    assert first == repeated != other


def test_raw_intensities_are_drawn_on_log_scale():
    np.testing.assert_allclose(ai.impute.downshift(2**SMALL_MATRIX), 2 ** ai.impute.downshift(SMALL_MATRIX))
    assert ai.impute.downshift(100 * SMALL_MATRIX, log=False, width=0)[0, 3] == pytest.approx(1640)
    with pytest.raises(ValueError, match="log=True needs positive intensities"):
        ai.impute.downshift(SMALL_MATRIX - 20, log=True)


def test_sample_with_one_value_uses_pooled_statistics():
    values = np.array([[20, nan], [22, 24]])
    assert ai.impute.downshift(values, width=0)[0, 1] == pytest.approx(22 - 1.8 * 2)


def test_protein_absent_from_one_group_is_imputed_low():
    values = np.random.default_rng(0).normal(25, 2, (6, 500))
    values[:3, 0] = nan
    assert ai.impute.downshift(values)[:3, 0].max() < np.nanquantile(values, 0.15)
