"""What saves time must change no answer."""

import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import matrec_dist
from matrec_dist import progress
from matrec_dist.api import learning
from matrec_dist.data import decoding
from matrec_dist.features.edges import strong
from matrec_dist.pipeline.copies import CopiedPhoto
from matrec_dist.settings.plan import make_plan
from matrec_dist.settings.presets import PRESETS
from matrec_dist.store import archive
from tests.helpers import CLASSES, Counting, answers, matrec, rows, save, texture

QUICK = {"features": "color,sift", "classifier": "svm", "words": 12, "samples": 2000}


def test_the_run_that_compiles_says_so_and_learns_the_same_model_as_any_other(photos, searched, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for name in ("first", "second"):
        arguments = "search", photos, "-o", tmp_path / name / "run", "--words", 24, "--set", "samples=3000"
        assert ("compiling" in matrec(*arguments, env=environment).stderr) == (name == "first")
        assert (tmp_path / name / "run/model.matrec").read_bytes() == (searched / "model.matrec").read_bytes()


def test_large_photos_are_read_from_copies_that_change_nothing(tmp_path):
    for name in CLASSES:
        for seed in range(4):
            pixels = np.kron(texture(name, seed, (220, 290)), np.ones((8, 8, 1), np.uint8))
            save(tmp_path / f"data/image/{name}/{seed}.jpg", pixels)
            save(tmp_path / f"data/mask/{name}/{seed}.png", np.indices(pixels.shape[:2])[1] >= 300 * seed)
    assert pixels[..., 0].size > decoding.LARGE
    store = tmp_path / "a/store.zarr"
    matrec_dist.train(tmp_path / "data", tmp_path / "a/run", **QUICK)
    held = [archive.read(str(path))[1] for path in store.glob("copies/*.zip")]
    assert sum(array.ndim == 3 for arrays in held for array in arrays.values()) == 12

    # The answers are those of decoding, which is what prediction does, and what a torn copy falls back on.
    tested = rows(tmp_path / "a/run/predictions.csv")
    predicted = {p.path: p.confidence for p in matrec_dist.load(tmp_path / "a/run").predict(tmp_path / "data")}
    assert [predicted[row["path"]] for row in tested] == pytest.approx([float(r["confidence"]) for r in tested], 1e-4)
    other = shutil.copytree(store, tmp_path / "b/store.zarr")
    for path in other.glob("copies/*.zip"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    for folder in "ab":
        matrec_dist.train(tmp_path / "data", tmp_path / folder / "again", **QUICK | {"words": 9})
    assert answers(tmp_path / "a/again") == answers(tmp_path / "b/again")

    record = next(store.glob("copies/*.zip"))
    member = min(archive.read(str(record))[1])
    assert CopiedPhoto("gone.jpg", "gone.jpg", record=str(record), member=member).read(512).shape == (388, 512)


def test_vectors_are_never_served_for_another_dictionary(photos, tmp_path):
    """As when a pruned dictionary is fitted again on a processor that rounds otherwise."""
    matrec_dist.train(photos, tmp_path / "first", **QUICK)
    for path in tmp_path.glob("store.zarr/dictionaries/*.zip"):
        attributes, arrays = archive.read(str(path))
        path.write_bytes(archive.pack(attributes, {"centres": arrays["centres"][::-1]}))
    matrec_dist.train(photos, tmp_path / "second", progress=(counting := Counting()), **QUICK)
    assert (counting.totals["fitting dictionaries"], counting.totals["encoding"]) == (0, 36)
    tested = rows(tmp_path / "second/predictions.csv")
    predicted = matrec_dist.load(tmp_path / "second").predict([row["path"] for row in tested])
    assert [p.confidence for p in predicted] == pytest.approx([float(row["confidence"]) for row in tested], 1e-4)


def test_time_left_leaves_out_the_wait_for_workers(monkeypatch):
    pace, found = progress.Pace(), []
    for now, done in [(0, 0), (60, 10), (61, 20), (62, 30), (100, 0), (101, 10)]:
        monkeypatch.setattr(progress.time, "monotonic", lambda now=now: now)
        found.append(pace.seconds_left(done, 100))
    assert found == [None, None, None, 7, None, None]


def test_the_presets_said_to_need_no_kmeans_need_none():
    for name in set(PRESETS) - {"deep", "deep-segment", "everything"}:
        clustered = any("words" in branch.encoding_options for branch in make_plan("train", name, None, {}).branches)
        assert clustered != (name in learning.WITHOUT_KMEANS)


@given(st.integers(1, 300), st.integers(0, 99))
def test_the_quick_percentile_is_numpys(count, seed):
    values = np.random.default_rng(seed).integers(0, 50, (count, 1)).astype(np.float32)
    assert strong(values) == pytest.approx(np.percentile(values, 90), rel=1e-5)
