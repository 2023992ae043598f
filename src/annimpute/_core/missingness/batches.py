"""Batches, such as plexes or merged studies. A dropout is a gene that is missing in every sample of a batch."""

from typing import Any

import numpy as np

from annimpute._core.arrays import Indices, Mask, subsample_indices

NO_BATCH = -1
_MIN_GENES, _MAX_GENES, _MAX_SAMPLES = 10, 4000, 5000
_MIN_DROPOUT_FRACTION, _MAX_OTHER_MISSING_RATE = 0.01, 0.2
_MIN_PEAK_RATIO = 8  # Dropouts over genes missing in all but one sample. A detection limit gives about 2.
# A small cluster with few dropouts is more likely a condition, unless there are several such clusters.
_MIN_LARGE_SIZE, _MIN_LARGE_DROPOUT_FRACTION, _MIN_SMALL_BATCHES = 5, 0.04, 3
_MIN_SMALL_DROPOUTS = 20  # Among many samples, a few have some missing genes in common by chance.


def encode_batches(labels: Any) -> Indices:
    """A sample with a missing or unique label gets `NO_BATCH`."""
    import pandas as pd

    codes = pd.factorize(pd.Series(labels))[0]
    return np.where(np.bincount(codes + 1)[codes + 1] > 1, codes, NO_BATCH)


def find_batch_dropouts(missing: Mask, batches: Indices) -> Mask:
    members = (batches[:, None] == np.arange(batches.max() + 1)).astype(np.float32)
    return members @ (members.T @ ~missing == 0) > 0 if members.size else np.zeros(missing.shape, dtype=bool)


def detect_batches(missing: Mask) -> Indices:
    """Return each sample's batch, from a hierarchical clustering of the missingness patterns."""
    missing = missing[:, subsample_indices(missing.shape[1], _MAX_GENES)]
    n_samples, n_genes = missing.shape
    batches = np.full(n_samples, NO_BATCH)
    if not (3 < n_samples <= _MAX_SAMPLES and n_genes >= _MIN_GENES and missing.any()):
        return batches
    from scipy.cluster.hierarchy import linkage, to_tree
    from scipy.spatial.distance import squareform

    patterns = (missing - missing.mean(axis=1, keepdims=True)).astype(np.float32)
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True) + 1e-9
    distances = squareform(np.maximum(1 - patterns @ patterns.T, 0), checks=False)
    stack = [to_tree(linkage(distances, "average"))]
    clusters, large_clusters, pairs = [], [], []
    total_counts = missing.sum(axis=0)
    while stack:
        node = stack.pop()
        if (size := node.count) < 2:
            continue
        children = node.left, node.right
        child_counts = np.array([missing[child.pre_order()].sum(axis=0) for child in children])
        # A gene that is also missing in most other samples is no evidence of a batch.
        child_counts = child_counts[:, 2 * (total_counts - child_counts.sum(axis=0)) <= n_samples - size]
        histogram = np.bincount(child_counts.sum(axis=0), minlength=size + 1)
        n_all_but_one, n_dropouts = histogram[-2:]
        # The union of two batches has a peak too, but each of them has further dropouts.
        is_union = any(
            child.count > 2 and np.sum(counts == child.count) - n_dropouts > n_dropouts / _MIN_PEAK_RATIO
            for child, counts in zip(children, child_counts, strict=True)
        )
        other_missing_rate = histogram[:-1] @ np.arange(size) / (size * max(histogram[:-1].sum(), 1))
        min_dropouts = 2 if size >= _MIN_LARGE_SIZE else _MIN_SMALL_DROPOUTS
        has_dropouts = n_dropouts / n_genes >= _MIN_DROPOUT_FRACTION and n_dropouts >= min_dropouts
        has_peak = n_dropouts >= _MIN_PEAK_RATIO * max(n_all_but_one, histogram[size // 2 + 1 : -1].sum() / 2)
        if has_dropouts and has_peak and other_missing_rate < _MAX_OTHER_MISSING_RATE and not is_union:
            clusters.append(node.pre_order())
            if size >= _MIN_LARGE_SIZE and n_dropouts / n_genes >= _MIN_LARGE_DROPOUT_FRACTION:
                large_clusters.append(node.pre_order())
        elif size == 2 and has_dropouts and n_dropouts > n_all_but_one / 2:  # MCAR values mask a pair's peak.
            pairs.append(node.pre_order())
        else:
            stack += children
    accept_small = len(clusters) >= _MIN_SMALL_BATCHES and 2 * sum(map(len, clusters + pairs)) >= n_samples
    for code, members in enumerate(clusters + pairs if accept_small else large_clusters):
        batches[members] = code
    return batches
