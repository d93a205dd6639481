"""Writes the benchmark models that need no exporter, with seeded weights.

usage: synthetic_models.py OUTPUT_DIRECTORY NAME...
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
CONTRIB_DOMAIN = "com.microsoft"


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.generator = np.random.default_rng(0)

    def add_node(self, op: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, outputs or [name], name, **attributes))
        return outputs[0] if outputs else name

    def add_constant(self, values: Any) -> str:
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return f"w{len(self.weights) - 1}"

    def add_normal_weight(self, *shape: int, scale: float = 0.05, mean: float = 0) -> str:
        return self.add_constant(self.generator.normal(mean, scale, shape).astype(np.float32))

    def save(self, path: Path, inputs: list[Any], outputs: list[str]) -> None:
        output_infos = [helper.make_tensor_value_info(name, FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, path.stem, inputs, output_infos, self.weights)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def write_many_node_model(path: Path, node_count: int) -> None:
    """Writes residual blocks of ten ops, each of which consumes one shared mask."""
    builder, x = GraphBuilder(), "x"
    up_weight, down_weight, bias = (
        builder.add_normal_weight(64, 256),
        builder.add_normal_weight(256, 64),
        builder.add_normal_weight(64),
    )
    for _ in range(node_count // 10):
        scores = builder.add_node("MatMul", x, builder.add_node("Transpose", x, perm=[0, 2, 1]))
        context = builder.add_node("MatMul", builder.add_node("Softmax", builder.add_node("Add", scores, "mask")), x)
        hidden = builder.add_node(
            "MatMul", builder.add_node("Relu", builder.add_node("MatMul", context, up_weight)), down_weight
        )
        x = builder.add_node("Add", x, builder.add_node("Add", hidden, bias))
    shapes = {"x": [1, 128, 64], "mask": [1, 128, 128]}
    builder.save(path, [helper.make_tensor_value_info(name, FLOAT, shape) for name, shape in shapes.items()], [x])


def write_large_weight_model(path: Path) -> None:
    """Writes 150 layers of 4096 by 4096, in a sparse file that uses no disk space."""
    builder, x, size = GraphBuilder(), "x", 4096 * 4096 * 4
    for layer in range(150):
        weight = TensorProto(name=f"w{layer}", data_type=FLOAT, dims=[4096, 4096], data_location=TensorProto.EXTERNAL)
        for key, value in {"location": path.name + ".data", "offset": layer * size, "length": size}.items():
            weight.external_data.append(onnx.StringStringEntryProto(key=key, value=str(value)))
        builder.weights.append(weight)
        x = builder.add_node("Relu", builder.add_node("MatMul", x, weight.name))
    with Path(f"{path}.data").open("wb") as data:
        data.truncate(150 * size)
    builder.save(path, [helper.make_tensor_value_info("x", FLOAT, [1, 128, 4096])], [x])


def write_int4_decoder(path: Path) -> None:
    """Writes a decoder with SmolLM2-135M's sizes and the ops that ONNX Runtime GenAI's model builder emits for CPU."""
    hidden_size, intermediate_size, vocab_size, layer_count = 576, 1536, 49152, 30
    head_count, kv_head_count, head_size = 9, 3, 64
    builder = GraphBuilder()

    def add_linear(x: str, depth: int, columns: int, outputs: list[str] | None = None) -> str:
        int4_values = builder.generator.integers(1, 16, (2, columns, depth // 32, 16), dtype=np.uint8)
        scales = builder.add_normal_weight(columns * depth // 32, scale=0.2 / depth**0.5)
        operands = [x, builder.add_constant(int4_values[0] | int4_values[1] << 4), scales]
        sizes: dict[str, Any] = {"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": 4}
        return builder.add_node("MatMulNBits", *operands, outputs=outputs, domain=CONTRIB_DOMAIN, **sizes)

    def add_and_normalize(residual: str, branch: str) -> tuple[str, str]:
        outputs = [branch + ".norm", "", "", branch + ".sum"]
        operands = [residual, branch, builder.add_normal_weight(hidden_size, mean=1)]
        return builder.add_node(
            "SkipSimplifiedLayerNormalization", *operands, outputs=outputs, domain=CONTRIB_DOMAIN
        ), outputs[3]

    one = builder.add_constant(np.array([1]))
    last_index = builder.add_node(
        "Cast", builder.add_node("Sub", builder.add_node("ReduceSum", "attention_mask", one), one), to=INT32
    )
    total_length = builder.add_node(
        "Cast",
        builder.add_node("Gather", builder.add_node("Shape", "attention_mask"), builder.add_constant(np.array(1))),
        to=INT32,
    )
    angles = np.outer(np.arange(8192), 1e5 ** -(np.arange(0, head_size, 2) / head_size)).astype(np.float32)
    cos, sin = builder.add_constant(np.cos(angles)), builder.add_constant(np.sin(angles))
    inputs = [
        helper.make_tensor_value_info("input_ids", INT64, ["batch", "seq"]),
        helper.make_tensor_value_info("attention_mask", INT64, ["batch", "total"]),
    ]
    outputs = ["logits"]
    residual = builder.add_node("Gather", builder.add_normal_weight(vocab_size, hidden_size, scale=1), "input_ids")
    x = builder.add_node("SimplifiedLayerNormalization", residual, builder.add_normal_weight(hidden_size, mean=1))
    for layer in range(layer_count):
        past, present = (
            [f"{prefix}.{layer}.key", f"{prefix}.{layer}.value"] for prefix in ("past_key_values", "present")
        )
        inputs += [helper.make_tensor_value_info(n, FLOAT, ["batch", kv_head_count, "past", head_size]) for n in past]
        outputs += present
        operands = [
            add_linear(x, hidden_size, (head_count + 2 * kv_head_count) * head_size),
            "",
            "",
            *past,
            last_index,
            total_length,
            cos,
            sin,
        ]
        attributes: dict[str, Any] = {
            "num_heads": head_count,
            "kv_num_heads": kv_head_count,
            "do_rotary": 1,
            "domain": CONTRIB_DOMAIN,
        }
        context = builder.add_node(
            "GroupQueryAttention", *operands, outputs=[f"attended.{layer}", *present], **attributes
        )
        x, residual = add_and_normalize(residual, add_linear(context, hidden_size, hidden_size))
        gate = add_linear(x, hidden_size, intermediate_size)
        hidden = builder.add_node(
            "Mul",
            builder.add_node("Mul", gate, builder.add_node("Sigmoid", gate)),
            add_linear(x, hidden_size, intermediate_size),
        )
        x, residual = add_and_normalize(residual, add_linear(hidden, intermediate_size, hidden_size))
    add_linear(x, hidden_size, vocab_size, ["logits"])
    builder.save(path, inputs, outputs)


def write_dense_model(path: Path) -> None:
    """Writes eight MatMuls with 537 MB of random weights in all."""
    builder, x = GraphBuilder(), "x"
    for _ in range(8):
        x = builder.add_node("MatMul", x, builder.add_normal_weight(4096, 4096, scale=1 / 64))
    builder.save(path, [helper.make_tensor_value_info("x", FLOAT, [1, 4096])], [x])


WRITERS: dict[str, Callable[[Path], None]] = {
    "nodes_10000": lambda path: write_many_node_model(path, 10_000),
    "nodes_100000": lambda path: write_many_node_model(path, 100_000),
    "blocks_20": lambda path: write_many_node_model(path, 200),
    "blocks_23": lambda path: write_many_node_model(path, 230),
    "weights_10gb": write_large_weight_model,
    "weights_537mb": write_dense_model,
    "decoder_int4": write_int4_decoder,
}

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for model in sys.argv[2:]:
        WRITERS[model](Path(sys.argv[1]) / f"{model}.onnx")
