"""Model files of earlier formats, rewritten in memory as today's."""

import numpy as np

from matrec_dist.learners import STF
from matrec_dist.learners.stf import TextonForest
from matrec_dist.model.stages.dictionaries import Dictionaries
from matrec_dist.store.model_file import Saved

_CLASSIFIER_STAGES = ("dictionaries", "classifier", "calibration", "nearest_example")
_SEGMENTER_STAGES = ("textons", "segments", "dictionaries", "prior", "tokens", "tuning", "smoothing")


def from_format_1(saved: Saved) -> Saved:
    """Format 1 had two kinds of model, whose stages were implied by their arrays."""
    attributes = dict(saved.attributes)
    arrays = dict(saved.arrays)
    recipe = attributes["recipe"]
    dictionaries = Dictionaries.joined([arrays.get(f"branch{n}", {}) for n in range(len(recipe["branches"]))])
    order: tuple[str, ...]
    if attributes["task"] == "classification":
        task, order = "label", _CLASSIFIER_STAGES
        arrays["dictionaries"] = dictionaries
        arrays["calibration"] = {"temperature": np.array(1 / attributes.pop("sharpness"))}
        arrays["nearest_example"] = arrays["familiar"]
    else:
        task, order = "pixels", _SEGMENTER_STAGES
        arrays["smoothing"] = {}
        if "prior" in arrays:
            arrays["dictionaries"] = dictionaries
        if "segments" in arrays:
            planes = TextonForest(STF(**recipe["options"]), arrays["textons"]).planes
            arrays["segments"] = arrays["segments"] | {"planes": np.array(planes)}
    stages = {name: 1 for name in order if name in arrays}
    return Saved(2, attributes | {"task": task, "reader": {"version": 1}, "stages": stages, "versions": {}}, arrays)
