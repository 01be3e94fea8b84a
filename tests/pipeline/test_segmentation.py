import json

import numpy as np
import pytest
from PIL import Image

import matrec_dist
from tests.conftest import SMALL_FORESTS
from tests.helpers import CLASSES, Counting, matrec, mosaic, rows, save, texture


def pixel_accuracy(run):
    pixels, truth = mosaic(500, (120, 200))
    return (matrec_dist.load(run).predict(pixels)[0].labels == truth).mean()


def test_forests_label_pixels_resume_and_evaluate(segmenter, mosaics, tmp_path):
    results = json.loads((segmenter / "results.json").read_text())
    assert (
        min(results["accuracy"], results["mean_class_accuracy"], results["mean_iou"], pixel_accuracy(segmenter)) > 0.9
    )
    assert "Semantic textons" in (segmenter / "report.html").read_text()
    options = {"config": segmenter / "config.toml", "store": segmenter.parent / "store.zarr"}
    matrec_dist.train(mosaics, tmp_path / "again", progress=(seen := Counting()), **options)
    assert not seen.totals
    assert matrec_dist.evaluate(segmenter, mosaics, tmp_path / "out").accuracy == pytest.approx(
        results["accuracy"], abs=1e-3
    )


def test_one_worker_grows_the_same_forests(segmenter, mosaics, tmp_path):
    matrec_dist.train(mosaics, tmp_path / "run", config=segmenter / "config.toml", workers=1)
    assert (tmp_path / "run/model.matrec").read_bytes() == (segmenter / "model.matrec").read_bytes()


@pytest.mark.parametrize("supervision", ["weak", "none"])
def test_weak_and_unsupervised_forests(supervision, mosaics, tmp_path):
    matrec_dist.train(
        mosaics, tmp_path / "run", preset="stf", forests=SMALL_FORESTS, supervision=supervision, prior=False
    )
    assert pixel_accuracy(tmp_path / "run") > 0.8


def test_class_folders_train_a_segmenter_of_mixed_photos(photos, tmp_path):
    matrec_dist.train(photos, tmp_path / "run", preset="stf", forests=SMALL_FORESTS)
    assert pixel_accuracy(tmp_path / "run") > 0.8


def test_sparse_scribbles_train_a_segmenter(tmp_path):
    for seed in range(8):
        pixels, labels = mosaic(seed)
        labels[np.arange(len(labels)) % 30 != 10] = 255
        save(tmp_path / f"data/images/{seed}.png", pixels), save(tmp_path / f"data/labels/{seed}.png", labels)
    (tmp_path / "data/classes.txt").write_text("\n".join(CLASSES))
    matrec_dist.train(tmp_path / "data", tmp_path / "run", preset="stf", forests=SMALL_FORESTS, words=4)
    assert pixel_accuracy(tmp_path / "run") > 0.85


def test_any_dense_feature_can_stand_in_for_tokens(mosaics, tmp_path):
    matrec_dist.train(mosaics, tmp_path / "run", features="color", classifier="tokens", c=1)
    assert pixel_accuracy(tmp_path / "run") > 0.9


def test_predict_writes_upright_full_size_pictures_that_do_not_collide(segmenter, tmp_path):
    pixels, truth = mosaic(600, (300, 400))
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "in/a/x.png", np.rot90(pixels), exif=exif)
    save(tmp_path / "in/b/x.png", texture("grain", 5)), save(tmp_path / "in/b/x.jpg", texture("bands", 5, (3, 2)))
    matrec("predict", segmenter, tmp_path / "in", "-o", tmp_path / "in-labelled", "--probabilities", "--scale=native")
    table = rows(tmp_path / "in-labelled/shares.csv")
    assert [row["labels_file"] for row in table] == ["labels/a/x.png", "labels/b/x.jpg.png", "labels/b/x.png.png"]
    with (
        Image.open(tmp_path / "in-labelled/labels/a/x.png") as labels,
        Image.open(tmp_path / "in-labelled/overlays/a/x.jpg") as overlay,
    ):
        assert (labels.mode, labels.size, overlay.width) == ("P", (400, 300), 400)
        assert (np.asarray(labels) == truth).mean() > 0.9
    assert [float(table[0][name]) for name in CLASSES] == pytest.approx(
        np.bincount(truth.ravel(), minlength=3) / truth.size, abs=0.07
    )
    assert np.load(tmp_path / "in-labelled/probabilities/a/x.npy").sum(axis=2) == pytest.approx(1, abs=0.01)
