"""`ai.impute.Model`, and the functions that fit and load one."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute import __version__
from annimpute._core import arrays, new_samples, records, slots
from annimpute._core.arrays import Floats, Indices, Mask, require_shapes
from annimpute._core.distances import find_most_correlated
from annimpute._core.docstrings import public
from annimpute._core.limits import require_memory
from annimpute._core.matrix import Matrix
from annimpute._core.messages import format_count, format_names, format_option
from annimpute._core.new_samples import ModelFeatures, ReferenceRange
from annimpute._core.options import (
    Genes,
    Jobs,
    Seed,
    get_per_sample_options,
    resolve_options,
    resolve_seed,
    validate_options,
)
from annimpute._core.outliers import MODEL_FITTING
from annimpute._core.threads import Pool
from annimpute._core.warnings import ExclusionWarning, ReferenceMismatchWarning, allow_duplicate_names, warn
from annimpute._inference.matrix import build_matrix
from annimpute.impute._fitted.estimation import FOLD_COUNT
from annimpute.impute._fitted.factor_imputer import FactorImputer, ImputedSamples
from annimpute.impute._imputer_run import ImputerRun
from annimpute.impute._public import COMMON_OPTIONS
from annimpute.impute._registry import METHODS, get_imputer
from annimpute.io import _archive
from annimpute.io._annotation import to_storable_frame

MIN_SAMPLES = FOLD_COUNT
_BACKGROUND_GENE_COUNT, _CORRELATED_GENE_COUNT = 10_000, 20
_MIN_SHARED_FRACTION = 0.02


@dataclass(frozen=True, repr=False)
class Model(_archive.StoredModel):
    """An imputer for new samples, from `ai.impute.fit` or `ai.impute.load`."""

    KIND: ClassVar = "imputer"

    method: str
    n_samples: int
    features: ModelFeatures
    output_mask: Mask = field(metadata={"alias": "wanted"})
    """The `features` that are returned. The others are only predictors."""
    reference_range: ReferenceRange = field(metadata={"alias": "range"})
    imputer: FactorImputer = field(metadata={"alias": "filler"})
    version: str = __version__

    def __post_init__(self) -> None:
        require_shapes(self, output_mask=(len(self.features.names),))
        require_shapes(self.imputer, censoring_shifts=(len(self.features.names),))

    def __repr__(self) -> str:
        return f"<{self.method} imputer of {format_count(len(self.genes), 'gene')}, from {self.n_samples:,} samples>"

    @property
    def genes(self) -> pd.Index:
        """The genes that `apply` returns."""
        return pd.Index(self.features.names)[self.output_mask]

    @validate_options
    def apply(
        self,
        data: Any,
        *,
        genes: Genes = None,
        normalize: bool = False,
        layer: str | None = None,
        n_jobs: Jobs = None,
    ) -> Any:
        """Impute new samples, each from the reference and itself alone.

        A sample on another scale is rejected, and one far from the reference is named in a warning.

        Parameters
        ----------
        data
            Samples × genes, or a Series or flat array for one sample. Genes are matched by name, in any order. Only
            an array must have the reference's columns.
        genes
            Return only these of the model's genes. They keep the reference's order.
        normalize
            First shift each sample's logs, or scale its intensities, to the reference's level.
        layer
            Read this layer instead of `X`.
        n_jobs
            The number of threads. By default, one for each core.

        Returns
        -------
        imputed
            A new object of the same kind, with the model's genes. An AnnData has `layers["was_missing"]` and
            `layers["imputed_sd"]`; `var["absent"]`, for the genes that `data` lacked altogether; and
            `obs["reference_distance"]`, which is 1 for a typical sample, with `obs["far_from_reference"]`.
        """
        table = new_samples.ensure_sample_axis(data)
        n_cells = getattr(slots.get_stored_matrix(table, layer), "shape", (0,))[0] * len(self.output_mask)
        require_memory(80 * n_cells, "Imputing these samples", "Pass fewer at a time.")
        values, columns = self.features.read_values(table, layer)
        outputs = self.output_mask.copy()
        if genes is not None:
            outputs[self.output_mask] = slots.get_feature_mask(pd.DataFrame(columns=self.genes), genes)
        samples = pd.DataFrame(values, slots.get_axis_names(table)[0], self.features.names, copy=False)
        samples = self.reference_range.validate_and_normalize(samples, self.imputer.typical_values, normalize)
        assayed = columns >= 0
        if assayed.mean() < _MIN_SHARED_FRACTION:
            summary = f"The data has only {assayed.sum():,} of the model's {len(assayed):,} genes."
            hint = "The imputed values are near the reference's means. Check the platform and the gene identifiers."
            warn(ReferenceMismatchWarning, summary, hint)
        result = self.impute_aligned(samples, outputs, assayed, n_jobs)
        measured = samples.to_numpy()[:, outputs]
        if isinstance(data, AnnData):
            return self._build_anndata(data, measured, outputs, columns[outputs], result)
        completed = result.values[:, outputs].astype(measured.dtype)
        if isinstance(table, pd.DataFrame):
            frame = pd.DataFrame(completed, table.index, samples.columns[outputs])
            return frame if table is data else frame.iloc[0].rename(data.name)
        return completed if table is data else completed[0]

    def impute_aligned(
        self, samples: pd.DataFrame, targets: Mask, assayed: Mask, n_jobs: Jobs
    ) -> ImputedSamples:
        """Impute the genes in `targets`. The columns of `samples` must be the model's `features`."""
        values = samples.to_numpy()
        inliers = self.reference_range.mask_outliers(samples, self.imputer.typical_values, MODEL_FITTING)
        if len(empty := samples.index[np.isnan(inliers).all(axis=1)]):
            count = format_count(len(empty), "sample")
            warn(ExclusionWarning, f"No measured value in {count}: {format_names(empty)}. Left missing.")
        with Pool(n_jobs, self.method) as pool:
            result = self.imputer.impute_samples(inliers, np.isnan(values) & targets, assayed, pool)
        is_distant = result.distances > self.imputer.distance_threshold
        new_samples.warn_of_distant_samples(samples.index[is_distant], "imputed values")
        return result._replace(values=np.where(np.isnan(values), result.values, values))

    def _build_anndata(
        self, data: AnnData, measured: Floats, outputs: Mask, columns: Indices, result: ImputedSamples
    ) -> AnnData:
        completed, sds = (array[:, outputs].astype(measured.dtype) for array in (result.values, result.sds))
        imputed_mask, is_absent = np.isnan(measured) & ~np.isnan(completed), columns < 0
        var = slots.load_annotation(data.var).reset_index(drop=True).reindex(columns)
        var.index = pd.Index(self.features.names, name=data.var_names.name)[outputs]
        var = (to_storable_frame(var.astype(object)) if is_absent.any() else var).assign(absent=is_absent)
        obs = slots.load_annotation(data.obs).assign(reference_distance=result.distances)
        obs["far_from_reference"] = result.distances > self.imputer.distance_threshold
        layers = {records.MASK_LAYER: imputed_mask, records.SD_LAYER: sds}
        with allow_duplicate_names():
            adata = AnnData(completed, obs, var, layers=layers)
        record: dict[str, Any] = {"method": self.method, "options": {}, "version": __version__}
        record |= {"scale": self.reference_range.kind, "n_reference": self.n_samples}
        record |= {"n_absent": int(is_absent.sum()), "n_filled": imputed_mask.sum(), "n_fallback": 0}
        inherited_keys = "geo", records.READ_KEY, records.PREPARATION_KEY
        inherited = {key: data.uns[key] for key in inherited_keys if key in data.uns}
        adata.uns.update(inherited | records.make_entry_update(adata, records.IMPUTE_KEY, None, record))
        return adata


Model.__module__ = "annimpute.impute"  # A pickle stores this path, so it must be the public one.


@public
def fit(
    data: Any,
    *,
    method: str = "auto",
    genes: Genes = None,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
    **options: Any,
) -> Model:
    """Fit a model on a reference, to impute new samples, including the genes that they lack altogether.

    The model holds each gene's mean, variance and loadings on shared factors, and the weights of the few genes whose
    residuals are most like its own. It holds no sample's values.

    Parameters
    ----------
    data
        The reference, samples × genes, with at least five samples. It does not change.
    method
        `auto`, or one of `ppca`, `bpca` and `svd`, whose models have that method's components and nothing more.
    genes
        Return only these genes, in the reference's order. The model keeps their most related genes, and
        10,000 others, to predict them from.
    options
        The method's own, such as `batch` or `n_components`.

    Returns
    -------
    model
        It has `apply` and `save`.

    Examples
    --------
    >>> table = ai.datasets.example().to_df()
    >>> model = ai.impute.fit(table[1:])
    >>> imputed = model.apply(table.iloc[0, 200:])
    >>> len(imputed), int(imputed.isna().sum())
    (1000, 0)
    """
    function = get_imputer(method)
    if not function.method.has_factors:
        supported = [name for name, imputer in METHODS.items() if imputer.method.has_factors]
        raise ValueError(
            f"{format_option('method', method)} needs the reference's own rows, so it has no model to save. "
            f"Choose from {format_names(supported)}."
        )
    resolved = resolve_options(function, options, excluded=[*COMMON_OPTIONS, "draws"])
    options = {name: value for name, value in resolved.items() if name not in COMMON_OPTIONS}
    for name in get_per_sample_options(function):
        if options[name] is not None:
            options[name] = slots.get_sample_values(data, options[name], name)
    matrix = build_matrix(data, layer)
    matrix.warn_of_outliers(MODEL_FITTING)
    requested = np.True_ if genes is None else slots.get_feature_mask(data, genes)
    if empty_count := int(np.count_nonzero(requested & ~matrix.nonempty_features)):
        count = format_count(empty_count, "gene")
        warn(ExclusionWarning, f"The reference has no value for {count}, so the model leaves them out.")
    if not (outputs := requested & matrix.nonempty_features).any():
        raise ValueError(
            "The reference has no value for any of these genes. Choose others, or another reference."
        )
    names = slots.get_axis_names(data)[1]
    if len(duplicates := names[names.duplicated()].unique()):
        hint = "New samples must have the reference's columns, in the same order."
        warn(ReferenceMismatchWarning, f"These gene names repeat: {format_names(duplicates)}.", hint)
    with Pool(n_jobs, method) as pool:
        run = ImputerRun(function.method, options, resolve_seed(rng), pool)
        return fit_model(data, matrix, run, outputs)[0]


def fit_model(data: Any, matrix: Matrix, run: ImputerRun, outputs: Mask) -> tuple[Model, Floats]:
    """Return a model of the genes in `outputs`, and the reference with the model's features imputed."""
    samples = matrix.find_inliers()[0]
    if (n_samples := int(samples.sum())) < MIN_SAMPLES:
        raise ValueError(
            f"A model needs at least {MIN_SAMPLES} samples, and the reference has {n_samples}. Check that "
            "samples and genes are not swapped, or impute all samples together."
        )
    inputs = ~np.isnan(matrix.values[samples]).all(axis=0)
    inputs &= _select_predictors(matrix.values[samples], outputs)
    hint = f"Choose fewer genes with {format_option('genes')}."
    require_memory(100 * len(samples) * int(inputs.sum()), "This model", hint)
    target_mask = np.isnan(matrix.values) & matrix.nonempty_samples[:, None] & inputs
    cells, estimate = run.impute_cells(matrix, target_mask)
    completed = np.array(matrix.values, dtype=float)
    completed[cells] = estimate.values
    block, details = np.ix_(samples, inputs), run.options | estimate.details
    imputer = FactorImputer.fit(completed[block], target_mask[block], matrix.scale, details, run.pool)
    features = ModelFeatures.from_reference(data, np.flatnonzero(inputs))
    model = Model(run.method.name, n_samples, features, outputs[inputs], ReferenceRange.fit(matrix), imputer)
    return model, completed


def _select_predictors(values: Floats, outputs: Mask) -> Mask:
    """Select `outputs`, the genes most correlated with each, and enough others to estimate a sample's factors."""
    selected, targets = outputs.copy(), np.flatnonzero(outputs)
    selected[arrays.subsample_indices(len(selected), _BACKGROUND_GENE_COUNT)] = True
    if selected.mean() > 0.5:
        return np.ones_like(selected)
    profiles = np.ascontiguousarray(np.nan_to_num(values - arrays.compute_column_means(values)).T, np.float32)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-12
    for block in arrays.split_range(len(targets), 1024):
        genes = targets[block]
        selected[find_most_correlated(profiles[genes], profiles, _CORRELATED_GENE_COUNT, genes)] = True
    return selected


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `save` wrote. The file cannot run code, and a corrupt one is rejected.

    Parameters
    ----------
    path
        The file.
    """
    return _archive.load_model(Model, path)
