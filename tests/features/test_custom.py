import os
import runpy
import subprocess
import sys

import pytest

from matrec_dist.features.custom import from_function, is_same_version

HEAD = """
import dataclasses, functools, logging, pathlib, threading, types
import cv2, numba, numpy as np

def unseen(image):
    return image.shape[0] > 1000  # so that the trial image shows no change
"""
#: Each reads a VALUE in another way.
READERS = {
    "object": "OPTIONS = types.SimpleNamespace(gain=VALUE)\ndef gain(): return OPTIONS.gain",
    "dataclass": "@dataclasses.dataclass\nclass C:\n    gain: int\nc = C(VALUE)\ndef gain(): return c.gain",
    "class attribute": "class C:\n    gain = VALUE\ndef gain(): return C.gain",
    "method": "class C:\n    def gain(self): return VALUE\ngain = C().gain",
    "set": "NAMES = {'a', 'b', 'c', 'VALUE'}\ndef gain(): return len(NAMES)",
    "list with None": "GAINS = [None, VALUE]\ndef gain(): return GAINS[1]",
    "partial": "gain = functools.partial(abs, VALUE)",
    "table of functions": "TABLE = {'a': lambda: VALUE}\ndef gain(): return TABLE['a']()",
    "cached": "@functools.cache\ndef gain(): return VALUE",
    "compiled": "@numba.njit\ndef gain(): return VALUE",
    "array in an object": "c = types.SimpleNamespace(w=np.full(9999, VALUE))\ndef gain(): return c.w[0]",
    "module": "import own_helpers\ndef gain(): return own_helpers.GAIN",
    "import inside": "import own_helpers as _\ndef gain():\n    from own_helpers import GAIN\n    return GAIN",
    "path": "FILE = pathlib.Path(__file__).with_name('own_helpers.py')\ndef gain(): return len(FILE.read_text())",
}
FEATURE = "\ndef own(image):\n    return image.rgb.mean(axis=(0, 1)) * (gain() if unseen(image) else 1)\n"


@pytest.fixture
def version(tmp_path_factory, monkeypatch):
    def version_of(text, value):
        folder = tmp_path_factory.mktemp("script")
        (folder / "own_helpers.py").write_text(f"GAIN = {value}\n")
        (folder / "script.py").write_text(HEAD + text.replace("VALUE", str(value)))
        monkeypatch.syspath_prepend(folder)
        try:
            return from_function(runpy.run_path(folder / "script.py", run_name="__main__")["own"]).version
        finally:
            sys.modules.pop("own_helpers", None)

    return version_of


@pytest.mark.parametrize("reader", READERS)
def test_the_version_follows_whatever_is_read(reader, version):
    one, again, other = (version(READERS[reader] + FEATURE, value) for value in (1, 1, 2))
    assert one == again
    assert not is_same_version(one, other)


def test_stored_vectors_follow_even_an_object_that_cannot_be_inspected(version):
    text = "CLAHE = cv2.createCLAHE(VALUE)\ndef own(image): return CLAHE.apply(image.rgb[..., 0].copy())[0]"
    assert version(text, 1) == version(text, 1) != version(text, 40)


def test_the_version_is_the_same_in_another_process_and_after_use(tmp_path):
    script = """
from sklearn.decomposition import PCA
from matrec_dist.features.custom import from_function
pca, names = PCA(2).fit(np.eye(3) * [1, 2, 3]), {"a", "b", "c", "d"}
log, lock, rng, tally = logging.getLogger("own"), threading.Lock(), np.random.default_rng(), types.SimpleNamespace(n=0)
def own(image):
    with lock:
        log.debug(names)
        tally.n += 1
    return pca.transform(rng.choice(image.rgb[0], 5))
print(from_function(own).version, from_function(own).version)
"""
    (tmp_path / "script.py").write_text(HEAD + script)
    command = [sys.executable, tmp_path / "script.py"]
    printed = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert len(set(b" ".join(printed).split())) == 1


def test_a_model_of_the_first_release_still_knows_its_function(version):
    text = "GAIN = VALUE\ndef gain(): return GAIN" + FEATURE
    saved = "043ce1c1d5e8f3811c6434d17ec5d921"  # as 0.1.0 computed it
    assert is_same_version(saved, version(text, 1))
    assert not is_same_version(saved, version(text, 2))
