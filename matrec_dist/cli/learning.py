"""Commands that make and judge models."""

import os
from typing import Any

import click

import matrec_dist
from matrec_dist.cli import options
from matrec_dist.cli.terminal import out, say, say_skipped, table, watching


def _learn(name: str, **given: Any) -> None:
    if name != "evaluate":
        from matrec_dist.api.learning import expect_work

        expect_work(given["output"], given)
    with watching(given["output"]) as progress:
        results = getattr(matrec_dist, name)(progress=progress, **options.given(given)).results
    say_skipped(results["skipped"], "results.json")
    for note in results["notes"]:
        say(f"note: {note}")
    if rows := results.get("sweep"):
        cells = [[*list(r.values())[:-3], f"{r['validation_accuracy']:.1%}", f"{r['seconds']:.1f}"] for r in rows]
        marked = [[*row, "best" * full["best"]] for row, full in zip(cells, rows, strict=True)]
        table([*list(rows[0])[:-3], "validation", "seconds", ""], marked)
    count = len(results["splits"])
    spread = f" +- {100 * results['accuracy_std']:.1f} over {count} splits" if count > 1 else ""
    what = "the pixels of " * ("mean_iou" in results) + f"{results['n_test']} test photos"
    out(f"accuracy  {results['accuracy']:.1%}{spread} on {what}; class mean {results['mean_class_accuracy']:.1%}")
    out(f"features  {' + '.join(results['features'])}")
    if name != "evaluate":
        source = "all the photos, after testing" if results["refit"] else f"{results['n_train']} training photos"
        out(f"model     {os.path.join(given['output'], 'model.matrec')}, learned from {source}")
    out(f"report    {os.path.join(given['output'], 'report.html')}")


@click.command()
@options.output("RUN", "The folder for the photos, model and report.", default="runs/demo", show_default=True)
@options.where
def demo(**given: Any) -> None:
    """Run the whole search on bundled photos."""
    _learn("demo", **given)


@click.command()
@options.learning
def search(**given: Any) -> None:
    """Search for the best features, then refit and test.

    DATA is a folder with a folder for each class, or a CSV of path,label. The default preset is alda.
    """
    _learn("search", **given)


@click.command()
@options.learning
def train(**given: Any) -> None:
    """Train and test a model with the features given.

    DATA is a folder with a folder for each class, or a CSV of path,label. The default preset is materials.
    """
    _learn("train", **given)


@click.command()
@options.learning
@options.pairs("--vary", metavar="KEY=A,B", help="A setting's values. Repeat it for a grid.")
def sweep(**given: Any) -> None:
    """Rank a grid of settings, and keep the best model.

    DATA is as for train. The default preset is sharan2013.
    """
    _learn("sweep", **given)


@click.command()
@options.path("model")
@options.path("data")
@options.output("DIR", "The folder for the results and report.", required=True)
@click.option("--background", metavar="CLASS", help="For segmentation: the class of what no shape covers.")
@options.network
@options.where
@options.strict
def evaluate(**given: Any) -> None:
    """Test a saved model on other labelled photos."""
    _learn("evaluate", **given)


@click.command()
@options.path("runs", nargs=-1, required=True, metavar="RUN...")
def compare(runs: tuple[str, ...]) -> None:
    """Compare runs, photo by photo, with the first."""
    first, *others = matrec_dist.compare(*runs)
    rows = [[first["run"], f"{first['accuracy']:.1%}", "", "", "", ""]]
    for row in others:
        difference, low, high = (f"{100 * row[key]:+.1f}" for key in ("difference", "low", "high"))
        verdict = "better" if row["low"] > 0 else "worse" if row["high"] < 0 else "no clear difference"
        changed = f"+{row['gained']} -{row['lost']} of {row['n_test']}"
        rows.append([row["run"], f"{row['accuracy']:.1%}", difference, f"{low} to {high}", changed, verdict])
    table(["run", "accuracy", "difference", "95% interval", "photos", "verdict"], rows)
