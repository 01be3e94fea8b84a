"""A RUN folder: what may be written over, and reading a finished one."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomli_w

from matrec_dist import files
from matrec_dist.data.tables import read_csv, read_toml
from matrec_dist.data.walk import OUTPUT_MARK
from matrec_dist.errors import DamagedFile, UsageError
from matrec_dist.report.results import SPLIT_COLUMNS, json_bytes
from matrec_dist.settings.layers import flatten
from matrec_dist.settings.recipe import PLACEMENT
from matrec_dist.store import model_file

RESULTS, CONFIG = "results.json", "config.toml"
OPTIONAL = ("predictions.csv", "splits.csv", "review.csv", "sweep.csv")
OUTPUTS = (RESULTS, CONFIG, "report.html", *OPTIONAL)
SHARED_MARK = ".matrec-shared"  # of a folder that also holds users' files, and so is still searched for photos


@dataclass
class Run:
    """What `search`, `train`, `sweep` and `evaluate` return."""

    url: str
    results: dict[str, Any]  #: the contents of ``results.json``

    @property
    def accuracy(self) -> float:
        return self.results["accuracy"]

    @property
    def features(self) -> list[str]:
        return self.results["features"]

    def __fspath__(self) -> str:
        return self.url


def earlier_results(url: str) -> dict[str, Any]:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(results := json.loads(files.read(files.join(url, RESULTS))), dict):
            return results
    return {}


def has_model(url: str) -> bool:
    return files.exists(files.join(url, model_file.NAME))


def claim(url: str, outputs: Collection[str] = OUTPUTS, *, force: bool = False) -> None:
    """Refuse to write over ``outputs`` that are not ours. Marking the folder also shows that it can be written."""
    names = {entry.name for entry in files.entries(url)}
    if not names and files.exists(url) and not files.is_folder(url):
        raise UsageError(f"{url} is a file; give -o a folder")
    if not names & {OUTPUT_MARK, SHARED_MARK, model_file.NAME} and not force and (taken := names & set(outputs)):
        raise UsageError(f"{url} already holds a {min(taken)} that matrec did not write; give -o another folder")
    alone = OUTPUT_MARK in names or all(name.startswith(".") for name in names)
    files.write({files.join(url, OUTPUT_MARK if alone else SHARED_MARK): b""})


def require_same_settings(url: str, command: str, config: Mapping[str, Any]) -> None:
    if not has_model(url):
        return
    old = {"command": earlier_results(url).get("command", command)} | _flat(read_toml(files.join(url, CONFIG)))
    new = {"command": command} | _flat(config)
    for key in {**new, **old}:
        if old.get(key) != new.get(key):
            raise UsageError(
                f"{url} holds a run with other settings ({key} was {old.get(key)}, now {new.get(key)}); "
                "give -o another folder, or add --force"
            )


def _flat(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flatten(config) if name.rpartition(".")[2] not in ("preset", *PLACEMENT)}


def finished(url: str, fingerprint: str) -> Run | None:
    """The run, if it was made from the same files and settings and its outputs are still whole."""
    results = earlier_results(url)
    with suppress(DamagedFile, FileNotFoundError):
        if results.get("fingerprint") == fingerprint and all(
            files.digest(files.read(files.join(url, name))) == checksum for name, checksum in results["files"].items()
        ):
            return Run(url, results)
    return None


def save(url: str, contents: dict[str, bytes], results: dict[str, Any], config: Mapping[str, Any] | None) -> Run:
    """All the files are written before any replaces an earlier one; ``results.json`` goes last."""
    if config:
        contents[CONFIG] = tomli_w.dumps(config).encode()
    results["files"] = {name: files.digest(data) for name, data in contents.items()}
    files.write({files.join(url, name): data for name, data in {**contents, RESULTS: json_bytes(results)}.items()})
    for name in set(OPTIONAL) - set(contents):
        files.remove(files.join(url, name))
    return Run(url, results)


def split_rows(run: files.Location) -> list[dict[str, str]]:
    url = files.join(files.absolute(run), "splits.csv")
    if not files.exists(url):
        raise UsageError(f"{run} is not a finished classification run: it has no splits.csv")
    return [row for _, row in read_csv(url, SPLIT_COLUMNS)]
