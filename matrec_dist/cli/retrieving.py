"""Commands for collections: index them, search them, and check them against a schedule."""

import json

import click

import matrec_dist
from matrec_dist.aliases import Json
from matrec_dist.cli import options
from matrec_dist.cli.destinations import destination, format_of, output_file, write_table
from matrec_dist.cli.predicting import every
from matrec_dist.cli.terminal import Lines, say, say_skipped, table, watching

FORMS = ("table", "csv", "json", "geojson", "html")
day_order = click.option("--day-first/--month-first", default=None, help="How to read a date such as 03/04/2026.")


@options.command
@options.path("paths", nargs=-1, required=True, metavar="PATH...")
@options.output("INDEX", "The index's folder. An existing one is brought up to date.", required=True)
@click.option("--model", metavar="MODEL", help="A trained model.")
@click.option("--materials", metavar="A,B", help="With no model: names for an image-text network.")
@click.option("--tiles", type=int, metavar="N", help="A classifier also looks at NxN tiles.  [default: 3]")
@every
@click.option("--date-pattern", metavar="PATTERN", help="Dates in paths, such as IMG_%d-%m-%Y.")
@day_order
@options.reading
@options.network
@options.where
@options.strict
@click.option("--force", is_flag=True, help="Drop photos that still exist, or rebuild a damaged catalogue.")
def index(output: str, day_first: bool | None, **given: object) -> None:
    """Index a collection by material and date.

    A PATH is a photo, a video, a folder, or a CSV with a path column and optional date and element columns.
    """
    with watching(output) as progress:
        made = matrec_dist.index(output=output, progress=progress, day_first=day_first, **options.given(given))
    say_skipped(made["skipped"], "the Python API's result")
    counts = ", ".join(f"{made[name]} {name}" for name in ("added", "changed", "dropped", "undated", "unknown"))
    say(f"{output} holds {made['n_photos']} photos: {counts}")
    if not made["calibrated"]:
        say("note: its scores come from text prompts alone, and are uncalibrated")


@options.command
@options.path("index")
@click.option("--material", metavar="NAME", help="One of the index's materials, or 'unknown'.")
@click.option("--like", metavar="IMAGE", help="Photos that resemble this one.")
@click.option("--region", metavar="L,T,R,B", help="Only this part of it, in fractions or pixels.")
@click.option("--text", metavar="WORDS", help="Any description, if an image-text network made the index.")
@click.option("--since", metavar="DATE", help="Taken on or after this day.")
@click.option("--until", metavar="DATE", help="Taken on or before this day.")
@day_order
@click.option("--top", type=int, metavar="N", help="How many; 0 is all.  [default: 20, or all with no query]")
@click.option("--format", "form", type=click.Choice(FORMS), help="html is a gallery.  [default: by -o, or table]")
@options.output("FILE", "Where the result goes.  [default: standard output]")
@options.network
def find(form: str | None, output: str | None, like: str | None, day_first: bool | None, **given: object) -> None:
    """Find photos by material, by example or by text; or, with no query, list them all."""
    from matrec_dist.report.photo_table import line_of
    from matrec_dist.retrieval.matches import COLUMNS

    form = _format_of(form, output)
    url = output_file(output, form, inputs=[like])
    keywords = options.given(given) | {"like": like, "day_first": day_first, "progress": Lines()}
    found = matrec_dist.find(gallery=form == "html", **keywords)
    if form == "table":
        rows = [[_named(row), f"{row['score']:.3f}", row["date"], row["label"], f"{row['area']:.0%}"] for row in found]
        table(COLUMNS, rows)
        return
    with destination(url) as stream:
        if form == "html":
            stream.write(found)
        elif form == "json":
            stream.write(json.dumps(found, indent=1).encode() + b"\n")
        else:
            columns = dict.fromkeys(found[0] if found else COLUMNS, str)
            write_table(stream, form, columns, (line_of(form, row) for row in found))


def _named(row: Json) -> str:
    if row.get("time") is not None:
        return f"{row['path']} at {row['time']} s"
    return f"{row['path']}, page {row['page']}" if row.get("page") else row["path"]


def _format_of(asked: str | None, output: str | None) -> str:
    """A table is for the screen; in a file it becomes CSV."""
    if not output:
        return asked or "table"
    if asked and asked != "table":
        return asked
    return "csv" if asked else format_of(output, FORMS)


@options.command
@options.path("index")
@options.path("schedule")
@options.output("DIR", "The folder for progress.csv and progress.html.", required=True)
@click.option("--on", metavar="DATE", multiple=True, help="A day to judge on.  [default: each photo's day]")
@click.option("--recent", type=int, default=14, metavar="DAYS", show_default=True, help="How long a photo counts.")
@click.option(
    "--least-area", type=float, default=0.3, metavar="F", show_default=True, help="The share at which a material shows."
)
@day_order
def progress(day_first: bool | None, **given: object) -> None:
    """Check a building site's photos against its schedule.

    SCHEDULE is a CSV or xlsx file of element, photos, planned, in_progress, start, finish and optional region.
    """
    checked = matrec_dist.check_progress(day_first=day_first, **options.given(given))
    for note in checked["notes"]:
        say(f"note: {note}")
    last_day = checked["rows"][-1]["date"]
    latest = [row for row in checked["rows"] if row["date"] == last_day]
    shown = ("element", "date", "state", "verdict", "evidence")
    table(shown, [[row[name] for name in shown] for row in latest])
    say(f"wrote progress.csv and progress.html in {given['output']}")
