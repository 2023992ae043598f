"""The matrix, design and gene ranking that `classify` and `rank_stability` share."""

from dataclasses import dataclass
from typing import Any

from annimpute._core.arrays import Floats, Indices
from annimpute._core.matrix import Matrix
from annimpute._core.scale import Scale
from annimpute._differential.config import DesignConfig, TestConfig
from annimpute._differential.design import Design
from annimpute._differential.design_builder import build_design
from annimpute._differential.top_features import rank_features, resolve_sizes
from annimpute._inference.matrix import build_matrix


@dataclass(frozen=True)
class GeneRanker:
    scale: Scale
    design: Design
    config: TestConfig
    sizes: list[int]

    def find_top_genes(self, values: Floats, samples: Indices | None = None) -> Indices:
        """The best `max(sizes)` columns of `values`, whose rows match `design`. `samples` selects the rows to use."""
        design = self.design if samples is None else self.design.subset_samples(samples)
        values = values if samples is None else values[samples]
        return rank_features(values, self.scale, design, self.config)[: self.sizes[-1]]


def prepare_ranking(
    data: Any, layer: str | None, design_config: DesignConfig, config: TestConfig, n_genes: int | list[int]
) -> tuple[Matrix, Indices, GeneRanker]:
    """The matrix of inliers, the indices of its compared samples, and a ranker for those samples."""
    matrix = build_matrix(data, layer).select_inliers()
    design = build_design(data, design_config).subset_samples(matrix.source_rows)
    samples = design.find_compared_samples()
    sizes = resolve_sizes(n_genes, len(matrix.var))
    return matrix, samples, GeneRanker(matrix.scale, design.subset_samples(samples), config, sizes)
