"""Commands that make and judge models."""

import os

import click

import matrec_dist
from matrec_dist.aliases import Json
from matrec_dist.cli import options
from matrec_dist.cli.terminal import out, say, say_skipped, table, watching

WIDE_INTERVAL = 0.1


def _learn(name: str, **given: object) -> None:
    """Call the library's function of this name, and print its run's summary."""
    output = str(given["output"])
    with watching(output) as progress:
        results = getattr(matrec_dist, name)(progress=progress, **options.given(given)).results
    say_skipped(results["skipped"], "results.json")
    for note in results["notes"]:
        say(f"note: {note}")
    if results.get("sweep"):
        _print_sweep(results["sweep"])
    _print_figures(results)
    if name != "evaluate":
        source = f"{results['n_train']} training photos" if results["n_train"] else "the class names"
        if results["refit"]:
            source = "all the photos, after testing"
        out(f"model     {os.path.join(output, 'model.matrec')}, learned from {source}")
    out(f"report    {os.path.join(output, 'report.html')}")


def _print_sweep(points: list[dict[str, object]]) -> None:
    varied = [name for name in points[0] if name not in ("validation_accuracy", "seconds", "best")]
    rows = []
    for point in points:
        figures = [f"{point['validation_accuracy']:.1%}", f"{point['seconds']:.1f}", "best" if point["best"] else ""]
        rows.append([point[name] for name in varied] + figures)
    table([*varied, "validation", "seconds", ""], rows)


def _print_figures(results: Json) -> None:
    """The figure that shows a failed class comes first."""
    count = len(results["splits"])
    tested = f"{results['n_test']} test photos" + (f" in each of {count} splits" if count > 1 else "")
    if not results["n_test"]:
        out("accuracy  untested")
    elif results["task"] == "pixels":
        out(f"mean IoU  {results['mean_iou']:.1%} on {tested}")
        out(f"weakest   {_weakest_classes(results)}")
        out(f"accuracy  {_accuracy(results)} of their pixels; class mean {results['mean_class_accuracy']:.1%}")
    elif results["task"] == "labels":
        out(f"macro F1  {results['macro_f1']:.1%} on {tested}; micro F1 {results['micro_f1']:.1%}")
        out(f"ranking   {results['mean_average_precision']:.1%} mean average precision")
        out(f"accuracy  {_accuracy(results)} of the photos have every label right")
    else:
        out(f"accuracy  {_accuracy(results)} on {tested}; class mean {results['mean_class_accuracy']:.1%}")
    if results.get("turned_away"):
        out(f"unknown   predict would turn away {results['turned_away']:.1%} of them; --always-answer stops that")
    out(f"features  {' + '.join(results['features'])}")


def _weakest_classes(results: Json) -> str:
    pairs = zip(results["iou"], results["classes"], strict=True)
    ranked = sorted((iou, name) for iou, name in pairs if iou is not None)
    return ", ".join(f"{name} {iou:.1%}" for iou, name in ranked[:3])


def _accuracy(results: Json) -> str:
    """With its spread over several splits, or its interval where the test photos are few."""
    if len(results["splits"]) > 1:
        return f"{results['accuracy']:.1%} +- {100 * results['accuracy_std']:.1f}"
    low, high = results.get("accuracy_interval", (0, 0))
    interval = f" (95% interval {low:.0%} to {high:.0%})" if high - low > WIDE_INTERVAL else ""
    return f"{results['accuracy']:.1%}{interval}"


@options.command
@options.output("RUN", "The folder for the photos, model and report.", default="runs/demo")
@options.where
def demo(**given: object) -> None:
    """Run the whole search on bundled photos."""
    _learn("demo", **given)


@options.command
@options.path("data")
@options.learning
def search(**given: object) -> None:
    """Search for the best features, then refit and test.

    DATA is a folder with a folder for each class, or a CSV of path,label. The default preset is alda.
    """
    _learn("search", **given)


@options.command
@options.path("data", required=False)
@click.option("--classes", metavar="A,B", help="With no DATA: make a model from these names alone.")
@options.learning
def train(**given: object) -> None:
    """Train and test a model.

    DATA is a folder with a folder for each class, or a CSV of path,label. The default preset is deep, or deep-segment
    for labelled pixels; each downloads a network once. Features, a classifier or words build on materials.
    """
    _learn("train", **given)


@options.command
@options.path("data")
@options.learning
@options.pairs("--vary", metavar="KEY=A,B", help="A setting's values. Repeat it for a grid.")
def sweep(**given: object) -> None:
    """Rank a grid of settings, and keep the best model.

    DATA is as for train. The default preset is sharan2013.
    """
    _learn("sweep", **given)


@options.command
@options.path("model")
@options.path("data")
@options.output("DIR", "The folder for the results and report.", required=True)
@click.option("--background", metavar="CLASS", help="For segmentation: the class of what no shape covers.")
@options.reading
@options.network
@options.where
@options.strict
def evaluate(**given: object) -> None:
    """Test a saved model on other labelled photos."""
    _learn("evaluate", **given)


@options.command
@options.path("runs", nargs=-1, required=True, metavar="RUN...")
def compare(runs: tuple[str, ...]) -> None:
    """Compare runs, photo by photo, with the first."""
    first, *others = matrec_dist.compare(*runs)
    rows = [[first["run"], f"{first['accuracy']:.1%}", "", "", "", ""]]
    for row in others:
        difference, low, high = (f"{100 * row[key]:+.1f}" for key in ("difference", "low", "high"))
        verdict = _verdict(row["low"], row["high"])
        changed = f"+{row['gained']} -{row['lost']} of {row['n_test']}"
        rows.append([row["run"], f"{row['accuracy']:.1%}", difference, f"{low} to {high}", changed, verdict])
    table(["run", "accuracy", "difference", "95% interval", "photos", "verdict"], rows)


def _verdict(low: float, high: float) -> str:
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no clear difference"
