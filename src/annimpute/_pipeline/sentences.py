"""The records that only the pipeline makes, and their renderers."""

from anndata import AnnData

from annimpute._core.messages import format_count, format_names
from annimpute._core.read_record import get_read_record
from annimpute._core.sentences import register_renderer
from annimpute._core.steps import StepRecord
from annimpute._inference.features import infer_feature_kind
from annimpute._inference.normalization import MIN_FEATURE_COUNT, MIN_LOG2_OFFSET

_SKIPPED_STEPS = {
    "drop_flagged": "Decoys and contaminants were not dropped",
    "log2": "No logarithm was taken",
    "normalize": "Samples were not normalised",
    "batch": "The test was not adjusted for batches",
    "imputer": "Nothing was imputed",
}
_SKIP_REASONS = {
    "logged": "the values are logs already",
    "fractions": "the values are fractions",
    "declared_normalized": "the format's values are normalised already",
    "few_features": f"under {MIN_FEATURE_COUNT} features cannot separate loading from biology",
    "samples_agree": f"no sample's offset reaches {MIN_LOG2_OFFSET} in log2",
    "nested": "each holds one group, so only the reference channels align them",
    "unsupported": "they were aligned without the groups",
    "complete": "no value is missing",
}


def make_skip_record(option: str, reason: str | None = None) -> StepRecord:
    """Without a `reason`, the caller turned the step off."""
    inferred = {} if reason is None else {"reason": reason}
    return StepRecord("skip", {"step": option}, inferred=inferred, option=option)


def make_input_records(adata: AnnData, source: str) -> list[StepRecord]:
    outcome = {"feature_count": adata.n_vars, "samples": adata.obs_names.tolist()}
    records = [StepRecord("read", {"source": source}, outcome, {"feature_kind": infer_feature_kind(adata)})]
    if read := get_read_record(adata):
        fields = {name: getattr(read, name) for name in ("layout", "quantity", "names", "zero_is_gap")}
        records.append(StepRecord("layout", inferred=fields))
    return records


@register_renderer
def render_skip(step: str, reason: str | None = None) -> str:
    return f"{_SKIPPED_STEPS[step]}{f': {_SKIP_REASONS[reason]}' if reason else ''}."


@register_renderer
def render_read(source: str, feature_kind: str, feature_count: int, samples: list[str]) -> str:
    shape = f"{format_count(feature_count, feature_kind)} × {format_count(len(samples), 'sample')}"
    return f"Read {shape} from {source}. Samples: {format_names(samples, 12)}."


@register_renderer
def render_layout(layout: str, quantity: str, names: str, zero_is_gap: bool) -> str:
    missing = "empty cells and zeros" if zero_is_gap else "empty cells"
    return f"Layout: {layout}. Values: {quantity}. Names: {names}. Missing values: {missing}."


@register_renderer
def render_omit_matrix() -> str:
    return "The matrix is too large for the workbook, and was omitted from it."


@register_renderer
def render_restore_missing() -> str:
    return "Earlier imputed values were set to missing again."


@register_renderer
def render_zeros(are_missing: bool, zero_count: int) -> str:
    return f"Zeros ({zero_count:,}) were treated as {'missing' if are_missing else 'measured'} values."


@register_renderer
def render_scale(kind: str) -> str:
    return f"The scale of the values is {kind!r}."


@register_renderer
def render_batch(column: str, batch_count: int) -> str:
    return f"The column {column!r} gave {batch_count} batches."


@register_renderer
def render_groups(sizes: dict[str, int], reference: str) -> str:
    return f"Groups: {', '.join(f'{name} ({size})' for name, size in sizes.items())}. Reference: {reference}."


@register_renderer
def render_trend(continuous: str) -> str:
    return (
        f"groupby={continuous!r} is numeric and was tested as continuous. For groups, name their reference."
    )


@register_renderer
def render_impute(method: str, imputed_count: int) -> str:
    return (
        f"Missing values ({imputed_count:,}) were imputed with {method}, for plots and the exported matrix."
    )
