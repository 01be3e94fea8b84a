import os
import signal
import tempfile

import pytest
from hypothesis import settings

os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="matrec-tests-")

import matrec_dist
from tests.helpers import CLASSES, class_folders, mosaic, save

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

SMALL_FORESTS = {"patches": 6000, "trees": 2, "depth": 6, "tries": 30, "views": 2, "segment_trees": 4, "patch": 9}


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def searched(photos, tmp_path_factory):
    """An undisturbed run of the main job. Tests must leave it as it is."""
    run = tmp_path_factory.mktemp("searched") / "run"
    matrec_dist.search(photos, run, samples=3000, words=24)
    return run


@pytest.fixture(scope="session")
def mosaics(tmp_path_factory):
    root = tmp_path_factory.mktemp("mosaics")
    for seed in range(50):
        pixels, labels = mosaic(seed)
        save(root / "images" / f"{seed}.png", pixels)
        save(root / "labels" / f"{seed}.png", labels)
    (root / "classes.csv").write_text("class,index\n" + "".join(f"{name},{i}\n" for i, name in enumerate(CLASSES)))
    return root


@pytest.fixture(scope="session")
def segmenter(mosaics, tmp_path_factory):
    run = tmp_path_factory.mktemp("segmenter") / "run"
    matrec_dist.train(mosaics, run, preset="stf", samples=3000, words=8, forests=SMALL_FORESTS)
    return run
