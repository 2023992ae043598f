"""Selection of a marker panel, with a cross-validated estimate of its accuracy."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from annimpute._core import slots
from annimpute._core.arrays import Indices
from annimpute._core.docstrings import public
from annimpute._core.features import get_symbols
from annimpute._core.messages import format_count
from annimpute._core.options import Count, Jobs, PerSample, Seed, resolve_seed
from annimpute._core.threads import Pool
from annimpute._core.warnings import ExclusionWarning, FallbackWarning, warn
from annimpute._differential.config import DesignConfig, Label
from annimpute._differential.design_builder import build_design
from annimpute._differential.top_features import resolve_sizes
from annimpute._inference.matrix import build_matrix
from annimpute._inference.reference import to_ordered_classes
from annimpute._markers.panel.fitting import PanelFit, cross_validate_panel, fit_panel
from annimpute._markers.panel.model import PanelModel, build_panel_model, build_prediction_table
from annimpute._markers.scores import score_repeats
from annimpute._markers.splits import draw_splits

type Size = Annotated[int, Ge(1), Le(50)]
type Shortlist = Annotated[int, Ge(2), Le(1000)]


@dataclass(frozen=True, repr=False)
class Panel:
    """The result of `ai.tl.select_panel`."""

    genes: list[Any]
    """The panel's genes, ranked by Wilcoxon's test."""
    frequencies: pd.DataFrame
    """For each `gene` of any fit: its `symbol`, its `frequency` in the folds, and whether it is `in_panel`."""
    scores: pd.DataFrame
    """The `estimate` of `auc` and `balanced_accuracy` in new samples, with a 95% interval from `low` to `high`."""
    predictions: pd.DataFrame
    """For each `sample` and `repeat`: its `fold`, its `group`, the `predicted` one, and each `p_CLASS`."""
    model: PanelModel
    """The classifier that was fitted on all samples. It has `predict` and `save`."""

    def __repr__(self) -> str:
        genes = self.frequencies[self.frequencies["in_panel"]].drop(columns="in_panel").set_index("gene")
        options: dict[str, Any] = {"float_format": "{:.2f}".format, "index_names": False}
        return f"{genes.to_string(**options)}\n\n{self.scores.to_string(**options)}"


Panel.__module__ = "annimpute.tl"  # A pickle stores this path, so it must be the public one.


@public
def select_panel(
    data: Any,
    groupby: PerSample,
    *,
    n_genes: Size | list[Size] = 5,
    shortlist: Shortlist = 60,
    folds: Annotated[int, Ge(2)] = 5,
    repeats: Count = 4,
    reference: Label | None = None,
    paired: PerSample | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> Panel:
    """Find a few genes that jointly separate the classes, and estimate their accuracy in new samples.

    Wilcoxon's test makes a shortlist, in which a genetic algorithm searches for the set with the largest Mahalanobis
    distance between the classes. Each gene's difference is first corrected for its selection bias, and
    the correlations are shrunk. Shortlist, search, size and classifier are all refitted in each fold.

    Parameters
    ----------
    data
        Samples × genes: an AnnData, a DataFrame or an array. It does not change. Imputed values count as missing.
        Missing values are skipped or, if a detection limit explains most of them, ranked lowest.
    n_genes
        The size of the panel, or several to choose from by a further, inner cross-validation.
    shortlist
        How many of Wilcoxon's best genes are searched. It is at least twice the largest size.
    folds
        The number of stratified folds.
    repeats
        How many times the folds are drawn.
    reference
        The class that Wilcoxon's test compares the others with. By default the first of two, or else the rest.
    paired
        An `obs` column, or a value for each sample, that names its subject. A subject's samples stay in one
        fold. If all form pairs across two classes, the shortlist comes from the signed-rank test.

    Returns
    -------
    panel
        It has `genes`, `frequencies`, `scores`, `predictions` and `model`.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> panel = ai.tl.select_panel(adata, "group", n_genes=3, repeats=1)
    >>> bool(adata.var["differential"][panel.genes].all()), float(panel.scores["estimate"]["auc"].round(1))
    (True, 1.0)
    """
    matrix = build_matrix(data, layer)
    seed = resolve_seed(rng)
    matrix.warn_of_outliers(cells_only=True)
    is_usable = matrix.nonempty_samples & ~matrix.outlier_samples
    if not is_usable.all():
        excluded = format_count(np.count_nonzero(~is_usable), "sample")
        warn(ExclusionWarning, f"Excluded {excluded} without a measured value, or on another scale.")
    design = build_design(data, DesignConfig(groupby, reference, paired))
    samples = np.flatnonzero(is_usable & (design.codes >= 0))
    design, values = design.subset_samples(samples), matrix.values[samples]
    classes = _get_class_labels(data, groupby)
    sizes = resolve_sizes(n_genes, int(matrix.nonempty_features.sum()))
    if sizes[-1] < np.max(n_genes):
        warn(FallbackWarning, f"The data has only {format_count(sizes[-1], 'gene')}, so no panel is larger.")
    splits = draw_splits(design, folds, seed, repeats)

    def fit_subset(train: Indices) -> PanelFit:
        return fit_panel(values[train], matrix.scale, design.subset_samples(train), sizes, shortlist, seed)

    with Pool(n_jobs, "select_panel") as pool:
        fit = fit_subset(np.arange(len(samples)))
        gene_sets, probabilities, fold_numbers = cross_validate_panel(fit_subset, values, splits, folds, pool)

    sample_columns = {
        "sample": np.tile(matrix.obs.index[samples], repeats),
        "repeat": np.repeat(range(1, repeats + 1), len(samples)),
        "fold": fold_numbers.ravel(),
        "group": pd.Categorical.from_codes(np.tile(design.codes, repeats), classes),
    }
    class_columns = build_prediction_table(probabilities.reshape(-1, len(classes)), classes)
    predictions = pd.DataFrame(sample_columns).join(class_columns)
    scores = pd.DataFrame(score_repeats(probabilities, design), ["estimate", "low", "high"]).T
    frequencies = _build_frequency_table(matrix.var, fit.genes, gene_sets)
    model = build_panel_model(fit, data, matrix, samples, classes)
    return Panel(list(matrix.var.index[fit.genes]), frequencies, scores, predictions, model)


def _get_class_labels(data: Any, groupby: PerSample) -> list[Any]:
    """Numbers stay numbers, so that predictions can be compared with the labels. Other labels become strings."""
    labels = to_ordered_classes(slots.get_sample_values(data, groupby, "groupby")).categories.tolist()
    return [label if isinstance(label, int | float) else str(label) for label in labels]


def _build_frequency_table(var: pd.DataFrame, panel: Indices, gene_sets: list[Indices]) -> pd.DataFrame:
    genes = np.concatenate([panel, np.setdiff1d(np.concatenate(gene_sets), panel)])
    table = pd.DataFrame({"gene": var.index[genes]})
    if (symbols := get_symbols(var)) is not None:
        table["symbol"] = symbols.to_numpy()[genes]
    table["frequency"] = np.mean([np.isin(genes, selected) for selected in gene_sets], axis=0)
    table["in_panel"] = np.isin(genes, panel)
    return table.sort_values(["in_panel", "frequency"], ascending=False, kind="stable", ignore_index=True)
