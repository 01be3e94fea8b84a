"""`search`, `train` and `sweep`. They start the workers' imports before doing their own."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from matrec_dist.aliases import Setting
from matrec_dist.errors import UsageError
from matrec_dist.execution import local
from matrec_dist.guest import import_as_guest

if TYPE_CHECKING:
    from matrec_dist import files
    from matrec_dist.api.runs import Run
    from matrec_dist.settings.plan import Command

#: They are spared dask-ml's imports, unless the other options call for it after all.
WITHOUT_KMEANS = ("deep", "deep-segment", "nbnn", "pixels", "stf-classify", "tiny")


def search(data: files.Location, output: files.Location, **options: Setting) -> Run:
    """Search greedily for the best set of features, then refit and test it. The parameters are those of `train`."""
    return _run("search", data, output, **options)


def train(
    data: files.Location | None = None,
    output: files.Location | None = None,
    *,
    classes: str | Sequence[str] | None = None,
    **options: Setting,
) -> Run:
    """Train and test a model.

    Parameters
    ----------
    data
        A data set of labelled photos.
    output
        The folder for the model, results and report.
    classes
        Instead of ``data``: names from which to make a model, with no photo.
    **options
        The command's: ``preset``, ``config``, ``store``, ``force``, ``strict``, ``from_run``, ``workers``,
        ``scheduler`` and ``cluster``; ``progress``; and any setting, such as ``test_fraction=0.5``,
        ``features=["color", my_function]`` or ``sift={"step": 3}``.

    Returns
    -------
    Run
    """
    if output is None:
        raise UsageError("give the folder to write the run to")
    if data is not None and classes is None:
        return _run("train", data, output, **options)
    if classes is not None and data is None:
        return import_as_guest("matrec_dist.api.naming").train_from_names(classes, output, **options)
    raise UsageError("give either DATA, a data set of labelled photos, or --classes")


def sweep(
    data: files.Location, output: files.Location, *, vary: Mapping[str, Setting] | None = None, **options: Setting
) -> Run:
    """Rank a grid of settings on validation photos, and test its best point.

    Parameters
    ----------
    vary
        Each setting's values, such as ``{"words": [10, 100]}``.
    data, output, **options
        As for `train`.

    Returns
    -------
    Run
    """
    return _run("sweep", data, output, vary=vary, **options)


def expected_imports(command: str, output: files.Location, options: Mapping[str, Setting]) -> tuple[str, ...]:
    """What local workers will need; nothing if the run goes elsewhere or may well be finished."""
    elsewhere = options.get("scheduler") or options.get("cluster") or local.callers_client()
    if elsewhere or os.path.exists(os.path.join(output, "results.json")):
        return ()
    chosen = any(options.get(name) for name in ("preset", "config", "features", "classifier", "words", "from_run"))
    by_network = command == "train" and not chosen
    if by_network or options.get("preset") in WITHOUT_KMEANS:
        return local.TRAINING
    return *local.TRAINING, *local.KMEANS


def _run(command: Command, data: files.Location, output: files.Location, **options: Setting) -> Run:
    modules = expected_imports(command, output, options)
    if modules:
        local.warm_up(modules)
    training = import_as_guest("matrec_dist.api.training")
    return training.run_command(command, data, output, **options)
