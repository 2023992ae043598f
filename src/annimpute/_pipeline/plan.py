"""Resolving a configuration into a plan, and running it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import records, slots
from annimpute._core.arrays import Floats, Mask, take_submatrix
from annimpute._core.messages import format_option
from annimpute._core.scale import Scale, estimate_noise_floor
from annimpute._core.steps import StepRecord
from annimpute._core.warnings import ExclusionWarning, allow_duplicate_names, ignore_warnings
from annimpute._differential.config import DesignConfig
from annimpute._differential.design import Design, is_formula
from annimpute._differential.design_builder import build_design
from annimpute._differential.registry import TEST_METHODS
from annimpute._differential.runner import validate_test
from annimpute._inference.columns import infer_batch_column
from annimpute._inference.features import infer_aggregation_column
from annimpute._inference.reference import to_ordered_classes
from annimpute._inference.scale import reject_raw_counts, resolve_scale
from annimpute._inference.zeros import are_zeros_missing
from annimpute._pipeline import steps
from annimpute._pipeline.batches import find_reason_to_omit_batch
from annimpute._pipeline.config import AnalysisConfig
from annimpute._pipeline.sentences import make_skip_record
from annimpute.impute._registry import get_imputer
from annimpute.pp._aggregate import aggregate_annotation, encode_labels
from annimpute.pp._normalize import find_reference_channels
from annimpute.pp._select import find_flagged, find_selected_samples

type Plan = tuple[steps.Step, ...]


def resolve_plan(adata: AnnData, config: AnalysisConfig) -> Plan:
    """The steps in the order in which they run. `adata` does not change."""
    planner = _Planner(adata, config)
    planner.plan_sample_selection()
    planner.plan_flag_removal()
    planner.plan_zeros_and_scale()
    planner.plan_filter()
    planner.plan_log2()
    planner.plan_batch()
    planner.plan_normalization()
    planner.plan_aggregation()
    planner.plan_test()
    planner.plan_imputation()
    return tuple(planner.steps)


def run_plan(adata: AnnData, plan: Plan) -> tuple[AnnData, list[StepRecord]]:
    """This changes `adata`, but aggregation makes a new object, so use the one that is returned."""
    study = steps.Study(adata)
    for step in plan:
        step.run_step(study)
    return study.adata, study.records


class _Planner:
    """Its attributes describe the data as the steps planned so far will leave it."""

    def __init__(self, adata: AnnData, config: AnalysisConfig) -> None:
        self.adata, self.config = adata, config
        self.steps: list[steps.Step] = []
        self.samples, self.features = np.ones(adata.n_obs, dtype=bool), np.ones(adata.n_vars, dtype=bool)
        self.scale, self.noise_floor = Scale("log"), 0.0
        self.batch: str | None = None
        self.design = config.design
        if self.design:
            self.design = replace(self.design, allow_trend=TEST_METHODS[config.test.method].is_linear_model)
        self.channels = np.zeros(adata.n_obs, dtype=bool)
        if config.reference_channels is not None:
            self.channels = find_reference_channels(adata, config.reference_channels)

    def plan_sample_selection(self) -> None:
        """Reference channels stay until normalisation has used them."""
        adata, config = self.adata, self.config
        if config.drop_unused and records.read_imputed_mask(adata) is not None:
            self.steps.append(steps.RestoreMissing())
        if config.select:
            self.samples = find_selected_samples(adata, *config.select)[0]
            self.steps.append(steps.SelectSamples(*config.select))
        if config.listed_samples is not None:
            is_listed = config.listed_samples | self.channels
            self._keep_samples(is_listed[self.samples], "unlisted", "sample_sheet")
        if config.drop_unused and self.design and not is_formula(self.design.groupby):
            labels = slots.get_sample_values(adata, self.design.groupby, "groupby")
            is_labelled = to_ordered_classes(labels).codes >= 0
            self._keep_samples((is_labelled | self.channels)[self.samples], "unlabelled", "groupby")

    def plan_flag_removal(self) -> None:
        flagged = find_flagged(self.adata)
        if self.config.drop_flagged or (self.config.drop_flagged is None and flagged is not None):
            self.steps.append(steps.DropFlagged())
            self.features = self.features if flagged is None else ~flagged
        elif flagged is not None:
            self._add_note(make_skip_record("drop_flagged"))

    def plan_zeros_and_scale(self) -> None:
        """The scale is inferred here and recorded, so that no later step infers it."""
        config = self.config
        if not (config.drop_unused or config.log2 is None or config.zeros_are_gaps is not False):
            return
        values = take_submatrix(records.read_measured(self.adata), self.samples, self.features)
        self.scale = self._resolve_scale(values)
        if config.log2 is None and config.log2_floor == "auto" and config.logged is None:
            reject_raw_counts(values, self.scale, f"set {format_option('log2', True)}")
        values = self._plan_zeros(values)
        if config.drop_unused:
            self._keep_samples(~np.isnan(values).all(axis=1), "empty", "sample_sheet")
        if not self.scale.recorded:
            self.steps.append(steps.RecordScale(self.scale, is_inferred=config.logged is None))
        self.noise_floor = estimate_noise_floor(values) if (values <= 0).any() else 0.0

    def plan_filter(self) -> None:
        if self.config.max_missing is not None:
            groups = self.design if self.config.filter_by_design else self.config.filter_by
            self.steps.append(steps.FilterMissing(self.config.max_missing, groups))

    def plan_log2(self) -> None:
        log2, floor = self.config.log2, self.config.log2_floor
        if log2 is False:
            self._add_note(make_skip_record("log2"))
        elif log2 is None and not self.scale.needs_log:
            self._add_note(make_skip_record("log2", "logged" if self.scale.logged else "fractions"))
        elif floor == "auto":
            self.steps.append(steps.Log2(self.noise_floor or None, is_floor_inferred=True))
        else:
            self.steps.append(steps.Log2(floor, is_floor_inferred=False))

    def plan_batch(self) -> None:
        """Find the batch, and make it a term of the test where that is possible."""
        config, obs = self.config, self._get_obs(self.samples & ~self.channels)
        self.batch = None if config.batch == "none" else config.batch
        if config.batch is None and (column := infer_batch_column(obs)):
            self.batch, outcome = column, {"batch_count": obs[column].nunique()}
            self._add_note(StepRecord("batch", outcome=outcome, inferred={"column": column}, option="batch"))
        if config.reference_channels is not None and (self.batch is None or config.normalize == "none"):
            channels, batch = format_option("reference_channels"), format_option("batch")
            raise ValueError(f"{channels} aligns plexes, so it needs {batch} and normalising.")
        if self.design is None or self.batch is None:
            return
        reason = find_reason_to_omit_batch(
            _build_design(self._get_obs(self.samples), replace(self.design.groups_only, batch=self.batch)),
            self.batch,
            self.channels[self.samples],
            is_aligned=config.normalize != "none" and not self.scale.is_fraction,
            is_linear_model=TEST_METHODS[config.test.method].is_linear_model,
            is_batch_kept=self.batch in self._get_tested_obs(),
        )
        if reason:
            self._add_note(make_skip_record("batch", reason))
        else:
            self.design = replace(self.design, aligned_batch=self.batch)

    def plan_normalization(self) -> None:
        method = self.config.normalize
        if method == "none":
            self._add_note(make_skip_record("normalize"))
            return
        # Values that were aligned with the groups are valid only in a test that has the batch as a term.
        design = self.design if self.design and self.design.aligned_batch else None
        channels = None if self.config.reference_channels is None else self.channels[self.samples].tolist()
        self.steps.append(steps.Normalize(method, self.batch, channels, design))
        if self.config.drop_unused:
            self._keep_samples(~self.channels[self.samples], "reference_channel", "reference_channels")

    def plan_aggregation(self) -> None:
        config = self.config
        column = infer_aggregation_column(self.adata) if config.aggregate == "auto" else config.aggregate
        if column not in (None, "none"):
            self.steps.append(steps.Aggregate(str(column), robust=config.robust_aggregation))
        if config.aggregate_samples:
            self.steps.append(steps.Aggregate(config.aggregate_samples, per="sample"))

    def plan_test(self) -> None:
        if self.design is None:
            return
        validate_test(self.design, self.config.test)
        design = _build_design(self._get_tested_obs(), self.design)
        if design.kind == "trend":
            self._add_note(StepRecord("trend", inferred={"continuous": design.name}, option="reference"))
        elif design.kind == "classes":
            sizes = {name: int(np.sum(design.codes == code)) for code, name in enumerate(design.classes)}
            record = StepRecord("groups", outcome={"sizes": sizes}, option="reference")
            self._add_note(record.add_choice(self.design.reference is None, reference=design.reference_name))
        self.steps.append(steps.TestFeatures(self.design, self.config.test))

    def plan_imputation(self) -> None:
        if self.config.imputer == "none":
            self._add_note(make_skip_record("imputer"))
        else:
            imputer, test = get_imputer(self.config.imputer), self.config.test
            self.steps.append(steps.Impute(imputer, self.batch, test.rng, test.n_jobs))

    def _plan_zeros(self, values: Floats) -> Floats:
        """Returns `values` as the later steps will see them."""
        if not (zero_count := int(np.count_nonzero(values == 0))):
            return values
        nonzero_values = np.where(values == 0, np.nan, values)
        nonzero_scale = self._resolve_scale(nonzero_values)
        if (are_missing := self.config.zeros_are_gaps) is None:
            are_missing = are_zeros_missing(nonzero_values, nonzero_scale)
        is_inferred = self.config.zeros_are_gaps is None
        self.steps.append(steps.TreatZeros(are_missing, zero_count, is_inferred))
        self.scale = nonzero_scale if are_missing else self.scale
        return nonzero_values if are_missing else values

    def _resolve_scale(self, values: Floats) -> Scale:
        return resolve_scale(self.adata, None, values).override_logged(self.config.logged)

    def _keep_samples(self, mask: Mask, reason: str, option: str) -> None:
        """`mask` has an entry for each sample that is still kept."""
        if not mask.all():
            self.steps.append(steps.ExcludeSamples(~mask, reason, option))
            self.samples[self.samples] = mask

    def _add_note(self, record: StepRecord) -> None:
        self.steps.append(steps.Note(record))

    def _get_obs(self, samples: Mask) -> pd.DataFrame:
        return slots.load_annotation(self.adata.obs)[samples]

    def _get_tested_obs(self) -> pd.DataFrame:
        obs = self._get_obs(self.samples)
        if column := self.config.aggregate_samples:
            labels = slots.get_sample_values(self.adata, column, "by")[self.samples]
            return aggregate_annotation(obs, *encode_labels(labels, "sample"))
        return obs


def _build_design(obs: pd.DataFrame, config: DesignConfig) -> Design:
    with allow_duplicate_names(), ignore_warnings(ExclusionWarning):  # The test reports excluded samples.
        return build_design(AnnData(obs=obs), config)
