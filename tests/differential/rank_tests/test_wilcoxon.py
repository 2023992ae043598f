import functools

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import annimpute as ai

pytestmark = pytest.mark.filterwarnings("ignore::annimpute.DesignWarning")

NAN = np.nan
rank_genes = functools.partial(ai.tl.rank_genes, method="wilcoxon")


def simulate_classes(sizes, n_genes=40, missing=0.15, decimals=9, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(list("abcd"[: len(sizes)]), sizes)
    values = rng.normal(size=(len(labels), n_genes)) + np.outer(labels == "b", rng.normal(size=n_genes))
    return np.where(rng.random(values.shape) < missing, NAN, values.round(decimals)), labels


def rank_by_gene(values, labels, **options):
    return rank_genes(values, labels, **options).sort_values(["group", "gene"])


def compute_scipy_rank_sum(first, second, alternative="two-sided"):
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    exact = max(len(first), len(second)) < 50 and len({*first, *second}) == len(first) + len(second)
    result = stats.mannwhitneyu(
        first, second, alternative=alternative, method="exact" if exact else "asymptotic"
    )
    return result.pvalue, 2 * result.statistic / (len(first) * len(second)) - 1


@pytest.fixture
def adata():
    return ai.datasets.example(n_genes=200)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize(("sizes", "decimals"), [((6, 7), 9), ((6, 7), 1), ((58, 9), 9), ((70, 80), 0)])
def test_rank_sum_matches_scipy(sizes, decimals, alternative):
    values, labels = simulate_classes(sizes, 15, decimals=decimals)
    table = rank_by_gene(values, labels, alternative=alternative)
    expected = [
        compute_scipy_rank_sum(gene[labels == "b"], gene[labels == "a"], alternative) for gene in values.T
    ]
    np.testing.assert_allclose(table[["p_value", "effect"]], expected, rtol=1e-9, atol=1e-15)


@pytest.mark.rpy2
@pytest.mark.parametrize("paired", [False, True])
def test_p_values_match_r(paired):
    import rpy2.robjects as r

    r_test = r.r("""function(x, n, paired) {
        x <- matrix(x, 2 * n)
        p <- apply(x, 2, function(g) suppressWarnings(wilcox.test(g[-(1:n)], g[1:n], paired = paired)$p.value))
        c(p, p.adjust(p, "BH"))
    }""")
    for n, decimals in [(8, 9), (8, 1), (17, 0), (58, 9), (68, 9), (90, 1)]:
        values, labels = simulate_classes((n, n), decimals=decimals)
        values[:, 0] = 1
        table = rank_by_gene(values, labels, paired=[*range(n)] * 2 if paired else None)
        expected = np.reshape(r_test(r.FloatVector(values.ravel("F")), n, paired), (2, -1)).T
        np.testing.assert_allclose(table[["p_value", "p_adjusted"]], expected, rtol=1e-9)


def test_table_matches_manual_calculation():
    frame = pd.DataFrame({"flat": [1.0] * 6, "mixed": [5, 2, 6, 4, 1, 3], "up": [1, 2, 3, 7, 8, 9]})
    table = rank_genes(frame, list("aaabbb"))
    assert table["gene"].tolist() == ["up", "mixed", "flat"]
    assert table[["group", "reference"]].drop_duplicates().to_numpy().tolist() == [["b", "a"]]
    # Of the 20 assignments of six ranks, 1 has U = 9 and 4 have U of at most 2.
    np.testing.assert_allclose(table["p_value"], [2 / 20, 8 / 20, NAN])
    np.testing.assert_allclose(table["p_adjusted"], [0.2, 0.4, NAN])
    np.testing.assert_allclose(table["score"], np.array([4.5, -2.5, 0]) / np.sqrt(9 * 7 / 12))
    np.testing.assert_allclose(table["log_fold_change"], [6, -5 / 3, 0])


def test_exact_false_gives_normal_p_values():
    values, labels = simulate_classes((5, 5), missing=0)
    expected = stats.mannwhitneyu(values[5:], values[:5], method="asymptotic").pvalue
    np.testing.assert_allclose(rank_by_gene(values, labels, exact=False)["p_value"], expected)


@pytest.mark.parametrize("reference", [None, "b"])
def test_several_classes_match_scipy(reference):
    values, labels = simulate_classes((7, 8, 9), 10)
    table = rank_by_gene(values, labels, reference=reference)
    assert table["group"].unique().tolist() == (["a", "c"] if reference else ["a", "b", "c"])
    for group, rows in table.groupby("group"):
        others = labels == reference if reference else labels != group
        expected = [compute_scipy_rank_sum(gene[labels == group], gene[others]) for gene in values.T]
        np.testing.assert_allclose(rows[["p_value", "effect"]], expected, atol=1e-15)


def test_pairs_are_matched_by_subject_and_not_by_order():
    values, labels = simulate_classes((12, 12), 10)
    subjects, shuffled = np.tile(np.arange(12), 2), np.random.default_rng(0).permutation(24)
    table = rank_by_gene(values[shuffled], labels[shuffled], paired=subjects[shuffled])
    differences = values[12:] - values[:12]
    expected = [stats.wilcoxon(gene[~np.isnan(gene)], method="exact").pvalue for gene in differences.T]
    np.testing.assert_allclose(table["p_value"], expected)
    np.testing.assert_array_equal(table["n_group"], (~np.isnan(differences)).sum(axis=0))


def test_samples_without_class_or_partner_are_excluded():
    values, labels = simulate_classes((6, 6))
    extended = np.vstack([values, np.full(40, 9.0)])
    for empty_label in (None, ""):
        with pytest.warns(ai.ExclusionWarning, match="1 sample without a class"):
            table = rank_by_gene(extended, [*labels, empty_label], reference="rest")
        pd.testing.assert_frame_equal(table, rank_by_gene(values, labels, reference="rest"))
    with pytest.warns(ai.ExclusionWarning, match="1 sample without a partner"):
        table = rank_by_gene(extended, [*labels, "b"], paired=[*range(6), *range(7)])
    pd.testing.assert_frame_equal(table, rank_by_gene(values, labels, paired=[*range(6)] * 2))


def test_missing_values_neither_hide_nor_promote_a_gene():
    differential = [1, 2, 3, 4, 5, 6, 11, 12, NAN, 14, 15, 16]
    null = [1, 2, 3, 4, 5, 6, NAN, NAN, 3.5, NAN, NAN, NAN]
    absent = [1, 2, 3, 4, 5, 6, *[NAN] * 6]
    table = rank_by_gene(np.transpose([differential, null, absent]), ["a"] * 6 + ["b"] * 6)
    np.testing.assert_allclose(table["p_value"], [2 / 462, 1, NAN])
    assert table["rank"].tolist() == [1, 2, 3]
    assert table["n_group"].tolist() == [5, 1, 0]


@pytest.mark.parametrize("layer", [None, "imputed"])
@pytest.mark.parametrize("method", ["wilcoxon", "wrst_ga"])
def test_imputation_changes_only_the_imputed_fractions(adata, layer, method):
    missing = np.isnan(adata.X)
    before = ai.get.ranked_genes(rank_genes(adata, "group", method=method, copy=True))
    ai.impute.mean(adata, groupby="group", key_added=layer)
    rank_genes(adata, "group", method=method, layer=layer)
    after = ai.get.ranked_genes(adata)
    fractions = ["imputed_group", "imputed_reference"]
    pd.testing.assert_frame_equal(after.drop(columns=fractions), before.drop(columns=fractions))
    expected = np.transpose([missing[12:].mean(axis=0), missing[:12].mean(axis=0)])
    np.testing.assert_allclose(after.set_index("gene").loc[adata.var_names, fractions], expected)


def test_class_mean_imputation_creates_discoveries_only_with_use_imputed():
    values, _ = simulate_classes((20, 20), 1000, missing=0.4)
    adata = ad.AnnData(values)
    adata.obs["shuffled"] = np.tile(["x", "y"], 20)
    ai.impute.mean(adata, groupby="shuffled")
    result = {}
    for use_imputed in (False, True):
        rank_genes(adata, "shuffled", use_imputed=use_imputed)
        result[use_imputed] = (adata.var["rank_genes_p_value"] < 0.05).mean()
    assert result[False] < 0.06
    assert result[True] > 0.25


def test_shuffled_prostate_genes_stay_null_after_imputation(real_data):
    adata = ai.read(real_data / "data/prostate/05_prostata.tab.gz")[:, :3000].copy()
    rng = np.random.default_rng(0)
    adata.X = np.where(rng.random(adata.shape) < 0.2, NAN, rng.permuted(adata.X, axis=0))
    ai.impute.mean(adata, groupby="class")
    rank_genes(adata, "class")
    assert 0.035 < (adata.var["rank_genes_p_value"] < 0.05).mean() <= 0.06


def test_fold_changes_are_log2_on_any_scale():
    raw = np.array([[100.0], [100], [400], [400]])
    natural = ad.AnnData(np.log(raw), uns={"log1p": {"base": None}})
    tables = [
        rank_genes(raw, list("aabb")),
        rank_genes(raw / 100, list("aabb"), logged=False),
        rank_genes(np.log2(raw), list("aabb")),
        ai.get.ranked_genes(rank_genes(natural, list("aabb"), copy=True)),
    ]
    assert [table["log_fold_change"][0] for table in tables] == pytest.approx([2] * 4)


def test_equal_p_values_are_ordered_by_fold_change():
    values = np.array([[1, 2, 3, 4, 5, 6], [1, 2, 3, -9, -8, -7], [1, 2, 3, 7, 8, 9]]).T
    assert rank_genes(values, list("aaabbb"))["gene"].tolist() == [1, 2, 0]
    assert rank_genes(values, list("aaabbb"), alternative="greater")["gene"].tolist() == [2, 0, 1]


def test_reference_is_the_first_category_or_the_named_one():
    values, _ = simulate_classes((3, 3))
    ordered = pd.Categorical(list("aaabbb"), categories=["unused", "b", "a"])
    assert rank_genes(values, ordered)["reference"][0] == "b"
    assert rank_genes(values, [0, 0, 0, 1, 1, 1], reference=1.0)["group"][0] == "0"


@pytest.mark.parametrize("method", ["wilcoxon", "wrst_ga"])
def test_result_is_independent_of_thread_count(method):
    adata = ai.datasets.example(n_genes=9000)
    first, second = (rank_genes(adata.X, adata.obs["group"], method=method, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_var_holds_each_genes_best_result():
    values, labels = simulate_classes((8, 8, 8))
    adata = ad.AnnData(values)
    rank_genes(adata, labels, key_added="three")
    table = ai.get.ranked_genes(adata, key="three")
    assert sorted(adata.var["three_rank"]) == list(range(1, 41))
    top_genes = set(table.query("rank == 1")["gene"])
    assert set(adata.var.nsmallest(len(top_genes), "three_rank").index) == top_genes
    best_rows = table.set_index(["gene", "group"]).loc[list(adata.var["three_group"].items())]
    np.testing.assert_array_equal(adata.var["three_p_adjusted"], best_rows["p_adjusted"])
    assert len(ai.get.ranked_genes(adata, key="three", group="b", n_genes=4)) == 4


@pytest.mark.filterwarnings("ignore::annimpute.FallbackWarning", "ignore:.*names are not unique")
@pytest.mark.parametrize("options", [{}, {"method": "wrst_ga"}, {"method": "wrst_ga", "alpha": 0}])
def test_ranking_round_trips_through_h5ad(adata, options, tmp_path):
    adata.obs["kind"] = pd.Categorical(["CD4/CD8", " größer, ja", "rest"] * 8)
    adata.var_names = ["twin", "twin", *adata.var_names[2:]]
    rank_genes(adata, "kind", **options)
    ai.write(adata, tmp_path / "ranked.h5ad")
    loaded = ad.read_h5ad(tmp_path / "ranked.h5ad")
    pd.testing.assert_frame_equal(ai.get.ranked_genes(loaded), ai.get.ranked_genes(adata))
    assert set(ai.get.ranked_genes(loaded)["group"]) == set(adata.obs["kind"])


def test_views_sparse_and_float32_input_are_accepted(adata):
    adata.X = np.nan_to_num(adata.X).astype("float32")
    view = adata[:, :50]
    rank_genes(view, "group")
    assert "rank_genes" not in adata.uns
    from_sparse = rank_genes(sparse.csr_matrix(view.X), adata.obs["group"])
    np.testing.assert_array_equal(from_sparse["p_value"], ai.get.ranked_genes(view)["p_value"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_scanpy_reads_and_plots_the_result(adata):
    import matplotlib.pyplot as plt
    import scanpy as sc

    plt.switch_backend("agg")
    adata.X[:, 0] = NAN
    rank_genes(adata, "group")
    actual, from_scanpy = (
        ai.get.ranked_genes(adata),
        sc.get.rank_genes_groups_df(adata, "case", key="rank_genes"),
    )
    actual = actual.sort_values("score", ascending=False, kind="stable")  # A group's markers come first.
    assert from_scanpy["names"].tolist() == actual["gene"].tolist()
    np.testing.assert_array_equal(from_scanpy["pvals_adj"], actual["p_adjusted"])
    (axes,) = sc.pl.rank_genes_groups(adata, key="rank_genes", n_genes=200, show=False)
    assert [text.get_text() for text in axes.texts] == actual["gene"].tolist()
    assert axes.get_title() == "case vs. control"
    plt.close("all")


@pytest.mark.parametrize(
    ("groupby", "options", "message"),
    [
        ("nothing", {}, "not a column of obs"),
        (["a"] * 24, {}, "two classes or more"),
        (list(range(24)), {}, "class of its own"),
        ("group", {"reference": "healthy"}, "not a class.*'control', 'case'"),
        ("group", {"method": "t-test"}, "'wilcoxon' or 'wrst_ga'"),
        ("group", {"paired": [0] * 24}, "several samples in one class"),
        ("group", {"paired": list(range(24))}, "No subject has a sample in both"),
        (list("abc") * 8, {"paired": list(range(24))}, "Set reference="),
        (["a"] + ["b"] * 23, {"method": "wrst_ga"}, "two samples or more"),
        ("group", {"key_added": "source"}, "is not a ranking"),
        ("group", {"key_added": "a/b"}, "contain"),
    ],
)
def test_invalid_input_is_rejected_and_changes_nothing(adata, groupby, options, message):
    with pytest.raises(ValueError, match=message):
        rank_genes(adata, groupby, **options)
    assert (list(adata.uns), list(adata.var)) == (["source"], ["module", "differential"])


def test_getters_reject_absent_keys_and_groups(adata):
    with pytest.raises(ValueError, match=r"Call ai\.tl\.rank_genes first"):
        ai.get.ranked_genes(adata)
    rank_genes(adata, "group", key_added="mine")
    with pytest.raises(ValueError, match="Set key= to one of 'mine'"):
        ai.get.ranked_genes(adata)
    with pytest.raises(ValueError, match="Choose from 'case', compared with 'control'"):
        ai.get.ranked_genes(adata, key="mine", group="control")
    with pytest.raises(ValueError, match="wrst_ga"):
        ai.get.fitness_history(adata, key="mine")


def test_values_that_differ_in_the_last_bit_are_not_tied_and_both_zeros_are():
    steps = np.random.default_rng(0).permutation(12) * np.finfo(float).eps
    values = np.transpose([1 + steps, -1 - steps, [0.0, -0.0, 1e-320, -1e-320, 1, -NAN] * 2])
    labels = np.array(list("aaaaabbbbbbb"))
    expected = [compute_scipy_rank_sum(gene[5:], gene[:5]) for gene in values.T]
    np.testing.assert_allclose(rank_by_gene(values, labels)[["p_value", "effect"]], expected, atol=1e-15)


@pytest.mark.parametrize(
    ("labels", "reference"),
    [
        (["case", "control"], "control"),
        (pd.Categorical(["case", "control"]), "control"),
        (["KO", "WT_liver"], "WT_liver"),
        (["RCC", "kidney"], "kidney"),
        (["abnormal", "Alpha"], "abnormal"),
        (pd.Categorical(["control", "drug"], categories=["drug", "control"]), "drug"),
    ],
)
def test_reference_is_the_control_unless_categories_are_ordered(labels, reference):
    labels = pd.Series(labels).repeat(3).array
    assert rank_genes(np.arange(6.0)[:, None], labels)["reference"].item() == reference


def test_tie_never_improves_a_rank():
    tied, untied = [1, 1, 2, 3, 3, 4], [1, 1.5, 2, 3, 3.5, 4.1]
    table = rank_genes(np.transpose([tied, untied]), list("aaabbb"))
    assert table["gene"].tolist() == [1, 0]
    assert table["p_value"].tolist() == pytest.approx([0.1, 0.0722], abs=1e-4)
