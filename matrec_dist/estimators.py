"""The classifiers as scikit-learn estimators, for matrices of your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from matrec_dist.learners import ALDA, NBNN, SVM, NearestNeighbours
from matrec_dist.learners.base import Block, Classifier, chunks
from matrec_dist.learners.calibration import calibrate, probabilities


@dataclass(eq=False, repr=False)
class _Estimator(ClassifierMixin, BaseEstimator, Classifier):
    widths: Sequence[int] | None = None  #: how many columns each feature has; by default, all are one feature
    random_state: int | None = 0
    __eq__, __hash__ = object.__eq__, object.__hash__

    def _block(self, width: int) -> Block:
        return Block(width, "counts")

    def _checked(self, x: Any, *y: Any, **options: Any) -> Any:
        tags = self.__sklearn_tags__().input_tags
        finite = "allow-nan" if tags.allow_nan else True
        checked = validate_data(self, x, *y, dtype=np.float32, ensure_all_finite=finite, **options)
        if tags.positive_only:
            check_non_negative(checked[0] if y else checked, type(self).__name__)
        return checked

    def __sklearn_tags__(self) -> Any:
        tags, kind = super().__sklearn_tags__(), self._block(0).kind
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = kind == "counts"
        tags.input_tags.allow_nan = kind == "descriptors"
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn, and calibrate the probabilities on three folds where every class has three samples."""
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the data has only one class")
        self.blocks_ = [self._block(width) for width in self.widths or [X.shape[1]]]
        if sum(block.width for block in self.blocks_) != X.shape[1]:
            raise ValueError(f"widths {self.widths} do not add up to the {X.shape[1]} columns")
        seed = check_random_state(self.random_state).randint(2**31)
        self.state_, self.sharpness_ = self.learn(X, codes, self.blocks_, seed), 1.0
        if np.bincount(codes).min() >= 3:
            held_out = np.empty((len(X), len(self.classes_)))
            for train, test in StratifiedKFold(3, shuffle=True, random_state=seed).split(X, codes):
                state = self.learn(X[train], codes[train], self.blocks_, seed)
                held_out[test] = self.class_scores(state, X[test], self.blocks_)
            self.sharpness_ = calibrate(held_out, codes)[0]
        return self

    def _scores(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        x = self._checked(x, reset=False)
        return np.concatenate([self.class_scores(self.state_, x[run], self.blocks_) for run in chunks(x)])

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        return probabilities(self._scores(X), self.sharpness_)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


@dataclass(eq=False, repr=False)
class ALDAClassifier(_Estimator, ALDA):
    """aLDA on word counts. After `fit`, ``state_`` holds ``topics``, ``alphas`` and the read-out."""


@dataclass(eq=False, repr=False)
class SVMClassifier(_Estimator, SVM):
    counts: bool = True  #: whether the columns are word counts, rather than any real numbers

    def _block(self, width: int) -> Block:
        return Block(width, "counts" if self.counts else "dense")


@dataclass(eq=False, repr=False)
class NearestNeighboursClassifier(_Estimator, NearestNeighbours):
    counts: bool = True
    _block = SVMClassifier._block


@dataclass(eq=False, repr=False)
class NBNNClassifier(_Estimator, NBNN):
    """Each row holds an image's descriptors end to end, filled up with NaN."""

    dims: int | None = None  #: the width of one descriptor; by default, a row is one

    def _block(self, width: int) -> Block:
        return Block(width, "descriptors", dims=self.dims or width)
