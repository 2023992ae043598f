"""The declaration of a method (`Method`), which every front end reads, and its kernel's input and output."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from annimpute._core.arrays import Floats, Indices, Mask, compute_column_means
from annimpute._core.limits import require_memory, require_time
from annimpute._core.messages import format_imputer_call
from annimpute._core.scale import Scale
from annimpute._core.threads import Pool


@dataclass
class Task:
    """A genes × samples matrix without outliers, in which every gene and every sample has a measured value."""

    source: Floats
    """The matrix in its stored dtype and order, for methods that cannot afford a copy."""
    target_mask: Mask
    """The missing values to impute."""
    scale: Scale
    method: str
    rng: np.random.Generator
    pool: Pool

    @cached_property
    def values(self) -> Floats:
        """A C-ordered float64 copy."""
        return np.array(self.source, dtype=float, order="C")

    @cached_property
    def measured_mask(self) -> Mask:
        return np.ascontiguousarray(~np.isnan(self.source))

    @cached_property
    def cells(self) -> tuple[Indices, Indices]:
        """The gene and sample indices of `target_mask`, ordered by gene."""
        genes, samples = np.divmod(np.flatnonzero(self.target_mask), self.target_mask.shape[1])
        return genes, samples

    @cached_property
    def target_genes(self) -> Indices:
        """The indices of the genes that have a value to impute."""
        return np.flatnonzero(self.target_mask.any(axis=1))

    @cached_property
    def gene_means(self) -> Floats:
        return compute_column_means(self.source.T)

    def require_feasible(self, *, operations: float, n_bytes: float, alternative: str = "auto") -> None:
        """Reject a job of superlinear cost if it is too large. `instead` names the method to suggest."""
        job = f"{self.method} on {self.source.shape[1]:,} samples × {len(self.source):,} genes"
        hint = f"Check for swapped axes, take a subset, or use {format_imputer_call(alternative)}."
        require_time(operations, job, hint)
        require_memory(n_bytes, job, hint)


@dataclass
class Estimate:
    values: Floats
    """One imputed value for each of `Task.cells`. NaN means failure: the gene's mean is used, with a warning."""
    details: dict[str, Any] = field(default_factory=dict)
    """Selected parameters and diagnostics, for the record in `uns`."""
    sd: Floats | None = None
    draws: list[Floats] = field(default_factory=list)
    n_fallback: int = 0
    """The number of imputed values that fell back to a mean."""

    @classmethod
    def from_parts(cls, parts: list[Self]) -> Self:
        sds = [part.sd for part in parts if part.sd is not None]
        values = np.concatenate([part.values for part in parts])
        draws = [np.concatenate(draw) for draw in zip(*(part.draws for part in parts), strict=True)]
        n_fallback = sum(part.n_fallback for part in parts)
        return cls(values, parts[0].details, np.concatenate(sds) if sds else None, draws, n_fallback)

    def select_cells(self, cells: Indices) -> Estimate:
        sd = None if self.sd is None else self.sd[cells]
        draws = [draw[cells] for draw in self.draws]
        return Estimate(self.values[cells], self.details, sd, draws, self.n_fallback)

    def apply_fallback(self, means: Floats) -> Estimate:
        """Replace each non-finite imputed value with its entry of `means`."""
        failed = ~np.isfinite(self.values)
        values, *draws = (np.where(failed, means, imputed) for imputed in (self.values, *self.draws))
        return Estimate(values, self.details, self.sd, draws, self.n_fallback + int(failed.sum()))


class Extension(Protocol):
    """A dataclass that imputes new samples without a refit. Pickles store its fields: see `io._archive`."""

    def impute_samples(self, new_values: Floats, pool: Pool) -> Floats:
        """Impute a genes × new samples matrix."""


class BlockModel(Protocol):
    """A model that is fitted on a subsample of the genes and imputes any block of genes."""

    block_size: int

    def get_required_rows(self, rows: Indices) -> Indices: ...
    def impute_rows(
        self, read_rows: Callable[[Indices], Floats], rows: Indices, target_mask: Mask
    ) -> Estimate: ...
    def to_record(self, sd: Floats | None) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Method:
    kernel: Callable[..., Estimate]
    """Takes a `Task`. Its name, keyword options and docstring become those of the public function."""
    description: str
    """Completes "used to impute missing values" in the report. `{kind}` is the kind of feature."""
    citations: tuple[str, ...] = ()
    bytes_per_cell: int = 48
    extender: type[Extension] | None = None
    """The class whose `fit(task, **options)` learns an `Extension` from the training samples."""
    has_factors: bool = False
    """Whether `fit` can represent the reference as factors. The option `n_components`, if any, sets their number."""
    fit_block_model: Callable[..., BlockModel] | None = None
    """Takes a function from gene indices to a `Task`, the number of genes, and the options."""
    uses_gene_values: bool = True
    """Whether an imputed value depends on its gene's measured values."""
    uses_sample_order: bool = False
    r_package: str | None = None
    """The R package that implements the method, if any."""

    @property
    def name(self) -> str:
        return self.kernel.__name__


def declare_method(
    description: str, *citations: str, **fields: Any
) -> Callable[[Callable[..., Estimate]], Method]:
    return lambda kernel: Method(kernel, description, citations, **fields)
