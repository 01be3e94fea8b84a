"""A SigLIP with random weights, small enough to run in every test, and the same network in plain NumPy."""

import json

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from tokenizers import Tokenizer, models, pre_tokenizers

WIDTH, HIDDEN, DEPTH, HEADS, PATCH, SIDE, LENGTH = 32, 64, 3, 2, 8, 48, 12
WORDS = ("<pad>", "<unknown>", "bands", "blobs", "grain", "photo")
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]


def tiny_siglip(folder, seed=0):
    """Write the network's folder, as the hub would hold it."""
    rng, tensors = np.random.default_rng(seed), {}

    def add(name, *shape, centre=0):
        tensors[name] = rng.normal(centre, np.prod(shape[1:] or 100) ** -0.5, shape).astype(np.float32)

    def layer(name, *shape):
        add(f"{name}.weight", *shape, centre=1 if len(shape) == 1 else 0)
        add(f"{name}.bias", shape[0])

    def mlp(name):
        layer(f"{name}.mlp.fc1", HIDDEN, WIDTH)
        layer(f"{name}.mlp.fc2", WIDTH, HIDDEN)

    for block in (f"{tower}_model.encoder.layers.{n}" for tower in ("vision", "text") for n in range(DEPTH)):
        layer(f"{block}.layer_norm1", WIDTH)
        layer(f"{block}.layer_norm2", WIDTH)
        for projection in "q", "k", "v", "out":
            layer(f"{block}.self_attn.{projection}_proj", WIDTH, WIDTH)
        mlp(block)
    layer("vision_model.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
    add("vision_model.embeddings.position_embedding.weight", (SIDE // PATCH) ** 2, WIDTH)
    layer("vision_model.post_layernorm", WIDTH)
    add("vision_model.head.probe", 1, 1, WIDTH)
    add("vision_model.head.attention.in_proj_weight", 3 * WIDTH, WIDTH)
    add("vision_model.head.attention.in_proj_bias", 3 * WIDTH)
    layer("vision_model.head.attention.out_proj", WIDTH, WIDTH)
    layer("vision_model.head.layernorm", WIDTH)
    mlp("vision_model.head")
    add("text_model.embeddings.token_embedding.weight", len(WORDS), WIDTH)
    add("text_model.embeddings.position_embedding.weight", LENGTH, WIDTH)
    layer("text_model.final_layer_norm", WIDTH)
    layer("text_model.head", WIDTH, WIDTH)

    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    shape = {"hidden_size": WIDTH, "num_hidden_layers": DEPTH, "num_attention_heads": HEADS}
    vision = shape | {"image_size": SIDE, "patch_size": PATCH}
    settings = {
        "config": {"model_type": "siglip", "text_config": shape, "vision_config": vision},
        "preprocessor_config": {"image_mean": MEAN, "image_std": DEVIATION},
        "tokenizer_config": {"pad_token": WORDS[0]},
    }
    for name, content in settings.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token=WORDS[1]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def plain_tokens(folder, pixels):
    """The image tower's normalised tokens, ``(DEPTH, patches, WIDTH)``."""
    tensors = {name.removeprefix("vision_model."): one for name, one in load_file(folder / "model.safetensors").items()}

    def linear(x, name):
        return x @ tensors[f"{name}.weight"].reshape(-1, x.shape[1]).T + tensors[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return standard * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    cells = SIDE // PATCH
    patches = ((pixels / 255 - MEAN) / DEVIATION).reshape(cells, PATCH, cells, PATCH, 3).transpose(0, 2, 4, 1, 3)
    x = linear(patches.reshape(cells**2, -1), "embeddings.patch_embedding")
    x += tensors["embeddings.position_embedding.weight"]
    inputs = []
    for block in (f"encoder.layers.{n}" for n in range(DEPTH)):
        normalised = norm(x, f"{block}.layer_norm1")
        inputs.append(normalised)
        parts = [np.split(linear(normalised, f"{block}.self_attn.{part}_proj"), HEADS, axis=1) for part in "qkv"]
        heads = [softmax(q @ k.T / q.shape[1] ** 0.5, axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        x += linear(np.hstack(heads), f"{block}.self_attn.out_proj")
        hidden = linear(norm(x, f"{block}.layer_norm2"), f"{block}.mlp.fc1")
        hidden *= (1 + np.tanh((2 / np.pi) ** 0.5 * (hidden + 0.044715 * hidden**3))) / 2
        x += linear(hidden, f"{block}.mlp.fc2")
    return np.stack([*inputs[1:], norm(x, "post_layernorm")])
