"""The data that the report's sections share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from annimpute._core import slots
from annimpute._core.arrays import Floats
from annimpute._core.features import FeatureKind
from annimpute._core.matrix import Matrix
from annimpute._core.missingness.model import Missingness, to_additive_scale
from annimpute._core.options import Jobs, Seed, resolve_seed
from annimpute._core.steps import StepRecord, read_steps
from annimpute._differential.design import NO_TREND
from annimpute._differential.storage import is_ranking
from annimpute._inference.columns import is_trend
from annimpute._inference.features import infer_feature_kind
from annimpute._inference.matrix import build_matrix
from annimpute._report.findings import Findings, read_findings
from annimpute._report.flags import flag_features
from annimpute._report.holdouts import HoldoutResult, run_holdouts, subsample_for_report
from annimpute._report.sample_quality import SampleQuality, compute_sample_quality
from annimpute._report.steps import get_recorded_option, read_imputation_steps
from annimpute.pl._features import get_ranking_groupby
from annimpute.pl._style import SampleLayout, arrange_samples
from annimpute.tl._missingness import MissingnessTabulator


@dataclass(frozen=True)
class ReportContext:
    adata: AnnData
    matrix: Matrix
    stored_values: Floats
    """These include the imputed values, which are NaN in `matrix`."""
    imputed_count: int
    feature_kind: FeatureKind
    layout: SampleLayout
    findings: Findings | None
    preparation: list[StepRecord]
    imputations: list[StepRecord]
    tabulator: MissingnessTabulator
    totals: dict[str, Any]
    """The row of `ai.tl.missingness` for the whole matrix."""
    missingness: Missingness
    assesses_imputation: bool
    """It is False for a ranked matrix without missing values."""
    holdouts: list[HoldoutResult]
    sample_quality: SampleQuality
    flagged_features: pd.DataFrame


def build_context(
    adata: AnnData,
    groupby: Any,
    methods: Any,
    key: str,
    fdr: float,
    layer: str | None,
    rng: Seed,
    n_jobs: Jobs,
) -> ReportContext:
    is_ranked = key != "rank_genes" or is_ranking(adata.uns.get(key))
    findings = read_findings(adata, key, fdr) if is_ranked else None
    groupby = _select_groupby(adata, findings) if groupby is None else groupby
    labels = None if groupby is None else slots.get_sample_values(adata, groupby, "groupby")
    layout, feature_kind = arrange_samples(adata, groupby), infer_feature_kind(adata)
    imputations = read_imputation_steps(adata, layer, feature_kind)
    matrix = build_matrix(adata, layer, batch=_get_recorded_batch(adata, imputations))
    tabulator = MissingnessTabulator(matrix, labels)
    totals: Any = tabulator.build_table("matrix").to_dict("records")[0]

    inliers = subsample_for_report(matrix.select_inliers())
    values = to_additive_scale(inliers.values, inliers.scale)
    mechanism = get_recorded_option(imputations, "mechanism", "auto")
    missingness = Missingness.fit(values, inliers.scale, inliers.batch, mechanism)
    holdouts = []
    if assesses_imputation := findings is None or totals["n_missing"] > 0:
        holdouts = run_holdouts(inliers, imputations, methods, missingness, resolve_seed(rng), n_jobs)
    return ReportContext(
        adata=adata,
        matrix=matrix,
        stored_values=slots.read_values(adata, layer),
        imputed_count=0 if matrix.imputed_mask is None else int(matrix.imputed_mask.sum()),
        feature_kind=feature_kind,
        layout=layout,
        findings=findings,
        preparation=read_steps(adata) if layer is None else [],
        imputations=imputations,
        tabulator=tabulator,
        totals=totals,
        missingness=missingness,
        assesses_imputation=assesses_imputation,
        holdouts=holdouts,
        sample_quality=compute_sample_quality(matrix, layout),
        flagged_features=flag_features(tabulator.build_table("gene"), adata, layer),
    )


def _select_groupby(adata: AnnData, findings: Findings | None) -> str | None:
    """The default is the ranking's column, or else "group". A continuous column does not qualify."""
    default = "group" if "group" in adata.obs and not is_trend(adata.obs["group"]) else None
    if findings is None or findings.params["reference"] == NO_TREND:
        return default
    return get_ranking_groupby(adata, findings.key) or default


def _get_recorded_batch(adata: AnnData, imputations: list[StepRecord]) -> Any:
    """Return None if the column has been dropped, or the samples subset, since the imputation."""
    batch = get_recorded_option(imputations, "batch")
    is_valid = batch in adata.obs if isinstance(batch, str) else np.size(batch) == adata.n_obs
    return batch if is_valid else None
