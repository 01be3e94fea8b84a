"""Time and memory on very large pictures: python -m benchmarks.maps DATA RUN [SIDE.tif | SIDE.jpg ...]

RUN is from ``matrec train DATA/superalloy --preset pixels``. Each picture is a mosaic of that set's micrographs.
"""

import sys
import tempfile
import zlib
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.measure import MATREC, header, process, row

TILE = 512
PICTURES = ("5000.tif", "10000.tif", "20000.tif", "10000.jpg")


def write_mosaic(path: Path, side: int, micrographs: list[np.ndarray]) -> None:
    """In RGB, as a tiled TIFF or as a JPEG."""
    across = -(-side // TILE)
    if path.suffix == ".tif":
        tiles = islice(cycle([zlib.compress(tile.tobytes(), 1) for tile in micrographs]), across**2)
        tifffile.imwrite(path, tiles, shape=(side, side, 3), dtype="uint8", tile=(TILE, TILE), compression="zlib")
    else:
        tiles = cycle(micrographs)
        whole = np.vstack([np.hstack(list(islice(tiles, across))) for _ in range(across)])
        cv2.imwrite(str(path), whole[:side, :side])


def main(data: str, run: str, *pictures: str) -> None:
    micrographs = [cv2.imread(str(path)) for path in sorted(Path(data, "superalloy/images").iterdir())]
    header("picture", "megapixels", "seconds", "seconds a megapixel", "largest process, MB", "regions")
    for name in pictures or PICTURES:
        with tempfile.TemporaryDirectory() as folder:
            path, output = Path(folder, name), Path(folder, "out")
            side = int(path.stem)
            write_mosaic(path, side, micrographs)
            measured = process(*MATREC, "predict", run, path, "-o", output, "--workers", 2)
            regions = (output / "objects.csv").read_bytes().count(b"\n") - 1
        megapixels = side**2 // 10**6
        row(name, megapixels, measured.seconds, measured.seconds / megapixels, round(measured.peak_mb), regions)


if __name__ == "__main__":
    main(*sys.argv[1:])
