"""The commands that lead from unlabelled photos to labelled ones."""

import os
import shlex
import sys

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.terminal import out, printable, say, say_skipped, watching

paths = options.path("paths", nargs=-1, required=True, metavar="PATH...")
classes = click.option("--classes", metavar="A,B", help="Names of classes. Real names give suggestions at once.")


@options.command
@paths
@click.option("--labels", metavar="FILE.csv", help="The labels so far, as path,label; or label's DIR.")
@classes
@click.option("--top", type=int, metavar="N", default=24, show_default=True, help="How many photos to list.")
@options.output("FILE.csv", "Where the rows go.  [default: standard output]")
@options.method
@click.option("--store", metavar="URL", help="The feature store.  [default: store.zarr beside -o, or in runs/]")
@options.where
@options.strict
def suggest(output: str | None, **given: object) -> None:
    """List the photos to label next, each with its likely label.

    A PATH is a photo, a folder of photos, or a CSV with a path column.
    """
    output = None if output == "-" else output
    with watching() as progress:
        found = matrec_dist.suggest(output=output, progress=progress, **options.given(given))
    say_skipped([item._asdict() for item in found.skipped], "the Python API's result")
    if not output and sys.stdout.isatty():
        click.echo("\n".join(map(printable, found.csv().decode().splitlines())))
    elif not output:
        sys.stdout.buffer.write(found.csv())
    if not found.rows:
        say("nothing to suggest: every photo has a label, and none looks wrong")
    store = found.store.removeprefix(os.getcwd() + os.sep)
    say(f"train finds these vectors if its RUN lies beside {store}, or with --store {shlex.quote(store)}")


@options.command
@paths
@options.output("DIR", "The folder for labels.csv. An existing one is continued.", required=True)
@classes
@click.option("--model", metavar="RUN", help="Review this model's mistakes first, and suggest its answers.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@options.method
@click.option("--store", metavar="URL", help="The feature store.  [default: store.zarr beside DIR]")
@options.where
@options.strict
def label(no_browser: bool, **given: object) -> None:
    """Label photos in the browser, by confirming suggestions.

    A PATH is a photo, a folder of photos, or a CSV with a path column. Photos are never moved or changed.
    """

    def announce(url: str) -> None:
        out(url)
        say("open that address to label; every label is saved at once, and Ctrl-C stops")

    with watching(bars=False) as progress:
        done = matrec_dist.label(browser=not no_browser, announce=announce, progress=progress, **options.given(given))
    say(f"{done.path} holds {done.count} labels" + (f"; train with: {done.command}" if done.count else ""))
