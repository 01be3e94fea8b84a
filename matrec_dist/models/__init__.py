"""Vectors to classes. Arrays in, arrays out."""

from matrec_dist.models.alda import ALDA
from matrec_dist.models.base import Classifier
from matrec_dist.models.nbnn import NBNN
from matrec_dist.models.neighbours import NearestNeighbours
from matrec_dist.models.svm import SVM

CLASSIFIERS: dict[str, type[Classifier]] = {"alda": ALDA, "svm": SVM, "nn": NearestNeighbours, "nbnn": NBNN}
