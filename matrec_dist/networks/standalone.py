"""One ONNX graph from photos of any size to probabilities, for use where only ONNX Runtime is installed."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import onnx

from matrec_dist.errors import UsageError
from matrec_dist.networks.architecture import Affine, Architecture
from matrec_dist.networks.graph import WEIGHTS_FILE, Graph, Operand, element_type
from matrec_dist.networks.images import grid_positions
from matrec_dist.networks.tower_graphs import add_image_tower
from matrec_dist.networks.transformer import Transformer

LARGEST_FILE = 2**31 - 2**24  # a protocol buffer's limit, less room for the operators
FLOAT = element_type(np.float32)


@dataclass(frozen=True)
class LinearClassifier:
    """A whole model: how a photo reaches the network, and how the network's vector becomes probabilities."""

    tower: Architecture
    precision: str
    working_size: int  #: to which a photo is reduced first
    cells: int  #: patches along each side of the network's input
    texture: bool  #: whether the vector has the texture statistics
    logits: Affine
    activation: Literal["Softmax", "Sigmoid"]


def standalone_graph(classifier: LinearClassifier, metadata: Mapping[str, str]) -> bytes:
    """The ONNX file, with its weights inside.

    Its input ``image`` is ``(batch, height, width, 3)`` uint8 RGB, and its output ``probabilities`` is
    ``(batch, classes)`` float32.
    """
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(Path(folder))
        _write(graph, classifier)
        if Path(folder, WEIGHTS_FILE).stat().st_size > LARGEST_FILE:
            raise UsageError("an ONNX file holds at most 2 GB; train with precision=int8, or with a smaller network")
        model = graph.model(metadata)
        onnx.load_external_data_for_model(model, folder)
    return model.SerializeToString()


def _write(graph: Graph, classifier: LinearClassifier) -> None:
    tower, cells = classifier.tower, classifier.cells
    image = graph.input("image", np.uint8, ["batch", "height", "width", 3])
    planes = graph.add("Cast", graph.add("Transpose", image, perm=[0, 3, 1, 2]), to=FLOAT)
    planes = _reduce(graph, planes, classifier.working_size)
    planes = _squeeze(graph, planes, cells * tower.patch)

    by_patch = graph.add("Reshape", planes, [-1, 3, cells, tower.patch, cells, tower.patch])
    patches = graph.add("Reshape", graph.add("Transpose", by_patch, perm=[0, 2, 4, 3, 5, 1]), [0, cells**2, -1])
    inside = graph.add("Expand", 1.0, graph.add("Shape", patches, end=2))
    transformer = Transformer(graph, tower, classifier.precision)
    values = add_image_tower(transformer, patches, grid_positions(tower, cells, cells), inside)

    vector = graph.add("Concat", values.pooled, values.texture, axis=1) if classifier.texture else values.pooled
    probabilities = graph.add(classifier.activation, transformer.linear(vector, classifier.logits))
    graph.output("probabilities", probabilities, ["batch", len(classifier.logits.bias)])


def _reduce(graph: Graph, planes: str, size: int) -> str:
    """As a photo is read: its longer side is at most ``size``, but a panorama keeps the area of a 2:1 photo."""
    sides = graph.add("Cast", graph.add("Shape", planes, start=2), to=FLOAT)
    panorama = graph.add("Sqrt", graph.add("Mul", graph.add("ReduceProd", sides), 2.0))
    extent = graph.add("Min", graph.add("ReduceMax", sides), panorama)
    scale = graph.add("Min", graph.add("Div", float(size), extent), 1.0)
    reduced = graph.add("Max", graph.add("Round", graph.add("Mul", sides, scale)), 1.0)
    for axis in (2, 3):
        planes = _shrink(graph, planes, axis, graph.add("Gather", reduced, np.int64(axis - 2)))
    return _to_levels(graph, planes)


def _squeeze(graph: Graph, planes: str, side: int) -> str:
    """As `features.network.squeeze`: each axis in turn shrinks by area, or grows by cubic interpolation."""
    for axis in (2, 3):
        planes = _shrink(graph, planes, axis, graph.add("Min", _length(graph, planes, axis), float(side)))
        planes = _to_levels(graph, graph.add("Resize", planes, "", "", [side], axes=[axis], mode="cubic"))
    return planes


def _shrink(graph: Graph, planes: str, axis: int, after: Operand) -> str:
    """Each new pixel is the mean of the old ones that it covers. ONNX's Resize has no such mode."""
    before = _length(graph, planes, axis)
    step = graph.add("Div", before, after)
    starts = graph.add("Mul", graph.add("Unsqueeze", graph.add("Range", 0.0, after, 1.0), [1]), step)
    offsets = graph.add("Sub", starts, graph.add("Range", 0.0, before, 1.0))
    ends = graph.add("Clip", graph.add("Add", offsets, step), 0.0, 1.0)
    shares = graph.add("Div", graph.add("Sub", ends, graph.add("Clip", offsets, 0.0, 1.0)), step)
    if axis == 2:
        return graph.add("MatMul", shares, planes)
    return graph.add("MatMul", planes, graph.add("Transpose", shares))


def _length(graph: Graph, planes: str, axis: int) -> str:
    return graph.add("Cast", graph.add("Gather", graph.add("Shape", planes), np.int64(axis)), to=FLOAT)


def _to_levels(graph: Graph, planes: str) -> str:
    """The 256 values of an 8-bit picture."""
    return graph.add("Clip", graph.add("Round", planes), 0.0, 255.0)
