"""How the main job grows with workers and with photos: python -m benchmarks.scale [PART...]"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, header, row

SPREAD = ("scanning", "encoding")  # the stages with a task for every batch of photos


def search(data: Path, folder: Path, *options: Any) -> tuple[measure.Measured, dict[str, float]]:
    measured = measure.process(*MATREC, "search", data, "-o", folder / "run", *options)
    return measured, json.loads((folder / "run/results.json").read_text())["timings"]


def workers(folder: Path) -> None:
    data = inputs.write(folder / "photos", [100] * 10, (384, 512))
    one, two = (search(data, folder / str(count), "--workers", count)[1]["encoding"] for count in (1, 2))
    header("encoding 1,000 photos: one worker (s)", "two (s)", "speed-up")
    row(one, two, one / two)


def _grow(folder: Path, count: int, shape: tuple[int, int]) -> None:
    data = inputs.write(folder / f"photos{count}", [count // 10] * 10, shape)
    measured, timings = search(data, folder / str(count))
    stored = sum(path.is_file() for path in (folder / f"{count}/store.zarr").rglob("*"))
    driver = timings.pop("total") - sum(timings.values())
    spread = sum(timings[stage] for stage in SPREAD)
    size, each = f"{count} of {shape[1]}x{shape[0]}", [1000 * seconds / count for seconds in (measured.seconds, spread)]
    row(
        size,
        measured.seconds,
        *each,
        sum(timings.values()) - spread,
        driver,
        round(measured.peak_mb),
        stored,
        "arge graph" in measured.messages,
    )


def photos(folder: Path) -> None:
    header(
        "photos",
        "seconds",
        "ms a photo",
        "of which scan and encode",
        "other stages (s)",
        "driver alone (s)",
        "largest process (MB)",
        "stored files",
        "graph warning",
    )
    for count, shape in [(1000, (384, 512)), (10_000, (384, 512)), (1001, (64, 64)), (100_000, (64, 64))]:
        _grow(folder, count, shape)


def index(folder: Path) -> None:
    """Searching 100,000 photos, whole process."""
    small = inputs.write(folder / "small", [30] * 10, (64, 64))
    measure.process(*MATREC, "train", small, "-o", folder / "model", "--features", "color")
    data = inputs.write(folder / "collection", [10_000] * 10, (64, 64))
    made = measure.process(*MATREC, "index", data, "--model", folder / "model", "-o", folder / "index")
    header("100,000 photos", "seconds", "largest process (MB)")
    row("`index`", made.seconds, round(made.peak_mb))
    for query in (("--material", "class3"), ("--like", small / "class3/0.jpg")):
        found = measure.process(*MATREC, "find", folder / "index", *query)
        row(f"`find {query[0]}`", found.seconds, round(found.peak_mb))


if __name__ == "__main__":
    for part in measure.chosen([workers, photos, index], sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
