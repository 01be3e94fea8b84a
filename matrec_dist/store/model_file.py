"""``model.matrec``: a zipped Zarr group of arrays and JSON, with a format version."""

from collections.abc import Mapping
from typing import NamedTuple

from matrec_dist import files
from matrec_dist.aliases import Json
from matrec_dist.errors import DamagedFile, MatrecError, UsageError
from matrec_dist.store import archive
from matrec_dist.store.archive import Arrays

FORMAT = 2
NAME = "model.matrec"


class Saved(NamedTuple):
    """What a model file holds."""

    version: int
    attributes: Json
    arrays: dict[str, Arrays]  #: by stage


def locate(model: files.Location) -> str:
    """The file's URL, given it or its RUN."""
    url = files.absolute(model)
    if files.is_folder(url):
        url = files.join(url, NAME)
    if not files.exists(url):
        raise UsageError(f"no model at {model}; give a {NAME} file, or the folder of a finished run")
    if url.lower().endswith((".jpg", ".jpeg", ".png", ".heic", ".csv")):
        raise UsageError(f"{model} is not a model; name the model first, and then the photos")
    return url


def pack(attributes: Json, arrays: Mapping[str, Arrays]) -> bytes:
    """The file's bytes. Each stage's arrays are saved as ``<stage>.<name>``."""
    return archive.pack({"matrec_model": FORMAT, **attributes}, flatten(arrays))


def read(url: str) -> Saved:
    """The file's contents, in whichever released format it has."""
    with archive.opened(url) as opened:
        attributes = dict(opened.attributes)
        version = attributes.pop("matrec_model", None)
        if not isinstance(version, int) or version < 1:
            raise DamagedFile(url, "it is not a model")
        if version > FORMAT:
            raise MatrecError(f"{url} has model format {version}, from a newer matrec; upgrade matrec")
        return Saved(version, attributes, unflatten({name: opened[name] for name in opened.names}))


def flatten(groups: Mapping[str, Arrays]) -> Arrays:
    """Groups of arrays as one, in which each is named ``<group>.<name>``."""
    return {f"{group}.{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def unflatten(arrays: Arrays) -> dict[str, Arrays]:
    """The inverse of `flatten`."""
    groups: dict[str, Arrays] = {}
    for full_name, array in arrays.items():
        group, _, name = full_name.partition(".")
        groups.setdefault(group, {})[name] = array
    return groups
