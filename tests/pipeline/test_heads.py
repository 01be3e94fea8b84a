import json

import cv2
import numpy as np
import pytest
import tifffile

import matrec_dist
from matrec_dist.data.sources import ArrayPhoto, BytesPhoto
from matrec_dist.errors import UsageError
from matrec_dist.features.image import Image
from matrec_dist.learners import segmenter as segmenting
from matrec_dist.model import windows
from matrec_dist.model.scale import UnclearScale, choose_scale
from matrec_dist.model.stages import Resolution, heads
from tests.helpers import Counting, mosaic, particles, save
from tests.networks.tiny import tiny_siglip

QUICK = {"pixels": 8000, "steps": 400}
MICRONS = {"imagej": True, "metadata": {"unit": "um"}}


def labelled_folder(root, pairs, pixels_a_micron=None):
    for number, (rgb, labels) in enumerate(pairs):
        save(root / f"labels/{number}.png", labels)
        if pixels_a_micron:
            (root / "images").mkdir(exist_ok=True)
            tifffile.imwrite(root / f"images/{number}.tif", rgb[..., 0], resolution=(pixels_a_micron,) * 2, **MICRONS)
        else:
            save(root / f"images/{number}.png", rgb)
    (root / "classes.txt").write_text("matrix\nlarge\nsmall\n")
    return root


def enlarged(rgb, factor):
    return cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def scale_of(model, rgb, *arguments):
    with ArrayPhoto(rgb).opened() as picture:
        return choose_scale(model, picture, *arguments)


@pytest.fixture(scope="module")
def micrographs(tmp_path_factory):
    return labelled_folder(tmp_path_factory.mktemp("micrographs"), map(particles, range(5)), pixels_a_micron=10)


@pytest.fixture(scope="module")
def run(micrographs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("heads") / "run"
    matrec_dist.train(micrographs, folder, preset="pixels", heads=QUICK)
    return folder


@pytest.fixture(scope="module")
def model(run):
    return matrec_dist.load(run).model


def test_small_particles_are_learned_and_the_run_resumes(run, micrographs, tmp_path):
    results = json.loads((run / "results.json").read_text())
    assert results["mean_iou"] > 0.8
    assert results["iou"][2] > 0.6
    options = {"config": run / "config.toml", "store": run.parent / "store.zarr"}
    matrec_dist.train(micrographs, tmp_path / "again", progress=(seen := Counting()), **options)
    assert not seen.totals


def test_one_worker_fits_the_same_heads(run, micrographs, tmp_path):
    matrec_dist.train(micrographs, tmp_path / "run", config=run / "config.toml", workers=1)
    assert (tmp_path / "run/model.matrec").read_bytes() == (run / "model.matrec").read_bytes()


def test_a_larger_picture_is_tiled_or_reduced_by_how_it_looks(model):
    wider, truth = particles(7, (512, 640))
    assert scale_of(model, wider)[:2] == ((512, 640), True)
    assert np.mean(model.examine([ArrayPhoto(wider)])[0].labels == truth) > 0.97
    sharper = enlarged(particles(7)[0], 4)
    assert scale_of(model, sharper).shape == (128, 160)
    assert "sharper" in scale_of(model, sharper).note
    assert scale_of(model, sharper, "native").shape == (512, 640)
    noise = np.random.default_rng(0).integers(256, size=(512, 640), dtype=np.uint8)
    with pytest.raises(UnclearScale, match="--scale native"):
        scale_of(model, noise)
    assert scale_of(model, noise, "fit").shape == (128, 160)


def test_pixel_sizes_decide_the_scale(model, tmp_path):
    assert model.stage(Resolution).metres == pytest.approx(1e-7)
    rgb, truth = particles(8, (64, 80))
    tifffile.imwrite(tmp_path / "x.tif", enlarged(rgb, 2)[..., 0], resolution=(20, 20), **MICRONS)
    [evidence] = model.examine([BytesPhoto((tmp_path / "x.tif").read_bytes())])
    assert np.mean(evidence.labels == truth) > 0.95
    with pytest.raises(UnclearScale, match="--pixel-size"):
        scale_of(model, rgb, None, 1e-3)


def test_tiles_agree_with_the_whole_and_few_probabilities_are_kept(model, monkeypatch):
    image = Image(particles(7, (400, 500))[0])
    whole = windows.label_window(model, image)
    monkeypatch.setattr(heads, "TILE", 150)
    monkeypatch.setattr(segmenting, "MOST_PROBABILITIES", 50_000)
    tiled = windows.label_window(model, image)
    assert np.mean(tiled.labels == whole.labels) > 0.999
    np.testing.assert_allclose(tiled.probabilities, whole.probabilities[::4, ::4], atol=0.02)


def test_forests_tile_more_of_the_same_surface_and_an_old_model_says_that_it_cannot(segmenter):
    forests = matrec_dist.load(segmenter).model
    pairs = [[mosaic(700 + 4 * row + column) for column in range(4)] for row in range(4)]
    rgb, truth = (np.vstack([np.hstack([pair[n] for pair in row]) for row in pairs]) for n in (0, 1))
    assert scale_of(forests, rgb, "native") == ((384, 512), True, "")
    assert np.mean(windows.label_window(forests, Image(rgb)).labels == truth) > 0.85
    forests.stages = [stage for stage in forests.stages if not isinstance(stage, Resolution)]
    old = scale_of(forests, enlarged(rgb, 2))
    assert old[:2] == ((240, 320), False)
    assert "reduced" in old.note


def test_a_lower_resolution_is_taken_when_it_is_as_good(tmp_path):
    def coarse(seed):
        labels = np.zeros((96, 800), np.uint8)
        labels[:, 200 + 40 * seed : 600] = 1
        return np.dstack([60 + 120 * labels] * 3), labels

    data = labelled_folder(tmp_path / "data", map(coarse, range(5)))
    results = matrec_dist.train(data, tmp_path / "run", preset="pixels", heads=QUICK | {"context": 0}).results
    assert any("1/2 of the photos' resolution" in note for note in results["notes"])
    assert results["mean_iou"] > 0.98
    assert scale_of(matrec_dist.load(tmp_path / "run").model, coarse(0)[0]).shape == (48, 400)


def test_strokes_on_one_photo_train_and_the_run_says_what_it_tested(tmp_path):
    rgb, truth = particles(0, (200, 240))
    strokes = np.full_like(truth, 255)
    strokes[5::16] = truth[5::16]
    data = labelled_folder(tmp_path / "data", [(rgb, strokes)])
    notes = " ".join(matrec_dist.train(data, tmp_path / "run", preset="pixels", heads=QUICK).results["notes"])
    assert "held-out parts of the photo's own labels" in notes
    assert "not tested on any other photo" in notes
    assert np.mean(matrec_dist.load(tmp_path / "run").predict(rgb)[0].labels == truth) > 0.95


def test_with_a_network_a_part_gets_the_labels_of_the_whole(micrographs, tmp_path):
    tiny_siglip(tmp_path / "network")
    options = {"network": str(tmp_path / "network"), "side": 896, "heads": QUICK | {"context": 0}}
    assert matrec_dist.train(micrographs, tmp_path / "run", preset="deep-segment", **options).accuracy > 0.9
    model = matrec_dist.load(tmp_path / "run").model
    margin, step = windows.tiling(model)
    rgb = particles(7, (100, 2 * margin + 3 * step))[0]
    part = windows.label_window(model, Image(rgb[:, step:-step]), (slice(None), slice(margin, margin + step)))
    whole = windows.label_window(model, Image(rgb))
    np.testing.assert_allclose(part.probabilities, whole.probabilities[:, step + margin :][:, :step], atol=0.02)


def test_the_heads_refuse_another_feature(micrographs, tmp_path):
    with pytest.raises(UsageError, match="classifier=tokens"):
        matrec_dist.train(micrographs, tmp_path / "run", preset="pixels", features="color")
