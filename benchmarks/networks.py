"""`deep` beside OpenVINO and plain ONNX Runtime, as whole processes on the same cores.

The peers need `pip install openvino` and the `reference` extra. Their graphs are converted beforehand, and matrec's
are in its cache; the store and the cache of class names start empty.
"""

import json
import os
import shutil
from pathlib import Path

import click

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, Measured, row

ENGINES = ("openvino", "onnxruntime")


def report(job: str, engine: str, ours: Measured, theirs: Measured, accuracies: str = "") -> None:
    memory = f"{ours.peak_mb:.0f}, {theirs.peak_mb:.0f}"
    row(job, ours.seconds, engine, theirs.seconds, theirs.seconds / ours.seconds, accuracies, memory)


def train(data: Path, out: Path, engines: tuple[str, ...]) -> None:
    for stale in (out / "run", out / "store.zarr", out / "cache/phrases"):
        shutil.rmtree(stale, ignore_errors=True)
    options = "--store", out / "store.zarr", "--test-fraction", 0.5
    ours = measure.process(*MATREC, "train", data / "fmd", "-o", out / "run", *options)
    accuracy = json.loads((out / "run/results.json").read_text())["accuracy"]
    row("`train` on FMD", ours.seconds, "", "", "", f"{accuracy:.1%}", round(ours.peak_mb))
    for engine in engines:
        theirs = measure.peer("network", "train", out, engine, out / "run/splits.csv")
        report("`train` on FMD", engine, ours, theirs, f"{accuracy:.1%}, {json.loads(theirs.output)['accuracy']:.1%}")


def predict(data: Path, out: Path, engines: tuple[str, ...], count: int) -> None:
    """With the models that `train` left. One photo is timed five times, for the median."""
    everything = sorted(data.glob("fmd/image/*/*.jpg"))
    photos = [everything[number * len(everything) // count] for number in range(count)]
    repeats = 5 if count == 1 else 1

    def median(runs: list[Measured]) -> Measured:
        return sorted(runs)[repeats // 2]

    ours = median([measure.process(*MATREC, "predict", out / "run", *photos) for _ in range(repeats)])
    for engine in engines:
        theirs = median([measure.peer("network", "predict", out, engine, *photos) for _ in range(repeats)])
        report(f"`predict`, {count} of its photos", engine, ours, theirs)


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--engine", "engines", type=click.Choice(ENGINES), multiple=True, default=ENGINES)
@click.option("--photos", "counts", type=int, multiple=True, default=(1, 1000), help="How many to predict.")
@click.option("--trained", is_flag=True, help="Only predict, with the models in OUT.")
def main(data: Path, out: Path, engines: tuple[str, ...], counts: tuple[int, ...], trained: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    os.environ["MATREC_CACHE"] = str(out / "cache")
    if not (out / "network.xml").exists():
        measure.peer("network", "convert", out)
    if not (out / "cache").exists():
        measure.process(*MATREC, "train", inputs.write(out / "few", [4, 4], (96, 128)), "-o", out / "few-run")
    measure.header("job", "matrec (s)", "peer", "its time (s)", "ratio", "accuracy, peer's", "largest process (MB)")
    if not trained:
        train(data, out, engines)
    for count in counts:
        predict(data, out, engines, count)


if __name__ == "__main__":
    main()
