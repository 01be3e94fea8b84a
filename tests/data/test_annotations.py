"""Label pictures and their legends."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from matrec_dist.data import legends
from matrec_dist.data.layouts import read_data_set
from matrec_dist.data.photos import read_labelled
from matrec_dist.data.shapes import Shape, from_shapes
from matrec_dist.errors import UnreadablePhoto, UsageError
from tests.data.layouts.scenes import LEGEND, labels, paletted, photo, write

WOOD = labels(1)
TRUTH = WOOD.copy()
TRUTH[-3:] = 255
COLOURS = np.zeros((256, 3), np.uint8)
COLOURS[:2] = (200, 0, 0), (0, 90, 0)
GREYS = np.zeros(256, np.uint8)
GREYS[:2] = 128, 255


def read(root, legend, *pictures, suffix=".png", **options):
    """The classes, and the first picture's labels. A picture is an array, an image, or a function that writes one."""
    if legend:
        write(root / ("classes.csv" if legend.lower().startswith(("class", "name", "id")) else "classes.txt"), legend)
    for number, picture in enumerate(pictures):
        photo(root / f"images/{number}.png")
        path = write(root / f"labels/{number}{suffix}", "" if callable(picture) else picture)
        if callable(picture):
            picture(path)
    listing = read_data_set(root, **options)
    return listing.classes, read_labelled(listing.photos[0], 512)[1].tolist()


@pytest.mark.parametrize(
    ("legend", "picture"),
    [
        ("class,r,g,b\nvoid,0,0,0\nstone,200,0,0\nwood,0,90,0\n", COLOURS[TRUTH]),
        ("Name;Color\r\nstone;#c80000\r\nwood;005A00\r\nVoid;black\r\n", Image.fromarray(COLOURS[TRUTH]).quantize()),
        ('class,RGB\nstone,"(200, 0, 0)"\nwood,0 90 0\nvoid,"0,0,0"\n', COLOURS[TRUTH]),
        ("200 0 0\tstone\n0 90 0\twood\n0 0 0\tVoid\n", COLOURS[TRUTH]),
        ("class,r,g,b\nstone,200,0,0\nwood,0,90,0\n", np.dstack([COLOURS[TRUTH], (TRUTH < 255) * np.uint8(255)])),
        ("class,r,g,b\nstone,200,0,0\nwood,0,90,0\n", TRUTH),
        ("class,r,g,b\nstone,128,128,128\nwood,255,255,255\nvoid,0,0,0\n", GREYS[TRUTH]),
        ("class\nstone\nwood\n", TRUTH),
        ("stone\nwood\n", np.dstack([TRUTH] * 3)),
        ("stone\nwood\n", np.dstack([WOOD, (TRUTH < 255) * np.uint8(255)])),
        ("stone\nwood\n", paletted(TRUTH, np.zeros((256, 3)))),
        ("class,Pixel Value\nstone,128\nwood,255\nvoid,0\n", GREYS[TRUTH]),
        ("class,name\n128,stone\n255,wood\n0,void\n", GREYS[TRUTH]),
        ("id,class,grey\n1,stone,128\n2,wood,255\n3,void,0\n", GREYS[TRUTH]),
        ("class,index\nstone,1\nwood,2\n", TRUTH + np.uint8(1)),
        ("128: stone\n255: wood\n0: void\n", GREYS[TRUTH]),
        (LEGEND, paletted(TRUTH, COLOURS[::-1] + np.uint8(9))),
        ("class,index\nstone,300\nwood,301\n", np.where(TRUTH == 255, 65535, TRUTH + np.uint16(300)).astype(np.uint16)),
        (LEGEND, lambda path: cv2.imwrite(str(path), np.dstack([TRUTH] * 3).astype(np.uint16))),
    ],
)
def test_the_legend_decides_what_a_value_means(legend, picture, tmp_path):
    assert read(tmp_path, legend, picture) == (["stone", "wood"], TRUTH.tolist())


@pytest.mark.parametrize(
    ("suffix", "picture"),
    [
        (".npy", TRUTH.astype(">i8")),
        (".npy", np.asfortranarray(np.where(TRUTH == 255, np.nan, TRUTH))),
        (".npy", np.where(TRUTH == 255, -1, TRUTH.astype(int))[..., None]),
        (".npy", TRUTH[None]),
        (".tif", lambda path: tifffile.imwrite(path, TRUTH.astype("u2"), byteorder=">", imagej=True)),
        (".tif", lambda path: tifffile.imwrite(path, TRUTH, photometric="miniswhite")),
        (".tif", lambda path: tifffile.imwrite(path, TRUTH.astype("f4"), compression="zlib")),
        (".tif", lambda path: tifffile.imwrite(path, TRUTH, colormap=np.arange(768, dtype="u2").reshape(3, -1) * 80)),
    ],
)
def test_values_are_read_as_stored(suffix, picture, tmp_path):
    assert read(tmp_path, "stone\nwood\n", picture, suffix=suffix) == (["stone", "wood"], TRUTH.tolist())


@pytest.mark.parametrize("picture", [WOOD * 255, Image.fromarray(WOOD > 0), np.dstack([WOOD * 255] * 3)])
@pytest.mark.parametrize(
    ("legend", "classes"),
    [
        ("class,r,g,b\nstone,0,0,0\nwood,255,255,255\n", ["stone", "wood"]),
        ("class,index,colour\nstone,0,#000000\nwood,1,#ff0000\n", ["stone", "wood"]),
        ("class,index\nstone,0\nwood,255\n", ["stone", "wood"]),
        ("stone\nwood\n", ["stone", "wood"]),
        (None, ["0", "255"]),
    ],
)
def test_white_is_a_class_in_a_black_and_white_set(legend, classes, picture, tmp_path):
    assert read(tmp_path, legend, picture, WOOD * 0, WOOD * 255) == (classes, WOOD.tolist())


def test_white_is_unlabelled_if_any_picture_holds_more(tmp_path):
    assert read(tmp_path, "stone\nwood\n", WOOD * 255, WOOD) == (["stone", "wood"], (WOOD * 255).tolist())


def test_white_among_three_classes_is_ambiguous(tmp_path):
    assert read(tmp_path, "stone\nwood\nglass\n", WOOD * 255)[1] == (WOOD * 255).tolist()
    assert "255 is unlabelled" in read_data_set(tmp_path).notes[0]


@pytest.mark.parametrize("legend", ["wood\n", "class,index\nwood,255\n"])
def test_one_name_is_what_was_painted_white(legend, tmp_path):
    assert read(tmp_path, legend, WOOD * 255) == (["wood", "background"], (1 - WOOD).tolist())


@pytest.mark.parametrize("legend", [None, "stone\nwood\n"])
def test_the_noise_of_a_jpeg_mask_is_no_class(legend, tmp_path):
    classes, found = read(tmp_path, legend, WOOD * 255, suffix=".jpg")
    assert (len(classes), found) == (2, WOOD.tolist())


def test_classes_without_a_legend_are_named_by_their_values(tmp_path):
    classes, found = read(tmp_path, None, np.where(TRUTH == 1, 10, TRUTH), paletted(WOOD * 2, COLOURS))
    assert (classes, found) == (["0", "2", "10"], np.where(TRUTH == 1, 2, TRUTH).tolist())
    with pytest.raises(UsageError, match=r"labels/0\.png is in colours"):
        read(tmp_path, None, COLOURS[TRUTH])


def test_the_background_takes_unlisted_colours(tmp_path):
    micrograph = np.random.default_rng(0).integers(0, 256, WOOD.shape, np.uint8)
    painted, legend = np.dstack([micrograph] * 3), "class,colour\nwood,#0000ff\nglass,#ff0000\n"
    painted[WOOD == 1] = 0, 0, 255
    classes = ["wood", "glass", "stone"]
    assert read(tmp_path, legend, painted, background="stone") == (classes, (2 - 2 * WOOD).tolist())
    assert read(tmp_path, legend, micrograph, painted, background="stone")[1] == (WOOD * 0 + 2).tolist()


def test_an_unknown_colour_is_reported_with_its_file(tmp_path):
    picture = COLOURS[TRUTH]
    picture[4, 5] = 199, 0, 0
    with pytest.raises(UnreadablePhoto, match=r"labels/0.png: the colour #c70000 at x=5, y=4"):
        read(tmp_path, "class,r,g,b\nvoid,0,0,0\na,200,0,0\nb,0,90,0\n", picture)


def test_a_legends_columns_are_understood_or_named(tmp_path):
    path = write(tmp_path / "classes.csv", "class,index,German\nstone,0,Stein\n")
    assert legends.read_legend(str(path))[1] == [f"{path}: the column German is not used"]
    for text, cause in {"class,level\nstone,7\n": "the column level", "class,r,g\nstone,0,0\n": "r, g and b"}.items():
        with pytest.raises(UsageError, match=cause):
            legends.read_legend(str(write(path, text)))


def test_coco_packs_run_lengths_in_text():
    expected = np.zeros((12, 16), np.uint8)
    expected[8:11, 10:15] = 1
    assert (from_shapes((Shape(1, "runs", (12, 16), "P43900000004"),), (12, 16), 0) == expected).all()
