"""Writing an ONNX graph one operator at a time. A value in the graph is known by its name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 9
#: ONNX Runtime's own fused operators.
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = ("MatMulIntegerToFloat", "MultiHeadAttention", "FastGelu", "BiasGelu")
WEIGHTS_FILE = "weights.bin"
PAGE = 4096

#: A value's name, or a constant: an array as it is, a float as float32, and whole numbers as int64.
Operand = str | np.ndarray | np.generic | float | list[int]
Attribute = int | float | str | list[int]
Shape = Sequence[int | str]


class Graph:
    """A graph in the making. Large constants go to a file in ``folder`` at once, so they never fill the memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        """Declare an input. An axis of any length has a name in ``shape``."""
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        """Declare the float32 ``value`` an output."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def add(self, operator: str, *operands: Operand, **attributes: Attribute) -> str:
        """Apply an operator, and return its result's name."""
        return self.add_several(operator, 1, *operands, **attributes)[0]

    def add_several(self, operator: str, count: int, *operands: Operand, **attributes: Attribute) -> list[str]:
        """Apply an operator that has ``count`` results."""
        inputs = [self.constant(operand) for operand in operands]
        name = f"{operator}_{len(self._nodes)}"
        results = [f"{name}_{place}" for place in range(count)]
        domain = RUNTIME_DOMAIN if operator in RUNTIME_OPERATORS else ""
        node = helper.make_node(operator, inputs, results, name, domain=domain)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        return results

    def constant(self, operand: Operand) -> str:
        """The name of ``operand``, which is stored first unless it is a name already."""
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name) if array.nbytes < PAGE else self._file(array, name))
        return name

    def _file(self, array: np.ndarray, name: str) -> onnx.TensorProto:
        with (self.folder / WEIGHTS_FILE).open("ab") as stream:
            stream.write(bytes(-stream.tell() % PAGE))  # so that the runtime can map each by itself
            place = {"location": WEIGHTS_FILE, "offset": stream.tell(), "length": array.nbytes}
            stream.write(array.tobytes())
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    def model(self, metadata: Mapping[str, str] | None = None) -> onnx.ModelProto:
        """The finished graph, which refers to the weights in `folder`."""
        graph = helper.make_graph(self._nodes, "matrec", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="matrec")
        helper.set_model_props(model, dict(metadata or {}))
        return model


def element_type(dtype: DTypeLike) -> int:
    """ONNX's number for a NumPy type."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
