"""Which preset `train` takes when none is named."""

from collections.abc import Mapping

from matrec_dist import files
from matrec_dist.aliases import Setting
from matrec_dist.api import runs
from matrec_dist.data.layouts import task_of
from matrec_dist.data.tables import read_toml
from matrec_dist.settings import layers
from matrec_dist.settings.presets import FOLDER, PRESETS

BEST = {"label": "deep", "labels": "deep", "pixels": "deep-segment"}
OWN_METHOD = "materials"  # what a choice of features, classifier or words builds on


def default_preset(
    data: files.Location | None, run: str | None, config: layers.Config, flags: Mapping[str, Setting]
) -> str | None:
    """The preset for `train`, or None if ``config`` names one.

    Settings that choose a method build on `OWN_METHOD`. Otherwise the RUN at the URL ``run`` keeps the preset that
    it has, and a new one takes the `BEST` for the task of ``data``: without data, for one label a photo.
    """
    table = layers.read_config(config)
    if "preset" in table:
        return None
    plain_flags = {name: value for name, value in flags.items() if name != "settings"}
    if any(_chooses_method(given) for given in (table, plain_flags, flags.get("settings", {}))):
        return OWN_METHOD
    earlier = _earlier_preset(run) if run else None
    return earlier or BEST[task_of(data) if data else "label"]


def _chooses_method(table: Mapping[str, Setting]) -> bool:
    """A setting of one of `OWN_METHOD`'s parts, such as ``sift.step``, asks for that part too."""
    own = read_toml(files.join(FOLDER, f"{OWN_METHOD}.toml"))
    parts = [*own["features"], own["classifier"]]
    items = [layers.assignment(name, value) for name, value in layers.flatten(table)]
    return any(item.key in ("features", "classifier", "words") or item.section in parts for item in items)


def _earlier_preset(run: str) -> str | None:
    results = runs.earlier_results(run)
    trained = results.get("command") == "train" and results.get("preset") in PRESETS
    return results["preset"] if trained else None
