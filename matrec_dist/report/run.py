"""An outcome to the files of a RUN."""

from collections.abc import Mapping
from functools import partial

from matrec_dist.aliases import Json
from matrec_dist.data.dataset import Dataset
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner, each
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.report import classification, pages, results, segmentation


def run_results(outcome: Outcome) -> Json:
    """The outcome's part of ``results.json``."""
    summary = results.summarise(outcome)
    return summary | segmentation.forest_results(outcome.model) if outcome.task.name == "pixels" else summary


def run_files(runner: Runner, outcome: Outcome, summary: Json, drawn: Mapping[str, str] = {}) -> dict[str, bytes]:
    """The tables and ``report.html``, by name.

    ``summary`` is the whole of ``results.json``. ``drawn`` holds any thumbnails that exist already, by photos' keys.
    """
    if outcome.task.name == "pixels":
        page = segmentation.page(outcome, summary)
    else:
        page = classification.page(outcome, summary, partial(_thumbnails, runner, outcome.examples.dataset, drawn))
    return results.tables(outcome) | {"report.html": page}


def _thumbnails(
    runner: Runner, dataset: Dataset, drawn: Mapping[str, str], photos: list[int]
) -> list[str | UnreadablePhoto]:
    lacking = [dataset.photos[index] for index in photos if dataset.keys[index] not in drawn]
    fresh = iter(list(runner.map_batches("drawing the report", each(pages.thumbnail), lacking, 16)))
    return [drawn.get(dataset.keys[index]) or next(fresh) for index in photos]
