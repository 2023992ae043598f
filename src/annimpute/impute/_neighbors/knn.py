"""KNNimpute (Troyanskaya 2001): a weighted mean of the nearest genes."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means
from annimpute._core.citations import TROYANSKAYA
from annimpute._core.options import Count, Fraction
from annimpute._core.threads import Pool
from annimpute.impute._method import Estimate, Task, declare_method
from annimpute.impute._neighbors.search import ANY_SAMPLE, Neighbors, find_neighbors


def compute_weights(distances: Floats, weighting: str) -> Floats:
    """`distances` are mean squared differences. Unless weights are uniform, an identical gene outweighs all others."""
    if weighting == "uniform":
        return np.isfinite(distances).astype(float)
    return 1 / np.sqrt(distances + 1e-200)


def _average_donors(donor_values: Floats, weights: Floats) -> Floats:
    weights = np.where(np.isnan(donor_values), 0, weights)
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(donor_values) * weights).sum(axis=1) / weights.sum(axis=1)


def _find_gene_neighbors(
    task: Task, genes: Indices, k: int, min_overlap: float, donor_mask: Mask
) -> Neighbors:
    """Find one list for each gene, without the nearest donor, which is the gene itself or a duplicate."""
    cells = genes, np.full(len(genes), ANY_SAMPLE)
    blocks = find_neighbors(
        task.values, cells, k + 1, tuple, task.pool, min_overlap, donor_mask, ordered_sums=True
    )
    queries, donors, distances = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    order = np.argsort(queries)
    return Neighbors(genes, donors[order, 1:], distances[order, 1:])


@dataclass(frozen=True)
class KnnExtension:
    """Imputes new samples from the neighbours that each gene has in the training samples."""

    donors: Indices
    weights: Floats
    k: int
    imputable_mask: Mask
    """The genes that would be within `max_missing` with one more missing value."""
    donor_mask: Mask
    fallback: str

    @classmethod
    def fit(cls, task: Task, *, k: int, max_missing: float, min_overlap: float, **options: str) -> Self:
        slack = np.floor(max_missing * (task.values.shape[1] + 1)) - (~task.measured_mask).sum(axis=1)
        donor_mask = slack >= min(0, slack.max())  # The search needs a donor, even if no gene is imputable.
        # Spare neighbours replace those that are missing in a new sample.
        n_neighbors = 2 * k + 5 if options["neighbors"] == "per_gap" else k
        neighbors = _find_gene_neighbors(task, np.arange(len(slack)), n_neighbors, min_overlap, donor_mask)
        weights = compute_weights(neighbors.distances, options["weights"])
        return cls(neighbors.donors, weights, k, slack > 0, donor_mask, options["fallback"])

    def impute_samples(self, new_values: Floats, pool: Pool) -> Floats:
        completed = np.array(new_values, dtype=float)
        for sample in completed.T:
            genes = np.flatnonzero(np.isnan(sample))
            donor_values = sample[self.donors[genes]]
            is_nearest = np.cumsum(~np.isnan(donor_values), axis=1) <= self.k
            weights = self.weights[genes] * is_nearest * self.imputable_mask[genes, None]
            imputed = _average_donors(donor_values, weights)
            if self.fallback == "sample":
                imputed[np.isnan(imputed)] = compute_column_means(sample[self.donor_mask, None])
            sample[genes] = imputed
        return completed


@declare_method("from the k nearest {kind}s, found exactly", TROYANSKAYA, extender=KnnExtension)
def knn(
    task: Task,
    *,
    k: Count = 15,
    weights: Literal["distance", "uniform"] = "distance",
    neighbors: Literal["per_gap", "per_gene"] = "per_gap",
    min_overlap: Fraction = 0.5,
    max_missing: Fraction = 1.0,
    fallback: Literal["gene", "sample"] = "gene",
) -> Estimate:
    """Impute each missing value from the k nearest genes, found exactly.

    The imputed value is Σ wᵢ xᵢ / Σ wᵢ with wᵢ = 1 / dᵢ, where dᵢ is the root mean squared difference over the
    samples measured in both genes.

    R's `impute.knn(maxp = nrow(x))` is `k=10, weights="uniform", neighbors="per_gene", min_overlap=0,
    max_missing=0.5, fallback="sample"`.

    Parameters
    ----------
    k
        The number of neighbours. If there are fewer donors, all are used.
    weights
        Weight neighbours by inverse distance, or equally.
    neighbors
        "per_gap" takes the k nearest genes that were measured in the missing value's sample. "per_gene"
        takes one set for each gene, so a missing value may have fewer than k values to average.
    min_overlap
        The fraction of the gene's measured samples that a neighbour must share, so that none is near by chance.
    max_missing
        Genes with a larger fraction of missing values are not donors, and take the fallback.
    fallback
        Whose mean replaces a missing value that has no donor.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.knn(adata, k=10)
    >>> int(np.isnan(adata.X).sum()), int(adata.layers["was_missing"].sum())
    (0, 1440)
    """
    values, (genes, samples) = task.values, task.cells
    donor_mask = (~task.measured_mask).sum(axis=1) <= np.floor(max_missing * values.shape[1])
    imputable = np.flatnonzero(donor_mask[genes])
    imputed = np.full(len(genes), np.nan)

    def impute_block(block: Neighbors) -> None:
        cells = imputable[block.queries]
        donor_values = values[block.donors, samples[cells, None]]
        imputed[cells] = _average_donors(donor_values, compute_weights(block.distances, weights))

    if len(imputable) and neighbors == "per_gap":
        cells = genes[imputable], samples[imputable]
        find_neighbors(values, cells, k, impute_block, task.pool, min_overlap, donor_mask)
    elif len(imputable):
        targets, rows = np.unique(genes[imputable], return_inverse=True)
        _, donors, distances = _find_gene_neighbors(task, targets, k, min_overlap, donor_mask)
        for queries in np.array_split(np.arange(len(rows)), 1 + len(rows) * donors.shape[1] // 10**6):
            impute_block(Neighbors(queries, donors[rows[queries]], distances[rows[queries]]))
    by_gene = fallback == "gene"
    means = task.gene_means[genes] if by_gene else compute_column_means(values[donor_mask])[samples]
    return Estimate(imputed).apply_fallback(means)
