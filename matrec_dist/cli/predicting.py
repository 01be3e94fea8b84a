"""The commands that apply a model, and export it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, TYPE_CHECKING, TypeVar

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.destinations import destination, format_of, output_file, write_table
from matrec_dist.cli.terminal import printable, say, watching
from matrec_dist.errors import MatrecError, UsageError

if TYPE_CHECKING:
    from matrec_dist.aliases import Json
    from matrec_dist.api.prediction import Classifier
    from matrec_dist.api.prediction_table import Entry
    from matrec_dist.api.segmenting import Segmentation

FORMS = ("csv", "geojson", "parquet")
every = click.option("--every", type=float, metavar="SECONDS", help="Between a video's frames; 0 is all.  [default: 1]")
Result = TypeVar("Result", "Entry", "Segmentation")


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
@options.output("FILE|DIR", "A .csv, .parquet or .geojson file, or a segmenter's folder.  [default: standard output]")
@click.option("--mask", "masks", metavar="FILE", help="The mask of a single photo.")
@click.option("--min-confidence", type=float, metavar="P", help="Answer 'unknown' below this probability.")
@click.option("--always-answer", is_flag=True, help="Give a stranger its likeliest class, instead of 'unknown'.")
@click.option("--probabilities", is_flag=True, help="A segmenter also writes each class's probabilities.")
@click.option(
    "--scale",
    type=click.Choice(["native", "fit"]),
    help="A segmenter tiles a picture that is larger than its training images, or reduces it.  [default: by its looks]",
)
@click.option("--pixel-size", metavar="LENGTH", help="For a segmenter, such as 0.2um.  [default: the file's own]")
@every
@options.reading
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

    MODEL is a RUN or its model.matrec. A PATH is a photo, a video, a folder of them, or a CSV with a path column.
    """
    on_screen = not output and sys.stdout.isatty()
    with watching(bars=not on_screen) as progress:
        reading = {name: given.pop(name, ()) for name in ("bands", "range")}
        loaded = matrec_dist.load(model, network=network, device=device, **reading)
        keywords = options.given(given) | {"masks": masks, "progress": progress}
        if not loaded.model.recipe.segments:
            if keywords.keys() & {"scale", "pixel_size"}:
                raise UsageError("--scale and --pixel-size are for a model that labels pixels")
            _write_rows(loaded, paths, output, on_screen, keywords | {"always_answer": always_answer})
            return
        if not output:
            raise UsageError("a segmentation model writes pictures; give -o a folder")
        results = loaded.stream(paths, output=output, probabilities=probabilities, **keywords)
        count = sum(1 for _ in readable(results))
    say(f"labelled {count} photos; see overlays/, labels/, shares.csv and objects.csv in {output}")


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
    classifier: Classifier, paths: tuple[str, ...], output: str | None, on_screen: bool, keywords: Json
) -> None:
    from matrec_dist.api.inputs import check_confidence, read_inputs, strictly
    from matrec_dist.api.prediction import Policy, ruled_out
    from matrec_dist.api.prediction_table import PredictionTable, journal_folder, resumable_entries
    from matrec_dist.api.session import Where
    from matrec_dist.data.video import EVERY

    policy = Policy(keywords.get("min_confidence", 0), keywords["always_answer"])
    check_confidence(policy.min_confidence)
    where, masks, strict = Where.taken_from(keywords), keywords["masks"], keywords.get("strict", False)
    form = format_of(output, FORMS)
    url = output_file(output, form, inputs=[classifier.url, masks, *paths])
    given = read_inputs(paths, masks, keywords.get("every", EVERY))
    table = PredictionTable(classifier.classes, given, form, printable if on_screen else str)

    def lines(entries: Iterator[Entry]) -> Iterator[str]:
        all_entries = chain(map(table.entry, ruled_out(given, classifier.classes)), entries)
        return (entry.line for entry in readable(strictly(all_entries, strict)))

    if url is None:
        entries = classifier.finished(given, table.entry, policy, where)
        with destination(None) as stream:
            write_table(stream, form, table.columns, _flushing(stream, lines(entries)))
        return
    with (
        resumable_entries(url, classifier, given, table, policy, where) as entries,
        destination(url, journal_folder(url)) as stream,
    ):
        write_table(stream, form, table.columns, lines(entries))


def _flushing(stream: IO[bytes], lines: Iterable[str]) -> Iterator[str]:
    """The same lines, each of which is seen as soon as it has been written."""
    for line in lines:
        yield line
        stream.flush()
