"""Commands that look at photos without a model."""

import json
from typing import Any

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.terminal import MOST_LISTED, out, say, say_skipped, table, watching


@options.command
@options.path("data")
@options.as_json
@options.group_by
@options.pairs("--set", "settings", metavar="KEY=VALUE", help="A setting for reading it, such as background=NAME.")
@options.where
@click.option(
    "--strict",
    is_flag=True,
    help="Exit with status 1 if there are unusable files, conflicts, leaks or classes with no pixels.",
)
def check(data: str, form: str, strict: bool, **given: object) -> None:
    """Look a data set over before training on it.

    It reports the task, classes, sizes, unusable files, duplicates, conflicting labels and leaks across a given
    split. The photos need no labels.
    """
    with watching() as progress:
        found = matrec_dist.check(data, progress=progress, **options.given(given))
    if form == "json":
        click.echo(json.dumps(found, indent=1))
    else:
        _print_check(found)
    has_faults = found["skipped"] or found["conflicts"] or found["leaks"] or 0 in found["pixel_shares"].values()
    if not found["n_photos"] or (strict and has_faults):
        raise click.exceptions.Exit(1)


def _print_check(found: dict[str, Any]) -> None:
    classes = found["classes"]
    labelled = {
        "label": f"in {len(classes)} classes",
        "labels": f"with any number of {len(classes)} labels",
        "pixels": "with labelled pixels",
        None: "without labels",
    }
    out(f"{found['n_photos']} photos {labelled[found['task']]}; {found['n_masks']} have masks")
    if found["task"]:
        out(f"task: {found['task']}")
    out("sizes: " + ", ".join(f"{name} {size}" for name, size in found["sizes"].items()))
    if classes:
        columns = next(iter(classes.values()))
        table(["class", *columns], [[name, *row.values()] for name, row in classes.items()])
    if found["pixel_shares"]:
        table(["class", "pixels"], [[name, f"{100 * share:.3g}%"] for name, share in found["pixel_shares"].items()])
    findings = {
        "unusable files": [f"{item['path']}: {item['reason']}" for item in found["skipped"]],
        "sets of duplicates and lookalikes": [" = ".join(paths) for paths in found["duplicates"]],
        "photos with conflicting labels": [f"{item['path']}: {item['reason']}" for item in found["conflicts"]],
        "leaks (test photos that are like training ones)": found["leaks"],
    }
    for title, lines in findings.items():
        out(f"{title}: {len(lines)}")
        for line in lines[:MOST_LISTED]:
            out(f"  {line}")
        if len(lines) > MOST_LISTED:
            out("  ... --format json lists them all")
    for note in found["notes"]:
        out(f"note: {note}")


@options.command
@options.path("paths", nargs=-1, required=True, metavar="PATH...")
@options.output("FEATURES.zarr", "The Zarr group to write.", required=True)
@click.option("--model", metavar="MODEL", help="Write this model's vectors instead of descriptors.")
@options.method
@options.where
@options.strict
def extract(**given: object) -> None:
    """Write photos' descriptors or vectors to Zarr."""
    with watching() as progress:
        written = matrec_dist.extract(progress=progress, **options.given(given))
    say_skipped(written["skipped"], "the group's attribute 'skipped'")
    say(f"wrote {', '.join(written['features'])} of {len(written['paths'])} photos to {given['output']}")


@options.command
@options.path("image")
@options.output("FILE.png", "The picture to write.", required=True)
@click.option("--mask", metavar="FILE", help="The photo's mask.")
def show(**given: object) -> None:
    """Draw a photo's base, residual, edges, slices and ribbons."""
    matrec_dist.show(**options.given(given))
    say(f"wrote {given['output']}")
