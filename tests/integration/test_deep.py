"""Real pretrained networks, downloaded by name: the smallest for images, and the one that reads text."""

import json
import os
import shutil
import subprocess
import venv
from importlib.metadata import version

import numpy as np
import pytest
from skimage import data as samples

import matrec_dist
from matrec_dist.features.image import Image
from matrec_dist.features.network import IMAGE_TEXT, PATCHES, deep
from matrec_dist.networks import weights
from matrec_dist.networks.runtime import NO_TELEMETRY
from tests.helpers import matrec, rows, save, texture
from tests.pipeline.test_segmentation import pixel_accuracy


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    return matrec_dist.train(photos, tmp_path_factory.mktemp("deep") / "run", preset="deep", network=PATCHES)


@pytest.mark.parametrize("network", [PATCHES, IMAGE_TEXT])
def test_pooling_stays_inside_the_mask(network):
    cat, brick = samples.chelsea()[:300, 75:375], np.dstack([samples.brick()[:300, :300]] * 3)
    ring = np.hypot(*(np.indices((300, 300)) - 150)) > 120
    mixed = np.where(ring[..., None], brick, cat)
    pure, masked, whole = (
        found.values[0] for found in deep([Image(brick), Image(mixed, ring), Image(mixed)], network=network)
    )
    assert masked @ pure > whole @ pure + 0.03


def test_a_model_takes_its_weights_from_any_folder_and_refuses_others(run, photos, tmp_path):
    assert run.accuracy == 1
    folder = shutil.copytree(weights.find(PATCHES).folder, tmp_path / "network")
    offline = {"env": os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}}
    command = "predict", run.url, photos / "grain/0.png"
    assert rows(matrec(*command, "--network", folder, "--device", "cpu", **offline).stdout)[0]["label"] == "grain"
    [line] = matrec(*command, status=1, **offline).stderr.splitlines()
    assert "cannot be downloaded" in line
    with (folder / "model.safetensors").open("r+b") as stream:
        stream.seek(-4, 2)
        stream.write(b"\0\0\1\0")
    assert "other weights" in matrec(*command, "--network", folder, status=1).stderr


def test_tokens_as_words_for_alda_from_the_cache_alone(run, photos, tmp_path):
    options = "--features", "deep-tokens,color", "--words", 16, "--set", "samples=2000", "--set", "side=112"
    done = matrec("search", photos, "-o", tmp_path / "run", *options, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert "accuracy  100.0%" in done.stdout


def test_deep_segment(mosaics, tmp_path):
    assert matrec_dist.train(mosaics, tmp_path / "run", preset="deep-segment", side=168).accuracy > 0.9
    assert pixel_accuracy(tmp_path / "run") > 0.85


def test_an_index_with_no_labelled_photos(tmp_path):
    for name in ("brick", "grass", "gravel", "chelsea", "coffee"):
        save(tmp_path / f"photos/{name}.png", getattr(samples, name)())
    done = matrec(
        "index", tmp_path / "photos", "--materials", "brick,grass,gravel", "-o", tmp_path / "index", "--tiles", 2
    )
    assert "uncalibrated" in done.stderr

    def best(**query):
        return os.path.basename(matrec_dist.find(tmp_path / "index", top=1, **query)[0]["path"])

    assert [best(material=name) for name in ("brick", "gravel")] == ["brick.png", "gravel.png"]
    assert (best(text="a cat"), best(like=samples.coffee()[50:, 50:])) == ("chelsea.png", "coffee.png")
    labels = {os.path.basename(r["path"]): r["label"] for r in matrec_dist.find(tmp_path / "index", material="unknown")}
    assert (labels["chelsea.png"], labels["brick.png"]) == ("unknown", "brick")
    save(tmp_path / "photos/new.png", texture("grain", 0))
    assert matrec_dist.index(tmp_path / "photos", tmp_path / "index")["added"] == 1


def test_the_default_model_exports_to_an_environment_with_only_onnx_runtime(tmp_path):
    for name in ("brick", "grass"):
        for number in range(6):
            save(tmp_path / f"photos/{name}/{number}.png", getattr(samples, name)()[:200, 60 * number :][:, :200])
    assert matrec_dist.train(tmp_path / "photos", tmp_path / "run").results["preset"] == "deep"
    matrec("export", tmp_path / "run", "-o", tmp_path / "model.onnx")
    photo = samples.coffee()
    np.save(tmp_path / "photo.npy", photo)

    venv.create(tmp_path / "bare", with_pip=True)
    python = tmp_path / "bare/bin/python"
    subprocess.run([python, "-I", "-m", "pip", "install", "-q", f"onnxruntime=={version('onnxruntime')}"], check=True)
    code = """if True:
        import json, numpy, onnxruntime
        session = onnxruntime.InferenceSession("model.onnx")
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        [[found]] = session.run(None, {"image": numpy.load("photo.npy")[None]})
        print(json.dumps(dict(zip(classes, found.tolist()))))"""
    output = subprocess.check_output([python, "-I", "-c", code], cwd=tmp_path, env={NO_TELEMETRY: "1"})
    [expected] = matrec_dist.load(tmp_path / "run").predict(photo)
    assert json.loads(output) == pytest.approx(expected.probabilities, abs=0.02)
