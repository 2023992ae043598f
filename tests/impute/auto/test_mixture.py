import numpy as np
from scipy import stats

from annimpute._core.arrays import MissingIndex
from annimpute.impute._auto.expectation import Components
from annimpute.impute._auto.mixture import run_e_step

FIRST_TWO_MISSING = MissingIndex(np.arange(5)[None] < 2)


def test_e_step_matches_closed_form_t_mixture():
    rng = np.random.default_rng(0)
    means = rng.normal(0, 0.3, (2, 5))
    factors = rng.normal(size=(2, 5, 9))
    covariances = factors @ factors.transpose(0, 2, 1) / 9
    gene = rng.normal(size=5)
    densities, conditional_means, conditional_variances = [], [], []
    for mean, covariance in zip(means, covariances, strict=True):
        measured_covariance, deviations = covariance[2:, 2:], (gene - mean)[2:]
        slopes = np.linalg.solve(measured_covariance, covariance[2:, :2]).T
        densities.append(stats.multivariate_t(mean[2:], measured_covariance, df=7).pdf(gene[2:]))
        conditional_means.append(mean[:2] + slopes @ deviations)
        scale = (7 + deviations @ np.linalg.solve(measured_covariance, deviations)) / (7 + 3)
        conditional_variances.append(scale * np.diag(covariance[:2, :2] - slopes @ covariance[2:, :2]))
    responsibilities = np.array(densities) / sum(densities)
    expected_mean = responsibilities @ conditional_means
    expected_variance = responsibilities @ (conditional_variances + (conditional_means - expected_mean) ** 2)

    log_weights = -np.linalg.slogdet(covariances)[1] / 2
    components = Components(means.astype("f4"), np.linalg.inv(covariances), log_weights, dof=7.0)
    posterior, _ = run_e_step(components, gene[None].astype("f4"), FIRST_TWO_MISSING)
    np.testing.assert_allclose(posterior.responsibilities[0], responsibilities, rtol=1e-4)
    np.testing.assert_allclose(posterior.completed[0, :2], expected_mean, rtol=1e-4)
    np.testing.assert_allclose(posterior.variances[0, :2], expected_variance, rtol=1e-4)


def test_e_step_uses_leave_one_out_covariance():
    genes = np.random.default_rng(0).normal(size=(12, 5)).astype("f4")
    covariance, leave_one_out = (rows.T.astype(float) @ rows / 12 for rows in (genes, genes[1:]))
    components = Components(np.zeros((1, 5), "f4"), np.linalg.inv(covariance)[None], np.zeros(1), dof=7.0)
    self_weights = np.full((1, 1), 1 / 12, "f4")
    posterior, _ = run_e_step(components, genes[:1], FIRST_TWO_MISSING, self_weights)
    expected = leave_one_out[:2, 2:] @ np.linalg.solve(leave_one_out[2:, 2:], genes[0, 2:])
    np.testing.assert_allclose(posterior.completed[0, :2], expected, rtol=1e-4)
