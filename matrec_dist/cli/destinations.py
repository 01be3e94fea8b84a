"""Where a command's table goes, and in which format."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from matrec_dist.cli.terminal import say

SUFFIXES = {"csv": (".csv",), "json": (".json",), "geojson": (".geojson", ".json"), "html": (".html", ".htm")}
SUFFIXES["parquet"] = (".parquet", ".pq")


def format_of(output: str | None, formats: Iterable[str]) -> str:
    """The first of the formats that the name's suffix stands for, or else CSV."""
    suffix = os.path.splitext(output or "")[1].lower()
    return next((form for form in formats if suffix in SUFFIXES.get(form, ())), "csv")


def output_file(output: str | None, form: str, inputs: Iterable[str | None]) -> str | None:
    """The URL that `outputs.file` allows, or None for standard output."""
    from matrec_dist import outputs

    if output is None or output == "-":
        return None
    return outputs.file(output, *SUFFIXES[form], inputs=inputs)


@contextmanager
def destination(url: str | None, drafts_in: str | None = None) -> Iterator[IO[bytes]]:
    """A stream to what `output_file` returned."""
    from matrec_dist import files

    if url is None:
        yield sys.stdout.buffer
    else:
        with files.replacing(url, drafts_in=drafts_in) as (stream,):
            yield stream


def write_table(stream: IO[bytes], form: str, columns: Mapping[str, type], lines: Iterable[str]) -> None:
    """`photo_table.write_lines`, with a note of the rows that have no place on a map."""
    from matrec_dist.report.photo_table import write_lines

    unplaced = write_lines(stream, form, columns, lines)
    if unplaced:
        say(f"note: {unplaced} photos have no latitude and longitude, and so no geometry")
