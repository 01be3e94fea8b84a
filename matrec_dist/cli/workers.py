"""Getting local workers ready before a command does its own imports, where it will probably want them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from matrec_dist.aliases import Setting
from matrec_dist.api.learning import expected_imports
from matrec_dist.execution import local

LEARNING = ("demo", "search", "sweep", "train")


def get_ready(command: str, given: Mapping[str, Setting]) -> None:
    """For a command that has ``--workers``, in a process that is its own."""
    if command in LEARNING:
        modules = expected_imports(command, given["output"], given)
        if modules and not given.get("classes"):
            local.share_imports(modules)
    elif not (given["scheduler"] or given["cluster"]):
        paths = given.get("paths") or [given.get("data") or ""]
        if given["workers"] or _are_many(paths):
            local.warm_up(local.PREDICTION)


def _are_many(paths: Sequence[str]) -> bool:
    files = (file for path in paths for file in _files(path))
    return any(islice(files, local.FEW_PHOTOS, None))


def _files(path: str) -> Iterator[str]:
    """Those in a folder, as they are found; or the path itself."""
    if not os.path.isdir(path):
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            yield from _files(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.path]
