"""Cross-validation of a linear support vector machine on the top-ranked genes."""

import functools
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from anndata import AnnData
from sklearn.metrics import confusion_matrix
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from annimpute._core.arrays import Floats, Indices
from annimpute._core.holdout import Protocol
from annimpute._core.options import Jobs
from annimpute._core.records import SCALE_KEY
from annimpute._core.threads import ContextBound, Pool
from annimpute._markers.ranking import GeneRanker
from annimpute._markers.scores import SplitScore, compute_auc, pool_split_scores
from annimpute._markers.splits import Split, draw_inner_splits, draw_splits
from annimpute.impute._fitted.trained import TrainedImputer
from annimpute.impute._registry import get_imputer


@dataclass(frozen=True)
class SvmValidator:
    """It holds all inputs of a split, so that any process can score one."""

    values: Floats
    ranker: GeneRanker
    imputer: str
    imputer_options: dict[str, Any]
    cost: float
    seed: int

    def cross_validate(self, protocol: Protocol, folds: int, repeats: int, n_jobs: Jobs) -> list[dict]:
        """The scores for each of `ranker.sizes`."""
        splits = draw_splits(self.ranker.design, folds, self.seed, repeats)
        score_split: Any = self._score_leak_free_split
        if protocol == "paper":
            score_split = functools.partial(self._score_paper_split, self._preprocess_all_samples(), folds)
        parallel = joblib.Parallel(n_jobs or -1, prefer="threads")
        task = joblib.delayed(ContextBound(score_split))
        results = parallel(task(split) for split in Pool(label="classify").track(splits))
        return [pool_split_scores(scores, self.ranker.design) for scores in zip(*results, strict=True)]

    def _score_leak_free_split(self, split: Split) -> list[SplitScore]:
        train, test = split
        values = self.values[:, ~np.isnan(self.values[train]).all(axis=0)]
        top = self.ranker.find_top_genes(values, train)
        if np.isnan(values[:, top]).any():
            is_top = np.isin(np.arange(values.shape[1]), top)
            training = self._attach_scale(values[train])
            imputer = TrainedImputer(training, self.imputer, self.imputer_options, self.seed, 1, is_top)
            values = imputer.impute_samples(values)
        z_scores = StandardScaler().fit(values[np.ix_(train, top)]).transform(values[:, top])
        feature_sets = (z_scores[:, :size] for size in self.ranker.sizes)
        return [self._score_svm(self._fit_svm(features, train), features, test) for features in feature_sets]

    def _preprocess_all_samples(self) -> Floats:
        """The z-scores of the top genes, after imputing and ranking on all samples."""
        values: Any = self.values
        if np.isnan(values).any():
            adata = self._attach_scale(values.copy())
            get_imputer(self.imputer)(adata, rng=self.seed, **self.imputer_options)
            values = adata.X
        return StandardScaler().fit_transform(values[:, self.ranker.find_top_genes(values)])

    def _score_paper_split(self, z_scores: Floats, folds: int, split: Split) -> list[SplitScore]:
        """Cross-validate within the training samples, and test the model of the best inner fold."""
        train, test = split
        design = self.ranker.design.subset_samples(train)
        inner_splits = draw_inner_splits(design, folds, self.seed)
        scores = []
        for features in (z_scores[:, :size] for size in self.ranker.sizes):
            models, accuracies = [], []
            for inner_train, inner_test in inner_splits:
                models.append(self._fit_svm(features, train[inner_train]))
                accuracies.append(models[-1].score(features[train[inner_test]], design.codes[inner_test]))
            scores.append(self._score_svm(models[np.argmax(accuracies)], features, test))
        return scores

    def _attach_scale(self, values: Floats) -> AnnData:
        """With a recorded scale, the imputer does not infer one again from `values`."""
        return AnnData(values, uns={SCALE_KEY: {"X": self.ranker.scale.to_record(values)}})

    def _fit_svm(self, features: Floats, samples: Indices) -> SVC:
        # Without random_state, SVC would draw a seed from NumPy's global state.
        model = SVC(kernel="linear", C=self.cost, random_state=0)
        return model.fit(features[samples], self.ranker.design.codes[samples])

    def _score_svm(self, model: SVC, features: Floats, samples: Indices) -> SplitScore:
        codes, classes = self.ranker.design.codes[samples], self.ranker.design.classes
        confusion = confusion_matrix(codes, model.predict(features[samples]), labels=range(len(classes)))
        margins = model.decision_function(features[samples])
        return confusion, compute_auc(codes, margins if margins.ndim > 1 else np.outer(margins, [-1, 1]))
