"""The record of a processing step, and its storage in `uns`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from anndata import AnnData

from annimpute._core.records import PREPARATION_KEY, to_storable
from annimpute._core.sentences import RENDERERS
from annimpute._migrations.records import migrate_step_sentence


@dataclass(frozen=True)
class StepRecord:
    """What a step did, as JSON values. Code reads the fields, and users read `sentence`."""

    name: str
    """The key of its renderer in `sentences.RENDERERS`."""
    parameters: dict[str, Any] = field(default_factory=dict)
    outcome: dict[str, Any] = field(default_factory=dict)
    """What it counted or estimated."""
    inferred: dict[str, Any] = field(default_factory=dict)
    """The choices that were inferred from the data, and not given by the caller."""
    citations: tuple[str, ...] = ()
    option: str = ""
    """The option of `analyze` that controls the step."""

    def add_choice(self, is_inferred: bool, **choice: Any) -> Self:
        """A copy with `choice` among the inferred values, or else among the parameters."""
        if is_inferred:
            return replace(self, inferred=self.inferred | choice)
        return replace(self, parameters=self.parameters | choice)

    @property
    def sentence(self) -> str:
        return RENDERERS[self.name](**(self.parameters | self.inferred | self.outcome))


def serialize_steps(steps: Iterable[StepRecord]) -> list[str]:
    """JSON text passes through h5ad, zarr and R with its types and its None values intact."""
    return [json.dumps(asdict(step), default=lambda value: value.tolist()) for step in steps]


def read_steps(adata: AnnData) -> list[StepRecord]:
    """The preparation steps that `adata` has been through, the earliest first."""
    entry = adata.uns.get(PREPARATION_KEY, {})
    stored = [json.loads(text) for text in np.atleast_1d(entry.get("records", []))]
    stored += map(migrate_step_sentence, np.atleast_1d(entry.get("steps", []))[len(stored) :])
    return [StepRecord(**fields | {"citations": tuple(fields["citations"])}) for fields in stored]


def make_step_update(adata: AnnData, step: StepRecord) -> dict[str, Any]:
    """The update to `uns` that appends `step`."""
    steps = [*read_steps(adata), step]
    entry = {"steps": [step.sentence for step in steps], "records": serialize_steps(steps)}
    return {PREPARATION_KEY: to_storable(entry)}
