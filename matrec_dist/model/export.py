"""A `deep` model as one ONNX graph. Its stages after the network are all linear, and fold into one layer."""

import json

import numpy as np

from matrec_dist.errors import UsageError
from matrec_dist.learners.calibration import ABSENT
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Calibration, ClassScores, Dictionaries, NamePrior, Names, Thresholds
from matrec_dist.model.stages.strangers import NearestExample, Novelty
from matrec_dist.networks import weights
from matrec_dist.networks.architecture import Affine, image_architecture
from matrec_dist.networks.standalone import LinearClassifier, standalone_graph

LINEAR_CLASSIFIERS = ("ridge", "svm")
#: These change no score.
PASSED_OVER = (Dictionaries, Novelty, NearestExample)


def onnx_graph(model: Model) -> bytes:
    """The bytes of an ONNX file that gives the model's probabilities.

    Its metadata holds, as JSON, the ``classes``, and for several labels their ``thresholds``.

    Raises
    ------
    UsageError
        If the model is more than a network and a linear classifier.
    """
    reason = _obstacle(model)
    if reason:
        raise UsageError(f"this model cannot be exported: {reason}; train one with --preset deep")
    [branch] = model.recipe.branches
    options = branch.options
    tower = image_architecture(weights.find(options["network"], options["weights"]))
    thresholds = model.stage(Thresholds)
    classifier = LinearClassifier(
        tower=tower,
        precision=options["precision"],
        working_size=branch.size,
        cells=tower.cells(options["side"]),
        texture=options["texture"] and not model.stage(Names),  # names are compared with the pooled vector alone
        logits=_logits(model),
        activation="Sigmoid" if thresholds else "Softmax",
    )
    metadata = {"classes": json.dumps(model.classes)}
    if thresholds:
        metadata["thresholds"] = json.dumps(thresholds.thresholds.tolist())
    return standalone_graph(classifier, metadata)


def _obstacle(model: Model) -> str | None:
    recipe = model.recipe
    others = [branch.name for branch in recipe.branches if branch.feature != "deep"]
    if model.description.task == "pixels":
        return "it labels pixels, and only classifiers of whole photos become a graph"
    if others:
        return f"its features ({', '.join(others)}) are computed by matrec's own code, not by a network"
    if len(recipe.branches) > 1 or recipe.branches[0].scales != [1] or recipe.branches[0].encoding != "mean":
        return "it needs more than one plain pass of its network"
    if recipe.classifier not in LINEAR_CLASSIFIERS and not model.stage(Names):
        return f"its classifier, {recipe.classifier}, is not linear"
    return None


def _logits(model: Model) -> Affine:
    count = len(model.classes)
    weight, bias = np.zeros((count, 0)), np.zeros(count)
    for stage in model.stages:
        if isinstance(stage, ClassScores):
            weight, bias = np.zeros((count, stage.arrays["weights"].shape[1])), np.full(count, ABSENT)
            weight[stage.present], bias[stage.present] = stage.arrays["weights"], stage.arrays["bias"]
        elif isinstance(stage, Names):
            weight = stage.prompts[:count]
        elif isinstance(stage, NamePrior):
            prompts = stage.arrays["prompts"]
            weight, bias = weight - stage.arrays["weights"], bias - stage.arrays["bias"]
            weight[:, : prompts.shape[1]] += prompts  # the pooled vector comes first
        elif isinstance(stage, Calibration):
            weight, bias = weight / stage.temperature, bias / stage.temperature
        elif isinstance(stage, Thresholds):
            weight, bias = weight * stage.slope, bias * stage.slope + stage.offsets
        elif not isinstance(stage, PASSED_OVER):
            raise UsageError(f"this model cannot be exported: its stage {stage.name} is not linear")
    return Affine(weight.astype(np.float32), bias.astype(np.float32))
