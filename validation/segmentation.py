"""What each stage adds on MSRC-21's test list: python -m validation.segmentation DATA OUT [PART...]"""

import sys
from pathlib import Path
from typing import Any

import matrec_dist as matrec
from benchmarks.measure import chosen, header, row

COLUMNS = "system", "pixels (%)", "class average (%)", "mean IoU (%)", "model (MB)"
NO_FEATURES = {"sift-fisher.weight": 1e-6, "lab-fisher.weight": 1e-6}


def measure(name: str, data: Path, out: Path, **settings: Any) -> None:
    folder = out / f"msrc21-{''.join(filter(str.isalnum, name))}"
    results = matrec.train(data / "msrc21", folder, settings=settings, preset=settings.pop("preset", "stf")).results
    figures = (f"{100 * results[key]:.1f}" for key in ("accuracy", "mean_class_accuracy", "mean_iou"))
    row(name, *figures, f"{(folder / 'model.matrec').stat().st_size / 1e6:.1f}")


def stf(data: Path, out: Path) -> None:
    measure("`stf`", data, out)


def stages(data: Path, out: Path) -> None:
    plain = {"smoothing": 0, "views": 1}
    measure("leaves alone", data, out, segment_trees=0, prior=False, **plain)
    measure("+ segmentation forest", data, out, prior=False, **plain)
    measure("+ prior from textons", data, out, **NO_FEATURES, **plain)
    measure("+ Fisher vectors in the prior", data, out, **plain)
    measure("+ augmentation", data, out, smoothing=0)
    measure("unsupervised texton forest", data, out, supervision="none")
    measure("weak supervision", data, out, supervision="weak")


def deep(data: Path, out: Path) -> None:
    measure("`deep-segment`", data, out, preset="deep-segment")


if __name__ == "__main__":
    header(*COLUMNS)
    for part in chosen([stf, stages, deep], sys.argv[3:]):
        part(Path(sys.argv[1]), Path(sys.argv[2]))
