"""`search`, `train` and `sweep`. They start the workers' imports before doing their own."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from matrec_dist.execution import local
from matrec_dist.guest import import_as_guest

if TYPE_CHECKING:
    from matrec_dist import files
    from matrec_dist.api.runs import Run
    from matrec_dist.settings.plan import Command

#: Their workers are spared scikit-learn's second of imports, unless the other options call for it after all.
WITHOUT_KMEANS = ("deep", "deep-segment", "nbnn", "stf-classify", "tiny")


def search(data: files.Location, output: files.Location, **options: Any) -> Run:
    """Search greedily for the best set of features, then refit and test it. Options are `train`'s."""
    return _run("search", data, output, **options)


def train(data: files.Location, output: files.Location, **options: Any) -> Run:
    """Train and test a model on the labelled photos of ``data``, writing the run to ``output``.

    Options are the command's: ``preset``, ``config``, ``store``, ``force``, ``strict``, ``from_run``,
    ``workers``, ``scheduler``, ``cluster``; ``progress``; and any setting, such as ``test_fraction=0.5``,
    ``features=["color", my_function]`` or ``sift={"step": 3}``.
    """
    return _run("train", data, output, **options)


def sweep(
    data: files.Location, output: files.Location, *, vary: Mapping[str, Any] | None = None, **options: Any
) -> Run:
    """Rank the grid ``vary={"words": [10, 100]}`` on validation photos, and test its best point."""
    return _run("sweep", data, output, vary=vary, **options)


def expect_work(output: files.Location, options: Mapping[str, Any]) -> None:
    """Have local workers made ready, unless the run goes elsewhere or may well be finished."""
    elsewhere = options.get("scheduler") or options.get("cluster") or local.callers_client()
    if not elsewhere and not os.path.exists(os.path.join(output, "results.json")):
        kmeans = () if options.get("preset") in WITHOUT_KMEANS else local.KMEANS
        local.warm_up([*local.TRAINING, *kmeans])


def _run(command: Command, data: files.Location, output: files.Location, **options: Any) -> Run:
    expect_work(output, options)
    training = import_as_guest("matrec_dist.api.training")
    return training.run_command(command, data, output, **options)
