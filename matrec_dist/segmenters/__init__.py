"""Images to a class for every pixel. Arrays in, arrays out."""

from matrec_dist.segmenters.base import Segmenter
from matrec_dist.segmenters.stf import STF
from matrec_dist.segmenters.tokens import TokenClassifier

SEGMENTERS: dict[str, type[Segmenter]] = {"forests": STF, "tokens": TokenClassifier}
