import unicodedata

import pytest

from matrec_dist.data.layouts import any_photos, read_data_set, task_of
from matrec_dist.data.walk import MAX_DEPTH
from matrec_dist.errors import UsageError
from tests.data.layouts.scenes import labels, photo, write


def tree(root, *names):
    for name in names:
        photo(root / name, format="PNG")
    return root


def listed(root, **options):
    listing = read_data_set(root, **options)
    assert listing.task == task_of(root) == "label"
    return sorted((p.label, p.split, p.mask and p.mask.removeprefix(f"{root}/"), p.group) for p in listing.photos)


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("image/{}/1.jpg", "mask/{}/1.png", ""),
        ("Images/{}/1.JPG", "Masks/{}/1_mask.png", ""),
        ("Train/images/{}/1.jpg", "Train/masks/{}/1.jpg.png", "train"),
        ("images/valid/{}/1.jpg", "masks/valid/{}/1.bmp", "val"),
        ("train_images/{}/1.jpg", "train_masks/{}/1.png", "train"),
        ("{}/images/1.jpg", "{}/masks/1.png", ""),
        ("{}/1.jpg", "{}/1_mask.png", ""),
        ("{}/1.jpg", "masks/{}/1.png", ""),
        ("{}/train/1.jpg", "{}/train/masks/1.png", "train"),
    ],
)
def test_masks_under_class_folders_are_regions_of_interest(image, mask, split, tmp_path):
    for name in ("NA", "07"):
        tree(tmp_path, image.format(name)), write(tmp_path / mask.format(name), labels(0) * 255)
    expected = [(name, split, mask.format(name), "") for name in ("07", "NA")]
    assert listed(tmp_path) == expected
    write(tmp_path / "classes.txt", "NA\n07\n")
    assert listed(tmp_path) == expected


@pytest.mark.parametrize(
    ("train", "test"),
    [("Training Set", "Test Set"), ("seg_train/seg_train", "seg_test/seg_test"), ("train2017", "test")],
)
def test_split_folders_by_any_usual_name(train, test, tmp_path):
    tree(tmp_path, *(f"{side}/{name}/1.png" for side in (train, test) for name in "ab"))
    assert [row[:2] for row in listed(tmp_path)] == [(name, side) for name in "ab" for side in ("test", "train")]


@pytest.mark.parametrize(
    "classes",
    [
        ("mask", "no_mask"),
        ("face", "mask"),
        ("label", "paper", "target"),
        ("car", "train"),
        ("annealed", "raw"),
        ("labelled", "unlabelled"),
    ],
)
def test_a_class_may_have_any_name(classes, tmp_path):
    tree(tmp_path, *(f"{name}/{number}.png" for name in classes for number in ("1", "1_label")))
    assert sorted({label for label, *_ in listed(tmp_path)}) == list(classes)


@pytest.mark.parametrize("names", [("1.png",), ("images/1.png",), ("train/1.png", "valid/1.png", "test/1.png")])
def test_photos_without_labels_are_for_checking_only(names, tmp_path):
    listing = read_data_set(tree(tmp_path, *names), unlabelled=True)
    assert (listing.task, listing.classes, len(listing.photos)) == (None, [], len(names))
    with pytest.raises(UsageError, match="not in a class folder"):
        read_data_set(tmp_path)


def test_clutter_is_never_a_photo_or_a_class(tmp_path):
    tree(tmp_path, "a/1.png", "a/no suffix", "b/1.png", "b/._1.png", "__MACOSX/a/1.png", "a/.ipynb_checkpoints/1.png")
    tree(tmp_path, "out/labels/1.png", "out/overlays/1.jpg")
    for name in ("out/.matrec-output", "out/classes.csv", ".DS_Store", "a/Thumbs.db", "b/plot.py", "b/1.txt", "x.json"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "b/up").symlink_to(tmp_path.parent)
    assert [label for label, *_ in listed(tmp_path)] == ["a", "a", "b"]
    assert not read_data_set(tmp_path).skipped


@pytest.mark.parametrize("ours", ["model.matrec", ".matrec-output"])
def test_photos_beside_our_own_files_do_not_vanish(ours, tmp_path):
    write(tree(tmp_path, "a/1.png", "b/1.png") / "b" / ours, "")
    assert read_data_set(tmp_path).classes == ["a", "b"]
    assert len(any_photos([tmp_path]).photos) == 2


def test_a_class_is_listed_though_none_of_it_can_be_used(tmp_path):
    write(tree(tmp_path, "a/1.png") / "b/1.jxl", "not decoded here")
    assert [label for label, *_ in listed(tmp_path)] == ["a", "b"]
    tree(tmp_path / "masked", "image/a/1.png", "image/b/1.png", "image/c/1.png", "mask/a/1.png", "mask/b/1.png")
    listing = read_data_set(tmp_path / "masked")
    assert listing.classes == ["a", "b", "c"]
    assert listing.skipped == [(f"{tmp_path}/masked/image/c/1.png", "has no mask, though other photos have")]


def test_both_unicode_forms_are_one_class(tmp_path):
    tree(tmp_path, "train/béton/1.png", unicodedata.normalize("NFD", "test/béton/é.png"), "train/木/1.png")
    assert read_data_set(tmp_path).classes == ["béton", "木"]


def test_groups_come_from_subfolders_or_a_pattern(tmp_path):
    tree(tmp_path, "a/s1/1.png", "a/s2/1.png", "b/s1/1.png", "b/s2/x/1.png")
    assert [group for *_, group in listed(tmp_path)] == ["a/s1", "a/s2", "b/s1", "b/s2"]
    assert [group for *_, group in listed(tmp_path, group_by=r"s\d")] == ["s1", "s2", "s1", "s2"]
    assert {group for *_, group in listed(tmp_path, group_by="none")} == {""}
    with pytest.raises(UsageError, match="matches nothing"):
        listed(tmp_path, group_by="/s1/")


def test_a_class_that_is_just_begun_leaves_the_others_their_groups(tmp_path):
    tree(tmp_path, "a/s1/1.png", "a/s2/1.png", "b/1.png", "c/1.png")
    assert [group for *_, group in listed(tmp_path)] == ["a/s1", "a/s2", "", ""]
    tree(tmp_path, "b/2.png", "b/3.png")  # now as many classes go without subfolders as with them
    assert {group for *_, group in listed(tmp_path)} == {""}
    tree(tmp_path, "d/s1/1.png", "d/s2/1.png")
    assert {group for *_, group in listed(tmp_path)} == {"", "a/s1", "a/s2", "d/s1", "d/s2"}


def test_a_folders_name_may_join_several_labels(tmp_path):
    listing = read_data_set(tree(tmp_path, "brick/1.png", "stucco; brick/1.png"))
    assert (listing.task, task_of(tmp_path), listing.classes) == ("labels", "labels", ["brick", "stucco"])
    assert [photo.label for photo in listing.photos] == ["brick", "brick;stucco"]


def test_roboflows_augmentations_of_one_photo_are_a_group(tmp_path):
    tree(tmp_path, "train/a/1_jpg.rf.0a.jpg", "test/a/1_jpg.rf.0b.jpg", "train/b/2_jpg.rf.0c.jpg", "train/b/3.jpg")
    assert [group for *_, group in listed(tmp_path)] == ["1_jpg.rf.", "1_jpg.rf.", "", "2_jpg.rf."]


def test_folders_nest_only_so_deep(tmp_path):
    assert len(any_photos([tree(tmp_path, "a/" * MAX_DEPTH + "1.png")]).photos) == 1
    with pytest.raises(UsageError, match=f"more than {MAX_DEPTH} folders deep"):
        any_photos([tree(tmp_path, "a/" * MAX_DEPTH + "a/1.png")])


def test_masks_of_several_values_label_pixels_once_there_is_a_legend(tmp_path):
    for value, tile in enumerate(("north", "south"), 1):
        photo(tmp_path / tile / "images/1.png"), write(tmp_path / tile / "masks/1.png", labels(0) * value)
    assert "add a classes.csv" in read_data_set(tmp_path).notes[0]
    write(tmp_path / "classes.txt", "ground\nnorth\nsouth\n")
    assert (read_data_set(tmp_path).task, read_data_set(tmp_path, pixels=False).task) == ("pixels", "label")


def test_one_marked_up_copy_does_not_change_the_task(tmp_path):
    tree(tmp_path, *(f"{name}/{number}.png" for name in "ab" for number in range(3)))
    write(tmp_path / "a/1_annotated.png", labels(0))
    assert len(listed(tmp_path)) == 7
