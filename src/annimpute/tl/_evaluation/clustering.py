"""The clusterings of the bagged kNN paper, and measures of cluster compactness. Points are rows."""

from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_chunked
from sklearn.metrics.pairwise import nan_euclidean_distances, rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

from annimpute._core.arrays import Floats, Indices, Mask, split_range

type Clustering = Literal["kmeans", "xmeans", "farthest_first", "dbscan", "svc"]

NOISE = -1
"""The label of a point that is in no cluster."""
_NOISE_FRACTION = 0.1
_RADIUS_SUBSAMPLE_SIZE = 500
_EDGE_TEST_POSITIONS = (0.5, 0.25, 0.75)
_SOLVER_TOLERANCE = 1e-3


def estimate_radius(points: Floats, min_genes: int, rng: np.random.Generator) -> float:
    """`points` has only the measured values, so that the radius is the same for every imputer."""
    distances = nan_euclidean_distances(rng.permutation(points)[:_RADIUS_SUBSAMPLE_SIZE], points)
    core_distances = np.partition(distances, min_genes, axis=1)[:, min_genes]
    radius = np.quantile(np.nan_to_num(core_distances), 1 - _NOISE_FRACTION)
    if radius < 1e-6:
        raise ValueError("No default radius: most genes are identical or share no sample. Set radius=.")
    return float(radius)


def cluster_points(
    name: Clustering, points: Floats, n_clusters: int, radius: float, min_genes: int, seed: int
) -> Indices:
    match name:
        case "kmeans":
            return KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(points)
        case "xmeans":
            return run_x_means(points, n_clusters, seed)
        case "farthest_first":
            return run_farthest_first(points, n_clusters, seed)
        case "dbscan":
            return DBSCAN(radius, min_samples=min_genes).fit_predict(points)
        case "svc":
            return run_support_vector_clustering(points, radius, _NOISE_FRACTION, min_genes)


def run_farthest_first(points: Floats, n_clusters: int, seed: int) -> Indices:
    """Each new centre is the point farthest from all earlier ones (Hochbaum and Shmoys 1985)."""
    centers = [points[np.random.default_rng(seed).integers(len(points))]]
    squared_distances = np.full(len(points), np.inf)
    while len(centers) < n_clusters:
        squared_distances = np.minimum(squared_distances, ((points - centers[-1]) ** 2).sum(axis=1))
        centers.append(points[squared_distances.argmax()])
    return pairwise_distances_argmin(points, np.array(centers))


def run_x_means(points: Floats, max_clusters: int, seed: int) -> Indices:
    """Run k-means, and split clusters in two while that raises the BIC (Pelleg and Moore 2000)."""
    model = best = KMeans(min(2, max_clusters), n_init=3, random_state=seed).fit(points)
    while max_splits := max_clusters - model.n_clusters:
        splits = [_split_cluster(points[model.labels_ == label], seed) for label in range(model.n_clusters)]
        gains = np.array([gain for gain, _ in splits])
        split_labels = [label for label in np.argsort(-gains)[:max_splits] if gains[label] > 0]
        if not split_labels:
            break
        unsplit_centers = np.delete(model.cluster_centers_, split_labels, axis=0)
        centers = np.vstack([unsplit_centers, *(splits[label][1] for label in split_labels)])
        model = KMeans(len(centers), init=centers, n_init=1, random_state=seed).fit(points)
        best = max(best, model, key=lambda fit: _compute_bic(points, fit.labels_, fit.inertia_))
    return best.labels_


def _split_cluster(points: Floats, seed: int) -> tuple[float, Floats]:
    """The gain in BIC from two centres instead of one, and those centres."""
    if len(np.unique(points, axis=0)) < 3:
        return -np.inf, points
    model = KMeans(2, n_init=3, random_state=seed).fit(points)
    baseline = _compute_bic(points, np.zeros(len(points), int), float(len(points) * points.var(axis=0).sum()))
    return _compute_bic(points, model.labels_, model.inertia_) - baseline, model.cluster_centers_


def _compute_bic(points: Floats, labels: Indices, inertia: float) -> float:
    """The BIC of spherical normal clusters with a common variance. Higher is better."""
    n, n_dimensions = points.shape
    sizes = np.unique(labels, return_counts=True)[1]
    dof = n_dimensions * (n - len(sizes))
    variance = max(inertia / dof, np.finfo(float).tiny)
    log_likelihood = sizes @ np.log(sizes / n) - n * n_dimensions / 2 * np.log(2 * np.pi * variance) - dof / 2
    return log_likelihood - len(sizes) * (n_dimensions + 1) / 2 * np.log(n)


def run_support_vector_clustering(points: Floats, width: float, nu: float, n_neighbors: int) -> Indices:
    """The connected components of a one-class SVM's region (Ben-Hur et al. 2001). The fraction `nu` is noise.

    Two points are connected if the segment between them stays inside the region. Only the segments to the
    `n_neighbors` nearest points are tested, because testing all would take cubic time.
    """
    gamma = 1 / width**2
    model = OneClassSVM(gamma=gamma, nu=nu, tol=_SOLVER_TOLERANCE).fit(points)

    def is_inside(queries: Floats) -> Mask:
        blocks = (queries[block] for block in split_range(len(queries), 500))
        scores = [rbf_kernel(block, model.support_vectors_, gamma) @ model.dual_coef_[0] for block in blocks]
        return np.concatenate([*scores, []]) >= model.offset_[0] - _SOLVER_TOLERANCE

    labels = np.full(len(points), NOISE)
    inlier_mask = is_inside(points)
    if len(inliers := points[inlier_mask]) > 1:
        neighbors = NearestNeighbors(n_neighbors=min(n_neighbors, len(inliers) - 1)).fit(inliers)
        starts, ends = neighbors.kneighbors_graph().nonzero()
        for position in _EDGE_TEST_POSITIONS:
            is_connected = is_inside(inliers[starts] + position * (inliers[ends] - inliers[starts]))
            starts, ends = starts[is_connected], ends[is_connected]
        graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(inliers),) * 2)
        components = connected_components(graph, directed=False)[1]
        labels[inlier_mask] = np.where(np.bincount(components)[components] > 1, components, NOISE)
    return labels


def measure_compactness(points: Floats, labels: Indices, radius: float) -> list[float]:
    """`cluster_quality`'s `within_distance`, `centroid_distance` (which alone counts singletons) and `density`."""
    within_distances, centroid_distances, densities = [], [], []
    for label in np.unique(labels[labels != NOISE]):
        members = points[labels == label]
        centroid_distances.append(np.linalg.norm(members - members.mean(axis=0), axis=1))
        if n_others := len(members) - 1:
            for distances in pairwise_distances_chunked(members, working_memory=64):
                within_distances.append(distances.sum(axis=1) / n_others)
                densities.append(((distances <= radius).sum(axis=1) - 1) / n_others)
    measures = (within_distances, centroid_distances, densities)
    return [float(np.concatenate(blocks).mean()) if blocks else np.nan for blocks in measures]
