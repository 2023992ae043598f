"""Fit the coefficients of `_core/missingness/censoring.py`, and score them by leave-one-study-out validation.

    python benchmarks/learn_censoring.py PANEL

PANEL has the directories `real` (missing values that a second pass quantified) and `changes` (spike-ins). Second
passes miss the lowest values, so the spike-ins are included at a lower weight. In those, a feature that is missing in
a whole group lies at its known ratio to the other group, and any other missing value one SD below its group's mean.
"""

import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from annimpute._core.arrays import Z_90, compute_column_means
from annimpute._core.missingness.censoring import COEFFICIENTS, CensoringCoefficients, CensoringPredictors
from annimpute._core.missingness.model import Missingness
from annimpute._core.threads import Pool
from annimpute._inference.scale import infer_scale
from annimpute.impute._auto.model import AutoOptions, MixtureEnsemble
from annimpute.impute._method import Task

SPIKE_IN_WEIGHT, MAX_LOG_RATIO = 0.4, 5
MAX_CELLS_PER_CASE, RIDGE = 2500, 2e-4
N_MEAN_COEFFICIENTS = CensoringCoefficients._fields.index("sd_factor")
# Cases that share samples or runs belong to one study.
STUDIES = {"cptac": "cptac", "dapar": "ups1", "ramus": "ups1", "pd_ups": "ups1", "lymph": "lymph"}


class Case(NamedTuple):
    name: str
    weight: float
    predictors: CensoringPredictors
    mcar_moments: np.ndarray  # The means and standard deviations under MCAR.
    truth: np.ndarray
    missingness: Missingness

    @property
    def study(self):
        return next((study for substring, study in STUDIES.items() if substring in self.name), self.name)

    def select_cells(self, cells):
        predictors = CensoringPredictors(*(predictor[cells] for predictor in self.predictors))
        moments = self.mcar_moments[:, cells]
        return self._replace(predictors=predictors, mcar_moments=moments, truth=self.truth[cells])

    def compute_errors_and_sds(self, coefficients):
        means, sds = self.predictors.adjust_for_censoring(
            *self.mcar_moments, self.missingness.within_sd, self.missingness.soft_limit_weight, coefficients
        )
        return means - self.truth, sds


def read_values_and_truth(path):
    arrays = np.load(path)
    values = arrays["given"].astype(float)
    if "hidden" in arrays:
        truth = np.full(values.shape, np.nan)
        truth[arrays["hidden"]] = arrays["truth"]
        return values, truth
    groups, log_ratios = arrays["group"], arrays["truth"]
    effects = np.outer(groups, log_ratios.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))
    group_means = np.array([compute_column_means(values[groups == group]) for group in groups])
    means = np.where(np.isnan(group_means), compute_column_means(values), group_means)
    at_known_ratio = compute_column_means(values - effects) + effects
    below_mean = means - np.nanstd(values - effects, axis=0)
    return values, np.where(np.isnan(group_means) & (log_ratios != 0), at_known_ratio, below_mean)


def load_case(path, weight):
    values, truth = read_values_and_truth(path)
    nonempty = ~np.isnan(values).all(axis=0)
    genes, truth = values[:, nonempty].T, truth[:, nonempty].T
    options = AutoOptions(mechanism="auto", batch=None, transform="none", centered=None, draws=0)
    with Pool() as pool:
        task = Task(genes, np.isnan(genes), infer_scale(genes.T), "auto", np.random.default_rng(0), pool)
        model = MixtureEnsemble.fit(task, len(genes), options)
        _, mcar = model.predict_mcar(genes.__getitem__, np.arange(len(genes)))
    case = Case(
        name=path.stem,
        weight=weight,
        predictors=model.missingness.compute_predictors(genes.T),
        mcar_moments=np.array([mcar.means, mcar.sds]),
        truth=truth[np.isnan(genes)],
        missingness=model.missingness,
    )
    return case.select_cells(~np.isnan(case.truth))


def compute_mse(errors, _sds):
    return np.mean(errors**2)


def compute_interval_score(errors, sds):
    """Return Gneiting and Raftery's score for 90% intervals."""
    return np.mean(2 * Z_90 * sds + 20 * np.maximum(abs(errors) - Z_90 * sds, 0))


def compute_coverage(errors, sds):
    return np.mean(abs(errors) <= Z_90 * sds)


def fit_coefficients(cases, initial):
    """Fit the coefficients of the means by squared error, and then those of the standard deviations."""
    rng = np.random.default_rng(0)
    cases = [case.select_cells(rng.permutation(len(case.truth))[:MAX_CELLS_PER_CASE]) for case in cases]
    weights = [case.weight for case in cases]
    values = np.array(initial)

    def score_cases(compute_score):
        return [compute_score(*case.compute_errors_and_sds(CensoringCoefficients(*values))) for case in cases]

    def compute_loss(trial_values, indices, compute_score):
        values[indices] = trial_values
        penalty = RIDGE * trial_values @ trial_values
        return np.average(np.log(score_cases(compute_score)), weights=weights) + penalty

    mean_indices, sd_indices = slice(N_MEAN_COEFFICIENTS), slice(N_MEAN_COEFFICIENTS, None)
    for indices, compute_score in (mean_indices, compute_mse), (sd_indices, compute_interval_score):
        start, arguments = values[indices].copy(), (indices, compute_score)
        result = minimize(compute_loss, start, arguments, method="L-BFGS-B", options={"ftol": 1e-6})
        values[indices] = result.x
    # The interval score undercovers with heavy tails, so the intervals are then rescaled to 90% coverage.
    for _ in range(20):
        values[sd_indices] *= 1 + 2 * (0.9 - np.average(score_cases(compute_coverage), weights=weights))
    return CensoringCoefficients(*values.round(2).tolist())


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # Some features have no measured value.
    panel = Path(sys.argv[1])
    cases = [load_case(path, 1) for path in sorted(panel.glob("real/*.npz"))]
    for path in sorted(panel.glob("changes/*.npz")):
        if "truth" in (arrays := np.load(path)) and np.isnan(arrays["given"]).any():
            cases.append(load_case(path, SPIKE_IN_WEIGHT))
    fitted = fit_coefficients(cases, COEFFICIENTS)
    print(fitted)

    peer_nrmse = pd.read_csv(panel / "real/peers.tsv", sep="\t").groupby("case")["nrmse"].min()
    real_cases = [case for case in cases if case.name in peer_nrmse]
    fitted_without = {
        study: fit_coefficients([case for case in cases if case.study != study], fitted)
        for study in {case.study for case in real_cases}
    }
    rows = {}
    for case in real_cases:
        row = rows[case.name] = {}
        for suffix, coefficients in {"": fitted, ", left out": fitted_without[case.study]}.items():
            errors, sds = case.compute_errors_and_sds(coefficients)
            row[f"ratio{suffix}"] = np.sqrt(np.mean(errors**2)) / case.truth.std() / peer_nrmse[case.name]
            row[f"coverage{suffix}"] = compute_coverage(errors, sds)
            row[f"RMSE / SD{suffix}"] = np.sqrt(np.mean(errors**2) / np.mean(sds**2))
    table = pd.DataFrame(rows).T
    summary = {"geometric mean": np.exp(np.log(table).mean()), "mean": table.mean(), "worst": table.max()}
    print(pd.concat([table, pd.DataFrame(summary).T]).round(3).to_string())
