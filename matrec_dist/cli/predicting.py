"""The command that applies a model."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.terminal import printable, say, watching
from matrec_dist.errors import MatrecError, UsageError


@contextmanager
def destination(output: str | None) -> Iterator[IO[bytes]]:
    from matrec_dist import files

    if output in (None, "-"):
        yield sys.stdout.buffer
    else:
        with files.replacing(files.absolute(str(output))) as (stream,):
            yield stream


def readable(results: Iterable[Any]) -> Iterator[Any]:
    """Name the photos that have a problem, and drop those that did not open."""
    done = skipped = 0
    for result in results:
        if result.problem:
            say(f"{'skipped ' * result.unreadable}{result.path}: {result.problem}")
        skipped += result.unreadable
        if not result.unreadable:
            done += 1
            yield result
    if not done:
        raise MatrecError("no photo could be read")
    if skipped:
        say(f"{skipped} skipped")


@click.command()
@options.path("model")
@options.path("paths", nargs=-1, required=True, metavar="PATH...")
@options.output("FILE.csv|DIR", "Where the rows go, or a segmenter's pictures.  [default: standard output]")
@click.option("--mask", "masks", metavar="FILE", help="The mask of a single photo.")
@click.option("--min-confidence", type=float, metavar="P", help="Answer 'unknown' below this probability.")
@click.option("--probabilities", is_flag=True, help="A segmenter also writes each class's probabilities.")
@options.network
@options.where
@options.strict
def predict(model: str, paths: tuple[str, ...], output: str | None, probabilities: bool, **given: Any) -> None:
    """Name the class of each photo, or of each pixel.

    MODEL is a RUN or its model.matrec. A PATH is a photo, a folder of photos, or a CSV with a path column.
    """
    on_screen = not output and sys.stdout.isatty()
    with watching(bars=not on_screen) as progress:
        loaded = matrec_dist.load(model, network=given.pop("network"), device=given.pop("device"))
        given = options.given(given) | {"progress": progress}
        if not loaded.model.recipe.segments:
            return _write_rows(loaded, paths, output, given, printable if on_screen else str)
        if not output:
            raise UsageError("a segmentation model writes pictures; give -o a folder")
        count = sum(1 for _ in readable(loaded.stream(paths, output=output, probabilities=probabilities, **given)))
    say(f"labelled {count} photos; see overlays/, labels/ and shares.csv in {output}")


def _write_rows(loaded: Any, paths: tuple[str, ...], output: str | None, given: dict[str, Any], shown: Any) -> None:
    from matrec_dist import files
    from matrec_dist.data.tables import write_csv
    from matrec_dist.report.results import prediction_columns

    if output and files.absolute(output) in [loaded.url, *map(files.absolute, paths)]:
        raise UsageError(f"{output} is also an input; give -o another name")
    if output and files.is_folder(files.absolute(output)):
        raise UsageError(f"{output} is a folder; give -o a CSV file's name")
    rows = (
        [shown(p.path), shown(p.label), p.confidence, *(p.probabilities.get(name, "") for name in loaded.classes)]
        for p in readable(loaded.stream(paths, **given))
    )
    with destination(output) as stream:
        write_csv(stream, [shown(name) for name in prediction_columns(loaded.classes)], rows)
