"""The steps of a plan. Each holds its resolved parameters, and `run_step` applies it to a `Study`."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np
from anndata import AnnData

from annimpute import pp
from annimpute._core import records, slots
from annimpute._core.arrays import Mask
from annimpute._core.options import Jobs, Seed, get_options
from annimpute._core.read_record import get_read_record
from annimpute._core.scale import Scale
from annimpute._core.steps import StepRecord, read_steps
from annimpute._core.warnings import ExclusionWarning, OutlierWarning, ignore_warnings
from annimpute._differential import storage
from annimpute._differential.config import DEFAULT_KEY, DesignConfig, TestConfig
from annimpute._differential.design_builder import build_design
from annimpute._differential.runner import run_test
from annimpute._inference.matrix import build_matrix
from annimpute._inference.normalization import infer_skip_reason
from annimpute._pipeline.sentences import make_skip_record
from annimpute.impute._public import Imputer
from annimpute.pp._normalize import estimate_sample_offsets
from annimpute.pp._storage import subset_data


@dataclass
class Study:
    """The data as the steps so far have left it, and their records."""

    adata: AnnData
    records: list[StepRecord] = field(default_factory=list)

    def adopt_last_record(self, option: str, **inferred: Any) -> None:
        """Take over the record that a function of `ai.pp` has just stored."""
        self.records.append(replace(read_steps(self.adata)[-1], option=option, inferred=inferred))

    def get_groups(self, source: str | DesignConfig | None) -> Any:
        """A `groupby` for `ai.pp`: the column itself, or the design's groups."""
        if not isinstance(source, DesignConfig):
            return source
        with ignore_warnings(ExclusionWarning):  # The test reports the samples that the design excludes.
            groups = build_design(self.adata, source.groups_only).groups
        return None if groups is None else np.where(groups < 0, np.nan, groups).tolist()


class Step(Protocol):
    def run_step(self, study: Study) -> None: ...


@dataclass(frozen=True)
class Note:
    """A decision that changes no data."""

    record: StepRecord

    def run_step(self, study: Study) -> None:
        study.records.append(self.record)


class RestoreMissing:
    def run_step(self, study: Study) -> None:
        pp.restore_missing(study.adata)
        study.records.append(StepRecord("restore_missing"))


@dataclass(frozen=True)
class SelectSamples:
    column: str
    labels: list[str] | None

    def run_step(self, study: Study) -> None:
        pp.select_samples(study.adata, self.column, self.labels)
        study.adopt_last_record("select")


@dataclass(frozen=True)
class ExcludeSamples:
    mask: Mask
    """Over the samples that the earlier steps keep."""
    reason: str
    option: str

    def run_step(self, study: Study) -> None:
        outcome = {"samples": study.adata.obs_names[self.mask].tolist()}
        record = StepRecord("exclude_samples", {"reason": self.reason}, outcome)
        subset_data(study.adata, ~self.mask, np.ones(study.adata.n_vars, bool), False, record)
        study.adopt_last_record(self.option)


class DropFlagged:
    def run_step(self, study: Study) -> None:
        pp.drop_flagged(study.adata)
        study.adopt_last_record("drop_flagged")


@dataclass(frozen=True)
class TreatZeros:
    are_missing: bool
    zero_count: int
    is_inferred: bool

    def run_step(self, study: Study) -> None:
        if self.are_missing:
            pp.mark_missing(study.adata, values=0)
        record = StepRecord("zeros", outcome={"zero_count": self.zero_count}, option="zeros_are_gaps")
        study.records.append(record.add_choice(self.is_inferred, are_missing=self.are_missing))


@dataclass(frozen=True)
class RecordScale:
    """Later steps, the report and later calls then read the scale instead of inferring it."""

    scale: Scale
    is_inferred: bool

    def run_step(self, study: Study) -> None:
        values = slots.read_values(study.adata)
        study.adata.uns.update(records.make_scale_update(study.adata, None, self.scale, values))
        record = StepRecord("scale", option="logged")
        study.records.append(record.add_choice(self.is_inferred, kind=self.scale.kind))


@dataclass(frozen=True)
class FilterMissing:
    max_missing: float
    groups: str | DesignConfig | None

    def run_step(self, study: Study) -> None:
        pp.filter_missing(study.adata, self.max_missing, groupby=study.get_groups(self.groups))
        study.adopt_last_record("max_missing")


@dataclass(frozen=True)
class Log2:
    floor: float | None
    is_floor_inferred: bool

    def run_step(self, study: Study) -> None:
        pp.log2(study.adata, floor=self.floor)
        study.adopt_last_record("log2", **({"floor": self.floor} if self.is_floor_inferred else {}))


@dataclass(frozen=True)
class Normalize:
    """Whether `auto` is skipped depends on the values that the earlier steps leave, so `run_step` decides it."""

    method: Literal["auto", "shared", "quantile"]
    batch: str | None
    reference_channels: list[bool] | None
    design: DesignConfig | None
    """The design whose groups' differences the alignment of batches keeps."""

    def run_step(self, study: Study) -> None:
        adata, batch, channels = study.adata, self.batch, self.reference_channels
        if self.method == "auto":
            is_declared = bool((read := get_read_record(adata)) and read.is_normalized)
            matrix = build_matrix(adata)
            if reason := infer_skip_reason(matrix, batch is not None, is_declared, estimate_sample_offsets):
                study.records.append(make_skip_record("normalize", reason))
                return
        method, groups = "shared" if self.method == "auto" else self.method, study.get_groups(self.design)
        pp.normalize(adata, method=method, batch=batch, reference=channels, groupby=groups)
        study.adopt_last_record("normalize")


@dataclass(frozen=True)
class Aggregate:
    column: str
    per: Literal["gene", "sample"] = "gene"
    robust: bool = True

    def run_step(self, study: Study) -> None:
        study.adata = pp.aggregate(study.adata, self.column, per=self.per, robust=self.robust)
        study.adopt_last_record("aggregate")


@dataclass(frozen=True)
class TestFeatures:
    design: DesignConfig
    test: TestConfig

    def run_step(self, study: Study) -> None:
        storage.validate_key(study.adata, DEFAULT_KEY)
        storage.store_result(study.adata, DEFAULT_KEY, run_test(study.adata, self.design, self.test), False)
        study.records.append(storage.read_test_step(study.adata.uns[DEFAULT_KEY]))


@dataclass(frozen=True)
class Impute:
    imputer: Imputer
    batch: str | None
    rng: Seed
    n_jobs: Jobs

    def run_step(self, study: Study) -> None:
        if not np.isnan(slots.read_values(study.adata)).any():
            study.records.append(make_skip_record("imputer", "complete"))
            return
        options: dict[str, Any] = {"batch": self.batch} if "batch" in get_options(self.imputer) else {}
        with ignore_warnings(OutlierWarning):  # The test has reported the outliers.
            self.imputer(study.adata, rng=self.rng, n_jobs=self.n_jobs, **options)
        outcome = {"imputed_count": study.adata.uns[records.IMPUTE_KEY]["X"]["n_filled"]}
        parameters = {"method": self.imputer.__name__}
        study.records.append(StepRecord("impute", parameters, outcome, option="imputer"))
