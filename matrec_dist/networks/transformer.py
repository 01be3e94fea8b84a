"""A stack of pre-norm transformer blocks as ONNX operators.

References
----------
Dosovitskiy et al. 2021, "An image is worth 16x16 words", equations 2 and 3.
"""

from dataclasses import dataclass

import numpy as np

from matrec_dist.networks import quantisation
from matrec_dist.networks.architecture import Affine, Architecture
from matrec_dist.networks.graph import Graph


@dataclass(frozen=True)
class Transformer:
    """Adds one tower's layers to a graph. ``precision`` is that of the blocks' linear layers."""

    graph: Graph
    tower: Architecture
    precision: str

    def encode(self, embeddings: str) -> list[str]:
        """Run ``(batch, tokens, width)`` embeddings through every block.

        Returns
        -------
        list of str
            Each block's tokens in the same shape, normalised as the next layer reads them. The last are the result.
        """
        graph, tower, names = self.graph, self.tower, self.tower.names
        batch_shape = graph.add("Concat", graph.add("Shape", embeddings, end=2), [-1], axis=0)
        prefixes = [f"{names.block}.{number}." for number in range(tower.depth)]
        norms = [*(prefix + names.attention_norm for prefix in prefixes), names.final_norm]

        residual = graph.add("Reshape", embeddings, [-1, tower.width])
        normalised = self.normalise(residual, norms[0])
        blocks = []
        for prefix, next_norm in zip(prefixes, norms[1:], strict=True):
            attended = self._attend(normalised, prefix, batch_shape)
            projection = self._scaled_layer(prefix + names.attention_output, f"{prefix}layer_scale1.lambda1")
            residual = graph.add("Add", residual, self._project(attended, projection))

            expansion = tower.layer(prefix + names.mlp[0])
            [hidden] = self._multiply(self.normalise(residual, prefix + names.mlp_norm), [expansion.weight])
            hidden = self.activate(hidden, expansion.bias)
            projection = self._scaled_layer(prefix + names.mlp[1], f"{prefix}layer_scale2.lambda1")
            residual = graph.add("Add", residual, self._project(hidden, projection, tower.activation != "swiglu"))

            normalised = self.normalise(residual, next_norm)
            blocks.append(graph.add("Reshape", normalised, batch_shape))
        return blocks

    def normalise(self, tokens: str, name: str) -> str:
        """Apply the layer normalisation ``name``."""
        return self.graph.add("LayerNormalization", tokens, *self.tower.layer(name), epsilon=self.tower.epsilon)

    def linear(self, rows: str, layer: Affine) -> str:
        """Apply a linear layer in float32, whatever the precision."""
        return self.graph.add("Add", self.graph.add("MatMul", rows, layer.weight.T), layer.bias)

    def activate(self, rows: str, bias: np.ndarray) -> str:
        """Add ``bias``, and apply the tower's activation."""
        graph = self.graph
        if self.tower.activation != "swiglu":
            return graph.add("BiasGelu" if self.tower.activation == "gelu" else "FastGelu", rows, bias)
        gate, values = graph.add_several("Split", 2, graph.add("Add", rows, bias), axis=-1, num_outputs=2)
        return graph.add("Mul", graph.add("Mul", gate, graph.add("Sigmoid", gate)), values)

    def _attend(self, tokens: str, prefix: str, batch_shape: str) -> str:
        graph, tower = self.graph, self.tower
        layers = [tower.layer(prefix + name) for name in tower.names.query_key_value]
        products = self._multiply(tokens, [layer.weight for layer in layers])
        query, key, value = (graph.add("Reshape", product, batch_shape) for product in products)
        biases = np.concatenate([layer.bias for layer in layers])
        attended = graph.add("MultiHeadAttention", query, key, value, biases, num_heads=tower.heads)
        return graph.add("Reshape", attended, [-1, tower.width])

    def _scaled_layer(self, name: str, scale_name: str) -> Affine:
        """A linear layer, times the scale for each channel that follows it in DINOv2."""
        layer = self.tower.layer(name)
        if self.tower.family != "dinov2":
            return layer
        scale = self.tower.tensor(scale_name)
        return Affine(layer.weight * scale[:, None], layer.bias * scale)

    def _project(self, rows: str, layer: Affine, after_gelu: bool = False) -> str:
        [product] = self._multiply(rows, [layer.weight], after_gelu)
        return self.graph.add("Add", product, layer.bias)

    def _multiply(self, rows: str, weights: list[np.ndarray], after_gelu: bool = False) -> list[str]:
        """``rows @ weight.T`` for each of ``weights``."""
        if self.precision == "float32":
            return [self.graph.add("MatMul", rows, weight.T) for weight in weights]
        quantised = quantisation.quantise_tokens(self.graph, rows, after_gelu=after_gelu)
        return [quantisation.multiply(self.graph, quantised, weight) for weight in weights]
