"""A model to its file, and back."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from matrec_dist.data import reader
from matrec_dist.errors import DamagedFile, MatrecError
from matrec_dist.model import migration
from matrec_dist.model.description import Description
from matrec_dist.model.model import Model
from matrec_dist.model.stages import STAGES
from matrec_dist.settings.recipe import LEARNERS, Recipe
from matrec_dist.settings.resolve import attached, own_features
from matrec_dist.store import model_file

TRAINING = "training"  # the arrays that are no stage's: the training photos' fingerprints


class _Parts(BaseModel):
    """The file's record of the code that made the model."""

    stages: dict[str, int]  #: in order, each with its version
    versions: dict[str, int]  #: of the classifier and the encodings


def _versions(recipe: Recipe) -> dict[str, int]:
    encodings = {branch.encoding: branch.coder.version for branch in recipe.branches}
    return encodings | {recipe.classifier: LEARNERS[recipe.classifier].version}


def pack(model: Model) -> bytes:
    """The bytes of the model's file."""
    parts = _Parts(stages={stage.name: stage.version for stage in model.stages}, versions=_versions(model.recipe))
    arrays = {stage.name: stage.arrays for stage in model.stages} | {TRAINING: model.trained_on}
    return model_file.pack(model.description.model_dump(mode="json") | parts.model_dump(), arrays)


def open_model(url: str, features: Sequence[object] = (), **placement: str | None) -> Model:
    """Read a model of any released format.

    Parameters
    ----------
    url
        Its file.
    features
        The caller's own functions that it was trained with.
    **placement
        The ``network``'s folder and the ``device``, where they are not the model's own.

    Raises
    ------
    MatrecError
        If the file is damaged, comes from a newer matrec, or needs a feature or a network that is not here.
    """
    own = own_features(features)
    given = {name: value for name, value in placement.items() if value}
    return read_model(url, lambda saved: attached(saved, own, given))


def read_model(url: str, attach: Callable[[Recipe], Recipe]) -> Model:
    """`open_model`, where ``attach`` gives the saved recipe its code."""
    saved = model_file.read(url)
    try:
        if saved.version == 1:
            saved = migration.from_format_1(saved)
        attributes = dict(saved.attributes)
        parts = _Parts(stages=attributes.pop("stages"), versions=attributes.pop("versions"))
        description = Description.model_validate(attributes)
        description = description.model_copy(update={"recipe": attach(description.recipe)})
        _refuse_newer(url, description, parts)
        stages = [STAGES[name](description, saved.arrays.get(name, {})) for name in parts.stages]
        if not any(stage.reads_pixels for stage in stages):
            raise ValueError("none of its stages reads a photo")
        return Model(description, stages, saved.arrays.get(TRAINING, {}))
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise DamagedFile(url, str(error).partition("\n")[0]) from None


def _refuse_newer(url: str, description: Description, parts: _Parts) -> None:
    here = _versions(description.recipe)
    newer = [name for name, version in parts.versions.items() if version > here[name]]
    newer += [name for name, version in parts.stages.items() if name not in STAGES or version > STAGES[name].version]
    if description.reader.version > reader.VERSION:
        newer.append("reader")
    if newer:
        raise MatrecError(f"{url} comes from a newer matrec (its {newer[0]} is not known here); upgrade matrec")
