"""The imputers and the gene rankings as scikit-learn transformers."""

from collections.abc import Iterable
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from annimpute._core.arrays import Floats, Mask
from annimpute._core.messages import format_names
from annimpute._core.new_samples import ModelFeatures
from annimpute._core.options import Jobs, Seed, get_options, resolve_options, resolve_seed
from annimpute._differential.config import DesignConfig
from annimpute._differential.design_builder import build_design
from annimpute._differential.inputs import mask_untestable_outliers
from annimpute._differential.registry import TEST_METHODS
from annimpute._differential.top_features import SHARED_OPTIONS, rank_features, resolve_ranking
from annimpute._inference.matrix import build_matrix
from annimpute._markers.panel.fitting import fit_panel
from annimpute._migrations.pickles import migrate_estimator_state
from annimpute.impute._fitted.model import Model
from annimpute.impute._fitted.trained import TrainedImputer, list_method_options
from annimpute.io import _archive
from annimpute.tl._select_panel import select_panel

__all__ = ["GeneSelector", "Imputer", "migrate"]

_ALLOW_NAN: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def _reject_anndata(X: Any) -> Any:
    if isinstance(X, AnnData):
        raise TypeError("scikit-learn takes no AnnData. Pass adata.to_df().")
    return X


class _TransformerWithOptions(TransformerMixin, BaseEstimator):
    """Its extra keyword arguments are parameters like any other, so that `clone` keeps them and a grid can set them."""

    _STORED_KEYS: ClassVar = {"_options": "options", "_n_selected": "n_selected", "trained_": "trained"}
    """The keys of the undocumented attributes in a pickle. The others are stored under their names."""

    _options: dict[str, Any]

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(super().__getstate__())
        private = {key: attributes.pop(name) for name, key in self._STORED_KEYS.items() if name in attributes}
        if "trained" in private:
            private["trained"] = _archive.encode_state(private["trained"])
        return {"format": _archive.PICKLE_FORMAT, "attributes": attributes, **private}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate_estimator_state(state)
        _archive.require_known_format("The pickled estimator", state["format"], _archive.PICKLE_FORMAT)
        private = {name: state[key] for name, key in self._STORED_KEYS.items() if key in state}
        if "trained" in state:
            private["trained_"] = _archive.decode_state(TrainedImputer, state["trained"])
        elif "refit_arguments" in state:  # Format 1 holds the training matrix, but no usable model.
            private["trained_"] = TrainedImputer(**state["refit_arguments"])
        super().__setstate__(state["attributes"] | private)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> Self:
        """A new option must be one that `method` takes. Values are validated by `fit`."""
        declared = super().get_params(deep=False)
        options = {name: value for name, value in params.items() if name not in declared}
        if new_names := [name for name in options if name not in self._options]:
            self._reject_unknown_options(params.get("method", declared["method"]), new_names)
        self._options = self._options | options
        return super().set_params(**{name: value for name, value in params.items() if name in declared})

    def _get_option_names(self, method: Any) -> list[str]:
        raise NotImplementedError

    def _reject_unknown_options(self, method: Any, names: Iterable[str]) -> None:
        valid_names = [*self._get_option_names(method), *super().get_params(deep=False)]
        if unknown := [name for name in names if name not in valid_names]:
            raise ValueError(
                f"{type(self).__name__}(method={method!r}) takes no option {format_names(unknown)}. "
                f"It takes {format_names(valid_names, 30)}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Imputer(OneToOneFeatureMixin, _TransformerWithOptions):
    """Impute with any method of `ai.impute`. A sample's result depends on the training data and itself only.

    No column is dropped: a gene without a value in training keeps its missing values. After training on
    a DataFrame, genes are matched by name, and those that are absent are imputed.

    Parameters
    ----------
    method
        A name from `ai.impute.METHODS`.
    random_state
        A seed or a NumPy generator.
    n_jobs
        The number of threads. By default, one for each core.
    **options
        The method's own options, such as `k`. They are parameters for `set_params` and grid searches too.

    Examples
    --------
    >>> imputer = ai.sklearn.Imputer("knn", k=1).fit([[1, 1.1, 9], [2, 2.1, 7]])
    >>> imputer.transform([[np.nan, 3.1, 8]])
    array([[3.1, 3.1, 8. ]])
    """

    def __init__(
        self, method: str = "auto", *, random_state: Seed = 0, n_jobs: Jobs = None, **options: Any
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._options = options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on samples × genes. `y` is ignored."""
        training = validate_data(self, _reject_anndata(X), **_ALLOW_NAN)
        if hasattr(self, "feature_names_in_"):
            training = pd.DataFrame(training, getattr(X, "index", None), self.feature_names_in_, copy=False)
        seed = resolve_seed(self.random_state)
        self.trained_ = TrainedImputer(training, self.method, self._options, seed, self.n_jobs)
        return self

    def _get_option_names(self, method: Any) -> list[str]:
        return list_method_options(method)

    @property
    def model_(self) -> Model:
        """The model of `ai.impute.fit`, for the methods that have one. It can be saved without a pickle."""
        if self.trained_.model is None:
            raise AttributeError(f"{self.method} on these samples has no model. See ai.impute.fit.")
        return self.trained_.model

    def transform(self, X: Any) -> Floats:
        """Return a copy of samples × genes with its missing values imputed."""
        check_is_fitted(self)
        assayed, sample_names = None, X.index if isinstance(X, pd.DataFrame) else None
        if sample_names is not None and hasattr(self, "feature_names_in_"):
            header = pd.DataFrame(columns=self.feature_names_in_)
            columns = ModelFeatures.from_reference(header, np.arange(header.shape[1])).find_columns(X)
            X = X.set_axis(range(X.shape[1]), axis=1).reindex(columns=columns)
            X.columns = header.columns
            assayed = columns >= 0
        values = validate_data(self, _reject_anndata(X), reset=False, **_ALLOW_NAN)
        return self.trained_.impute_samples(values, sample_names, assayed)


class GeneSelector(SelectorMixin, _TransformerWithOptions):
    """Keep the genes that `ai.tl.rank_genes` ranks first. Missing values are allowed, and stay.

    With more than two classes, each class's best genes against the rest are taken in turn.

    Parameters
    ----------
    n_genes
        How many genes to keep. If there are fewer, all are kept.
    method
        Any method of `ai.tl.rank_genes`, or `panel` for the genes of `ai.tl.select_panel`, which takes `shortlist`.
    random_state
        A seed or a NumPy generator, for `wrst_ga` and `panel`.
    n_jobs
        The number of threads. By default, one for each core.
    **options
        Further options of `ai.tl.rank_genes`, such as `population`.

    Attributes
    ----------
    ranking_
        Each gene's rank, from 1.

    Examples
    --------
    >>> selector = ai.sklearn.GeneSelector(1).fit([[5, 1], [2, 2], [4, 7], [3, 8]], list("aabb"))
    >>> selector.get_feature_names_out(["noise", "marker"]).tolist()
    ['marker']
    """

    def __init__(
        self,
        n_genes: int = 10,
        *,
        method: str = "wilcoxon",
        random_state: Seed = 0,
        n_jobs: Jobs = None,
        **options: Any,
    ) -> None:
        self.n_genes = n_genes
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._options = options

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the genes of samples × genes by the classes `y`."""
        self._n_selected = check_scalar(self.n_genes, "n_genes", Integral, min_val=1)
        self._reject_unknown_options(self.method, self._options)
        values, labels = validate_data(self, _reject_anndata(X), y, **_ALLOW_NAN)
        check_classification_targets(labels)
        options, seed = dict(self._options), resolve_seed(self.random_state)
        reference = None if self.method == "panel" else options.pop("reference", None)
        design = build_design(values, DesignConfig(labels, reference))
        matrix = mask_untestable_outliers(build_matrix(values), design.codes)
        if self.method == "panel":
            shortlist = resolve_options(select_panel, options)["shortlist"]
            panel = fit_panel(matrix.values, matrix.scale, design, [self._n_selected], shortlist, seed)
            order = pd.unique(np.concatenate([panel.genes, panel.order]))
        else:
            config = resolve_ranking(self.method, options, seed, self.n_jobs)
            order = rank_features(matrix.values, matrix.scale, design, config)
        self.ranking_ = np.argsort(order) + 1
        return self

    def _get_option_names(self, method: Any) -> list[str]:
        if method == "panel":
            return ["shortlist"]
        if method not in TEST_METHODS:
            raise ValueError(
                f"There is no method {method!r}. Choose from {format_names([*TEST_METHODS, 'panel'])}."
            )
        return [*get_options(TEST_METHODS[method].function), "reference", *SHARED_OPTIONS]

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.ranking_ <= self._n_selected

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def migrate(path: str | PathLike[str]) -> Any:
    """Load a pickle or joblib file of this release or an earlier one.

    An `Imputer` of release 0.1 is refitted on the matrix that it holds. One of 0.2 keeps its imputed values. Like any
    pickle, the file can run code, so load only your own. Save the result again to finish the upgrade.

    Parameters
    ----------
    path
        A file with an `Imputer`, a `GeneSelector`, a model or a panel, or with a pipeline or search that has one.
    """
    from annimpute._migrations.unpickler import load_pickle  # Lazy, because it uses internals of joblib.

    return load_pickle(path)
