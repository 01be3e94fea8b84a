"""Vectors and images to scores. Arrays in, arrays out."""

from matrec_dist.learners.alda import ALDA
from matrec_dist.learners.base import Classifier
from matrec_dist.learners.cascade import PixelHead
from matrec_dist.learners.nbnn import NBNN
from matrec_dist.learners.neighbours import NearestNeighbours
from matrec_dist.learners.ridge import Ridge
from matrec_dist.learners.segmenter import Segmenter
from matrec_dist.learners.stf import STF
from matrec_dist.learners.svm import SVM
from matrec_dist.learners.tokens import TokenClassifier

CLASSIFIERS: dict[str, type[Classifier]] = {
    "alda": ALDA,
    "svm": SVM,
    "ridge": Ridge,
    "nn": NearestNeighbours,
    "nbnn": NBNN,
}
SEGMENTERS: dict[str, type[Segmenter]] = {"forests": STF, "heads": PixelHead, "tokens": TokenClassifier}
