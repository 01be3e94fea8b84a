"""`demo`: the main job on photos that scikit-image ships."""

import io
from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image as Pillow

from matrec_dist import files, outputs
from matrec_dist.aliases import Setting
from matrec_dist.api import runs
from matrec_dist.api.learning import search
from matrec_dist.api.session import Where

CROP = 64
#: Each class: the photo, and the rows and columns of it that show the material.
REGIONS = {
    "brick": ("brick", np.s_[:, :]),
    "grass": ("grass", np.s_[:, :]),
    "gravel": ("gravel", np.s_[:, :]),
    "fur": ("chelsea", np.s_[:, :384]),
    "tissue": ("immunohistochemistry", np.s_[:, :]),
    "regolith": ("moon", np.s_[:, :]),
}


def demo(output: files.Location = "runs/demo", **options: Setting) -> runs.Run:
    """Run the whole search on crops of six photos.

    Parameters
    ----------
    output
        The RUN. The crops are written to ``photos`` inside it.
    **options
        Those of `train`.

    Returns
    -------
    Run
    """
    progress = Where.taken_from(dict(options)).progress
    crops = dict(_crops())
    with outputs.folder(output, runs.TRAINING_FILES, note=progress.note) as folder:
        missing = [name for name in crops if not files.exists(folder.path(name))]
        if len(missing) == len(crops):
            folder.reserve(["photos"])
        for name in missing:
            encoded = io.BytesIO()
            Pillow.fromarray(crops[name]).save(encoded, "png")
            files.write({folder.path(name): encoded.getvalue()})
    progress.note("an easy task: each class is one photo, trained on crops of its left half and tested on its right")
    return search(files.join(str(output), "photos"), output, **options)


def _crops() -> Iterator[tuple[str, np.ndarray]]:
    from skimage import data

    for label, (source, region) in REGIONS.items():
        pixels = getattr(data, source)()[region]
        rows, columns = (side // CROP for side in pixels.shape[:2])
        for row, column in product(range(rows), range(columns)):
            crop = pixels[row * CROP : (row + 1) * CROP, column * CROP : (column + 1) * CROP]
            side = "train" if column < columns // 2 else "test"
            yield f"photos/{side}/{label}/{row}-{column}.png", crop
