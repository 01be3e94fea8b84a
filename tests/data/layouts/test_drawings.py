"""LabelMe, COCO and YOLO, and the exports that are refused."""

import base64
import json

import pytest

from matrec_dist.data.layouts import read_data_set, task_of
from matrec_dist.errors import UsageError
from tests.data.layouts.scenes import HEIGHT, LEGEND, WIDTH, box, corners, labels, photo, scenes, write

WHOLE = (0, 0, WIDTH, HEIGHT)
SIDES = {0: "train", 1: "train", 2: "val", 3: "val"}


def labelme(number, path):
    x, y, width, height = box(number)
    shapes = [
        {"label": "stone", "points": [[0, 0], [WIDTH, 0], [WIDTH, HEIGHT], [0, HEIGHT]]},
        {"label": "wood", "points": [[x + width - 1, y + height - 1], [x, y]], "shape_type": "rectangle"},
    ]
    return {"shapes": shapes, "imagePath": path, "imageHeight": HEIGHT, "imageWidth": WIDTH}


def coco(paths, outline=lambda region: [corners(*region)], classes=(2, 1)):
    """``paths`` by the scenes' numbers. The small region comes first."""
    items = [
        {"image_id": number, "category_id": category, "bbox": region, "segmentation": outline(region)}
        for number in paths
        for category, region in zip(classes, (box(number), WHOLE), strict=False)
    ]
    images = [{"id": number, "file_name": path, "height": HEIGHT, "width": WIDTH} for number, path in paths.items()]
    categories = [{"id": 1, "name": "stone"}, {"id": 2, "name": "wood"}, {"id": 3, "name": "unused"}]
    return {"images": images, "annotations": items, "categories": categories}


def yolo(number, boxes=False):
    rows = []
    for label, (x, y, width, height) in ((1, box(number)), (0, WHOLE)):
        points = [x + width / 2, y + height / 2, width, height] if boxes else corners(x, y, width, height)
        rows.append([label, *(round(value / (WIDTH, HEIGHT)[at % 2], 5) for at, value in enumerate(points))])
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("image", "document", "stated"),
    [
        ("{side}/{n}.png", "{side}/{n}.json", "before it was renamed.png"),
        ("images/{side}/{n}.png", "json/{side}/{n}.json", "..\\..\\images\\{side}\\{n}.png"),
        ("{side}/images/{n}.png", "{side}/annotations/{n}.json", "{n}.png"),
    ],
)
def test_labelme(image, document, stated, tmp_path):
    for number, side in SIDES.items():
        fields = {"side": side, "n": number % 2}
        photo(tmp_path / image.format(**fields))
        write(tmp_path / document.format(**fields), json.dumps(labelme(number, stated.format(**fields))))
    assert scenes(tmp_path) == SIDES


def test_labelme_may_hold_its_photo(tmp_path):
    content = photo(tmp_path / "x.png").read_bytes()
    (tmp_path / "x.png").unlink()
    write(tmp_path / "x.json", json.dumps(labelme(2, "x.png") | {"imageData": base64.b64encode(content).decode()}))
    assert scenes(tmp_path) == scenes(tmp_path / "x.json") == {2: ""}


@pytest.mark.parametrize(
    ("image", "document", "stated"),
    [
        ("{side}2017/{n}.jpg", "annotations/instances_{side}2017.json", "{n}.jpg"),
        ("images/{side}/{n}.jpg", "annotations/instances_{side}.json", "{n}.jpg"),
        ("{side}/{n}.jpg", "{side}/_annotations.coco.json", "{n}.jpg"),
        ("images/{side}/{n}.jpg", "{side}.json", "C:\\data\\{side}\\{n}.jpg"),
        ("images/{side}{n}.jpg", "{side}.json", "/data/upload/1/{side}{n}.jpg"),
    ],
)
def test_coco_subsets_may_reuse_names(image, document, stated, tmp_path):
    for side in ("train", "val"):
        paths = {number: stated.format(side=side, n=number % 2) for number in SIDES if SIDES[number] == side}
        for number in paths:
            photo(tmp_path / image.format(side=side, n=number % 2))
        path = write(tmp_path / document.format(side=side), json.dumps(coco(paths)))
    assert scenes(tmp_path) == SIDES
    assert scenes(path).keys() == {2, 3}


def test_cvat_subsets_of_any_name(tmp_path):
    for number, subset in enumerate(("default", "north wall")):
        photo(tmp_path / f"images/{subset}/0.jpg")
        write(tmp_path / f"annotations/instances_{subset}.json", json.dumps(coco({number: "0.jpg"})))
    assert scenes(tmp_path) == {0: "", 1: ""}


def test_coco_as_released_has_each_photo_once(tmp_path):
    photo(tmp_path / "val2017/1.jpg")
    captions = {"images": coco({1: "1.jpg"})["images"], "annotations": [{"image_id": 1, "caption": "a wall"}]}
    documents = {"instances": coco({1: "1.jpg"}), "person_keypoints": coco({1: "1.jpg"}, classes=[2])}
    for name, document in (documents | {"captions": captions}).items():
        write(tmp_path / f"annotations/{name}_val2017.json", json.dumps(document))
    assert scenes(tmp_path) == {1: "val"}
    assert len(read_data_set(tmp_path).photos[0].truth.shapes) == 2


def runs(region):
    x, y, width, height = region
    counts = [x * HEIGHT + y, *[height, HEIGHT - height] * width]
    counts[-1] += HEIGHT * WIDTH - sum(counts)
    return {"size": [HEIGHT, WIDTH], "counts": counts}


@pytest.mark.parametrize("outline", [lambda region: corners(*region), runs, lambda _: [], lambda _: None])
def test_coco_outlines_of_every_kind(outline, tmp_path):
    photo(tmp_path / "images/x.png"), write(tmp_path / "result.json", json.dumps(coco({3: "x.png"}, outline)))
    assert scenes(tmp_path) == {3: ""}
    assert ("2 objects have a box" in str(read_data_set(tmp_path).notes)) == (not outline(WHOLE))


def test_the_rest_is_a_class_where_only_one_is_drawn(tmp_path):
    photo(tmp_path / "x.png"), write(tmp_path / "result.json", json.dumps(coco({3: "x.png"}, classes=[2])))
    assert scenes(tmp_path) == {3: ""}
    assert read_data_set(tmp_path).classes == ["background", "wood"]
    assert read_data_set(tmp_path, background="wall").classes == ["wall", "wood"]


@pytest.mark.parametrize("boxes", [False, True])
@pytest.mark.parametrize(
    ("image", "text", "name", "content"),
    [
        ("images/{side}", "labels/{side}", "data.yaml", "path: /x\ntrain: images/train\nnames:\n 1: wood\n 0: no"),
        ("{side}/images", "{side}/labels", "data.yaml", "train: ../train/images\nnc: 2\nnames: ['no', 'wood']"),
        ("images/{n}", "labels/{n}", "walls.yml", "train: [images/0]\nval: /x/images/1\nnames: [no, wood]"),
        ("obj_{side}_data", "obj_{side}_data", "obj.names", "no\nwood\n"),
        ("{side}/images", "{side}/labels", "classes.txt", "no\r\nwood"),
    ],
)
def test_yolo(image, text, name, content, boxes, tmp_path):
    for number, side in SIDES.items():
        photo(tmp_path / image.format(side=side, n=number // 2) / f"{number % 2}.jpg")
        write(tmp_path / text.format(side=side, n=number // 2) / f"{number % 2}.txt", yolo(number, boxes))
    write(tmp_path / name, content)
    assert (scenes(tmp_path), read_data_set(tmp_path).classes) == (SIDES, ["no", "wood"])
    if name == "data.yaml":
        assert scenes(tmp_path / name) == SIDES


def test_two_claims_are_named_and_a_file_decides(tmp_path):
    photo(tmp_path / "images/x.png"), write(tmp_path / "labels/x.png", labels(1))
    write(tmp_path / "classes.csv", LEGEND), write(tmp_path / "all.json", json.dumps(coco({2: "images/x.png"})))
    with pytest.raises(UsageError, match=r"both label pictures \(.*labels/x.png\) and COCO \(.*all.json\)"):
        read_data_set(tmp_path)
    assert (scenes(tmp_path / "classes.csv"), scenes(tmp_path / "all.json")) == ({1: ""}, {2: ""})


@pytest.mark.parametrize(
    ("folders", "shapes", "task"),
    [(("stone", "wood"), False, "label"), (("stone", "wood"), True, "label"), (("monday", "friday"), True, "pixels")],
)
def test_class_folders_with_labelme_files(folders, shapes, task, tmp_path):
    for name in folders:
        photo(tmp_path / name / "x.png")
        write(tmp_path / name / "x.json", json.dumps(labelme(0, "x.png") | ({} if shapes else {"shapes": []})))
    assert read_data_set(tmp_path).task == task_of(tmp_path) == task
    assert read_data_set(tmp_path, pixels=False).classes == sorted(folders)
    assert bool(read_data_set(tmp_path, pixels=True).photos[0].truth.shapes) == shapes


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("project.json", '[{"id": 1, "annotations": [], "data": {"image": "/data/upload/1/x.png"}}]', "Label Studio"),
        ("min.json", '[{"image": "/data/upload/1/x.png", "label": [], "annotation_id": 1}]', "Label Studio"),
        ("annotations.xml", "<?xml?><annotations><version>1.1</version></annotations>", "CVAT"),
        ("via.json", '{"x.png1": {"regions": [{"shape_attributes": {}}]}}', "VIA"),
        ("a/ann/x.png.json", '{"size": {}, "objects": [{"classTitle": "wood"}]}', "Supervisely"),
        ("Annotations/x.xml", "<annotation><object><name>wood</name></object></annotation>", "COCO"),
        ("a/_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "Roboflow"),
    ],
)
def test_other_exports_are_refused_with_advice(name, content, advice, tmp_path):
    photo(tmp_path / "a/x.png"), photo(tmp_path / "b/x.png"), write(tmp_path / name, content)
    with pytest.raises(UsageError, match=f"{name} is .*{advice}"):
        read_data_set(tmp_path, unlabelled=True)
