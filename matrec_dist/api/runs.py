"""A RUN folder: writing one, and reading a finished one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import tomli_w

from matrec_dist import files, outputs
from matrec_dist.aliases import Json
from matrec_dist.data.tables import read_csv, read_toml
from matrec_dist.errors import UsageError
from matrec_dist.report.results import SPLIT_COLUMNS, json_bytes
from matrec_dist.settings.layers import flatten
from matrec_dist.settings.recipe import PLACEMENT
from matrec_dist.store import model_file

RESULTS, CONFIG = "results.json", "config.toml"
#: What `evaluate` writes, and what training does. A sweep adds ``sweep.csv``.
EVALUATION_FILES = (RESULTS, "report.html", "predictions.csv", "splits.csv")
TRAINING_FILES = (*EVALUATION_FILES, CONFIG, model_file.NAME, "review.csv", "fingerprints.zip")


@dataclass
class Run:
    """What `search`, `train`, `sweep` and `evaluate` return. It serves as the path of its folder.

    Attributes
    ----------
    url : str
        The folder.
    results : dict
        The contents of ``results.json``.
    """

    url: str
    results: Json

    @property
    def accuracy(self) -> float:
        """On the test photos."""
        return self.results["accuracy"]

    @property
    def features(self) -> list[str]:
        """Those that the model uses."""
        return self.results["features"]

    def __fspath__(self) -> str:
        return self.url


def earlier_results(url: str) -> Json:
    """The folder's ``results.json``; nothing if it has none that can be read."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        results = json.loads(files.read(files.join(url, RESULTS)))
        if isinstance(results, dict):
            return results
    return {}


def has_model(url: str) -> bool:
    """Whether the folder holds a trained model."""
    return files.exists(files.join(url, model_file.NAME))


def require_same_settings(url: str, command: str, config: Json) -> None:
    """Raise `UsageError` if the folder holds a model that another command or other settings made."""
    if not has_model(url):
        return
    if not files.exists(files.join(url, CONFIG)):
        raise UsageError(f"{url} holds a model whose settings are unknown; give -o another folder, or add --force")
    old = _settings(earlier_results(url).get("command", command), read_toml(files.join(url, CONFIG)))
    new = _settings(command, config)
    for name in ("least_gain", "free_features"):  # runs of earlier releases had no such choice
        old.setdefault(name, new[name])
    for key in new | old:
        if old.get(key) != new.get(key):
            raise UsageError(
                f"{url} holds a run with other settings ({key} was {old.get(key)}, now {new.get(key)}); "
                "give -o another folder, or add --force"
            )


def _settings(command: str, config: Json) -> Json:
    """Those that bear on the result, by their dotted names."""
    ignored = ("preset", *PLACEMENT)
    kept = {name: value for name, value in flatten(config) if name.rpartition(".")[2] not in ignored}
    return {"command": command} | kept


def finished(url: str, fingerprint: str, ruled_out: int) -> Run | None:
    """The run in this folder, if repeating it could change nothing.

    Parameters
    ----------
    url
        The folder.
    fingerprint
        Of the files and settings that the run would be made from.
    ruled_out
        How many files the listing itself skips. Any other that the run skipped may open this time.
    """
    results = earlier_results(url)
    if results.get("fingerprint") != fingerprint or len(results["skipped"]) > ruled_out:
        return None
    for name, checksum in results["files"].items():
        path = files.join(url, name)
        if not files.exists(path) or files.digest(files.read(path)) != checksum:
            return None
    return Run(url, results)


def save(folder: outputs.Folder, contents: Mapping[str, bytes], results: Json, config: Json | None) -> Run:
    """Write a run. All its files are written before any replaces an earlier one, and ``results.json`` goes last.

    Parameters
    ----------
    folder
        The RUN.
    contents
        The files, by name.
    results
        What ``results.json`` holds. It gains the files' checksums.
    config
        The settings, if a model was trained.
    """
    contents = dict(contents)
    if config:
        contents[CONFIG] = tomli_w.dumps(config).encode()
    results["files"] = {name: files.digest(data) for name, data in contents.items()}
    contents[RESULTS] = json_bytes(results)
    folder.write(contents)
    folder.remove({*TRAINING_FILES, "sweep.csv"} - set(contents))
    return Run(folder.url, results)


def split_rows(run: files.Location) -> list[dict[str, str]]:
    """The rows of a run's ``splits.csv``."""
    url = files.join(files.absolute(run), "splits.csv")
    if not files.exists(url):
        raise UsageError(f"{run} is not a finished run on labelled photos: it has no splits.csv")
    return [row for _, row in read_csv(url, SPLIT_COLUMNS)]
