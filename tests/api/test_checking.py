import shutil

import cv2
from PIL import Image

import matrec_dist
from tests.helpers import class_folders, save, texture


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
