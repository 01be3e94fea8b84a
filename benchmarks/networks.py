"""`deep` beside OpenVINO and plain ONNX Runtime, as whole processes on the same cores.

The peers need `pip install openvino` and the `reference` extra. Their graphs are converted beforehand, and matrec's
are in its cache; the store and the cache of class names start empty. Each job can be run by itself, once matrec and
a peer have trained in OUT.
"""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import click

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, Measured, row

ENGINES = ("matrec", "openvino", "onnxruntime")


def train(data: Path, out: Path, engine: str) -> tuple[Measured, str]:
    """On FMD. A peer takes matrec's split."""
    if engine != "matrec":
        measured = measure.peer("network", "train", out, engine, out / "run/splits.csv")
        return measured, f"{json.loads(measured.output)['accuracy']:.1%}"
    for stale in ("run", "store.zarr", "cache/phrases"):
        shutil.rmtree(out / stale, ignore_errors=True)
    measured = measure.process(*MATREC, "train", data / "fmd", "-o", out / "run", "--test-fraction", 0.5)
    return measured, f"{json.loads((out / 'run/results.json').read_text())['accuracy']:.1%}"


def predict(data: Path, out: Path, engine: str, *, count: int, repeats: int) -> tuple[Measured, str]:
    """The median run on ``count`` of FMD's photos."""
    photos = sorted(data.glob("fmd/image/*/*.jpg"))[:count]
    if engine == "matrec":
        runs = [measure.process(*MATREC, "predict", out / "run", *photos) for _ in range(repeats)]
    else:
        runs = [measure.peer("network", "predict", out, engine, *photos) for _ in range(repeats)]
    return sorted(runs)[repeats // 2], ""


JOBS = {
    "train": train,
    "predict-1000": partial(predict, count=1000, repeats=1),
    "predict-100": partial(predict, count=100, repeats=1),
    "predict-1": partial(predict, count=1, repeats=3),
}


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--job", "jobs", type=click.Choice(JOBS), multiple=True, default=tuple(JOBS))
@click.option("--engine", "engines", type=click.Choice(ENGINES), multiple=True, default=ENGINES)
def main(data: Path, out: Path, jobs: tuple[str, ...], engines: tuple[str, ...]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    os.environ["MATREC_CACHE"] = str(out / "cache")
    if not (out / "network.xml").exists():
        measure.peer("network", "convert", out)
    if not (out / "cache").exists():
        measure.process(*MATREC, "train", inputs.write(out / "few", [4, 4], (96, 128)), "-o", out / "few-run")
    measure.header("job", "engine", "seconds", "accuracy", "largest process (MB)")
    for job in jobs:
        for engine in engines:
            measured, accuracy = JOBS[job](data, out, engine)
            row(job, engine, measured.seconds, accuracy, round(measured.peak_mb))


if __name__ == "__main__":
    main()
