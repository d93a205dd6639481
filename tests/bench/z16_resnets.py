"""Compares estimates for the pre-activation ResNets on a z16 with the times that onnx-mlir's developers published.

The graphs are rebuilt from the architecture (He et al., 2016), with weights of the right shapes and no values.
"""

import tempfile
from pathlib import Path
from typing import Any

import onnx
from common import BenchmarkConfig, print_table
from onnx import TensorProto, helper

# Depth: blocks in each stage, and milliseconds on a z16 (github.com/onnx/onnx-mlir, pull request 2634).
RESNETS = {
    18: ([2, 2, 2, 2], 13.3),
    34: ([3, 4, 6, 3], 16.9),
    50: ([3, 4, 6, 3], 30.2),
    101: ([3, 4, 23, 3], 44.4),
    152: ([3, 8, 36, 3], 59.1),
}


class ResNetBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def add_node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def add_weight(self, *shape: int) -> str:
        weight = TensorProto(name=f"w{len(self.weights)}", data_type=TensorProto.FLOAT, dims=shape)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="absent")
        self.weights.append(weight)
        return str(weight.name)

    def add_batch_norm(self, x: str, channels: int) -> str:
        return self.add_node("BatchNormalization", x, *(self.add_weight(channels) for _ in range(4)))

    def add_conv(self, x: str, channels: int, filters: int, kernel: int, stride: int) -> str:
        weights = self.add_weight(filters, channels, kernel, kernel)
        return self.add_node("Conv", x, weights, strides=[stride] * 2, pads=[kernel // 2] * 4)

    def add_block(self, x: str, channels: int, layers: list[tuple[int, int, int]]) -> str:
        """Each element of `layers` is (filter count, kernel size, stride)."""
        y, width = x, channels
        for index, (filters, kernel, stride) in enumerate(layers):
            y = self.add_node("Relu", self.add_batch_norm(y, width))
            if index == 0 and channels != layers[-1][0]:
                x = self.add_conv(y, channels, layers[-1][0], 1, max(layer[2] for layer in layers))
            y, width = self.add_conv(y, width, filters, kernel, stride), filters
        return self.add_node("Add", y, x)


def build_resnet(depth: int) -> Any:
    builder = ResNetBuilder()
    x = builder.add_node(
        "Relu", builder.add_batch_norm(builder.add_conv(builder.add_batch_norm("image", 3), 3, 64, 7, 2), 64)
    )
    x, channels = builder.add_node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for stage, block_count in enumerate(RESNETS[depth][0]):
        for block in range(block_count):
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            layers = [(width, 3, stride), (width, 3, 1)]
            if depth >= 50:
                layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            x, channels = builder.add_block(x, channels, layers), layers[-1][0]
    x = builder.add_node(
        "Flatten", builder.add_node("GlobalAveragePool", builder.add_node("Relu", builder.add_batch_norm(x, channels)))
    )
    y = builder.add_node("Gemm", x, builder.add_weight(1000, channels), builder.add_weight(1000), transB=1)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
    graph = helper.make_graph(builder.nodes, "resnet", [image], [onnx.ValueInfoProto(name=y)], builder.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)])


def compare_with_published(config: BenchmarkConfig, depth: int, path: Path) -> list[str]:
    path.write_bytes(build_resnet(depth).SerializeToString())
    estimated_us = config.run_report("place", path, {}, "--target", "z16", "--policy", "qualifying")["total"][
        "estimated_us"
    ]
    published_ms = RESNETS[depth][1]
    return [
        f"ResNet-{depth} v2",
        f"{estimated_us / 1e3:.1f} ms",
        f"{published_ms} ms",
        f"{estimated_us / 1e3 / published_ms:.2f}",
    ]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ["Model", "Estimated", "Published", "Ratio"],
            (compare_with_published(config, depth, Path(directory) / "resnet.onnx") for depth in RESNETS),
        )
