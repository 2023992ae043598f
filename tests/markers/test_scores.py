import numpy as np
from scipy.stats import binomtest

from annimpute._markers.scores import compute_accuracy_interval


def test_accuracy_interval_matches_wilson_at_two_thirds_of_the_sample_size():
    expected = binomtest(48, 60).proportion_ci(method="wilson")
    np.testing.assert_allclose(compute_accuracy_interval(0.8, np.array([45, 45])), expected, atol=1e-3)
