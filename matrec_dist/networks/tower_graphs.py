"""The graphs of an image tower and a text tower: embedding, the transformer, and pooling."""

from typing import NamedTuple

import numpy as np

from matrec_dist.networks.architecture import Affine, Architecture
from matrec_dist.networks.graph import Graph, Operand, element_type
from matrec_dist.networks.transformer import Transformer

OUTSIDE_LOGIT = -1e9
#: The lengths of the texture statistics beside a pooled vector of 1. Together they then vary about as much as it does.
MEAN_LENGTH, DEVIATION_LENGTH = 0.5, 3.0


class ImageValues(NamedTuple):
    """What an image tower computes, by name in its graph."""

    pooled: str  #: ``(batch, dims)`` unit vectors
    texture: str  #: ``(batch, 2 * width)``
    blocks: list[str]  #: ``(batch, tokens, width)`` each; the patches are the last tokens


def write_image_graph(graph: Graph, tower: Architecture, precision: str) -> None:
    """A whole graph, for any number of patches."""
    patches = graph.input("patches", np.uint8, ["batch", "patches", 3 * tower.patch**2])
    positions = graph.input("positions", np.float32, ["patches", tower.width])
    inside = graph.input("inside", np.float32, ["batch", "patches"])
    values = add_image_tower(Transformer(graph, tower, precision), patches, positions, inside)
    for number, tokens in enumerate(values.blocks, start=1):
        graph.output(f"tokens_{number}", tokens, ["batch", "tokens", tower.width])
    graph.output("pooled", values.pooled, ["batch", "dims"])
    graph.output("texture", values.texture, ["batch", 2 * tower.width])


def write_text_graph(graph: Graph, tower: Architecture, precision: str) -> None:
    """A whole graph. It starts from the tokens' embeddings, so their large table stays on disk."""
    transformer, positions = Transformer(graph, tower, precision), tower.positions()
    embeddings = graph.input("embeddings", np.float32, ["batch", *positions.shape])
    blocks = transformer.encode(graph.add("Add", embeddings, positions))
    last = graph.add("Gather", blocks[-1], np.int64(-1), axis=1)
    graph.output("pooled", unit(graph, transformer.linear(last, tower.layer("head"))), ["batch", "dims"])


def add_image_tower(transformer: Transformer, patches: str, positions: Operand, inside: str) -> ImageValues:
    """Add an image tower to the transformer's graph.

    Parameters
    ----------
    patches
        ``(batch, patches, values)`` uint8: each patch's rows, columns and colours, flattened.
    positions
        ``(patches, width)`` position embeddings.
    inside
        ``(batch, patches)``: 1 for the patches to pool, and 0 for the others.
    """
    graph, tower = transformer.graph, transformer.tower
    embeddings = graph.add("Add", _embed_patches(transformer, patches), positions)
    leading = _leading_tokens(tower)
    if len(leading):
        batch_shape = graph.add("Concat", graph.add("Shape", patches, end=1), [1, 1], axis=0)
        embeddings = graph.add("Concat", graph.add("Expand", leading, batch_shape), embeddings, axis=1)
    blocks = transformer.encode(embeddings)

    inside = graph.add("Unsqueeze", graph.add("Pad", inside, [0, len(leading), 0, 0]), [1])
    shares = graph.add("LpNormalization", inside, p=1)
    if tower.family == "siglip":
        pooled = _attention_pool(transformer, blocks[-1], inside)
    else:
        class_token = graph.add("Gather", blocks[-1], np.int64(0), axis=1)
        mean = graph.add("Flatten", graph.add("MatMul", shares, blocks[-1]))
        pooled = graph.add("Concat", unit(graph, class_token), unit(graph, mean), axis=1)
    return ImageValues(unit(graph, pooled), _texture_statistics(graph, blocks, shares), blocks)


def unit(graph: Graph, vectors: str) -> str:
    """Scale to length 1 along the last axis."""
    return graph.add("LpNormalization", vectors, p=2)


def _embed_patches(transformer: Transformer, patches: str) -> str:
    graph, tower = transformer.graph, transformer.tower
    mean, deviation = tower.network.normalisation
    kernels, bias = tower.layer(tower.names.patches)
    weight = (kernels.transpose(0, 2, 3, 1) / deviation).reshape(tower.width, -1)
    centred = graph.add("Sub", graph.add("Cast", patches, to=element_type(np.float32)), np.tile(mean, tower.patch**2))
    return transformer.linear(centred, Affine(weight, bias))


def _leading_tokens(tower: Architecture) -> np.ndarray:
    """``(n, width)``: the class token and any registers. SigLIP has none."""
    if tower.family == "siglip":
        return np.zeros((0, tower.width), np.float32)
    tokens = [tower.tensor("embeddings.cls_token")[0] + tower.positions()[0]]
    if tower.has("embeddings.register_tokens"):
        tokens.append(tower.tensor("embeddings.register_tokens")[0])
    return np.concatenate(tokens)


def _attention_pool(transformer: Transformer, tokens: str, inside: str) -> str:
    """SigLIP's head, in which one learned query attends to the tokens inside the mask.

    The query is constant, so it is folded into the keys' weights, and the values are projected after they are
    pooled. Neither projection then has to run on every token.
    """
    graph, tower = transformer.graph, transformer.tower
    head_shape = 3, tower.heads, tower.width // tower.heads
    to_query, to_key, to_value = tower.tensor("head.attention.in_proj_weight").reshape(*head_shape, tower.width)
    query_bias, _, value_bias = tower.tensor("head.attention.in_proj_bias").reshape(head_shape)
    query = to_query @ tower.tensor("head.probe").ravel() + query_bias
    to_logit = np.einsum("hd,hdw->wh", query, to_key) / head_shape[2] ** 0.5

    logits = graph.add("Transpose", graph.add("MatMul", tokens, to_logit), perm=[0, 2, 1])
    penalties = graph.add("Mul", graph.add("Sub", 1.0, inside), OUTSIDE_LOGIT)
    attention = graph.add("Softmax", graph.add("Add", logits, penalties))
    by_head = graph.add("Unsqueeze", graph.add("MatMul", attention, tokens), [2])
    values = graph.add("Flatten", graph.add("MatMul", by_head, to_value.transpose(0, 2, 1)))
    pooled = transformer.linear(graph.add("Add", values, value_bias.ravel()), tower.layer("head.attention.out_proj"))

    expansion = tower.layer("head.mlp.fc1")
    hidden = graph.add("MatMul", transformer.normalise(pooled, "head.layernorm"), expansion.weight.T)
    update = transformer.linear(transformer.activate(hidden, expansion.bias), tower.layer("head.mlp.fc2"))
    return graph.add("Add", pooled, update)


def _texture_statistics(graph: Graph, blocks: list[str], shares: str) -> str:
    """Each channel's mean and standard deviation over the mask, averaged over the later blocks but the last.

    Those blocks still describe a surface's pattern, where the pooled vector names the thing.
    ``shares`` is ``(batch, 1, tokens)``: each token's part in a mean.
    """
    means, deviations = [], []
    for tokens in blocks[len(blocks) // 2 - 1 : -1] or blocks:
        mean = graph.add("MatMul", shares, tokens)
        centred = graph.add("Sub", tokens, mean)
        variance = graph.add("MatMul", shares, graph.add("Mul", centred, centred))
        means.append(mean)
        deviations.append(graph.add("Sqrt", graph.add("Add", variance, 1e-8)))
    mean = graph.add("Mul", unit(graph, graph.add("Sum", *means)), MEAN_LENGTH)
    deviation = graph.add("Mul", unit(graph, graph.add("Sum", *deviations)), DEVIATION_LENGTH)
    return graph.add("Flatten", graph.add("Concat", mean, deviation, axis=2))
