"""The library leaves its caller's process as it found it."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from matrec_dist.execution import local, supervisor

#: A script with no ``__main__`` guard. These libraries add filters for their own warnings, whoever imports them.
HOST = """
import gc, json, logging, multiprocessing, os, signal, sys, threading, warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import forkserver, resource_tracker
import numpy, scipy.optimize, threadpoolctl, zarr
from PIL import Image

photos, folder, method = sys.argv[1:]
Image.init()
pools = {pool["filepath"] for pool in threadpoolctl.threadpool_info()}

def state():
    loggers = [logging.getLogger(name) for name in ("", "tornado", "tornado.application", "asyncio", "PIL")]
    counts = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return {
        "warnings": [repr(warnings.filters), repr(warnings.showwarning)],
        "pillow": [Image.MAX_IMAGE_PIXELS, sorted(Image.OPEN), sorted(Image.EXTENSION)],
        "signals": [repr(signal.getsignal(signal.SIGINT)), repr(signal.getsignal(signal.SIGTERM))],
        "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
        "environment": dict(os.environ),
        "thread counts": {path: counts[path] for path in sorted(pools)},
        "threads": sum(thread.name != "zarr_io" for thread in threading.enumerate()),  # Zarr keeps that one
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), len(gc.callbacks)],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "fork server": [forkserver._forkserver._forkserver_pid, forkserver._forkserver._preload_modules],
        "tracker": resource_tracker._resource_tracker._pid,
        "main": repr(sys.modules["__main__"].__spec__),
        "logging": [[logger.level, len(logger.handlers), logger.propagate] for logger in loggers],
        "place": [os.getcwd(), list(sys.path)],
    }

sys.path.insert(0, folder + "/elsewhere")
from own import spread
states = {"before": state()}

import matrec_dist
from matrec_dist.execution import local
local.START_METHOD = method
load = matrec_dist.load
states["imported"] = state()
import cv2
cv2.setNumThreads(3)

class Watcher(matrec_dist.Progress):
    def advance(self, stage, done, total):
        if stage == "encoding" and done:
            states["during"] = state() | {"threads": 1}

def brightness(image):
    return image.rgb.mean(axis=(0, 1))

own = [spread, brightness]
run = matrec_dist.train(photos, folder + "/run", features=["color", *own], words=8, workers=2, progress=Watcher())
states["trained"] = state()
model = load(run, features=own)
labels = [[answer.label for answer in model.predict(photos, workers=workers)] for workers in (None, 2)]
states["predicted"] = state()
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    inherited = pool.submit(os.getenv, "MKL_NUM_THREADS").result()
print(json.dumps([states, labels, cv2.getNumThreads(), inherited]))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_an_unguarded_script_with_its_own_features_trains_and_predicts_and_is_left_as_it_was(method, photos, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/own.py").write_text("def spread(image):\n    return image.rgb.std(axis=(0, 1))\n")
    (tmp_path / "host.py").write_text(HOST)
    command = [sys.executable, tmp_path / "host.py", photos, tmp_path, method]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    states, labels, opencv_threads, inherited = json.loads(done.stdout)
    for moment in ("imported", "during", "trained", "predicted"):
        assert states[moment] == states["before"], moment
    assert labels[0] == labels[1]
    assert len(set(labels[0])) == 3
    assert (opencv_threads, inherited) == (3, states["before"]["environment"].get("MKL_NUM_THREADS"))


def test_predicting_a_few_photos_imports_no_dask_scikit_learn_or_pipeline(searched, photos):
    script = "import sys, matrec_dist; matrec_dist.load(sys.argv[1]).predict(sys.argv[2:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, searched, *sorted(photos.glob("bands/*"))[:3]]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "matrec_dist.model.model" in modules
    assert not modules & {"dask", "distributed", "dask_ml", "sklearn", "matrec_dist.pipeline"}


def test_the_modules_that_workers_preload_exist():
    assert all(map(find_spec, [*local.TRAINING, *local.PREDICTION, *supervisor.DASK_MODULES]))
