import json

import numpy as np
import pytest

import matrec_dist
from matrec_dist.model import saving
from matrec_dist.model.stages import Calibration, NamePrior
from matrec_dist.networks.runtime import import_runtime
from tests.helpers import CLASSES, matrec, texture
from tests.networks.tiny import WIDTH
from tests.test_formats import FORMATS

#: Grown, grown and shrunk, shrunk, reduced first, and a panorama.
SHAPES = [(30, 41), (20, 130), (96, 128), (700, 900), (150, 1400)]


def check_export(run, file):
    """Return the metadata, once the graph gives the model's probabilities."""
    matrec_dist.export(run, file)
    session, model = import_runtime().InferenceSession(file.read_bytes()), matrec_dist.load(run)
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    for shape in SHAPES:
        photos = [texture(name, 99, shape) for name in CLASSES]
        expected = [[one.probabilities[name] for name in metadata["classes"]] for one in model.predict(photos)]
        [found] = session.run(["probabilities"], {"image": np.stack(photos)})
        np.testing.assert_allclose(found, expected, atol=0.02)
    return metadata


def test_the_graph_gives_the_models_probabilities_at_any_size(network, photos, tmp_path):
    run = matrec_dist.train(photos, tmp_path / "run", preset="deep", network=str(network))
    assert run.accuracy == 1
    assert check_export(run.url, tmp_path / "model.onnx") == {"classes": list(CLASSES)}
    assert "wrote" in matrec("export", run.url, "-o", tmp_path / "model.onnx").stderr
    (tmp_path / "mine.onnx").write_bytes(b"mine")
    with pytest.raises(matrec_dist.UsageError):
        matrec_dist.export(run.url, tmp_path / "mine.onnx")


def test_class_names_are_exported_alone_and_as_a_prior(network, photos, tmp_path):
    named = matrec_dist.train(output=tmp_path / "named", classes=list(CLASSES), network=str(network))
    assert check_export(named.url, tmp_path / "named.onnx") == {"classes": list(CLASSES)}

    run = matrec_dist.train(photos, tmp_path / "run", preset="deep", network=str(network))
    model, rng = matrec_dist.load(run).model, np.random.default_rng(0)
    shapes = {"prompts": (3, WIDTH), "weights": (3, 3 * WIDTH), "bias": (3,)}
    prior = NamePrior(model.description, {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()})
    calibration = Calibration(model.description, {"temperature": np.array(1.0)})
    model.stages = [*model.stages[:2], prior, calibration]
    (tmp_path / "prior.matrec").write_bytes(saving.pack(model))
    check_export(tmp_path / "prior.matrec", tmp_path / "prior.onnx")


def test_several_labels_have_sigmoids_and_thresholds(network, photos, tmp_path):
    labels = {"bands": "warm;lined", "blobs": "green", "grain": "warm"}
    rows = [f"{path},{labels[path.parent.name]}\n" for path in sorted(photos.glob("*/*.png"))]
    (tmp_path / "list.csv").write_text("path,labels\n" + "".join(rows))
    run = matrec_dist.train(tmp_path / "list.csv", tmp_path / "run", preset="deep", network=str(network))
    assert len(check_export(run.url, tmp_path / "model.onnx")["thresholds"]) == 3


@pytest.mark.parametrize(("name", "reason"), [("svm", "matrec's own code"), ("forests", "labels pixels")])
def test_another_model_is_refused_with_the_reason(name, reason, tmp_path):
    with pytest.raises(matrec_dist.UsageError, match=reason):
        matrec_dist.export(FORMATS / f"model-1/{name}.matrec", tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
