"""The reader, pages and copies, as the commands meet them."""

import io
import json
import math
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ImageFile

import matrec_dist
from matrec_dist.api import session
from matrec_dist.data import survey
from matrec_dist.data.dataset import Dataset
from matrec_dist.data.decoding import Picture
from matrec_dist.data.photos import Photo
from matrec_dist.data.reader import Reader
from matrec_dist.data.stacks import with_pages
from matrec_dist.errors import UsageError
from matrec_dist.pipeline import training
from matrec_dist.progress import Progress
from matrec_dist.retrieval import analysis
from tests.data.test_copies import resaved, scene
from tests.helpers import CLASSES, matrec, rows, save, texture

QUICK = {"features": "color", "classifier": "svm", "words": 8, "samples": 500, "workers": 1}
LEVELS = {"dim": 1000, "bright": 3900}


def exposure(level, seed):
    """One kind of grey texture, so that only its brightness tells a class."""
    grey = texture("blobs", seed, (48, 64))[..., 1].astype(float)
    return np.rint(grey / grey.max() * level).astype(np.uint16)


def write(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, **{"photometric": "minisblack"} | options)
    return path


class Notes(Progress):
    def __init__(self):
        self.said = []

    def note(self, text):
        self.said.append(text)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """A run on the last of five 12-bit bands. Its test photos are brighter than any other, and some are stacks."""
    folder = tmp_path_factory.mktemp("deep")
    for name, level in LEVELS.items():
        for seed in range(8):
            side, top = ("train", level) if seed < 6 else ("test", level * 1.2)
            bands = np.dstack([exposure(2000, 50 + seed)] * 4 + [exposure(top, seed + level)])
            pages = np.stack([bands, bands[::-1]]) if seed == 7 else bands
            write(folder / f"data/{side}/{name}/{seed}.tif", pages, planarconfig="contig")
    return folder, matrec_dist.train(folder / "data", folder / "run", bands=5, **QUICK)


def test_the_range_comes_from_the_training_photos_and_stays_with_the_model(deep):
    folder, run = deep
    model = matrec_dist.load(folder / "run")
    assert model.model.reader == Reader(bands=(5,), range=(0, 4095))
    assert (run.results["n_test"], run.accuracy) == (6, 1)
    assert any("4095 as white" in note for note in run.results["notes"])
    predicted = model.predict(folder / "data/test/dim", progress=(notes := Notes()))
    assert [(p.page, p.label) for p in predicted] == [(None, "dim"), (1, "dim"), (2, "dim")]
    assert not [note for note in notes.said if "range" in note]
    tested = [row for row in rows(folder / "run/predictions.csv") if "/dim/" in row["path"]]
    assert [row["page"] for row in tested] == ["", "1", "2"]
    assert [p.confidence for p in predicted] == pytest.approx([float(row["confidence"]) for row in tested], abs=1e-4)
    stretch = ("--set", "range=0,1200", "--workers", 1)
    matrec("predict", folder / "run", folder / "data/test/dim", *stretch, "-o", folder / "out.csv")
    stretched = [(row["page"], row["label"]) for row in rows(folder / "out.csv")]
    assert stretched == [("", "bright"), ("1", "bright"), ("2", "bright")]


def test_from_keeps_the_reader_and_another_range_is_not_served_stored_vectors(deep, tmp_path):
    folder, run = deep
    data = shutil.copytree(folder / "data", tmp_path / "data")
    for seed in range(6):
        write(data / f"train/bright/new{seed}.tif", np.dstack([exposure(7000, 90 + seed)] * 5), planarconfig="contig")
    matrec_dist.train(data, tmp_path / "more", from_run=folder / "run", workers=1)
    assert matrec_dist.load(tmp_path / "more").model.reader == Reader(bands=(5,), range=(0, 4095))
    # Every photo is white under this range.
    white = matrec_dist.train(folder / "data", folder / "white", bands=5, range="-2,-1", **QUICK)
    assert (white.accuracy, run.accuracy) == (0.5, 1)


def test_an_example_and_its_region_are_read_by_the_models_bands_and_range(deep):
    model = matrec_dist.load(deep[0] / "run").model
    photo = Photo(str(deep[0] / "data/test/dim/6.tif"), "")
    whole, region = (analysis.example(model, photo, region).probabilities for region in (None, (0, 0, 1, 1)))
    assert region == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("bad", [{"range": "5"}, {"range": "9,1"}, {"bands": "0"}, {"bands": "1,2,3,4"}])
def test_impossible_settings_are_refused(bad, deep):
    with pytest.raises(UsageError, match=next(iter(bad))):
        matrec_dist.load(deep[0] / "run", **bad)


def test_bytes_and_open_files_are_photos_and_a_guessed_range_is_said_once(searched, photos):
    path = next(photos.glob("*/*.*"))
    model = matrec_dist.load(searched)
    [expected] = model.predict(path)
    with open(path, "rb") as file:
        given = model.predict([path.read_bytes(), file]) + model.predict(io.BytesIO(path.read_bytes()))
    assert [p.probabilities for p in given] == [pytest.approx(expected.probabilities, abs=1e-5)] * 3
    assert [p.unreadable for p in model.predict(b"no photo")] == [True]
    model.predict([exposure(900, 0), exposure(900, 1)], progress=(notes := Notes()))
    assert sum("range=" in note for note in notes.said) == 1


def test_a_photo_saved_over_after_the_scan_is_never_stored_as_the_old_one(tmp_path, monkeypatch):
    for name in CLASSES:
        for seed in range(5):
            save(tmp_path / f"data/{name}/{seed}.png", texture(name, seed, (48, 64)))
    victims = sorted((tmp_path / "data" / CLASSES[0]).iterdir())
    originals = [path.read_bytes() for path in victims]
    read_examples = training.read_examples

    def after_the_scan(*arguments):
        monkeypatch.setattr(training, "read_examples", read_examples)
        for seed, path in enumerate(victims):
            save(path, texture(CLASSES[1], 20 + seed, (48, 64)))
        return read_examples(*arguments)

    monkeypatch.setattr(training, "read_examples", after_the_scan)
    raced = matrec_dist.train(tmp_path / "data", tmp_path / "a/raced", **QUICK)
    assert raced.results["skipped"] == []
    for path, content in zip(victims, originals, strict=True):
        path.write_bytes(content)
    for folder in "ab":
        matrec_dist.train(tmp_path / "data", tmp_path / folder / "run", **QUICK)
    assert rows(tmp_path / "a/run/predictions.csv") == rows(tmp_path / "b/run/predictions.csv")


def test_check_finds_leaks_when_each_class_is_one_scene(tmp_path):
    for seed, name in enumerate("ab"):
        for number in range(4):
            save(tmp_path / f"scenes/train/{name}/{number}.jpg", scene(seed), quality=95 - number)
        save(tmp_path / f"scenes/test/{name}/0.png", resaved(scene(seed)))
    checked = matrec("check", tmp_path / "scenes", "--strict", "--format", "json", status=1)
    assert len(json.loads(checked.stdout)["leaks"]) == 2


def test_the_pages_of_a_stack_stay_on_one_side(tmp_path):
    for number in range(2):
        write(tmp_path / f"{number}.tif", np.stack([np.asarray(scene(5 * number + page)) for page in range(5)]))
    photos = with_pages([Photo(str(path), path.name) for path in sorted(tmp_path.iterdir())])
    dataset = Dataset(photos, np.concatenate([survey.survey(photo) for photo in photos]))
    assert dataset.groups.tolist() == [0] * 5 + [1] * 5
    assert len(set(dataset.keys)) == 10


def test_a_list_that_picks_other_pages_is_not_a_finished_run(tmp_path):
    for name, level in LEVELS.items():
        write(tmp_path / f"{name}.tif", np.stack([exposure(level, level + seed) for seed in range(2)]))

    def train(page):
        (tmp_path / "list.csv").write_text("path,page,label\n" + "".join(f"{n}.tif,{page},{n}\n" for n in LEVELS))
        matrec_dist.train(tmp_path / "list.csv", tmp_path / "run", **QUICK)

    train(1)
    with pytest.raises(UsageError, match="a model of other photos"):
        train(2)


def test_index_decodes_a_photo_once_and_still_names_a_damaged_one(searched, tmp_path, monkeypatch):
    paths = [save(tmp_path / f"data/{seed}.jpg", texture("blobs", seed, (120, 160))) for seed in range(3)]
    paths[0].write_bytes(paths[0].read_bytes()[:1500])
    sizes, whole = [], Picture.whole
    monkeypatch.setattr(Picture, "whole", lambda picture, size: sizes.append(size) or whole(picture, size))
    made = matrec_dist.index(tmp_path / "data", tmp_path / "index", model=searched, tiles=1)
    assert (made["n_photos"], sizes) == (2, [512] * 3)
    assert "truncated" in made["skipped"][0]["reason"]


@pytest.fixture
def decodes(monkeypatch):
    """The height of each picture that Pillow has decoded in this process."""
    heights, load = [], ImageFile.ImageFile.load

    def counting(image):
        if image.tile:
            heights.append(image.height)
        return load(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load", counting)
    monkeypatch.setattr(session, "PATIENCE", math.inf)
    return heights


def phone_photo(names):
    """Twelve megapixels: bands of these textures, each at its training scale in a ninth of the photo."""
    bands = np.vstack([texture(name, 77, (1152 // len(names), 1536)) for name in names])
    return cv2.resize(bands, (4000, 3000), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(("suffix", "height"), [("jpg", 750), ("png", 3000)])
def test_index_and_evaluate_decode_a_large_photo_once_and_answer_as_predict_does(
    suffix, height, searched, tmp_path, decodes
):
    data = tmp_path / "data"
    save(data / f"blobs/0.{suffix}", phone_photo(["blobs", "blobs", "bands"]), compress_level=0)
    [expected] = matrec_dist.load(searched).predict(data)
    matrec_dist.evaluate(searched, data, tmp_path / "out")
    matrec_dist.index(data, tmp_path / "index", model=searched)
    assert decodes == [height] * 3
    assert "data:image/jpeg" in (tmp_path / "out/report.html").read_text()
    [tested], [indexed] = rows(tmp_path / "out/predictions.csv"), matrec_dist.find(tmp_path / "index")
    for row in (tested, indexed):
        assert {name: float(row[f"p_{name}"]) for name in CLASSES} == pytest.approx(expected.probabilities, abs=1e-5)
    assert (indexed["share_blobs"], indexed["share_bands"]) == pytest.approx((2 / 3, 1 / 3), abs=0.01)


def test_a_jpeg_is_decoded_again_rather_than_leave_its_tiles_without_detail(searched, tmp_path, decodes):
    path = save(tmp_path / "data/0.jpg", np.kron(texture("blobs", 1), np.ones((32, 32, 1), np.uint8)))
    matrec_dist.index(path, tmp_path / "index", model=searched)
    assert decodes == [384, 1536]
