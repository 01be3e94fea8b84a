"""Retrieval on held-out photos: python -m validation.retrieval DATA OUT [PART...]"""

import sys
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.metrics import average_precision_score

import matrec_dist as matrec
from benchmarks.measure import chosen, header, row
from matrec_dist.api.runs import split_rows
from matrec_dist.data.layouts import read_data_set
from matrec_dist.data.photos import read_labelled
from matrec_dist.data.tables import csv_bytes

#: Work runs from 10 to 20 March. An element's photos by day, and its verdicts on 5, 15 and 25 March.
STORIES = [
    ({3: "stone", 24: "fabric"}, ["ahead", "on time", "on time"]),
    ({4: "wood", 14: "wood", 24: "wood"}, ["ahead", "on time", "behind"]),
    ({22: "wood", 24: "stone"}, ["not due", "unknown", "finished late"]),
    ({4: "foliage", 14: "plastic", 24: "fabric"}, ["not due", "unknown", "unknown"]),
]


def listing(path: Path, columns: list[str], rows: Any) -> Path:
    path.write_bytes(csv_bytes(columns, rows))
    return path


def halves(data: Path, out: Path, preset: str) -> tuple[Any, dict[str, str], dict[str, str]]:
    """A model of FMD's first split, and each side's labels by path."""
    run = matrec.train(data / "fmd", out / f"fmd-{preset}-half", preset=preset, test_fraction=0.5)
    sides = ({r["path"]: r["truth"] for r in split_rows(run) if r["side"] == side} for side in ("train", "test"))
    return run, *sides


def indexed(out: Path, name: str, truth: dict[str, str], **options: Any) -> Path:
    """Whole photos, as users have them: no masks."""
    matrec.index(listing(out / f"{name}.csv", ["path"], zip(truth)), out / f"index-{name}", **options)
    return out / f"index-{name}"


def mean_average_precision(index: Path, truth: dict[str, str]) -> float:
    def one(name: str) -> float:
        found = matrec.find(index, material=name, top=0)
        return average_precision_score([truth[r["path"]] == name for r in found], [r["score"] for r in found])

    return float(np.mean([one(name) for name in set(truth.values())]))


def materials(data: Path, out: Path) -> None:
    run, _, truth = halves(data, out, "materials")
    row(
        "`--material`, mean average precision, `materials`",
        mean_average_precision(indexed(out, "materials", truth, model=run), truth),
    )


def deep(data: Path, out: Path) -> None:
    run, _, truth = halves(data, out, "deep")
    index, names = indexed(out, "deep", truth, model=run), sorted(set(truth.values()))
    row("`--material`, mean average precision, `deep`", mean_average_precision(index, truth))
    hits = []
    for path in sorted(truth)[::5]:
        others = [r["path"] for r in matrec.find(index, like=path, top=11) if r["path"] != path][:10]
        hits += [truth[other] == truth[path] for other in others]
    row("`--like`, precision at 10, `deep`", np.mean(hits))
    hits = [truth[r["path"]] == name for name in names for r in matrec.find(index, text=name, top=10)]
    row("`--text`, precision at 10, `deep`", np.mean(hits))
    prompted = indexed(out, "prompted", truth, materials=names, tiles=1)
    row("`--material`, mean average precision, `--materials` and no labels", mean_average_precision(prompted, truth))


def mixed(data: Path, out: Path) -> None:
    """Presence is judged on whole photos. For areas, each photo's labelled pixels are its mask."""
    run = matrec.train(data / "msrc21", out / "msrc21-deepsegment", preset="deep-segment")
    classes, shares, masked = run.results["classes"], {}, []
    (out / "labelled").mkdir(exist_ok=True)
    for photo in (photo for photo in read_data_set(data / "msrc21").photos if photo.split == "test"):
        labels = read_labelled(photo, 8192)[1]
        shares[photo.url] = np.bincount(labels[labels != 255], minlength=len(classes)) / (labels != 255).sum()
        Image.fromarray(labels != 255).save(mask := out / "labelled" / f"{Path(photo.url).stem}.png")
        masked.append([photo.url, str(mask)])
    whole = indexed(out, "mixed", dict.fromkeys(shares, ""), model=run)
    matrec.index(listing(out / "masked.csv", ["path", "mask"], masked), out / "index-masked", model=run)
    precisions, errors = [], []
    for label, name in enumerate(classes):
        found = matrec.find(whole, material=name, top=0)
        precisions.append(
            average_precision_score([shares[r["path"]][label] > 0 for r in found], [r["score"] for r in found])
        )
        pairs = [(r["area"], shares[r["path"]][label]) for r in matrec.find(out / "index-masked", material=name, top=0)]
        errors += [abs(area - true) for area, true in pairs if true > 0]
    row("mixed scenes, mean average precision, `deep-segment`", np.mean(precisions))
    row("mixed scenes, mean error of a present class's area (points)", 100 * np.mean(errors))


def schedule(data: Path, out: Path) -> None:
    """Forty elements, where stone is planned and wood is work in progress; no photo is used twice."""
    run, _, truth = halves(data, out, "deep")
    supply = {name: iter([path for path in truth if truth[path] == name]) for name in set(truth.values())}
    stories = list(zip(range(40), cycle(STORIES)))
    photos = [
        [next(supply[name]), f"2026-03-{day:02}", f"element {n}"]
        for n, (days, _) in stories
        for day, name in days.items()
    ]
    matrec.index(listing(out / "site.csv", ["path", "date", "element"], photos), out / "index-site", model=run)
    plan = ([f"element {n}", "stone", "wood", "2026-03-10", "2026-03-20"] for n, _ in stories)
    plan_file = listing(out / "schedule.csv", ["element", "planned", "in_progress", "start", "finish"], plan)
    days = ["2026-03-05", "2026-03-15", "2026-03-25"]
    checked = matrec.check_progress(out / "index-site", plan_file, out / "progress", on=days)["rows"]
    expected = [verdict for _, (_, verdicts) in stories for verdict in verdicts]
    row(
        "schedule check, right verdicts of 120, `deep`",
        sum(r["verdict"] == v for r, v in zip(checked, expected, strict=True)),
    )


if __name__ == "__main__":
    header("measure", "figure")
    for part in chosen([materials, deep, mixed, schedule], sys.argv[3:]):
        part(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
