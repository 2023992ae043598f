"""`rank_genes` by the methods `moderated_t` and `auto`."""

import subprocess

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import annimpute as ai

NAN = np.nan
OBS = pd.DataFrame(
    {
        "two": np.tile(["a", "b"], 6),
        "three": np.repeat(["x", "y", "z"], 4),
        "age": [31, 45, 52, 38, 61, 44, 29, 57, 48, 35, 66, 41],
        "subject": np.repeat([*"pqrstu"], 2),
    },
    index=[f"s{number}" for number in range(12)],
)


def simulate_intensities(missing_fraction=0.15, n_genes=1200):
    """Variances fall with abundance, and a few are outliers."""
    rng = np.random.default_rng(0)
    levels = rng.normal(20, 2, n_genes)
    sds = (
        np.sqrt(6 / rng.chisquare(6, n_genes))
        * 0.4
        * 0.85 ** (levels - 20)
        * np.where(np.arange(n_genes) % 100, 1, 8)
    )
    changes = np.where(np.arange(n_genes) % 10 == 1, rng.normal(0, 1.5, n_genes), 0)
    values = levels + sds * rng.normal(size=(12, n_genes)) + np.outer(OBS["two"] == "b", changes)
    return ad.AnnData(np.where(rng.random(values.shape) < missing_fraction, NAN, values), obs=OBS.copy())


def simulate_censored(n_samples=6):
    """The first five genes are absent from `a`, and the next five from `b`."""
    rng = np.random.default_rng(0)
    values = np.r_[np.full(10, 23), rng.normal(20, 2, 990)] + rng.normal(0, 0.3, (n_samples, 1000))
    values[values + rng.normal(0, 0.7, values.shape) < 17.5] = NAN
    values[::2, :5] = values[1::2, 5:10] = NAN
    return ad.AnnData(values[:, ~np.isnan(values).all(axis=0)], obs=OBS[:n_samples].copy())


def rank_by_gene(adata, groupby="two", group=None, **options):
    table = ai.get.ranked_genes(ai.tl.rank_genes(adata, groupby, copy=True, **options), group=group)
    return table.set_index(table["gene"].astype(int)).sort_index()


@pytest.fixture
def run_limma(tmp_path):
    def run_script(adata, formula, coefficient, moderation="eBayes(fit)", fitting="lmFit(x, design)"):
        pd.DataFrame(adata.X.T).to_csv(tmp_path / "x.csv", index=False)
        adata.obs.to_csv(tmp_path / "obs.csv")
        code = f"""library(limma); x <- as.matrix(read.csv("x.csv")); obs <- read.csv("obs.csv")
            design <- model.matrix({formula}, obs); fit <- {fitting}; fit <- {moderation}
            write.csv(topTable(fit, {coefficient}, Inf, sort.by = "none", confint = TRUE), "out.csv")"""
        subprocess.run(
            ["Rscript", "-e", code.replace("\n", ";")], cwd=tmp_path, check=True, capture_output=True
        )
        return pd.read_csv(tmp_path / "out.csv")

    return run_script


PLAIN_MODERATED_T = {"method": "moderated_t", "trend": False, "robust": False}
LIMMA_COLUMNS = {
    "log_fold_change": "logFC",
    "score": "t",
    "p_value": "P.Value",
    "ci_low": "CI.L",
    "ci_high": "CI.R",
}


@pytest.mark.r("limma", "statmod")
@pytest.mark.parametrize(
    ("groupby", "options", "formula", "coefficient"),
    [
        ("two", {}, "~two", "twob"),
        ("two", {"covariates": ["age", "three"]}, "~age + three + two", "twob"),
        ("two", {"paired": "subject"}, "~subject + two", "twob"),
        ("three", {"reference": "x", "group": "z"}, "~three", "threez"),
        ("age", {}, "~age", "age"),
        ("~ two * three", {"contrasts": "two[b]:three[y]"}, "~two * three", "twob:threey"),
    ],
)
def test_moderated_t_matches_limma(run_limma, groupby, options, formula, coefficient):
    adata = simulate_intensities()
    actual, expected = (
        rank_by_gene(adata, groupby, **PLAIN_MODERATED_T, **options),
        run_limma(adata, formula, repr(coefficient)),
    )
    # Where a gene lacks a reference class, limma reports some other comparison under this name.
    tested = actual["p_value"].notna().to_numpy()
    assert tested.mean() > 0.85
    np.testing.assert_allclose(
        actual[list(LIMMA_COLUMNS)][tested],
        expected[list(LIMMA_COLUMNS.values())][tested],
        rtol=1e-6,
        atol=1e-9,
    )


@pytest.mark.r("limma", "statmod")
def test_f_test_and_threshold_match_limma(run_limma):
    adata = simulate_intensities(missing_fraction=0)
    expected = run_limma(adata, "~three", "2:3")
    for reference in ("x", "rest"):
        actual = rank_by_gene(adata, "three", "y", reference=reference, **PLAIN_MODERATED_T)
        np.testing.assert_allclose(actual[["f", "f_p_value"]], expected[["F", "P.Value"]], rtol=1e-6)
    expected = run_limma(adata, "~two", 2, "treat(fit, lfc = log2(1.5))")
    np.testing.assert_allclose(
        rank_by_gene(adata, min_fold_change=1.5, **PLAIN_MODERATED_T)["p_value"],
        expected["P.Value"],
        rtol=1e-6,
    )


@pytest.mark.r("limma", "statmod")
def test_trend_and_robust_prior_are_close_to_limma(run_limma):
    adata = simulate_intensities()
    actual, expected = (
        rank_by_gene(adata, method="moderated_t"),
        run_limma(adata, "~two", 2, "eBayes(fit, trend = TRUE, robust = TRUE)"),
    )
    assert np.quantile(abs(actual["score"].to_numpy() / expected["t"] - 1), 0.99) < 0.01


@pytest.mark.r("limma", "statmod")
def test_repeated_measures_are_close_to_limma(run_limma):
    adata = simulate_intensities(missing_fraction=0.05, n_genes=300)
    adata.X += np.repeat(np.random.default_rng(1).normal(size=(6, 300)), 2, axis=0) * np.nanstd(
        adata.X[::2], axis=0
    )
    adata.obs["arm"] = np.repeat(["a", "b"], 6)
    consensus = "duplicateCorrelation(x, design, block = obs$subject)$consensus"
    fitting = f"lmFit(x, design, block = obs$subject, correlation = {consensus})"
    actual, expected = (
        rank_by_gene(adata, "arm", paired="subject", **PLAIN_MODERATED_T),
        run_limma(adata, "~arm", 2, fitting=fitting),
    )
    assert np.median(abs(actual["score"].to_numpy() / expected["t"] - 1)) < 0.05


@pytest.mark.parametrize(
    "options", [{}, {"alternative": "greater"}, {"alternative": "less"}, {"min_fold_change": 1.3}]
)
def test_auto_matches_moderated_t_on_complete_homogeneous_data(options):
    columns = ["p_value", "log_fold_change", "ci_low", "ci_high"]
    actual, expected = (
        rank_by_gene(simulate_intensities(0), method=method, **options)[columns]
        for method in ("auto", "moderated_t")
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_absent_gene_gets_a_sign_and_a_finite_change(sign):
    adata = simulate_censored()
    adata.X = adata.X if sign > 0 else 52 - adata.X  # As Ct values.
    table = rank_by_gene(adata)
    assert table["absent_from"][:11].tolist() == [*"aaaaabbbbb", ""]
    assert set(table["rank"][:10]) == set(range(1, 11))
    assert (table["p_value"][:10] < 0.005).all()
    changes = table["log_fold_change"][:10] * sign * np.repeat([1, -1], 5)
    assert changes.between(2, 8).all()
    assert rank_by_gene(adata, method="moderated_t")["p_value"][:10].isna().all()


def test_batch_dropout_is_not_evidence():
    adata = simulate_censored(12)
    adata.obs["plex"] = [*"ppppppppqrqr"]  # All of r is in b.
    adata.X[(adata.obs["plex"] == "r").to_numpy(), 10::3] = NAN
    dropouts = rank_by_gene(adata, batch="plex")[10::3]
    assert abs(dropouts["score"].mean()) < 0.15
    assert (dropouts["p_value"] < 0.05).mean() < 0.08


def test_result_is_invariant_to_imputation_units_and_threads():
    adata = simulate_censored()
    before, columns = rank_by_gene(adata), ["rank", "p_value", "log_fold_change"]
    pd.testing.assert_frame_equal(
        rank_by_gene(ai.impute.knn(adata, copy=True), n_jobs=1)[columns], before[columns]
    )
    adata.X = 2**adata.X
    np.testing.assert_allclose(rank_by_gene(adata)[columns[1:]], before[columns[1:]], rtol=1e-3, atol=1e-6)


def test_noisy_sample_gets_a_lower_weight():
    adata = simulate_intensities(0)
    adata.X[3] += np.random.default_rng(1).normal(0, 2, adata.n_vars)
    weights = ai.tl.rank_genes(adata, "two", copy=True).uns["rank_genes"]["params"]["sample_weights"]
    assert weights[3] < 0.25 < 0.9 < np.delete(weights, 3).min()
    hit_counts = [
        (rank_by_gene(adata, method=method)["p_adjusted"][1::10] < 0.05).sum()
        for method in ("auto", "moderated_t")
    ]
    assert hit_counts[0] > 1.2 * hit_counts[1]


def test_prior_variance_follows_peptide_count():
    peptides = np.tile([1, 20], 500)
    values = 20 + np.random.default_rng(0).normal(size=(4, 1000)) / np.sqrt(peptides)
    table = rank_by_gene(ad.AnnData(values, OBS[:4], {"Peptides": peptides}))
    widths = (table["ci_high"] - table["ci_low"]).groupby(peptides).median()
    assert widths[1] / widths[20] == pytest.approx(np.sqrt(20), rel=0.15)


def test_draws_are_pooled_by_rubins_rules():
    adata = simulate_intensities(n_genes=200)
    ai.impute.auto(adata, draws=4)
    draw_tables = [
        rank_by_gene(ad.AnnData(adata.layers[f"imputed_draw_{n}"], OBS), **PLAIN_MODERATED_T)
        for n in range(1, 5)
    ]
    changes, scores = (
        np.array([table[name] for table in draw_tables]) for name in ("log_fold_change", "score")
    )
    total = np.mean((changes / scores) ** 2, axis=0) + 1.25 * changes.var(axis=0, ddof=1)
    np.testing.assert_allclose(
        rank_by_gene(adata, use_imputed=True, **PLAIN_MODERATED_T)["score"],
        changes.mean(axis=0) / np.sqrt(total),
    )


def test_rest_is_the_classes_in_which_a_gene_was_measured():
    adata = simulate_intensities(0)
    adata.X[8:, 0] = NAN
    change = rank_by_gene(adata, "three", "x", **PLAIN_MODERATED_T)["log_fold_change"][0]
    assert change == pytest.approx(adata.X[:4, 0].mean() - adata.X[4:8, 0].mean())


def test_trend_is_invariant_to_its_units():
    adata = simulate_censored(12)
    years, days = rank_by_gene(adata, "age"), rank_by_gene(adata, adata.obs["age"] * 365.0)
    np.testing.assert_allclose(years["p_value"], days["p_value"], rtol=1e-3)
    slope = stats.linregress(OBS["age"], adata.X[:, column := np.isnan(adata.X).any(axis=0).argmin()]).slope
    assert years["log_fold_change"][column] == pytest.approx(slope)


def test_contrast_of_cell_means_matches_class_comparison(tmp_path):
    adata = simulate_intensities()
    ai.tl.rank_genes(
        adata, "~ 0 + three", contrasts="three[z] - (three[x] + three[y]) / 2", **PLAIN_MODERATED_T
    )
    adata.write_h5ad(tmp_path / "a.h5ad")
    table = ai.get.ranked_genes(ad.read_h5ad(tmp_path / "a.h5ad")).dropna(subset="p_value")
    expected = rank_by_gene(adata, "three", "z", **PLAIN_MODERATED_T)["p_value"][table["gene"].astype(int)]
    np.testing.assert_allclose(table["p_value"], expected)


@pytest.mark.parametrize(
    ("groupby", "options", "message"),
    [
        ("three", {"covariates": ["age", "subject"]}, "'three' is confounded with 'subject', so"),
        (
            "two",
            {"covariates": {f"c{n}": np.random.default_rng(n).random(12) for n in range(10)}},
            "no replicates",
        ),
        ("subject", {"paired": "subject"}, "one subject"),
        ("~ three + subject", {}, "confounded"),
        ("~ two + print(1)", {}, "Cannot read the formula"),
        ("~ two * colour", {}, "'colour' is not a column"),
        ("~ two", {"contrasts": "two[c]"}, r"Cannot read the contrast.*two\[b\]"),
        ("two", {"contrasts": "b - a"}, "needs a formula"),
        ("two", {"covariates": "age", "method": "wilcoxon"}, "cannot take covariates"),
    ],
)
def test_invalid_designs_are_rejected(groupby, options, message):
    with pytest.raises(ValueError, match=message):
        ai.tl.rank_genes(simulate_intensities(n_genes=50), groupby, **options)


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
@pytest.mark.parametrize("adata", [simulate_intensities(0, 50), simulate_censored()])
def test_result_round_trips_through_a_file(tmp_path, adata, name):
    adata = ai.tl.rank_genes(adata, "two", copy=True)
    ai.write(adata, tmp_path / name)
    pd.testing.assert_frame_equal(ai.get.ranked_genes(ai.read(tmp_path / name)), ai.get.ranked_genes(adata))


def test_rank_genes_rejects_raw_counts():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 2.5, 500), (6, 500))
    with pytest.raises(ValueError, match="PyDESeq2"):
        ai.tl.rank_genes(counts, [*"aaabbb"])


def test_wilcoxon_warns_of_too_few_samples():
    with pytest.warns(ai.DesignWarning, match="3 against 3 samples, no exact Wilcoxon p-value is under 0.1"):
        ai.tl.rank_genes(simulate_censored(), "two", method="wilcoxon")


@pytest.mark.parametrize("n_genes", [1, 2, 5])
def test_small_matrix_with_constant_and_empty_genes_is_ranked(n_genes):
    values = np.column_stack([simulate_intensities(0, n_genes).X, np.full(12, 20), np.full(12, NAN)])
    table = rank_by_gene(ad.AnnData(values, OBS))
    assert table["p_value"][:n_genes].between(0, 1).all()
    assert not table["p_value"][n_genes] < 0.99
    assert (table["rank"].iloc[-1], np.isnan(table["p_value"].iloc[-1])) == (n_genes + 2, True)


def test_auto_finds_spike_ins_at_three_against_three(real_data):
    adata = ai.read(real_data / "data/ups1/proteinGroups.txt.gz")
    adata.obs["attomoles"] = adata.obs_names.str.extract(r"(\d+)amol", expand=False).astype(int)
    adata = ai.tl.rank_genes(adata[adata.obs["attomoles"].isin([500, 25_000])], "attomoles", copy=True)
    spiked = adata.var[adata.var["Fasta headers"].str.contains("UPS", na=False)]
    assert ((spiked["rank_genes_p_adjusted"] < 0.05) & (spiked["rank_genes_effect"] > 0)).sum() >= 43


def test_f_test_of_a_gene_with_missing_values_has_bonferronis_correction():
    adata = simulate_censored(12)
    adata.X[:, :10] = np.random.default_rng(1).normal(23, 0.3, (12, 10))
    adata.X[:4, :5] = NAN  # Only the missing values can show this difference.
    tables = [rank_by_gene(adata, "three", group) for group in "xyz"]
    best_contrast = np.fmin.reduce([table["p_value"] for table in tables])
    f_p_values = tables[0]["f_p_value"].to_numpy()
    assert (best_contrast[:5] < 0.01).all()
    # Three contrasts, and then the smaller of that and the F test.
    np.testing.assert_allclose(f_p_values[:5], 2 * 3 * best_contrast[:5])


def test_repeat_injections_do_not_multiply_the_evidence_of_absence():
    subjects = np.arange(12) // 4 * 2 + np.arange(12) % 2  # Two injections of each of six subjects.
    six_samples, twelve_samples, six_subjects = (
        np.log10(table["p_value"][:10].median())
        for table in (
            rank_by_gene(simulate_censored(6)),
            rank_by_gene(simulate_censored(12)),
            rank_by_gene(simulate_censored(12), paired=subjects),
        )
    )
    assert twelve_samples < six_samples - 2
    assert six_samples - 0.5 < six_subjects < np.log10(0.01)
