"""The ONNX graphs against PyTorch and transformers, and against what the release that used those recorded."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from skimage import data as samples

import matrec_dist
from matrec_dist.features.network import IMAGE_TEXT, PATCHES, squeeze
from matrec_dist.networks import text, weights
from matrec_dist.networks.images import image_tower
from tests.test_formats import FORMATS, PHOTOS

RELEASED = Path(__file__).parent / "formats"
SMALL = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3, "image_size": 64, "patch_size": 8}
#: Each layout of weights that the real networks below do not have, with random values.
RANDOM = {
    "vit": ("ViTForImageClassification", {"intermediate_size": 80, "qkv_bias": False}),
    "registers": ("Dinov2WithRegistersModel", {"use_swiglu_ffn": True}),
    "siglip": ("SiglipVisionModel", {"intermediate_size": 80}),
}


def reference(model, network, pixels):
    mean, deviation = weights.find(network).normalisation
    batch = torch.from_numpy((pixels - mean) / deviation).permute(2, 0, 1)[None]
    options = {} if "dinov2" in model.config.model_type else {"interpolate_pos_encoding": True}
    with torch.inference_mode():
        return model.eval()(pixel_values=batch, **options)


def relative_error(found, expected):
    return np.linalg.norm(found.ravel() - expected.numpy().ravel()) / np.linalg.norm(expected.numpy())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("family", RANDOM)
def test_every_family_equals_transformers_at_any_size(family, dtype, tmp_path):
    name, options = RANDOM[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**SMALL, **options))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(tmp_path, max_shard_size="100KB")
    (tmp_path / weights.PREPROCESSING).write_text('{"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}')
    tower, model = image_tower(str(tmp_path), "", "cpu", "float32"), getattr(model, "vit", model).float()
    for rows, columns in (8, 8), (5, 11):
        pixels = squeeze(samples.astronaut(), 8 * rows, 8 * columns)
        expected = reference(model, str(tmp_path), pixels).last_hidden_state[:, -rows * columns :]
        assert relative_error(tower.tokens(pixels), expected) < 1e-4


def test_dinov2s_tokens_equal_transformers():
    pixels = squeeze(samples.astronaut(), 224, 280)
    expected = reference(transformers.AutoModel.from_pretrained(PATCHES), PATCHES, pixels).last_hidden_state[:, 1:]
    for precision, most in ("float32", 1e-4), ("int8", 0.1):
        assert relative_error(image_tower(PATCHES, "", "cpu", precision).tokens(pixels), expected) < most


def test_siglips_vectors_equal_transformers_whole_and_masked():
    model, pixels = transformers.SiglipVisionModel.from_pretrained(IMAGE_TEXT), squeeze(samples.astronaut(), 224, 224)
    tokens = reference(model, IMAGE_TEXT, pixels).last_hidden_state
    for inside in np.ones((14, 14), bool), np.tri(14, dtype=bool):
        with torch.inference_mode():
            expected = torch.nn.functional.normalize(model.head(tokens[:, inside.ravel()]))
        for precision, most in ("float32", 1e-4), ("int8", 0.06):
            assert relative_error(image_tower(IMAGE_TEXT, "", "cpu", precision).pooled(pixels, inside), expected) < most


def test_siglips_texts_equal_transformers():
    texts = ["Rusty steel.", "béton armé 混凝土", "far too long " * 40, "a <eos>  b\n\U000f0001\0 🧱"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(IMAGE_TEXT)
    ids = tokenizer([one.lower() for one in texts], padding="max_length", max_length=64, truncation=True)["input_ids"]
    with torch.inference_mode():
        pooled = transformers.SiglipTextModel.from_pretrained(IMAGE_TEXT)(input_ids=torch.tensor(ids)).pooler_output
    for precision, most in ("float32", 1e-4), ("int8", 0.05):
        found = text.TextTower(weights.find(IMAGE_TEXT), precision).embed(texts)
        assert relative_error(found, torch.nn.functional.normalize(pooled)) < most


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.matrec")), ids=lambda path: path.stem)
def test_a_released_model_gives_its_recorded_probabilities(path):
    results = matrec_dist.load(path).predict(PHOTOS)
    found = [result.shares if hasattr(result, "shares") else result.probabilities for result in results]
    recorded = json.loads(path.with_suffix(".json").read_text())
    # Between processors, a few of a photo's 3,072 pixels change sides.
    tolerance = {"bfloat16": 0.02, "deep-segment": 0.003}.get(path.stem, 0.001)
    assert found == [pytest.approx(one, abs=tolerance) for one in recorded]


@pytest.mark.parametrize("name", ["index-deep", "index-names"])
def test_a_released_index_gives_its_recorded_scores_and_an_update_keeps_its_precision(name, tmp_path, monkeypatch):
    index = shutil.copytree(RELEASED / name, tmp_path / name)
    monkeypatch.chdir(FORMATS)

    recorded = json.loads((RELEASED / f"{name}.json").read_text())

    def scores(query):
        return {row["path"]: row["score"] for row in matrec_dist.find(index, **query)}

    for one in recorded:
        assert scores(one["query"]) == pytest.approx(one["scores"], abs=0.002)
    matrec_dist.index("photos", index, force=True)
    text, like, _ = recorded  # an update weighs strangers by today's rule, which moves the scores of materials
    assert scores(text["query"]) == pytest.approx(text["scores"], abs=0.0002)
    assert next(iter(scores(like["query"]))) == "photos/blobs.png"
