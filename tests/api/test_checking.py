import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import matrec_dist
from tests.data.layouts.scenes import HEIGHT, LEGEND, WIDTH, labels, photo, write
from tests.helpers import class_folders, matrec, save, texture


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


def test_shares_are_of_all_pixels_and_strict_fails_on_an_empty_class(tmp_path):
    photo(tmp_path / "images/small.png"), write(tmp_path / "labels/small.png", labels(0))
    save(tmp_path / "images/large.png", texture("blobs", 0, (3 * HEIGHT, WIDTH)))
    write(tmp_path / "labels/large.png", np.repeat([0, 7, 255], HEIGHT * WIDTH).reshape(-1, WIDTH).astype(np.uint8))
    write(tmp_path / "classes.csv", LEGEND + "glass,2\n")
    done = matrec("check", tmp_path, "--set", "background=rest", "--format", "json", "--strict", status=1)
    found, wood = json.loads(done.stdout), labels(0).mean() / 4
    assert (found["task"], found["skipped"], found["notes"]) == ("pixels", [], ["no pixel is labelled glass"])
    assert found["pixel_shares"] == pytest.approx({"stone": 0.5 - wood, "wood": wood, "glass": 0, "rest": 0.25}, 1e-4)


@pytest.mark.parametrize("labels_turn_too", [False, True])
def test_labels_that_may_ignore_a_photos_orientation_are_noted(labels_turn_too, tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    photo(tmp_path / "images/x.jpg", exif=exif)
    write(tmp_path / "labels/x.png", labels(0), exif=exif if labels_turn_too else None)
    assert ("EXIF orientation" in str(matrec_dist.check(tmp_path)["notes"])) != labels_turn_too


def test_photos_with_several_labels_or_none(tmp_path):
    for number in range(3):
        photo(tmp_path / f"{number}.png", number)
    found = matrec_dist.check(tmp_path)
    assert (found["task"], found["classes"]) == (None, {"all": {"photos": 3}})
    write(tmp_path / "labels.csv", "path,label\n0.png,a;b\n1.png,b\n2.png,;\ngone.png,c\n")
    found = matrec_dist.check(tmp_path)
    assert (found["task"], found["classes"]) == ("labels", {"a": {"photos": 1}, "b": {"photos": 2}, "c": {"photos": 0}})
