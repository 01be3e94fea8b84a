import numpy as np
import pytest

from matrec_dist.data import legends
from matrec_dist.data.layouts import any_photos, read_data_set
from matrec_dist.data.photos import read_labelled
from matrec_dist.errors import UsageError
from tests.data.layouts.scenes import LEGEND, labels, paletted, photo, scenes, write

SIDES = {0: "train", 1: "train", 2: "train", 3: "test", 4: "test"}


def pairs(root, photos, pictures, scale=1):
    """Both sides number their files from 0, so a photo's folder is part of its identity."""
    for number, side in SIDES.items():
        fields = {"side": side, "Side": side.title(), "n": number % 3 if "ide}" in photos else number}
        photo(root / photos.format(**fields), number)
        write(root / pictures.format(**fields), labels(number) * np.uint8(scale))
    return root


@pytest.mark.parametrize("legend", [LEGEND, None])
@pytest.mark.parametrize(
    ("photos", "pictures"),
    [
        ("walls_224_images/{n}.jpg", "walls_224_masks/{n}.png"),
        ("{side}/{n}.tif", "{side}_annot/{n}_mask.tif"),
        ("{side}/{n}.png", "{side}annot/{n}.png"),
        ("{side}/{n}.png", "{side}_labels/{n}_L.png"),
        ("{side}/img/{n}.jpg", "{side}/ann/{n}.jpg.png"),
        ("img_dir/{side}/{n}.jpg", "ann_dir/{side}/{n}.png"),
        ("download/{Side}Images/{n}.jpg", "download/{Side}Masks/{n}.png"),
        ("{side}_images/{side}_images/{n}.jpg", "{side}_masks/{side}_masks/{n}.gif"),
        ("download/images/{n}.jpg", "download/masks/{n}.png"),
        ("micrographs/{n}.tif", "Ground Truth/{n}_Simple Segmentation.tiff"),
        ("micrographs/{n}.tif", "gt/{n}-v2.npy"),
        ("images/image_{n}.jpg", "masks/mask_00{n}.png"),
        ("images/{n}_training.tif", "1st_manual/{n}_manual1.gif"),
        ("images/{n}.jpg", "annotations/trimaps/{n}.png"),
        ("segmentation_images/{n}.jpg", "segmentation_masks/{n}.png"),
        ("labelled_images/{n}.jpg", "masks/{n}.png"),
        ("original_images/{n}.jpg", "label_images_semantic/{n}.png"),
        ("images/{n}_leftImg8bit.png", "labels/{n}_gtFine_labelIds.png"),
        ("Bilder/{n}.jpg", "Masken/{n}.png"),
        ("images/site{n}/0.jpg", "labels/site{n}/0.png"),
        ("{side}/{n}.jpg", "{side}/masks/{n}.png"),
        ("{side}/{n}_sat.jpg", "{side}/{n}_mask.png"),
        ("{side}/p{n}_jpg.rf.0a.jpg", "{side}/p{n}_jpg.rf.0a_mask.png"),
        ("{n}.tif", "{n}_phases.tif"),
        ("{n}.jpg", "{n}.png"),
        ("{n}.png", "{n}_seg.npy"),
        ("{n}.png", "masks/{n}.png"),
        ("{side}/image_{n}.png", "{side}/label_{n}.png"),
        ("cracks_{side}/images/{n}.png", "cracks_{side}/masks/{n}.png"),
    ],
)
def test_paired_folders_as_people_name_them(photos, pictures, legend, tmp_path):
    pairs(tmp_path, photos, pictures, 1 if legend else 255)
    if legend:
        write(tmp_path / "classes.csv", legend)
    assert scenes(tmp_path) == (SIDES if "ide}" in photos else dict.fromkeys(SIDES, ""))
    with pytest.raises(UsageError, match="labels pixels"):
        read_data_set(tmp_path, pixels=False)


def test_one_folder_of_labels_serves_every_side(tmp_path):
    for number, side in SIDES.items():
        photo(tmp_path / f"{side}/{number}.jpg"), write(tmp_path / f"masks/{number}.png", labels(number))
    assert scenes(tmp_path) == SIDES


def test_roboflow_masks_have_a_legend_on_each_side(tmp_path):
    pairs(tmp_path, "{side}/p{n}_jpg.rf.0a.jpg", "{side}/p{n}_jpg.rf.0a_mask.png")
    for side in ("train", "test"):
        write(tmp_path / side / "_classes.csv", "Pixel Value, Class\n0, stone\n1, wood\n")
    assert (scenes(tmp_path), read_data_set(tmp_path).classes) == (SIDES, ["stone", "wood"])
    assert [photo.mask for photo in any_photos([tmp_path]).photos] == [None] * 5
    write(tmp_path / "test/_classes.csv", "Pixel Value, Class\n0, wood\n1, stone\n")
    with pytest.raises(UsageError, match="differ"):
        read_data_set(tmp_path)


@pytest.mark.parametrize(
    ("photos", "pictures", "cause"),
    [
        ("images/a{n}.png", "masks/b{n}{n}7.png", r"masks/b007.png matches no photo, such as .*images/a0.png"),
        ("train_x/{n}.png", "train_y/{n}.png", "looks like the label picture"),
        ("A/{n}.png", "B/{n}.png", "looks like the label picture"),
        ("leftImg8bit/{side}/x/{n}_leftImg8bit.png", "gtFine/{side}/x/{n}_gtFine_labelIds.png", "Cityscapes"),
        ("images/{n}.png", "out/task-{n}-annotation-1-by-1-tag-wood-0.png", "Label Studio"),
        ("other/{n}.png", "SegmentationClass/{n}.png", "with its images"),
    ],
)
def test_a_near_miss_names_the_cause(photos, pictures, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        read_data_set(pairs(tmp_path, photos, pictures), unlabelled=True)


def test_a_picture_for_each_class_is_refused(tmp_path):
    for name in ("stone", "wood"):
        pairs(tmp_path, "images/{n}.png", f"masks/{{n}}_{name}.png")
    with pytest.raises(UsageError, match="ending in _stone and _wood"):
        read_data_set(tmp_path)


def test_files_without_partners_are_named(tmp_path):
    pairs(tmp_path, "images/{n}.png", "labels/{n}.png")
    (tmp_path / "images/0.png").unlink(), (tmp_path / "labels/1.png").unlink()
    listing = read_data_set(tmp_path)
    assert listing.skipped == [(f"{tmp_path}/images/1.png", "has no label picture")]
    assert f"1 label pictures match no photo, such as {tmp_path}/labels/0.png" in listing.notes


@pytest.mark.parametrize(
    ("image", "scribbles", "data"),
    [
        ("images/x.tif", "labels/x.png", "."),
        ("x.tif", "x_scribbles.png", "."),
        ("x.tif", "x_scribbles.png", "x.tif"),
        ("alloy.tif", "labels.png", "."),
        ("image.png", "labels.npy", "image.png"),
    ],
)
def test_scribbles_on_one_image_are_a_data_set(image, scribbles, data, tmp_path):
    strokes = np.full_like(labels(0), 255)
    strokes[5, 3:9], strokes[20, 3:30] = 1, 0
    photo(tmp_path / image), write(tmp_path / scribbles, strokes)
    listing = read_data_set(tmp_path / data)
    assert (listing.classes, [photo.url for photo in listing.photos]) == (["0", "1"], [f"{tmp_path}/{image}"])


def test_scribbles_that_count_from_one_leave_zero_unlabelled(tmp_path):
    strokes = np.zeros_like(labels(0))
    strokes[5, 3:9], strokes[20, 3:30] = 1, 2
    photo(tmp_path / "x.tif"), write(tmp_path / "x_scribbles.png", strokes)
    listing = read_data_set(tmp_path)
    assert listing.classes == ["1", "2"]
    assert (read_labelled(listing.photos[0], 512)[1] == strokes - np.uint8(1)).all()


@pytest.mark.parametrize(
    "line",
    ["{0}/{1}", "images/{0}/{1}.jpg", "C:\\work\\{0}\\{1}.JPG", "/images/{0}/{1}.jpg /labels/{0}/{1}.png"],
)
def test_split_lists_tell_namesakes_apart_by_their_folders(line, tmp_path):
    for number, side in SIDES.items():
        site = "north" if side == "train" else "south"
        photo(tmp_path / f"images/{site}/{number % 3}.jpg")
        write(tmp_path / f"labels/{site}/{number % 3}.png", labels(number))
        with (tmp_path / f"{side}.txt").open("a") as stream:
            print(line.format(site, number % 3), file=stream)
    assert scenes(tmp_path) == SIDES


def test_a_photo_in_two_split_lists_is_held_out(tmp_path):
    pairs(tmp_path, "images/{n}.png", "labels/{n}.png")
    write(tmp_path / "train.txt", "0\r\n1\r\n2\r\n3.png\r\n"), write(tmp_path / "test.txt", "3\n4")
    assert scenes(tmp_path) == SIDES


@pytest.mark.parametrize(
    ("lists", "sides"),
    [
        ({"trainval": "012", "test": "34"}, SIDES),
        ({"default": "012", "Test": "34"}, SIDES),
        ({"trainval": "01234", "train": "012", "val": "34"}, SIDES | {3: "val", 4: "val"}),
        ({"default": "01234"}, dict.fromkeys(SIDES, "")),
    ],
)
def test_voc_and_the_subsets_of_cvat(lists, sides, tmp_path):
    root = tmp_path / "VOCdevkit/VOC2012"
    colours = [list(legends.voc_colour(index).to_bytes(3)) for index in range(256)]
    assert (colours[15], colours[255]) == ([192, 128, 128], [224, 224, 192])
    for number in SIDES:
        photo(root / f"JPEGImages/{number}.jpg")
        for folder in ("SegmentationClass", "SegmentationObject"):
            write(root / f"{folder}/{number}.png", paletted(labels(number), colours))
    for name, numbers in lists.items():
        write(root / f"ImageSets/Segmentation/{name}.txt", "\n".join(numbers))
    assert read_data_set(tmp_path).classes[:2] == ["background", "aeroplane"]
    write(root / "labelmap.txt", "# label:color_rgb:parts:actions\nwood:128,0,0::\nbackground:0,0,0::\n")
    assert scenes(tmp_path) == scenes(root) == sides
    assert len(any_photos([tmp_path]).photos) == 5
