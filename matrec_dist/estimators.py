"""The classifiers as scikit-learn estimators, for matrices of your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from matrec_dist.learners import ALDA, NBNN, SVM, NearestNeighbours
from matrec_dist.learners.base import Block, Classifier, chunks
from matrec_dist.learners.calibration import fit_temperature, softmax

FOLDS = 3


@dataclass(eq=False, repr=False)
class _Estimator(ClassifierMixin, BaseEstimator, Classifier):
    widths: Sequence[int] | None = None
    random_state: int | None = 0
    __eq__, __hash__ = object.__eq__, object.__hash__

    def _block(self, width: int) -> Block:
        return Block(width, "counts")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kind = self._block(0).kind
        tags.input_tags.positive_only = kind == "counts"
        tags.classifier_tags.poor_score = kind == "counts"  # on scikit-learn's checks, whose data are not counts
        tags.input_tags.allow_nan = kind == "descriptors"
        return tags

    @property
    def _finite(self) -> bool | str:
        return "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True

    def _check_signs(self, x: np.ndarray) -> None:
        if self.__sklearn_tags__().input_tags.positive_only:
            check_non_negative(x, type(self).__name__)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn, and calibrate the probabilities on three folds where every class has three samples.

        Parameters
        ----------
        X : array-like of shape (samples, columns)
        y : array-like of shape (samples,)

        Returns
        -------
        self
        """
        x, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite=self._finite)
        self._check_signs(x)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the data has only one class")
        self.blocks_ = [self._block(width) for width in self.widths or [x.shape[1]]]
        if sum(block.width for block in self.blocks_) != x.shape[1]:
            raise ValueError(f"widths {self.widths} do not add up to the {x.shape[1]} columns")
        seed = check_random_state(self.random_state).randint(2**31)
        self.state_ = self.learn(x, codes, self.blocks_, seed)
        self.temperature_ = 1.0
        if np.bincount(codes).min() >= FOLDS:
            self.temperature_, _ = fit_temperature(self._held_out_scores(x, codes, seed), codes)
        return self

    def _held_out_scores(self, x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
        scores = np.empty((len(x), len(self.classes_)))
        for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(x, y):
            state = self.learn(x[train], y[train], self.blocks_, seed)
            scores[test] = self.class_scores(state, x[test], self.blocks_)
        return scores

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float32, ensure_all_finite=self._finite, reset=False)
        self._check_signs(x)
        return np.concatenate([self.class_scores(self.state_, x[run], self.blocks_) for run in chunks(x)])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Each class's score; the highest wins.

        Parameters
        ----------
        X : array-like of shape (samples, columns)

        Returns
        -------
        numpy.ndarray
            ``(samples, classes)``. With two classes, ``(samples,)``: the second's lead over the first.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's calibrated probability.

        Parameters
        ----------
        X : array-like of shape (samples, columns)

        Returns
        -------
        numpy.ndarray
            ``(samples, classes)``, in the order of ``classes_``.
        """
        return softmax(self._scores(X), self.temperature_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        X : array-like of shape (samples, columns)

        Returns
        -------
        numpy.ndarray
            ``(samples,)`` labels.
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


@dataclass(eq=False, repr=False)
class ALDAClassifier(_Estimator, ALDA):
    """Augmented latent Dirichlet allocation, on word counts.

    Parameters
    ----------
    topics, readout, word_share, total, eta, alpha, passes
        See `matrec_dist.learners.ALDA`.
    widths : sequence of int, optional
        How many columns each feature has. By default, all are one feature.
    random_state : int or None

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels, sorted.
    state_ : dict of numpy.ndarray
        ``topics``, ``alphas`` and the read-out.

    References
    ----------
    Liu, Sharan, Adelson and Rosenholtz (2010). Exploring features in a Bayesian framework for material recognition.
        CVPR.
    """


@dataclass(eq=False, repr=False)
class SVMClassifier(_Estimator, SVM):
    """One-vs-all support vector machines, with all classes weighted alike.

    Parameters
    ----------
    kernel, c, power
        See `matrec_dist.learners.SVM`.
    counts : bool
        Whether the columns are word counts, rather than any real numbers.
    widths : sequence of int, optional
        How many columns each feature has. By default, all are one feature.
    random_state : int or None

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels, sorted.

    References
    ----------
    Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for large-scale linear SVM.
        ICML.
    """

    counts: bool = True

    def _block(self, width: int) -> Block:
        return Block(width, "counts" if self.counts else "dense")


@dataclass(eq=False, repr=False)
class NearestNeighboursClassifier(_Estimator, NearestNeighbours):
    """A vote among the nearest training samples, with all classes weighted alike.

    Parameters
    ----------
    k, distance
        See `matrec_dist.learners.NearestNeighbours`.
    counts : bool
        Whether the columns are word counts, rather than any real numbers.
    widths : sequence of int, optional
        How many columns each feature has. By default, all are one feature.
    random_state : int or None

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels, sorted.

    References
    ----------
    Cover and Hart (1967). Nearest neighbor pattern classification. IEEE Transactions on Information Theory.
    """

    counts: bool = True
    _block = SVMClassifier._block


@dataclass(eq=False, repr=False)
class NBNNClassifier(_Estimator, NBNN):
    """Naive Bayes nearest neighbour. Each row holds an image's descriptors end to end, filled up with NaN.

    Parameters
    ----------
    per_class : int
        The most descriptors that each class keeps.
    dims : int, optional
        The width of one descriptor. By default, a row is one.
    widths : sequence of int, optional
        How many columns each feature has. By default, all are one feature.
    random_state : int or None

    Attributes
    ----------
    classes_ : numpy.ndarray
        The labels, sorted.

    References
    ----------
    Boiman, Shechtman and Irani (2008). In defense of nearest-neighbor based image classification. CVPR.
    """

    dims: int | None = None

    def _block(self, width: int) -> Block:
        return Block(width, "descriptors", dims=self.dims or width)
