"""Storage that fails for a while must neither change a result nor cost a healthy file."""

import builtins
import errno
import os
import shutil
import time

import pytest

import matrec_dist
from matrec_dist import retries
from matrec_dist.errors import StorageError
from tests.helpers import Counting, answers, class_folders, save, texture


def test_a_folder_that_is_briefly_away_loses_no_row_and_a_lost_one_fails(searched, tmp_path, monkeypatch):
    data, away = class_folders(tmp_path / "data", 8), tmp_path / "away"

    class Unplugging(matrec_dist.Progress):
        def advance(self, stage, done, total):
            if done == 8:
                (data / "grain").rename(away)

    model = matrec_dist.load(searched)
    monkeypatch.setattr(retries, "sleep", lambda seconds: away.rename(data / "grain"))
    assert [found.problem for found in model.predict(data, progress=Unplugging())] == [None] * 24
    monkeypatch.setattr(retries, "sleep", lambda seconds: None)
    with pytest.raises(StorageError, match="grain"):
        model.predict(data, progress=Unplugging())


def test_a_finished_run_looks_again_at_what_it_skipped(tmp_path, tmp_path_factory):
    data, run = class_folders(tmp_path / "data", 5), tmp_path / "run"
    fault = tmp_path_factory.mktemp("fault") / "present"

    def fragile(image):
        if image.shape == (48, 128) and os.path.exists(str(fault)):
            os._exit(1)
        return image.rgb.mean(axis=(0, 1))

    save(data / "grain/unlucky.png", texture("grain", 9, (48, 128)))
    fault.touch()
    assert len(matrec_dist.train(data, run, features=[fragile], workers=1).results["skipped"]) == 1
    fault.unlink()
    assert matrec_dist.train(data, run, features=[fragile], workers=1).results["skipped"] == []
    matrec_dist.train(data, run, features=[fragile], progress=(seen := Counting()))
    assert "nothing has changed" in seen.notes[0]


def test_a_store_that_cannot_be_read_loses_no_record(searched, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0, 0, 0))
    store = shutil.copytree(searched.parent / "store.zarr", tmp_path / "store.zarr")
    before, real_open = set(store.rglob("*.zip")), builtins.open

    def failing(path, *arguments, **options):
        if "/dictionaries/" in str(path):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(builtins, "open", failing)
    with pytest.raises(StorageError, match="Input/output error"):
        matrec_dist.search(photos, tmp_path / "run", config=searched / "config.toml")
    assert set(store.rglob("*.zip")) == before


def test_a_record_from_another_host_is_found_though_nfs_remembers_it_missing(searched, photos, tmp_path, monkeypatch):
    """The workers are the other host. This process remembers a missing name for 3 s, whatever it does meanwhile."""
    store = shutil.copytree(searched.parent / "store.zarr", tmp_path / "store.zarr")
    shutil.rmtree(store / "scores")
    missing_until = {}

    def with_cache(call):
        def cached(path, *arguments, **options):
            if not (str(path).startswith(str(store)) and str(path).endswith(".zip")):
                return call(path, *arguments, **options)
            if time.monotonic() < missing_until.get(str(path), 0):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            try:
                return call(path, *arguments, **options)
            except FileNotFoundError:
                missing_until[str(path)] = time.monotonic() + 3
                raise

        return cached

    monkeypatch.setattr(os, "stat", with_cache(os.stat))
    monkeypatch.setattr(builtins, "open", with_cache(builtins.open))
    matrec_dist.search(photos, tmp_path / "run", config=searched / "config.toml", progress=(seen := Counting()))
    assert missing_until
    assert not [note for note in seen.notes if "computing it again" in note]
    assert answers(tmp_path / "run") == answers(searched)
