import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import matrec_dist
from matrec_dist.data import splits
from matrec_dist.data.layouts import any_photos, labelled_photos
from matrec_dist.data.tables import csv_bytes, read_csv
from matrec_dist.errors import UsageError
from tests.helpers import class_folders, save, texture


def tree(root, *names):
    for name in names:
        save(root / name, texture("grain", 0, (8, 8)), format="PNG")
    return root


def listed(root, **options):
    found = labelled_photos(root, **options).photos
    return sorted((p.label, p.split, p.mask and p.mask.removeprefix(f"{root}/"), p.group) for p in found)


@pytest.mark.parametrize(
    ("photo", "mask", "split"),
    [
        ("image/{}/1.jpg", "mask/{}/1.png", ""),
        ("Images/{}/1.JPG", "Masks/{}/1_mask.png", ""),
        ("Train/images/{}/1.jpg", "Train/masks/{}/1.jpg.png", "train"),
        ("images/valid/{}/1.jpg", "masks/valid/{}/1.bmp", "val"),
        ("{}/images/1.jpg", "{}/masks/1.png", ""),
        ("{}/1.jpg", "{}/1_mask.png", ""),
        ("{}/train/1.jpg", "{}/train/masks/1.png", "train"),
    ],
)
def test_layouts_as_people_spell_them(photo, mask, split, tmp_path):
    tree(tmp_path, *(pattern.format(name) for name in ("NA", "07") for pattern in (photo, mask)))
    assert listed(tmp_path) == [(name, split, mask.format(name), "") for name in ("07", "NA")]


def test_clutter_is_never_a_photo_or_a_class(tmp_path):
    tree(tmp_path, "a/1.png", "a/no suffix", "b/1.png", "b/._1.png", "__MACOSX/a/1.png", "a/.ipynb_checkpoints/1.png")
    tree(tmp_path, "out/labels/1.png")
    for name in ("out/.matrec-output", ".DS_Store", "a/Thumbs.db", "b/plot.py", "b/1.txt"):
        (tmp_path / name).write_text("clutter")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "b/up").symlink_to(tmp_path.parent)
    assert [label for label, *_ in listed(tmp_path)] == ["a", "a", "b"]
    assert not labelled_photos(tmp_path).skipped


def test_a_class_called_mask_is_a_class(tmp_path):
    assert [label for label, *_ in listed(tree(tmp_path, "mask/1.png", "no_mask/1.png"))] == ["mask", "no_mask"]


def test_both_unicode_forms_are_one_class(tmp_path):
    tree(tmp_path, "train/béton/1.png", unicodedata.normalize("NFD", "test/béton/é.png"), "train/木/1.png")
    assert {label for label, *_ in listed(tmp_path)} == {"béton", "木"}
    (tmp_path / "list.csv").write_text("path,label\ntest/béton/é.png,x\n", encoding="utf-8")
    assert labelled_photos(tmp_path / "list.csv").photos[0].read(8).shape == (8, 8)


def test_a_missing_mask_among_present_ones_is_named(tmp_path):
    listing = any_photos([tree(tmp_path, "image/a/1.png", "image/a/2.png", "mask/a/1.png")])
    assert [(path[-7:], "no mask" in why) for path, why in listing.skipped] == [("a/2.png", True)]
    assert len(listing.photos) == 1


def test_groups_come_from_subfolders_or_a_pattern(tmp_path):
    tree(tmp_path, "a/s1/1.png", "a/s2/1.png", "b/s1/1.png", "b/s2/x/1.png")
    assert [group for *_, group in listed(tmp_path)] == ["a/s1", "a/s2", "b/s1", "b/s2"]
    assert [group for *_, group in listed(tmp_path, group_by=r"s\d")] == ["s1", "s2", "s1", "s2"]
    assert {group for *_, group in listed(tmp_path, group_by="none")} == {""}
    with pytest.raises(UsageError, match="matches nothing"):
        listed(tmp_path, group_by="/s1/")


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.png,NA\nb/1.png,007\n",
        "\ufeffPath;LABEL\r\na\\1.png;NA\r\n;\r\n\r\nb\\1.png; 007 \r\n",
        "My photos, 2026\n\nnote\tlabel\tpath\nx\tNA\t./a/1.png\n\t007\tb/1.png",
    ],
)
def test_lists_as_spreadsheets_save_them(text, tmp_path):
    (tree(tmp_path, "a/1.png", "b/1.png") / "list.csv").write_bytes(text.encode())
    found = labelled_photos(tmp_path / "list.csv").photos
    assert [(p.url, p.label) for p in found] == [(f"{tmp_path}/a/1.png", "NA"), (f"{tmp_path}/b/1.png", "007")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"path,label\na.png,b\xe9ton\n", "UTF-8"),
        (b"a.png,wood\n", "header row"),
        (b"path,label\na,b.png,wood\n", "more cells"),
        (b"path,label,split\na.png,wood,later\n", "train, val or test"),
        (b"path,label,split\na.png,wood,test\nb.png,wood,\n", "some photos a split"),
    ],
)
def test_an_ambiguous_list_names_the_cause(data, cause, tmp_path):
    (tmp_path / "list.csv").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        labelled_photos(tmp_path / "list.csv")


@given(text=st.text("=+-@'\",;a1 \n", min_size=1).filter(lambda text: text == text.strip()))
def test_our_tables_run_nothing_and_read_back_unchanged(text, tmp_path_factory):
    path, data = tmp_path_factory.mktemp("table") / "t.csv", csv_bytes(["path"], [[text]])
    path.write_bytes(data)
    assert data.split(b"\n", 1)[1].lstrip(b'"')[:1] not in b"=+-@"
    assert [row["path"] for _, row in read_csv(str(path), ["path"])] == [text]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=2, max_size=80), st.floats(0.05, 0.95))
def test_splits_never_leak(items, fraction):
    labels, groups = np.array(items).T
    held = splits.hold_out(labels, groups, fraction, [0])
    folds = splits.folds(labels, groups, 3, [0])
    for train, test in (held, *folds):
        assert not set(groups[train]) & set(groups[test])
        assert sorted([*train, *test]) == list(range(len(items)))
    assert set(labels[held.train]) == set(labels)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(items)))


def test_splits_are_stratified():
    labels = np.repeat([0, 1, 2], [100, 10, 3])
    assert np.bincount(labels[splits.hold_out(labels, np.arange(113), 0.2, [0]).test]).tolist() == [20, 2, 1]


def test_check_finds_copies_bursts_conflicts_leaks_and_bad_files(tmp_path):
    train, test = class_folders(tmp_path / "train", 8), class_folders(tmp_path / "test", 3, first=50)
    save(test / "blobs/copy.jpg", cv2.resize(texture("blobs", 0), (200, 150)), quality=70)
    shutil.copy(train / "bands/1.png", train / "grain/mislabelled.png")
    (train / "grain/empty.jpg").touch()
    for second in (0, 1):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2026:03:25 10:00:0{second}"
        save(train / f"grain/burst{second}.jpg", texture("grain", 90 + second), exif=exif)
    found = matrec_dist.check(tmp_path)
    names = sorted(sorted(path.rsplit("/", 1)[1] for path in paths) for paths in found["duplicates"])
    assert names == [["0.png", "copy.jpg"], ["1.png", "mislabelled.png"], ["burst0.jpg", "burst1.jpg"]]
    assert found["leaks"] == [f"{test}/blobs/copy.jpg"]
    assert len(found["conflicts"]) == 2
    assert found["skipped"] == [{"path": f"{train}/grain/empty.jpg", "reason": "the file is empty"}]
    assert found["classes"]["blobs"] == {"train": 8, "test": 4}
