"""Multiplying in 8 bits, with a scale for each token and for each output channel. It needs no calibration.

A transformer has a few tokens with very large values, so one scale for a whole tensor loses all the others.

References
----------
Dettmers, Lewis, Belkada and Zettlemoyer 2022, "LLM.int8()", call this vector-wise quantisation.
"""

from typing import NamedTuple

import numpy as np

from matrec_dist.networks.graph import Graph

#: The zero points of tokens: in the middle, or low for what GELU gives, which is never below `GELU_LEAST`.
CENTRED, AFTER_GELU = 128, 24
GELU_LEAST = -0.171
LARGEST_PAIR = 128  # 255 times this still fits in 16 signed bits


class Quantised(NamedTuple):
    """Tokens in a graph, as ``(values - zero) * scales``."""

    values: str  #: ``(tokens, width)`` uint8
    scales: str  #: ``(tokens, 1)``
    zero: int


def quantise_weights(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round a linear layer's weights to int8, such that no processor saturates on them.

    An x86 processor without VNNI adds the products of each two neighbouring inputs in 16 bits, and clips the sum.
    Inputs are unsigned, so only neighbours of one sign can get there. Bounding those neighbours' sum costs less than
    half a bit, where bounding every weight costs a whole one. All processors then compute the same integers.

    Parameters
    ----------
    weight
        ``(outputs, inputs)``

    Returns
    -------
    values : ndarray
        ``(inputs, outputs)`` int8
    scales : ndarray
        ``(outputs,)`` float32
    """
    pair_sums = weight[:, :-1:2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(axis=1), np.abs(pair_sums).max(axis=1))
    scales = np.maximum(largest / (LARGEST_PAIR - 1), np.float32(1e-30))  # rounding can add 1 to a pair
    values = np.rint(weight / scales[:, None]).astype(np.int8)
    return values.T, scales


def quantise_tokens(graph: Graph, tokens: str, *, after_gelu: bool = False) -> Quantised:
    """Scale each row of ``tokens`` to fill 8 bits."""
    if after_gelu:
        zero, least_scale = AFTER_GELU, -GELU_LEAST / AFTER_GELU
        largest = graph.add("ReduceMax", tokens, [1], keepdims=0)
    else:
        zero, least_scale = CENTRED, 1e-30
        largest = graph.add("ReduceMax", graph.add("Abs", tokens), [1], keepdims=0)
    scales = graph.add("Max", graph.add("Div", largest, 255.0 - zero), least_scale)
    zeros = graph.add("Expand", np.uint8(zero), graph.add("Shape", scales))
    values = graph.add("QuantizeLinear", tokens, scales, zeros, axis=0)
    return Quantised(values, graph.add("Unsqueeze", scales, [1]), zero)


def multiply(graph: Graph, tokens: Quantised, weight: np.ndarray) -> str:
    """``tokens @ weight.T``, as float32."""
    values, scales = quantise_weights(weight)
    product = graph.add("MatMulIntegerToFloat", tokens.values, values, 1.0, scales, np.uint8(tokens.zero))
    return graph.add("Mul", product, tokens.scales)
