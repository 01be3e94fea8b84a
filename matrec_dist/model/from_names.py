"""A model from class names alone, with no labelled photo."""

from collections.abc import Sequence

import numpy as np

from matrec_dist.data.tables import clean
from matrec_dist.errors import UsageError
from matrec_dist.features import network
from matrec_dist.model.description import Description
from matrec_dist.model.model import Model
from matrec_dist.model.stages import Calibration, Dictionaries, Names
from matrec_dist.model.stages.naming import ALTERNATIVES, TEXT_TEMPERATURE, text_branch
from matrec_dist.settings.recipe import Recipe


def model_from_names(recipe: Recipe, names: Sequence[str], prompts: np.ndarray | None = None) -> Model:
    """Compare each photo with the names, as an image-text network sees them.

    Parameters
    ----------
    recipe
        Its `deep` feature says which network.
    names
        The classes.
    prompts
        The text vectors of the names and then of `ALTERNATIVES`, if they are known already.
    """
    classes = [name for name in dict.fromkeys(map(clean, names)) if name]
    if not classes:
        raise UsageError("give the names of the classes, with commas between them")
    number = text_branch(recipe)
    if number is None:
        raise UsageError("a model from names alone needs the feature deep, on a SigLIP network with its text side")
    branch = recipe.branches[number]
    if prompts is None:
        prompts = network.phrase_vectors(branch.options, [*classes, *ALTERNATIVES])
    description = Description(task="label", classes=classes, recipe=recipe.with_branches([branch]))
    stages = [
        Dictionaries(description, {}),
        Names(description, {"prompts": prompts}),
        Calibration(description, {"temperature": np.array(TEXT_TEMPERATURE)}),
    ]
    return Model(description, stages)
