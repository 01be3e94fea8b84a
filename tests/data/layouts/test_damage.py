"""Whatever is done to a file of annotations, it is read, or a message names it."""

import copy
import json
import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from matrec_dist.data.layouts import read_data_set
from matrec_dist.data.photos import read_labelled
from matrec_dist.data.shapes import MAX_POINTS
from matrec_dist.errors import UnreadablePhoto, UsageError
from tests.data.layouts.scenes import LEGEND, labels, photo, write
from tests.data.layouts.test_drawings import coco, labelme, runs, yolo

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(10**30), 10**30)
    | st.integers(-3, 50)
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "counts", "size"]), inner),
    max_leaves=6,
)
DOCUMENTS = [labelme(1, "images/x.png"), coco({1: "x.png"}), coco({1: "x.png"}, runs), coco({1: "x.png"}, lambda _: [])]
PICTURES = {"classes.csv": LEGEND, "labels/x.png": labels(1)}
POLYGONS = {"data.yaml": "train: images\nnames: [stone, wood]\n", "labels/x.txt": yolo(1)}


def messages(root):
    """All that is said against the data set."""
    try:
        listing = read_data_set(root)
    except UsageError as error:
        return [str(error)]
    said = [": ".join(skipped) for skipped in listing.skipped]
    for one in listing.photos:
        try:
            found = read_labelled(one, 512)[1]
            assert set(np.unique(found).tolist()) <= {*range(len(listing.classes)), 255}
        except UnreadablePhoto as error:
            said.append(str(error))
    return said


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 3)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("document", DOCUMENTS)
@SEEDED
@given(data=st.data())
def test_any_value_of_a_json_file_may_be_wrong_or_missing(document, data, tmp_path):
    damaged = copy.deepcopy({"root": document})
    *above, key = data.draw(st.sampled_from(list(places(document, ("root",)))))
    holder = damaged
    for step in above:
        holder = holder[step]
    if above and data.draw(st.booleans()):
        del holder[key]
    else:
        holder[key] = data.draw(VALUES)
    photo(tmp_path / "images/x.png"), write(tmp_path / "drawn.json", json.dumps(damaged["root"]))
    assert [message for message in messages(tmp_path) if "drawn.json" not in message] == []


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (PICTURES, "classes.csv"),
        (PICTURES | {"classes.csv": "name;r;g;b\nstone;0;0;0\nwood;1;1;1\n"}, "classes.csv"),
        ({"labelmap.txt": "stone:0,0,0::\nwood:1,1,1::\n", "labels/x.png": labels(1)}, "labelmap.txt"),
        ({"classes.txt": "0 stone\n1 wood\n", "labels/x.png": labels(1)}, "classes.txt"),
        (PICTURES, "labels/x.png"),
        ({"classes.csv": LEGEND, "labels/x.npy": labels(1).astype(float)}, "labels/x.npy"),
        ({"labels/x.tif": labels(1).astype(">u2")}, "labels/x.tif"),
        (POLYGONS, "data.yaml"),
        (POLYGONS, "labels/x.txt"),
        ({"drawn.json": json.dumps(DOCUMENTS[1])}, "drawn.json"),
    ],
)
@SEEDED
@given(
    start=st.integers(0, 200),
    cut=st.integers(0, 4) | st.just(10**6),
    insert=st.binary(max_size=3) | st.text(',;:-"[ \n09e#', max_size=3).map(str.encode),
)
def test_any_bytes_of_a_file_may_be_wrong(files, name, start, cut, insert, tmp_path):
    shutil.rmtree(tmp_path)
    photo(tmp_path / "images/x.png")
    for path, content in files.items():
        write(tmp_path / path, content if path[-4:] != ".tif" else "")
        if path.endswith(".tif"):
            tifffile.imwrite(tmp_path / path, content)
    whole = (tmp_path / name).read_bytes()
    start %= len(whole)
    (tmp_path / name).write_bytes(whole[:start] + insert + whole[start + cut :])
    assert [message for message in messages(tmp_path) if name not in message] == []


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (json.dumps([[1, 1]] * (MAX_POINTS + 1)), f"more than {MAX_POINTS} points"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ("[" * 100 + "1" + "]" * 100, "can be read"),
        ("[[0, 0], [1e9, 0], [1e9, 1e9]]", "far outside"),
    ],
    ids=["points", "nesting", "dimensions", "reach"],
)
def test_limits(points, cause, tmp_path):
    photo(tmp_path / "x.png"), write(tmp_path / "x.json", '{"shapes": [{"label": "a", "points": ' + points + "}]}")
    [message] = messages(tmp_path)
    assert cause in message
    assert "x.json" in message
