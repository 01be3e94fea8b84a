"""The commands that apply a model, and export it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, TypeVar

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.terminal import printable, say, watching
from matrec_dist.errors import MatrecError, UsageError

if TYPE_CHECKING:
    from matrec_dist.api.prediction import Prediction
    from matrec_dist.api.segmenting import Segmentation

Result = TypeVar("Result", "Prediction", "Segmentation")


def output_file(output: str | None, *suffixes: str, inputs: Iterable[str | None]) -> str | None:
    """The URL that `outputs.file` allows, or None for standard output."""
    from matrec_dist import outputs

    if output is None or output == "-":
        return None
    return outputs.file(output, *suffixes, inputs=inputs)


@contextmanager
def destination(url: str | None) -> Iterator[IO[bytes]]:
    """A stream to what `output_file` returned."""
    from matrec_dist import files

    if url is None:
        yield sys.stdout.buffer
    else:
        with files.replacing(url) as (stream,):
            yield stream


def readable(results: Iterable[Result]) -> Iterator[Result]:
    """Name the photos that have a problem, and drop those that did not open."""
    done = skipped = 0
    for result in results:
        if result.unreadable:
            say(f"skipped {result.path}: {result.problem}")
            skipped += 1
            continue
        if result.problem:
            say(f"{result.path}: {result.problem}")
        done += 1
        yield result
    if not done:
        raise MatrecError("no photo could be read")
    if skipped:
        say(f"{skipped} skipped")


@options.command
@options.path("model")
@options.path("paths", nargs=-1, required=True, metavar="PATH...")
@options.output("FILE.csv|DIR", "Where the rows go, or a segmenter's pictures.  [default: standard output]")
@click.option("--mask", "masks", metavar="FILE", help="The mask of a single photo.")
@click.option("--min-confidence", type=float, metavar="P", help="Answer 'unknown' below this probability.")
@click.option("--always-answer", is_flag=True, help="Give a stranger its likeliest class, instead of 'unknown'.")
@click.option("--probabilities", is_flag=True, help="A segmenter also writes each class's probabilities.")
@options.network
@options.where
@options.strict
def predict(
    model: str,
    paths: tuple[str, ...],
    output: str | None,
    masks: str | None,
    always_answer: bool,
    probabilities: bool,
    network: str | None,
    device: str | None,
    **given: object,
) -> None:
    """Name the class of each photo, or of each pixel.

    MODEL is a RUN or its model.matrec. A PATH is a photo, a folder of photos, or a CSV with a path column.
    """
    on_screen = not output and sys.stdout.isatty()
    with watching(bars=not on_screen) as progress:
        loaded = matrec_dist.load(model, network=network, device=device)
        keywords = options.given(given) | {"masks": masks, "progress": progress}
        if not loaded.model.recipe.segments:
            url = output_file(output, ".csv", inputs=[loaded.url, masks, *paths])
            predictions = readable(loaded.stream(paths, always_answer=always_answer, **keywords))
            _write_rows(predictions, loaded.classes, url, printable if on_screen else str)
            return
        if not output:
            raise UsageError("a segmentation model writes pictures; give -o a folder")
        results = loaded.stream(paths, output=output, probabilities=probabilities, **keywords)
        count = sum(1 for _ in readable(results))
    say(f"labelled {count} photos; see overlays/, labels/ and shares.csv in {output}")


@options.command
@options.path("model")
@options.output("FILE.onnx", "The graph to write.", required=True)
@click.option("--network", metavar="DIR", help="The folder of the model's network, if it has moved.")
def export(model: str, output: str, network: str | None) -> None:
    """Write a deep model as one ONNX graph.

    It takes uint8 RGB photos of any size, gives probabilities, and needs only ONNX Runtime.
    """
    matrec_dist.export(model, output, network=network)
    say(f"wrote {output}: from image (batch, height, width, 3) to probabilities; the classes are in its metadata")


def _write_rows(
    predictions: Iterable[Prediction], classes: list[str], url: str | None, shown: Callable[[object], str]
) -> None:
    from matrec_dist.data.tables import write_csv
    from matrec_dist.tasks.base import prediction_columns

    def row(prediction: Prediction) -> list[object]:
        probabilities = [prediction.probabilities.get(name, "") for name in classes]
        novelty = "" if prediction.novelty is None else round(prediction.novelty, 3)
        return [shown(prediction.path), shown(prediction.label), prediction.confidence, *probabilities, novelty]

    header = [shown(name) for name in [*prediction_columns(classes), "novelty"]]
    with destination(url) as stream:
        write_csv(stream, header, map(row, predictions))
