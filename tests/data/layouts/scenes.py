"""Small data sets whose labels are known: stone, with a box of wood whose place depends on the photo's number."""

import numpy as np
from PIL import Image

from matrec_dist.data.layouts import read_data_set, task_of
from matrec_dist.data.photos import read_labelled
from tests.helpers import save, texture

HEIGHT, WIDTH = 24, 40
LEGEND = "class,index\nstone,0\nwood,1\n"


def box(number):
    """x, y, width and height."""
    return 2 + 3 * number, 4, 10, 8


def corners(x, y, width, height):
    return [x, y, x + width - 1, y, x + width - 1, y + height - 1, x, y + height - 1]


def labels(number):
    x, y, width, height = box(number)
    values = np.zeros((HEIGHT, WIDTH), np.uint8)
    values[y : y + height, x : x + width] = 1
    return values


def photo(path, number=0, **options):
    return save(path, texture("grain", number, (HEIGHT, WIDTH)), **options)


def write(path, content, **options):
    """Text, an array as ``.npy``, or a picture."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode())
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        save(path, content, **options)
    return path


def paletted(indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(np.asarray(colours, np.uint8).tobytes())
    return picture


def number_of(photo):
    """The scene that a photo is labelled with, or None."""
    found = read_labelled(photo, 512)[1]
    classes = photo.truth.legend.classes
    wood = found == (classes.index("wood") if "wood" in classes else len(classes) - 1)
    whole = (found != 255).all()
    return next((number for number in range(9) if whole and (wood == labels(number)).all()), None)


def scenes(data, **options):
    """Each photo's side, by the number of the scene that it is labelled with."""
    listing = read_data_set(data, **options)
    assert (listing.task, task_of(data), listing.skipped) == ("pixels", "pixels", [])
    sides = {number_of(photo): photo.split for photo in listing.photos}
    assert len(sides) == len(listing.photos)
    return sides
