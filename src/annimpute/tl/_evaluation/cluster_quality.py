"""The compactness of gene clusters after each treatment of the missing values."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge

from annimpute._core.arrays import Floats
from annimpute._core.docstrings import public
from annimpute._core.holdout import HoldoutPlan, Rate, get_protocol_centering
from annimpute._core.messages import format_count
from annimpute._core.options import Count, Jobs, Positive, Seed, get_choices, resolve_seed
from annimpute._core.threads import Pool
from annimpute._core.warnings import FallbackWarning, warn
from annimpute._inference.matrix import build_matrix
from annimpute.tl._evaluation import clustering
from annimpute.tl._evaluation.candidates import resolve_candidates
from annimpute.tl._evaluation.clustering import Clustering
from annimpute.tl._evaluation.evaluate import score_candidate


@public
def cluster_quality(
    data: Any,
    *,
    methods: Any = ("mean", "knn", "bagged_knn"),
    deletion: bool = True,
    clusterings: Clustering | list[Clustering] = list(get_choices(Clustering)),  # noqa: B006, B008
    n_clusters: Count = 10,
    radius: Positive | None = None,
    min_genes: Annotated[int, Ge(2)] = 5,
    max_genes: Count = 10_000,
    rate: Rate = 0.05,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> pd.DataFrame:
    """Cluster the genes after each treatment of the missing values, and measure how compact the clusters are.

    Each sample is scaled to [0, 1] by its measured values before clustering. Any imputer that shrinks the data
    makes clusters more compact, so read the distances together with `nrmse`.

    Parameters
    ----------
    data
        Samples × genes: an AnnData, a DataFrame or an array. It does not change. Cells that were imputed
        earlier count as missing.
    methods
        One imputer or several, in any form that `ai.tl.evaluate` takes.
    deletion
        Add the baseline that drops every gene with a missing value.
    clusterings
        Any of k-means, x-means, farthest-first, DBSCAN and support vector clustering.
    n_clusters
        The number of clusters for `kmeans` and `farthest_first`, and the maximum for `xmeans`.
    radius
        DBSCAN's radius, the kernel width of `svc`, and the threshold of `density`, on the scaled data. By default,
        the distance within which nine genes in ten have `min_genes` neighbours, over their measured values.
    min_genes
        The number of genes in a dense neighbourhood for `dbscan`, and of neighbours that `svc` tries to join.
    max_genes
        If there are more genes, this many are drawn for clustering, since its cost is quadratic.
    rate
        The fraction of measured cells to hide for `nrmse`, in a separate run.
    n_jobs
        The number of threads of each imputer. By default, one for each core.

    Returns
    -------
    table
        One row for each `method` and `clustering`, with `n_genes`, `n_clusters`, `noise` (the fraction of genes
        in no cluster) and `nrmse`. Three means over the clustered genes: `within_distance`, to the others of
        its cluster; `centroid_distance`; and `density`, the fraction of those others within the radius, which
        is in `table.attrs`.

    Examples
    --------
    >>> table = ai.tl.cluster_quality(ai.datasets.example(n_genes=200), methods="knn", clusterings="kmeans")
    >>> table[["method", "clustering", "n_clusters"]]
         method clustering  n_clusters
    0  deletion     kmeans          10
    1       knn     kmeans          10
    """
    candidates = resolve_candidates(methods)
    matrix = build_matrix(data, layer).select_inliers()
    seed = resolve_seed(rng)
    generator = np.random.default_rng(seed)
    values = matrix.values.astype(float)
    genes = np.sort(generator.permutation(values.shape[1])[:max_genes])
    if len(genes) < (min_points := max(n_clusters, min_genes) + 1):
        raise ValueError(f"Expected {min_points} genes, got {len(genes)}. Lower n_clusters and min_genes.")
    minima = np.nanmin(values, axis=1)
    ranges = np.nanmax(values, axis=1) - minima
    ranges[ranges == 0] = np.inf

    def scale_points(unscaled: Floats) -> Floats:
        return (unscaled[:, genes].T - minima) / ranges

    measured = scale_points(values)
    radius = radius or clustering.estimate_radius(measured, min_genes, generator)
    treatments = [("deletion", measured[~np.isnan(measured).any(axis=1)], np.nan)] if deletion else []
    plan = HoldoutPlan(rate, "random", get_protocol_centering(matrix.values), seed)
    holdout = plan.draw_holdout(matrix.values)
    for candidate in candidates:
        nrmse = score_candidate(candidate, holdout, matrix, seed, n_jobs)[1]["nrmse"]
        completed = candidate.run_imputer(matrix.values, matrix, seed, n_jobs).values
        treatments.append((candidate.label, scale_points(completed), nrmse))

    rows = []
    with Pool(1, "cluster_quality") as pool:
        for label, points, nrmse in pool.track(treatments):
            if len(points) < min_points:
                gene_count = format_count(len(points), "gene")
                warn(FallbackWarning, f"{label} leaves {gene_count}, too few to cluster, so it has no rows.")
                continue
            for name in [clusterings] if isinstance(clusterings, str) else clusterings:
                labels = clustering.cluster_points(name, points, n_clusters, radius, min_genes, seed % 2**32)
                is_noise = labels == clustering.NOISE
                counts = (len(points), len(np.unique(labels[~is_noise])), is_noise.mean())
                compactness = clustering.measure_compactness(points, labels, radius)
                rows.append((label, name, *counts, *compactness, nrmse))
    measures = ["n_genes", "n_clusters", "noise", "within_distance", "centroid_distance", "density", "nrmse"]
    table = pd.DataFrame(rows, columns=["method", "clustering", *measures])
    table.attrs = {"radius": radius, "seed": seed}
    return table
