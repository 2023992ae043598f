import numpy as np
import pytest
from anndata import AnnData
from sklearn.impute import KNNImputer

import annimpute as ai
from annimpute.impute._neighbors.bagged_knn import draw_bags

IMPUTE_KNN_OPTIONS = {
    "k": 10,
    "weights": "uniform",
    "neighbors": "per_gene",
    "min_overlap": 0,
    "max_missing": 0.5,
    "fallback": "sample",
}


def find_nearest(values, gene, sample, donors, k):
    """Return the k nearest of `donors` and their weights, by brute force under the default overlap rule."""
    squares = (values[:, donors] - values[:, [gene]]) ** 2
    shared = (~np.isnan(squares)).sum(axis=0)
    eligible = ~np.isnan(values[sample, donors]) & (shared >= (~np.isnan(values[:, gene])).sum() / 2)
    distances = np.sqrt(np.nanmean(squares[:, eligible], axis=0))
    order = np.argsort(distances, kind="stable")[:k]
    return donors[eligible][order], 1 / distances[order]


@pytest.mark.parametrize("weights", ["distance", "uniform"])
@pytest.mark.parametrize("missing", [0.01, 0.25])
@pytest.mark.parametrize("scale", ["log", "raw", "tiny", "far from zero"])
def test_knn_matches_scikit_learn(weights, missing, scale):
    values = ai.datasets.example(n_samples=16, n_genes=900, missing=missing).X
    observed = {"raw": 4.0**values}.get(scale, values)
    shift, factor = {"tiny": (0, 1e-30), "far from zero": (1e6, 1)}.get(scale, (0, 1))
    expected = KNNImputer(n_neighbors=7, weights=weights).fit_transform(observed.T).T
    imputed = ai.impute.knn(observed * factor + shift, k=7, weights=weights, min_overlap=0)
    np.testing.assert_allclose((imputed - shift) / factor, expected, rtol=1e-6)


def test_min_overlap_excludes_a_donor_with_one_shared_sample():
    gene, sparse_donor, dense_donor = (
        [1, 2, 3, 4, np.nan],
        [1, np.nan, np.nan, np.nan, 90],
        [1.1, 2.1, 3.1, 4.1, 5],
    )
    values = np.array([gene, sparse_donor, dense_donor]).T
    assert ai.impute.knn(values, k=1)[4, 0] == 5
    assert ai.impute.knn(values, k=1, min_overlap=0)[4, 0] == 90


@pytest.mark.parametrize("options", [{"weights": "uniform"}, IMPUTE_KNN_OPTIONS])
def test_k_above_the_gene_count_uses_the_donors_that_exist(options):
    values = np.arange(1.0, 21).reshape(4, 5)
    values[0, 0] = np.nan
    assert ai.impute.knn(values, **options)[0, 0] == 3.5


def test_gene_over_max_missing_gets_the_sample_mean():
    values = np.random.default_rng(0).normal(8, 1, (4, 50))
    values[:3, 7] = np.nan
    adata = ai.impute.knn(AnnData(values), copy=True, **IMPUTE_KNN_OPTIONS)
    np.testing.assert_allclose(adata.X[:3, 7], np.nanmean(values[:3], axis=1))
    assert adata.uns["impute"]["X"]["n_fallback"] == 3


@pytest.mark.rpy2
@pytest.mark.filterwarnings("ignore::annimpute.RWarning")
@pytest.mark.parametrize("data", ["simulated", "spellman"])
def test_options_reproduce_impute_knn(data, request):
    values = ai.datasets.example(missing=0.15).X.round(1)  # Rounding makes ties.
    if data == "spellman":
        table = ai.read(request.getfixturevalue("real_data") / "data/spellman/combined.txt.gz")
        values = ai.pp.filter_missing(table.X[6:24], 0.5)
    expected = ai.r.impute_knn(values, maxp=values.shape[1])
    comparable = np.isnan(values).mean(axis=0) <= 0.5  # R's fallback is defective for the first sample.
    np.testing.assert_allclose(
        ai.impute.knn(values, **IMPUTE_KNN_OPTIONS)[:, comparable], expected[:, comparable], atol=1e-6
    )


def test_infeasible_search_is_rejected_unless_few_genes_are_requested(monkeypatch):
    monkeypatch.setattr("annimpute._core.limits.MAX_OPERATIONS", 1e6)
    adata = ai.datasets.example()
    with pytest.raises(ValueError, match=r"ai\.impute\.auto"):
        ai.impute.knn(adata)
    ai.impute.knn(adata, genes=adata.var_names[:20])
    assert np.isfinite(adata.X[:, :20]).all()


@pytest.mark.parametrize("combine", ["mean", "vote"])
def test_bagged_knn_matches_separate_searches_of_each_bag(combine):
    values = ai.datasets.example(n_samples=10, n_genes=100, missing=0.03).X
    imputed = ai.impute.bagged_knn(values, k=3, n_bags=7, combine=combine, bins=4, rng=1)
    bags = [
        np.repeat(np.arange(100), counts.astype(int))
        for counts in draw_bags(np.random.default_rng(1), 100, 7).T
    ]
    for sample, gene in np.argwhere(np.isnan(values)):
        learners, row = [find_nearest(values, gene, sample, bag, 3) for bag in bags], values[sample]
        expected = np.mean([np.average(row[donors], weights=weights) for donors, weights in learners])
        if combine == "vote":
            bin_codes = (row[:, None] > row).sum(axis=1) * 4 // (~np.isnan(row)).sum()
            votes = [np.bincount(bin_codes[donors], weights).argmax() for donors, weights in learners]
            expected = np.nanmedian(row[bin_codes == np.bincount(votes).argmax()])
        assert imputed[sample, gene] == pytest.approx(expected)
