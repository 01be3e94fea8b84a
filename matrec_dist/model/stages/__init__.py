"""The kinds of stage that a model can hold."""

from matrec_dist.model.stages.base import Stage
from matrec_dist.model.stages.classifying import Calibration, ClassScores, LabelScores, Thresholds
from matrec_dist.model.stages.dictionaries import Dictionaries
from matrec_dist.model.stages.heads import Heads
from matrec_dist.model.stages.naming import NamePrior, Names
from matrec_dist.model.stages.resolution import Resolution
from matrec_dist.model.stages.segmenting import ImagePrior, Segments, Smoothing, Textons, Tokens, Tuning
from matrec_dist.model.stages.strangers import NearestExample, Novelty

_KINDS: list[type[Stage]] = [
    Dictionaries,
    ClassScores,
    LabelScores,
    Names,
    NamePrior,
    Calibration,
    Thresholds,
    Novelty,
    NearestExample,
    Textons,
    Segments,
    ImagePrior,
    Tokens,
    Tuning,
    Smoothing,
    Heads,
    Resolution,
]
STAGES = {kind.name: kind for kind in _KINDS}
