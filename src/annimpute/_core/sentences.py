"""The renderers of `StepRecord`s, whose keyword arguments are a record's fields.

Every kind that `uns["preparation"]` can hold is here, so that any process can render a stored record.
"""

from collections.abc import Callable

from annimpute._core.messages import format_count, format_names

RENDERERS: dict[str, Callable[..., str]] = {"text": lambda sentence: sentence}
_EXCLUSION_REASONS = {
    "unlisted": "that the sample sheet does not name",
    "unlabelled": "without a group",
    "empty": "without any value",
    "reference_channel": "that served as reference channels",
}


def register_renderer(function: Callable[..., str]) -> Callable[..., str]:
    RENDERERS[function.__name__.removeprefix("render_")] = function
    return function


@register_renderer
def render_select_samples(column: str | None, labels: list[str], sample_count: int) -> str:
    condition = f"{format_names(labels)} as {column or 'their label'}"
    return f"Samples with {condition} were selected ({sample_count:,})."


@register_renderer
def render_exclude_samples(reason: str, samples: list[str]) -> str:
    return (
        f"Samples {_EXCLUSION_REASONS[reason]} were excluded ({len(samples):,}): {format_names(samples, 8)}."
    )


@register_renderer
def render_drop_flagged(dropped_count: int) -> str:
    return f"Decoys and contaminants ({dropped_count:,}) were dropped."


@register_renderer
def render_mark_missing(values: list[float], below: float | None, infinite: bool, marked_count: int) -> str:
    rules = [f"equal to {value:g}" for value in values]
    rules += [] if below is None else [f"under {below:g}"]
    rules += ["of infinite size"] if infinite else []
    return f"Values {' or '.join(rules)} were marked as missing ({marked_count:,})."


@register_renderer
def render_filter_missing(
    max_missing: float | None, per_group: bool, kept_count: int, total_count: int, dropped_sample_count: int
) -> str:
    rule = "a measured value"
    if max_missing is not None and max_missing < 1:
        rule = f"values in at least {1 - max_missing:.0%} of {'some group' if per_group else 'the samples'}"
    samples = f", and samples with too few values were dropped ({dropped_sample_count:,})"
    counts = f"{kept_count:,} of {total_count:,}"
    return f"Features with {rule} were kept ({counts}){samples if dropped_sample_count else ''}."


@register_renderer
def render_log2(offset: float, floor: float | None) -> str:
    clipping = f"raised to at least {floor:.3g} and " if floor else ""
    return f"Values were {clipping}transformed to log2{f'(x + {offset:g})' if offset else ''}."


@register_renderer
def render_rescale(method: str, per: str) -> str:
    return f"Each {per}'s values were rescaled ({method})."


@register_renderer
def render_normalize(method: str, batch_count: int, by_reference: bool, keeps_groups: bool) -> str:
    basis = "quantiles" if method == "quantile" else "the medians of their most stable shared features"
    anchor = "reference channels" if by_reference else "group-adjusted means" if keeps_groups else "means"
    alignment = f", and {batch_count} batches were aligned by their {anchor}" if batch_count > 1 else ""
    return f"Samples were normalised by {basis}{alignment}."


@register_renderer
def render_aggregate(
    column: str | None, input_kind: str, input_count: int, output_kind: str, output_count: int
) -> str:
    inputs, outputs = format_count(input_count, input_kind), format_count(output_count, output_kind)
    return f"{inputs} were aggregated into {outputs} by {column or 'their labels'}."


@register_renderer
def render_combine(part_count: int) -> str:
    return f"{part_count} data sets were combined by the names of their features."
