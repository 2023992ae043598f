"""What a front end asks of the pipeline."""

from dataclasses import dataclass, field
from typing import Any, Literal

from annimpute._core.arrays import Mask
from annimpute._differential.config import DesignConfig, TestConfig


@dataclass(frozen=True, kw_only=True)
class AnalysisConfig:
    """Every step is off by default. Fields that `ai.analyze` has as options take the same values here."""

    select: tuple[str, list[str] | None] | None = None
    """A column, and the labels of the samples to keep."""
    listed_samples: Mask | None = None
    """The samples that the sample sheet has a row for."""
    drop_unused: bool = False
    """Whether to drop earlier imputed values, unlabelled and empty samples, and used reference channels."""
    drop_flagged: bool | None = False
    """None drops them if the data has flags."""
    zeros_are_gaps: bool | None = False
    logged: bool | None = None
    """Describes the input, whereas `test.logged` describes the prepared values."""
    max_missing: float | None = None
    filter_by: str | None = None
    filter_by_design: bool = False
    """A feature must meet `max_missing` in one group: of the column `filter_by`, or of the design."""
    log2: bool | None = False
    log2_floor: float | Literal["auto"] | None = None
    normalize: Literal["auto", "shared", "quantile", "none"] = "none"
    batch: str | None = "none"
    reference_channels: Any = None
    aggregate: str = "none"
    robust_aggregation: bool = True
    aggregate_samples: str | None = None
    design: DesignConfig | None = None
    """Without one, nothing is tested, and no step sees a group label."""
    test: TestConfig = field(default_factory=TestConfig)
    """The imputer shares its `rng` and `n_jobs`."""
    imputer: str = "none"
