from contextlib import closing
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import matrec_dist
from matrec_dist.api import resuming
from matrec_dist.data.places import PixelSize
from matrec_dist.maps import writing
from matrec_dist.maps.objects import parse_pixel_size
from matrec_dist.report import pictures
from tests.helpers import CLASSES, Counting, matrec, mosaic, rows, save, texture, write_video


def described(model, **changes):
    return replace(model.model, description=model.model.description.model_copy(update=changes))


def test_two_days_in_one_folder_lose_nothing(model, tmp_path):
    monday = save(tmp_path / "mon/IMG_1.png", texture("grain", 1))
    clash, tuesday = (save(tmp_path / f"tue/IMG_{n}.png", texture("bands", n)) for n in (1, 2))
    out = tmp_path / "out"
    model.predict(monday, output=out, probabilities=True)
    before = {path: path.read_bytes() for path in out.rglob("*.*") if path.is_file()}
    with pytest.raises(matrec_dist.UsageError, match="was made from"):
        model.predict(clash, output=out)
    assert {path: path.read_bytes() for path in before} == before

    mondays = rows(out / "objects.csv")
    for _ in range(2):
        model.predict(tuesday, output=out)
    assert [row["path"] for row in rows(out / "shares.csv")] == [str(monday), str(tuesday)]
    assert [row for row in rows(out / "objects.csv") if row["path"] == str(monday)] == mondays
    assert sum(float(row["area"]) for row in rows(out / "objects.csv")) == 2 * 96 * 128
    assert (out / "probabilities/IMG_1.npy").exists()
    model.predict(monday, output=out)
    assert not (out / "probabilities/IMG_1.npy").exists()

    other = replace(model, model=described(model, classes=["a", "b", "c"]))
    with pytest.raises(matrec_dist.UsageError, match="other classes"):
        other.predict(monday, output=out)
    (out / "objects.csv").write_text((out / "objects.csv").read_text().replace(",", ";"))
    with pytest.raises(matrec_dist.UsageError, match="no longer has the columns"):
        model.predict(monday, output=out)


def test_objects_are_in_the_files_units_or_those_given(pixel_run, model, tmp_path):
    pixels, truth = mosaic(40)
    stack = tmp_path / "in/=stack.tif"
    save(tmp_path / "in/plain.png", pixels)
    tifffile.imwrite(
        stack, np.stack([pixels] * 2), imagej=True, resolution=(4, 4), metadata={"unit": "nm", "axes": "TYXS"}
    )
    matrec("predict", pixel_run, "=stack.tif", "plain.png", "-o", "../out", cwd=tmp_path / "in")
    table = rows(tmp_path / "out/objects.csv")
    assert list(table[0]) == ["path", "class", "x", "y", "area", "diameter", "length", "width", "unit", "page"]
    kinds = {(row["path"], row["page"], row["unit"]) for row in table}
    assert kinds == {("'=stack.tif", "1", "nm"), ("'=stack.tif", "2", "nm"), ("plain.png", "", "px")}
    assert sum(float(row["area"]) for row in table if row["page"] == "2") == truth.size / 16
    assert (tmp_path / "out/labels/=stack.tif/000002.png").exists()

    [result] = model.predict(pixels, pixel_size="0.5 µm")
    left = max((region for region in result.objects if region.label == CLASSES[truth[0, 0]]), key=lambda r: r.area)
    width = np.count_nonzero(truth[0] == truth[0, 0])
    assert left[1:4] == pytest.approx((width / 4, 24, width * 96 / 4), rel=0.1)
    assert left.unit == "um"


def test_pixel_sizes_are_read_as_people_type_them():
    for text in ("0.2um", " .2 μm", "2e-1 microns", "0.2um/px"):
        assert parse_pixel_size(text) == PixelSize(0.2, 0.2, "um")
    for text in ("0.2", "0um", "-1um", "1,000nm", "3 parsecs", "1e999m", ""):
        with pytest.raises(matrec_dist.UsageError, match=r"such as 0\.2um"):
            parse_pixel_size(text)


def test_a_very_long_picture_stops_nothing(model, segmenter, tmp_path):
    save(tmp_path / "in/a.png", np.tile(texture("grain", 1, (20, 660)), (1, 100, 1)))
    save(tmp_path / "in/b.png", texture("blobs", 2))
    for number, loaded in enumerate((model, matrec_dist.load(segmenter))):
        results = loaded.predict(tmp_path / "in", output=tmp_path / f"out{number}", scale="fit")
        assert [result.problem for result in results] == [None, None]
        assert Image.open(tmp_path / f"out{number}/labels/a.png").size == (66000, 20)
        assert Image.open(tmp_path / f"out{number}/overlays/a.jpg").width == 33000


def test_a_video_gets_rows_and_an_overlay_video(model, tmp_path):
    video = write_video(tmp_path / "walk.mp4", [texture(name, 60) for name in CLASSES for _ in range(10)])
    results = model.predict(video, output=tmp_path / "out", every=0.5)
    assert [max(result.shares, key=result.shares.get) for result in results[::2]] == list(CLASSES)
    times = [result.time for result in results]
    assert times == [float(row["time"]) for row in rows(tmp_path / "out/shares.csv")] == [0, 0.5, 1, 1.5, 2, 2.5]
    assert {float(row["time"]) for row in rows(tmp_path / "out/objects.csv")} == set(times)
    overlay = cv2.VideoCapture(str(tmp_path / "out/overlays/walk.mp4"))
    assert (overlay.get(cv2.CAP_PROP_FRAME_COUNT), overlay.get(cv2.CAP_PROP_FPS)) == (6, 2)
    assert overlay.read()[1].shape[0] > 96


@pytest.mark.parametrize(
    ("change", "labelled"), [("nothing", 4), ("photo", 8), ("lost file", 5), ("option", 10), ("other command", 10)]
)
def test_a_stopped_command_labels_only_what_is_left(change, labelled, model, tmp_path, monkeypatch):
    """It stops in the middle of a video. One file never opens, and is tried again."""
    monkeypatch.setattr(resuming, "SAVE_EVERY", (0, 0))
    monkeypatch.setattr(writing, "FEW_BYTES", 300)  # so that some rows lie in working files
    data, out = tmp_path / "data", tmp_path / "out"
    for seed in range(4):
        save(data / f"{seed}.png", mosaic(seed)[0])
    (data / "4.png").write_bytes(b"no photo")
    write_video(data / "walk.mp4", [mosaic(seed)[0] for seed in range(5)])
    options = {"every": 0, "probabilities": True}

    def stop_after(count, **other):
        with closing(model.stream(data, output=out, **options, **other)) as results:
            list(islice(results, count))

    stop_after(7)
    if change == "photo":
        save(data / "2.png", mosaic(9)[0])
    if change == "lost file":
        (out / "probabilities/1.npy").unlink()
    if change == "option":
        options["min_confidence"] = 0.9
    if change == "other command":  # which writes over a photo's files, and saves nothing of its own
        monkeypatch.setattr(resuming, "SAVE_EVERY", (99, 99))
        stop_after(1, min_confidence=0.9)
    resumed = model.predict(data, output=out, progress=(seen := Counting()), **options)
    assert seen.totals["labelling"] == labelled
    assert resumed == model.predict(data, output=tmp_path / "whole", **options)
    assert contents(out) == contents(tmp_path / "whole")


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_cameras_frames_are_answered_as_they_come(model):
    taken = []

    def camera():
        while True:
            taken.append(CLASSES[len(taken) % 3])
            yield texture(taken[-1], len(taken))

    for count, result in zip(range(1, 4), model.stream(camera()), strict=False):
        assert (len(taken), max(result.shares, key=result.shares.get)) == (count, taken[-1])


def test_an_overlay_leaves_the_background_clear_and_its_legend_covers_nothing(model):
    named = described(model, classes=["Background", "γ′ 析出物", "तरेड"])
    rgb, labels = texture("grain", 0), np.zeros((96, 128), np.uint8)
    labels[:40], labels[50, 50], labels[90:] = 1, 2, 255
    entries = pictures.legend_entries(named, [0.6, 0.4, 1e-6])
    assert [entry.text for entry in entries] == ["Background 60.0%", "γ′ 析出物 40.0%", "तरेड <0.1%"]
    overlay = pictures.with_legend(pictures.tinted(named, rgb, labels), entries)
    assert np.array_equal((overlay[:96, :128] != rgb).any(axis=2), (labels == 1) | (labels == 2))


@pytest.mark.parametrize("pair", ["αβ", "жю", "砖墙", "벽돌", "טב", "طب", "ईट", "อฐ"])
def test_a_legend_has_the_letters_of_any_script(pair):
    """A font without them would draw the same box for both."""
    first, second = (pictures.with_legend(texture("grain", 0), [pictures.Entry(letter, None)]) for letter in pair)
    assert not np.array_equal(first, second)


def test_a_picture_of_unclear_scale_stops_the_command(model, tmp_path):
    path = save(tmp_path / "in/flat.png", np.full((400, 600, 3), 90, np.uint8))
    with pytest.raises(matrec_dist.UsageError, match=r"flat\.png: .*--scale native"):
        model.predict(path, output=tmp_path / "out")
