"""Labelling one image on one core, beside scikit-image: python -m benchmarks.pixels DATA OUT

OUT holds the runs of `python -m validation.segmentation DATA OUT micrographs`.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import matrec_dist as matrec
from benchmarks import measure
from benchmarks.peers import pixels as peer
from matrec_dist.execution.threads import one_thread


def labelled_images(folder: Path, side: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """The images of one of a data set's lists, each with its picture of indices."""
    pairs = []
    for name in (folder / f"{side}.txt").read_text().split():
        [image] = (folder / "images").glob(f"{name}.*")
        pairs.append((np.array(Image.open(image)), np.array(Image.open(folder / "labels" / f"{name}.png"))))
    return pairs


def main(data: Path, out: Path) -> None:
    images = [pixels for pixels, _ in labelled_images(data / "superalloy", "test")]
    forest = peer.train(labelled_images(data / "superalloy", "train"), depth=10)
    measure.header("one 512x512 image", "matrec (ms)", "peer (ms)", "ratio")
    with one_thread():
        theirs = measure.call(lambda: [peer.predict(forest, pixels) for pixels in images], 3) / len(images)
        for preset in ("pixels", "deep-segment"):
            model = matrec.load(out / f"superalloy-{preset}")
            ours = measure.call(lambda model=model: [model.predict(pixels) for pixels in images], 5) / len(images)
            measure.row(f"`{preset}`", 1000 * ours, 1000 * theirs, theirs / ours)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
