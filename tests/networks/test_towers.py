import os
import subprocess
import sys

import numpy as np
import pytest

from matrec_dist.errors import UsageError
from matrec_dist.features.image import Image
from matrec_dist.features.network import deep, pin, text_comparable
from matrec_dist.networks import runtime, text
from matrec_dist.networks.images import ImageTower, image_tower
from tests.helpers import CLASSES, texture
from tests.networks.tiny import DEPTH, SIDE, WIDTH, plain_tokens

PIXELS = texture("blobs", 0, (SIDE, SIDE))


@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-5), ("int8", 0.03)])
def test_tokens_equal_plain_numpy(precision, most, network):
    expected = plain_tokens(network, PIXELS)[-1]
    found = image_tower(str(network), "", "cpu", precision).tokens(PIXELS).reshape(expected.shape)
    assert np.linalg.norm(found - expected) < most * np.linalg.norm(expected)


def test_texture_statistics_come_from_inside_the_mask_and_follow_the_pooled_vector(network):
    inside = np.tri(6, dtype=bool)
    image = Image(PIXELS, np.kron(inside, np.ones((8, 8), bool)))
    options = {"network": str(network), "weights": "", "precision": "float32"}
    [vector] = deep([image], texture=True, **options)[0].values
    tokens = plain_tokens(network, PIXELS)[:-1, inside.ravel()]
    mean, deviation = tokens.mean(axis=(0, 1)), tokens.std(axis=1).mean(axis=0)
    expected = [0.5 * mean / np.linalg.norm(mean), 3 * deviation / np.linalg.norm(deviation)]
    np.testing.assert_allclose(vector[WIDTH:], np.concatenate(expected), atol=1e-5)
    np.testing.assert_array_equal(text_comparable(options, vector), deep([image], **options)[0].values[0])


def test_several_blocks_tokens_lie_side_by_side_on_any_grid(network):
    tower, pixels = image_tower(str(network), "", "cpu", "int8"), texture("bands", 0, (16, 72))
    both = tower.tokens(pixels, blocks=(1, DEPTH))
    assert both.shape == (2, 9, 2 * WIDTH)
    np.testing.assert_array_equal(both[..., WIDTH:], tower.tokens(pixels))
    with pytest.raises(UsageError, match=f"1 to {DEPTH}"):
        tower.tokens(pixels, blocks=(DEPTH + 1,))


def test_an_answer_depends_on_neither_the_batch_nor_the_threads(network):
    images = [Image(texture(name, 0)) for name in CLASSES]
    [alone] = deep(images[1:2], network=str(network))
    np.testing.assert_array_equal(deep(images, network=str(network))[1].values, alone.values)
    one, three = (ImageTower(str(network), "", "cpu", "int8", threads).tokens(PIXELS) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_settings_record_the_precision_that_ran(network, monkeypatch):
    def pinned(**options):
        return pin({"network": str(network), "weights": "", "precision": "auto", "device": "auto"} | options)

    on_processor = pinned(device="cpu")
    assert on_processor["precision"] == "int8"
    assert pinned(precision="bfloat16")["precision"] == "float32"
    assert pinned(weights=on_processor["weights"])["precision"] == "float32"  # a released model
    monkeypatch.setattr(runtime, "uses_gpu", lambda device: device != "cpu")
    assert pinned()["precision"] == "float32"
    assert pin(on_processor | {"device": "auto"})["precision"] == "int8"
    with pytest.raises(UsageError, match="precision=float32"):
        pinned(precision="int8", device="cuda")


def test_a_phrase_is_embedded_once_and_by_itself(network, monkeypatch):
    first = text.embed_phrases(["grain", "Bands", "blobs " * 50], str(network))
    np.testing.assert_allclose(np.linalg.norm(first, axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(text.embed_phrases(["bands"], str(network))[0], first[1])
    assert first[0] @ first[1] < 0.9999
    monkeypatch.delattr(text.TextTower, "embed")
    np.testing.assert_array_equal(text.embed_phrases(["Bands", "grain"], str(network)), first[[1, 0]])


def test_the_runtime_keeps_no_telemetry_and_the_environment_stays(network, tmp_path):
    """With telemetry on, ONNX Runtime writes a device's identifier and its queue of events under the home folder."""
    code = (
        "import os; from matrec_dist.networks.images import image_tower;"
        f"image_tower({str(network)!r}, '', 'cpu', 'int8'); assert {runtime.NO_TELEMETRY!r} not in os.environ"
    )
    kept = {name: value for name, value in os.environ.items() if name in ("PYTHONPATH", "MATREC_CACHE")}
    subprocess.run([sys.executable, "-c", code], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
