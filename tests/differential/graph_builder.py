"""Builds a random graph one node at a time. ONNX Runtime evaluates each node, which also validates the node."""

import os
import random
from collections.abc import Mapping, Sequence
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402
from numpy.typing import DTypeLike, NDArray  # noqa: E402
from onnx import helper, numpy_helper  # noqa: E402

Array = NDArray[Any]
Tensors = Mapping[str, Array]

MAX_ELEMENT_COUNT = 40_000
EXTREME_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 1e-20, 20, -20, 100, -100, 1e4, -1e4, 1e9, -1e9, 1e30]

onnxruntime.set_default_logger_severity(4)


class InvalidNodeError(Exception):
    """ONNX Runtime rejects the node, or its result is too large."""


def make_model(
    nodes: Sequence[onnx.NodeProto], inputs: Tensors, weights: Tensors, outputs: Sequence[str], opset: int
) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes,
        "random",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def get_operands(node: onnx.NodeProto, values: Tensors) -> dict[str, Array]:
    return {name: values[name] for name in node.input if name}


def run_node(node: onnx.NodeProto, values: Tensors, opset: int) -> dict[str, Array]:
    """Returns ONNX Runtime's results for `node`, whose operands are among `values`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    operands = get_operands(node, values)
    try:
        model = make_model([node], operands, {}, node.output, opset).SerializeToString()
        results = onnxruntime.InferenceSession(model, options, enable_fallback=False).run(None, operands)
    except Exception as error:  # ONNX Runtime's exception types share no other base.
        raise InvalidNodeError(str(error)) from None
    return dict(zip(node.output, results, strict=True))


class GraphBuilder:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.generator = np.random.default_rng(seed)
        self.opset = self.random.choice([13, 17, 18, 20, 21, 23, 26, 28])
        self.distribution = self.random.choices(["normal", "integer", "extreme"], [5, 2, 3])[0]
        self.nodes: list[onnx.NodeProto] = []
        self.values: dict[str, Array] = {}
        self.input_names: list[str] = []
        self.weight_names: list[str] = []

    def draw_flag(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def draw_size(self) -> int:
        """Returns a dimension size: usually small and odd, and sometimes close to a SIMD vector width."""
        return self.random.choice([1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 65])

    def draw_shape(self) -> list[int]:
        while True:
            shape = [self.draw_size() for _ in range(self.random.choices(range(6), [1, 1, 3, 4, 7, 1])[0])]
            if shape and self.draw_flag(0.08):
                shape[self.random.randrange(len(shape))] = 0
            if np.prod(np.maximum(shape, 1)) <= MAX_ELEMENT_COUNT // 4:
                return shape

    def draw_axis(self, name: str) -> int:
        rank = self.values[name].ndim
        if rank == 0:
            raise InvalidNodeError("a scalar has no axis")
        return self.random.randrange(-rank, rank)

    def draw_array(self, shape: Sequence[int], dtype: DTypeLike, allows_extremes: bool) -> Array:
        is_float = np.dtype(dtype).kind == "f"
        if is_float and self.distribution != "integer":
            array = np.array(self.generator.normal(size=shape))
        else:
            array = np.array(self.generator.integers(-4, 9, size=shape))
        if allows_extremes and self.distribution == "extreme" and array.size > 0:
            integers = [2**31 - 1, -(2**31), 2**24 + 1, 3_000_000_000, 1_700_000_000_000]
            for _ in range(self.random.randint(1, 3)):
                array.flat[self.random.randrange(array.size)] = self.random.choice(
                    EXTREME_FLOATS if is_float else integers
                )
        return (array > 0 if np.dtype(dtype) == bool else array).astype(dtype)

    def add_input(self, shape: Sequence[int], dtype: DTypeLike) -> str:
        self.input_names.append(name := f"x{len(self.values)}")
        self.values[name] = np.asarray(self.draw_array(shape, dtype, allows_extremes=True))
        return name

    def add_constant(self, values: Any, dtype: DTypeLike = np.int64) -> str:
        self.weight_names.append(name := f"w{len(self.values)}")
        self.values[name] = np.array(values, dtype)
        return name

    def add_operand(self, shape: Sequence[int], dtype: DTypeLike) -> str:
        """Returns a weight, a new input, or an earlier result with `shape` and `dtype`."""
        results: list[str] = [name for node in self.nodes for name in node.output]
        matches = [name for name in results if (self.values[name].shape, self.values[name].dtype) == (shape, dtype)]
        if matches and self.draw_flag(0.4):
            return self.random.choice(matches)
        if self.draw_flag(0.25):
            return self.add_input(shape, dtype)
        return self.add_constant(self.draw_array(shape, dtype, allows_extremes=self.draw_flag(0.15)), dtype)

    def add_node(self, op_type: str, *inputs: str, output_count: int = 1, **attributes: Any) -> str:
        """Returns the name of the first output. Attributes that are None are omitted."""
        outputs = [f"t{len(self.values) + index}" for index in range(output_count)]
        node = helper.make_node(op_type, inputs, outputs, outputs[0], **attributes)
        results = run_node(node, self.values, self.opset)
        if any(result.size > MAX_ELEMENT_COUNT for result in results.values()):
            raise InvalidNodeError("the result is too large")
        self.nodes.append(node)
        self.values |= results
        return outputs[0]

    def select_used_values(self, names: Sequence[str]) -> dict[str, Array]:
        used_names = {name for node in self.nodes for name in node.input}
        return {name: self.values[name] for name in names if name in used_names}

    def make_model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        inputs, weights = self.select_used_values(self.input_names), self.select_used_values(self.weight_names)
        return make_model(self.nodes, inputs, weights, outputs, self.opset)
