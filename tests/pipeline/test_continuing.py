"""``--from``, `compare` and `evaluate` never flatter a model, whatever has happened to the photos since."""

import shutil

import pytest
from PIL import Image

import matrec_dist as matrec
from tests.conftest import SMALL_FORESTS
from tests.helpers import Counting, class_folders, mosaic, rows, save, texture

QUICK = {"preset": "tiny", "features": "luminance", "classifier": "svm"}


def side(run, name):
    return {row["path"] for row in rows(run / "splits.csv") if row["side"] == name}


def test_old_photos_keep_their_sides_and_the_test_set_grows(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    matrec.train(data, tmp_path / "0", **QUICK)
    tested, trained = sorted(side(tmp_path / "0", "test")), side(tmp_path / "0", "train")
    exif = Image.Exif()
    exif[0x013B] = "an artist"
    Image.open(tested[0]).copy().save(tested[0], exif=exif)
    resaved = save(data / "grain/again.jpg", Image.open(tested[-1]), quality=85)
    class_folders(data, 10, first=40, classes=["reeds"])
    for number in range(1, 6):  # a photo of each class at a time
        class_folders(data, 1, first=30 + number)
        results = matrec.train(data, tmp_path / str(number), from_run=tmp_path / str(number - 1)).results
    now_tested = side(tmp_path / "5", "test")
    assert {*tested, str(resaved)} <= now_tested
    assert trained <= side(tmp_path / "5", "train")
    assert [sum(f"/{name}/" in path for path in now_tested) for name in ("bands", "blobs", "reeds")] == [3, 3, 2]
    assert None not in results["recall"]
    assert matrec.compare(tmp_path / "0", tmp_path / "5")[1]["n_test"] == 5  # the edited file is another now


def test_a_given_split_that_was_turned_off_stays_off(tmp_path):
    class_folders(tmp_path / "data/train", 4), class_folders(tmp_path / "data/test", 8, first=10)
    matrec.train(tmp_path / "data", tmp_path / "old", given_split=False, **QUICK)
    shutil.rmtree(tmp_path / "data/train/grain"), shutil.rmtree(tmp_path / "data/test/grain")
    results = matrec.train(tmp_path / "data", tmp_path / "new", from_run=tmp_path / "old").results
    assert side(tmp_path / "new", "test") < side(tmp_path / "old", "test")
    assert any("has not learned grain" in note for note in results["notes"])
    (tmp_path / "old/config.toml").write_text("")
    with pytest.raises(matrec.UsageError, match=r"config\.toml has lost"):
        matrec.train(tmp_path / "data", tmp_path / "newer", from_run=tmp_path / "old")


def test_evaluate_leaves_out_resaved_and_mirrored_training_photos(searched, tmp_path):
    for number, row in enumerate(rows(searched / "splits.csv")):
        picture = Image.open(row["path"])
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if number % 2 else picture
        save(tmp_path / f"data/{row['truth']}/{number}.jpg", picture, quality=85)
    results = matrec.evaluate(searched, tmp_path / "data", tmp_path / "out").results
    assert (results["n_seen"], results["n_test"]) == (30, 6)
    released = __file__.rpartition("pipeline")[0] + "formats/model-1/alda.matrec"
    assert "no perceptual hashes" in " ".join(
        matrec.evaluate(released, tmp_path / "data", tmp_path / "o").results["notes"]
    )


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_photos_a_class_are_learned_and_called_untested(count, tmp_path):
    run = matrec.train(class_folders(tmp_path / "data", count), tmp_path / "run", **QUICK)
    assert (run.accuracy, run.results["n_train"]) == (None, 3 * count)
    assert any("untested" in note for note in run.results["notes"])
    assert matrec.load(run).predict(texture("grain", 50))[0].label == "grain"


def test_segmenters_sweep_continue_and_compare(segmenter, mosaics, tmp_path):
    common = {"preset": "stf", "samples": 3000, "words": 8, "store": segmenter.parent / "store.zarr"}
    swept = matrec.sweep(mosaics, tmp_path / "swept", vary={"smoothing": [0, 0.5]}, forests=SMALL_FORESTS, **common)
    [best] = (point for point in swept.results["sweep"] if point["best"])
    assert best["validation_accuracy"] == max(point["validation_accuracy"] for point in swept.results["sweep"]) > 0.8
    assert "validation mean IoU" in (tmp_path / "swept/report.html").read_text()

    data = shutil.copytree(mosaics, tmp_path / "data")
    for seed in range(50, 55):
        pixels, labels = mosaic(seed)
        save(data / f"images/{seed}.png", pixels), save(data / f"labels/{seed}.png", labels)
    continued = matrec.train(data, tmp_path / "next", from_run=segmenter, progress=(seen := Counting())).results
    assert side(tmp_path / "next", "test") >= {
        path.replace(str(mosaics), str(data)) for path in side(segmenter, "test")
    }
    assert (continued["previous"]["n_test"], seen.totals["fitting dictionaries"]) == (len(side(segmenter, "test")), 0)
    first, second = matrec.compare(segmenter, tmp_path / "next")
    assert first["accuracy"] == pytest.approx(continued["previous"]["previous_accuracy"])
    assert second["low"] <= second["difference"] <= second["high"] < 0.1
