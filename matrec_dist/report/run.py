"""An outcome to the files of a RUN."""

from functools import partial

from matrec_dist.aliases import Json
from matrec_dist.data.photos import Photo
from matrec_dist.errors import UnreadablePhoto
from matrec_dist.execution.runner import Runner, each
from matrec_dist.pipeline.outcome import Outcome
from matrec_dist.report import classification, pages, results, segmentation


def run_results(outcome: Outcome) -> Json:
    """The outcome's part of ``results.json``."""
    summary = results.summarise(outcome)
    return summary | segmentation.forest_results(outcome.model) if outcome.task.name == "pixels" else summary


def run_files(runner: Runner, outcome: Outcome, summary: Json) -> dict[str, bytes]:
    """The tables and ``report.html``, by name. ``summary`` is the whole of ``results.json``."""
    if outcome.task.name == "pixels":
        page = segmentation.page(outcome, summary)
    else:
        page = classification.page(outcome, summary, partial(_thumbnails, runner))
    return results.tables(outcome) | {"report.html": page}


def _thumbnails(runner: Runner, photos: list[Photo]) -> list[str | UnreadablePhoto]:
    return list(runner.map_batches("drawing the report", each(pages.thumbnail), photos, 16))
