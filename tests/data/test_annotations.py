import base64
import json

import numpy as np
import pytest
from PIL import Image

from matrec_dist.data import legends
from matrec_dist.data.photos import read_labelled
from matrec_dist.data.segmentation import annotated_photos, legend_of
from matrec_dist.errors import UnreadablePhoto
from tests.helpers import save, texture

TRUTH = np.full((12, 16), 255, np.uint8)
TRUTH[2:6, 3:9], TRUTH[8:11, 10:15] = 0, 1
PHOTO = texture("grain", 0, TRUTH.shape)
COLOURS = np.zeros((256, 3), np.uint8)
COLOURS[:2] = (200, 0, 0), (0, 90, 0)
BOXES = {"a": [[3, 2], [8, 2], [8, 5], [3, 5]], "b": [[10, 8], [14, 8], [14, 10], [10, 10]]}


def only_labels(root, **options):
    listing = annotated_photos(root, **options)
    assert (len(listing.photos), listing.skipped) == (1, [])
    return legend_of(listing).classes, read_labelled(listing.photos[0], 512)[1].tolist()


def paletted(indices, colours):
    picture = Image.fromarray(indices)
    picture.putpalette(colours.tobytes())
    return picture


@pytest.mark.parametrize(
    ("legend", "picture"),
    [
        ("class,r,g,b\nvoid,0,0,0\na,200,0,0\nb,0,90,0\n", COLOURS[TRUTH]),
        ("\ufeffName;Color\r\na;#c80000\r\nb;#005A00\r\nVoid;#000000\r\n", Image.fromarray(COLOURS[TRUTH]).quantize()),
        ("class\na\nb\n", TRUTH),
        ("class,index\na,7\nb,3\n", np.choose(np.minimum(TRUTH, 2), [7, 3, 255]).astype(np.uint8)),
        ("class,index\na,0\nb,1\n", paletted(TRUTH, COLOURS[::-1] + np.uint8(9))),
    ],
)
def test_label_pictures(legend, picture, tmp_path):
    save(tmp_path / "images/x.png", PHOTO), save(tmp_path / "labels/x_GT.png", picture)
    (tmp_path / "classes.csv").write_bytes(legend.encode())
    assert only_labels(tmp_path) == (("a", "b"), TRUTH.tolist())


def test_an_unknown_colour_is_reported_with_its_file(tmp_path):
    picture = COLOURS[TRUTH]
    picture[4, 5] = 199, 0, 0
    save(tmp_path / "images/x.png", PHOTO), save(tmp_path / "labels/x.png", picture)
    (tmp_path / "classes.csv").write_text("class,r,g,b\nvoid,0,0,0\na,200,0,0\nb,0,90,0\n")
    with pytest.raises(UnreadablePhoto, match=r"labels/x.png: the colour #c70000 at x=5, y=4"):
        only_labels(tmp_path)


def test_voc_folders(tmp_path):
    colours = np.array([list(legends.voc_colour(index).to_bytes(3)) for index in range(256)], np.uint8)
    assert colours[[15, 255]].tolist() == [[192, 128, 128], [224, 224, 192]]
    save(tmp_path / "JPEGImages/x.jpg", PHOTO), save(tmp_path / "SegmentationClass/x.png", paletted(TRUTH, colours))
    classes, labels = only_labels(tmp_path)
    assert (classes[:2], labels) == (("background", "aeroplane"), TRUTH.tolist())


def test_a_photo_in_two_split_lists_is_held_out(tmp_path):
    for name in "xy":
        save(tmp_path / f"images/{name}.png", PHOTO), save(tmp_path / f"labels/{name}.png", TRUTH)
    for name, text in {"classes": "a\nb", "train": "x\r\ny.png\r\n", "val": "y.png"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    assert [photo.split for photo in annotated_photos(tmp_path).photos] == ["train", "val"]


@pytest.mark.parametrize("embedded", [False, True])
def test_labelme(embedded, tmp_path):
    photo = save(tmp_path / "x.png", PHOTO)
    shapes = [
        {"label": "a", "points": BOXES["a"]},
        {"label": "b", "points": BOXES["b"][2::-2], "shape_type": "rectangle"},
    ]
    document = {"shapes": shapes, "imagePath": "..\\elsewhere\\x.png"}
    if embedded:
        document["imageData"] = base64.b64encode(photo.read_bytes()).decode()
        photo.unlink()
    (tmp_path / "x.json").write_text(json.dumps(document))
    assert only_labels(tmp_path) == (("a", "b"), TRUTH.tolist())
    assert only_labels(tmp_path, background="rest") == (("rest", "a", "b"), (TRUTH + np.uint8(1)).tolist())


@pytest.mark.parametrize("counts", [[128, 3, 9, 3, 9, 3, 9, 3, 9, 3, 13], "P43900000004"])
def test_coco_polygons_and_run_lengths(counts, tmp_path):
    save(tmp_path / "images/x.png", PHOTO)
    document = {
        "images": [{"id": 5, "file_name": "x.png", "height": 12, "width": 16}],
        "categories": [{"id": 9, "name": "a"}, {"id": 2, "name": "b"}],
        "annotations": [
            {"image_id": 5, "category_id": 9, "segmentation": [np.ravel(BOXES["a"]).tolist()]},
            {"image_id": 5, "category_id": 2, "segmentation": {"size": [12, 16], "counts": counts}},
        ],
    }
    (tmp_path / "annotations.json").write_text(json.dumps(document))
    assert only_labels(tmp_path) == only_labels(tmp_path / "annotations.json") == (("a", "b"), TRUTH.tolist())
