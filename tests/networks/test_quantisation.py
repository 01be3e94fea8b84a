import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from matrec_dist.networks.graph import Graph
from matrec_dist.networks.quantisation import multiply, quantise_tokens, quantise_weights
from matrec_dist.networks.runtime import import_runtime


def multiplied(tokens, weight, folder, after_gelu=False):
    graph = Graph(folder)
    quantised = quantise_tokens(graph, graph.input("x", np.float32, tokens.shape), after_gelu=after_gelu)
    graph.output("y", multiply(graph, quantised, weight), [len(tokens), len(weight)])
    (folder / "graph.onnx").write_bytes(graph.model().SerializeToString())
    return import_runtime().InferenceSession(folder / "graph.onnx").run(None, {"x": tokens})[0]


@given(arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(2, 9)), elements=st.floats(-8, 8, width=32)))
def test_no_two_neighbouring_products_can_leave_16_bits(weight):
    values, scales = quantise_weights(weight)
    assert np.all(np.abs(values * scales - weight.T) <= 0.501 * scales)
    for sign in 1, -1:  # the worst input is 255 wherever the weight has this sign, and 0 elsewhere
        products = 255 * np.maximum(sign * values.astype(int), 0)
        assert (products[:-1:2] + products[1::2]).max() < 2**15


@pytest.mark.parametrize("after_gelu", [False, True])
@pytest.mark.parametrize("count", [1, 7, 50])
def test_the_largest_inputs_and_weights_do_not_saturate(count, after_gelu, tmp_path):
    """With weights of 127, an x86 processor without VNNI gets under half of these sums."""
    patterns = [[1, 1, 1, 1], [-1, -1, -1, -1], [1, 1, -1, 1], [1, 0, 0, 1], [0, 1, 1, 0]]
    weight, tokens = np.tile(np.float32(patterns), (8, 48)), np.full((count, 192), 5, np.float32)
    np.testing.assert_allclose(multiplied(tokens, weight, tmp_path, after_gelu), tokens @ weight.T, rtol=0.01)


def test_a_huge_token_costs_the_others_nothing_and_an_empty_one_stays_empty(tmp_path):
    rng = np.random.default_rng(0)
    tokens, weight = rng.normal(size=(20, 256)).astype(np.float32), rng.normal(size=(64, 256)).astype(np.float32)
    tokens[0] *= 10_000
    tokens[1] = 0
    expected = tokens @ weight.T
    errors = np.linalg.norm(multiplied(tokens, weight, tmp_path) - expected, axis=1)
    assert np.all(errors <= 0.02 * np.linalg.norm(expected, axis=1))
