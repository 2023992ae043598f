"""False positive rates of the linear models on null genes, in designs with censored values.

    python benchmarks/calibration.py

The values are samples of one class of ALL, in random order. Effects and missing values are simulated. The detection
limit differs by gene and applies to the value itself, which is not the model that the test assumes.
"""

import numpy as np
import pandas as pd
from timing import run_in_r

import annimpute as ai

N_REPEATS, N_GENES = 40, 3000
ONE_CLASS_CODE = (
    'data(ALL, package="ALL"); x <- Biobase::exprs(ALL)[, ALL$mol.biol == "NEG" & grepl("B", ALL$BT)]'
)


def censor_values(values, rng, limit_shift=0.0):
    limits = np.quantile(values, 0.15) + rng.normal(0, 0.6, values.shape[1])
    is_censored = values + rng.logistic(0, 0.3, values.shape) < limits + np.reshape(limit_shift, (-1, 1))
    return np.where(is_censored | (rng.random(values.shape) < 0.01), np.nan, values)


def generate_designs(population, rng):
    def draw_samples(count):
        return population[rng.permutation(len(population))[:count]]

    def draw_effects(count, sd):
        return rng.normal(0, sd, (count, population.shape[1]))

    groups = np.repeat(["a", "b"], 6)
    age = rng.normal(size=12) + (groups == "b")
    values = censor_values(draw_samples(12) + age[:, None] * draw_effects(1, 0.2), rng)
    yield "a covariate that follows the groups", values, groups, {"covariates": {"age": age}}
    values = censor_values(draw_samples(12) + np.tile(draw_effects(6, 0.5), (2, 1)), rng)
    yield "six pairs", values, groups, {"paired": np.arange(12) % 6}
    values = censor_values(draw_samples(12) + np.repeat(draw_effects(6, 0.5), 2, axis=0), rng)
    yield "two measures of each subject", values, groups, {"paired": np.arange(12) // 2}
    yield "3 against 12", censor_values(draw_samples(15), rng), np.repeat(["a", "b"], [12, 3]), {}
    values = censor_values(draw_samples(12), rng, 0.8 * (groups == "b"))
    yield "one group with twice the missing values", values, groups, {}
    plex = np.arange(12) // 4
    is_missing = (rng.random((3, population.shape[1])) < 0.25)[plex]
    values = np.where(is_missing, np.nan, draw_samples(12) + draw_effects(3, 0.5)[plex])
    yield "plex dropouts", values, list("aaabaabbabbb"), {"covariates": {"plex": plex}}


if __name__ == "__main__":
    population = run_in_r(ONE_CLASS_CODE)[1][:, :N_GENES]
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(N_REPEATS):
        for name, values, groups, options in generate_designs(population, rng):
            for method in ("moderated_t", "auto"):
                table = ai.tl.rank_genes(values, groups, method=method, **options).dropna(subset="p_value")
                p_values = table["p_value"]
                has_discovery = (table["p_adjusted"] < 0.05).any()
                rows.append(
                    (name, method, (p_values < 0.05).mean(), (p_values < 0.001).mean(), has_discovery)
                )
    table = pd.DataFrame(rows, columns=["design", "method", "p < 0.05", "p < 0.001", "any discovery"])
    print(table.groupby(["design", "method"], sort=False).mean().round(4).to_string())
