"""Keeping the changes that a user has made to a file of matrec's, before that file is written again."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count

from matrec_dist import files

NAME = ".matrec-checksums"
EDITABLE = (".csv", ".toml", ".html", ".json")


def checksums(folder: str) -> dict[str, str]:
    """Of the files as they were written, by name. Runs of earlier releases have them only in ``results.json``."""
    for name in (NAME, "results.json"):
        with suppress(FileNotFoundError, IsADirectoryError, ValueError, LookupError, TypeError):
            return dict(json.loads(files.read(files.join(folder, name)))["files"])
    return {}


def checksums_file(folder: str, contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """The file to write beside ``contents``, by its name; none if they hold nothing that people edit."""
    new = {name: files.digest(data) for name, data in contents.items() if name.endswith(EDITABLE)}
    return {NAME: json.dumps({"files": checksums(folder) | new}).encode()} if new else {}


def keep_edited(folder: str, names: Iterable[str]) -> dict[str, str]:
    """Copy those of the files that have been edited, and return each copy's name by that of its original."""
    written, copies = checksums(folder), {}
    for name in names:
        if name in written and name.endswith(EDITABLE):
            content = files.read(files.join(folder, name))
            if content and files.digest(content) != written[name]:
                copies[name] = _free_name(folder, name)
                files.write({files.join(folder, copies[name]): content})
    return copies


def _free_name(folder: str, name: str) -> str:
    stem, suffix = os.path.splitext(name)
    candidates = (f"{stem}.edited-{number}{suffix}" for number in count(1))
    return next(candidate for candidate in candidates if not files.exists(files.join(folder, candidate)))
