"""What a caller can ask of a test, before any of it is checked against the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from annimpute._core.options import Jobs, Seed

type TestMethodName = Literal["auto", "moderated_t", "wilcoxon", "wrst_ga"]
type Alternative = Literal["two-sided", "greater", "less"]
type Label = str | int | float

DEFAULT_KEY = "rank_genes"
_DESIGN_OPTIONS = "reference", "paired", "covariates", "batch", "contrasts"
_TEST_OPTIONS = "method", "alternative", "use_imputed", "logged", "layer", "rng", "n_jobs"


@dataclass(frozen=True)
class DesignConfig:
    """The fields are the options of `ai.tl.rank_genes` with the same names."""

    groupby: Any
    reference: Label | None = None
    paired: Any = None
    covariates: Any = None
    batch: Any = None
    contrasts: str | list[str] | None = None
    allow_trend: bool = False
    """Whether a numeric `groupby` may be continuous. Otherwise its numbers are classes."""
    prefer_control: bool = False
    """Whether, among more than two classes, the only control is the default reference."""
    aligned_batch: str | None = None
    """The column by which the pipeline aligned batches. It is a factor of the model, as `batch` is."""

    @property
    def groups_only(self) -> Self:
        return replace(self, paired=None, covariates=None, batch=None, aligned_batch=None)


@dataclass(frozen=True, kw_only=True)
class TestConfig:
    """The fields are the options of `ai.tl.rank_genes` with the same names."""

    method: TestMethodName = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that only this method takes."""
    alternative: Alternative = "two-sided"
    use_imputed: bool = False
    logged: bool | None = None
    layer: str | None = None
    rng: Seed = 0
    n_jobs: Jobs = None


def split_test_options(groupby: Any, **options: Any) -> tuple[DesignConfig, TestConfig]:
    """Sort keyword options of `ai.tl.rank_genes` into those of the design, of any test, and of the method."""
    design = {name: options.pop(name) for name in _DESIGN_OPTIONS if name in options}
    test = {name: options.pop(name) for name in _TEST_OPTIONS if name in options}
    return DesignConfig(groupby, **design), TestConfig(options=options, **test)
