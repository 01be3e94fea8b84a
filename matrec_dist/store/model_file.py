"""``model.matrec``: a zipped Zarr group of arrays and JSON, with a format version."""

from collections.abc import Mapping
from typing import Any

from matrec_dist import files
from matrec_dist.errors import DamagedFile, MatrecError, UsageError
from matrec_dist.store import archive
from matrec_dist.store.archive import Arrays

FORMAT = 1
NAME = "model.matrec"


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


def pack(description: Mapping[str, Any], stages: Mapping[str, Arrays]) -> bytes:
    """Each stage's arrays are saved as ``<stage>.<name>``."""
    return archive.pack({"matrec_model": FORMAT, **description}, by_name(stages))


def read(url: str) -> tuple[dict[str, Any], dict[str, Arrays]]:
    with archive.opened(url) as opened:
        description = dict(opened.attributes)
        version = description.pop("matrec_model", None)
        if not isinstance(version, int) or version < 1:
            raise DamagedFile(url, "it is not a model")
        if version > FORMAT:
            raise MatrecError(f"{url} has model format {version}, from a newer matrec; upgrade matrec")
        return description, by_stage({name: opened[name] for name in opened.names})


def by_name(stages: Mapping[str, Arrays]) -> Arrays:
    return {f"{stage}.{name}": array for stage, held in stages.items() for name, array in held.items()}


def by_stage(arrays: Arrays) -> dict[str, Arrays]:
    stages: dict[str, Arrays] = {}
    for full_name, array in arrays.items():
        stage, name = full_name.split(".", 1)
        stages.setdefault(stage, {})[name] = array
    return stages
