import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

import annimpute as ai
from annimpute.tl._evaluation import clustering


def simulate_blobs(n_clusters):
    centers = 30 * np.random.default_rng(1).normal(size=(n_clusters, 5))
    return make_blobs(60 * n_clusters, centers=centers, random_state=0)


@pytest.mark.parametrize("n_clusters", [2, 3, 7])
def test_x_means_finds_the_number_of_clusters(n_clusters):
    points, truth = simulate_blobs(n_clusters)
    assert adjusted_rand_score(clustering.run_x_means(points, 20, 0), truth) == 1
    assert len(set(clustering.run_x_means(points, n_clusters - 1, 0))) == n_clusters - 1


@pytest.mark.parametrize("seed", range(4))
def test_farthest_first_makes_an_outlier_a_center(seed):
    points = np.array([[0.0], [1], [2], [10], [11], [100]])
    assert adjusted_rand_score(clustering.run_farthest_first(points, 3, seed), [0, 0, 0, 1, 1, 2]) == 1


def test_support_vector_clustering_separates_concentric_rings():
    points, truth = make_circles(400, factor=0.3, noise=0.05, random_state=0)
    # With 60 neighbours some edges cross between the rings, and only the segment test removes them.
    labels = clustering.run_support_vector_clustering(points, 0.4, 0.1, 60)
    clustered = labels != clustering.NOISE
    assert adjusted_rand_score(labels[clustered], truth[clustered]) == 1
    assert 0.9 <= clustered.mean() < 1


def test_compactness_matches_manual_calculation():
    points = np.array([[0.0], [1], [5], [20], [24], [50], [99]])
    within, centroid, density = clustering.measure_compactness(points, np.array([0, 0, 0, 1, 1, 2, -1]), 1.5)
    assert within == pytest.approx((3 + 2.5 + 4.5 + 4 + 4) / 5)
    assert centroid == pytest.approx((2 + 1 + 3 + 2 + 2 + 0) / 6)
    assert density == pytest.approx((0.5 + 0.5) / 5)


def test_table_crosses_methods_with_clusterings_and_knn_recovers_clusters():
    points, _ = simulate_blobs(3)
    values = np.tile(points, 3).T
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    table = ai.tl.cluster_quality(values, n_clusters=3)
    assert table["method"].unique().tolist() == ["deletion", "mean", "knn", "bagged_knn"]
    by_method = table.set_index(["method", "clustering"])
    assert by_method.loc["knn", "n_clusters"].tolist() == [3] * 5
    assert (
        by_method.loc["knn", "within_distance"]["kmeans"] < by_method.loc["mean", "within_distance"]["kmeans"]
    )
    assert set(by_method.loc["deletion", "n_genes"]) == {(~np.isnan(values)).all(axis=0).sum()}
    expected = ai.tl.evaluate(values, methods="knn", repeats=1)["nrmse"][0]
    assert set(by_method.loc["knn", "nrmse"]) == {expected}


def test_one_cluster_gives_the_mean_distance_of_the_scaled_genes():
    adata = ai.datasets.example(n_genes=80)
    options = {"methods": "mean", "deletion": False, "clusterings": "kmeans", "n_clusters": 1, "radius": 1}
    table = ai.tl.cluster_quality(adata, **options)
    minima, maxima = np.nanmin(adata.X, axis=1), np.nanmax(adata.X, axis=1)
    distances = pdist((ai.impute.mean(adata.X).T - minima) / (maxima - minima))
    assert table.loc[0, ["within_distance", "density"]].tolist() == pytest.approx(
        [distances.mean(), np.mean(distances <= 1)]
    )
    ai.impute.zero(adata)
    pd.testing.assert_frame_equal(ai.tl.cluster_quality(adata, **options), table)
    assert ai.tl.cluster_quality(adata, max_genes=30, **options)["n_genes"][0] == 30


def test_too_few_genes_warn_for_deletion_and_raise_for_n_clusters():
    adata = ai.datasets.example(n_genes=50, missing=0.4)
    with pytest.warns(ai.FallbackWarning, match="deletion leaves 0 genes"):
        table = ai.tl.cluster_quality(adata, methods="mean", clusterings="dbscan")
    assert table["method"].tolist() == ["mean"]
    with pytest.raises(ValueError, match="Lower n_clusters"):
        ai.tl.cluster_quality(adata, n_clusters=50)
