"""Each generator appends one op, or one pattern that fuses, to the tensor `x`, and returns its result."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from graph_builder import GraphBuilder, InvalidNodeError
from onnx import helper

Generator = Callable[[GraphBuilder, str], str]

ACTIVATIONS = ["Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "HardSwish", "Gelu", "Swish", "Neg"]
UNARY_OPS = ["Abs", "Ceil", "Cos", "Elu", "Erf", "Exp", "Floor", "Log", "Mish", "Reciprocal", "Round", "Sign"]
UNARY_OPS += ["Selu", "Sin", "Softplus", "Softsign", "Sqrt", "Identity", "Dropout", "IsNaN", "Not"]
REDUCTIONS = ["Max", "Min", "Mean", "Mean", "Sum", "Sum", "L1", "L2", "Prod", "SumSquare", "LogSumExp"]


def require_rank(graph: GraphBuilder, x: str, *ranks: int) -> tuple[int, ...]:
    shape: tuple[int, ...] = graph.values[x].shape
    if len(shape) not in ranks:
        raise InvalidNodeError(f"rank {len(shape)} is not in {ranks}")
    return shape


def add_operand_like(graph: GraphBuilder, x: str, *shape: int) -> str:
    return graph.add_operand(shape, graph.values[x].dtype)


def add_scalar(graph: GraphBuilder, x: str, value: float) -> str:
    return graph.add_constant(np.array(value).astype(graph.values[x].dtype), graph.values[x].dtype)


def draw_broadcast_shape(graph: GraphBuilder, x: str) -> list[int]:
    """Returns a shape that broadcasts with that of `x`, and may enlarge it."""
    shape = list(graph.values[x].shape)
    form = graph.random.choice(["same", "scalar", "one axis", "one axis", "mixed", "larger"])
    kept_axis = graph.random.choice([1, len(shape) - 1])
    if form == "one axis":
        return [size if axis == kept_axis else 1 for axis, size in enumerate(shape)][graph.random.randint(0, 1) :]
    if form == "mixed":
        return [graph.random.choice([size, 1]) for size in shape]
    if form == "larger":
        return [graph.random.randint(1, 2)] + [3 if size == 1 else graph.random.choice([size, 1]) for size in shape]
    return shape if form == "same" else []


def add_activation(graph: GraphBuilder, x: str) -> str:
    op_type = graph.random.choice([*ACTIVATIONS, "Clip"])
    if op_type == "Clip":
        bounds = [add_scalar(graph, x, bound) if graph.draw_flag(0.8) else "" for bound in (0, 6)]
        return graph.add_node(op_type, x, *graph.random.choice([bounds, bounds, bounds[::-1]]))
    has_alpha = op_type in ("LeakyRelu", "HardSigmoid", "Swish")
    return graph.add_node(
        op_type,
        x,
        alpha=graph.random.choice([None, 0.0, 0.3, 2.0, -0.5]) if has_alpha else None,
        approximate=graph.random.choice([None, "tanh"]) if op_type == "Gelu" else None,
    )


def add_unary(graph: GraphBuilder, x: str) -> str:
    return graph.add_node(graph.random.choice(UNARY_OPS), x)


def add_binary(graph: GraphBuilder, x: str) -> str:
    op_type = graph.random.choice(
        ["Add", "Add", "Sub", "Mul", "Mul", "Div", "Div", "Max", "Min", "Sum", "PRelu", "Pow"]
    )
    if op_type == "Pow":
        return graph.add_node(op_type, x, add_scalar(graph, x, graph.random.choice([0, 0.5, 1, 2, 3, -1, -0.5, 1.5])))
    operands = [x, add_operand_like(graph, x, *draw_broadcast_shape(graph, x))]
    if op_type != "PRelu" and graph.draw_flag(0.3):
        operands.reverse()
    if op_type == "Div" and graph.values[x].dtype.kind == "i" and (graph.values[operands[1]] == -1).any():
        raise InvalidNodeError("the most negative integer divided by -1 would crash the process")
    return graph.add_node(op_type, *operands)


def add_where(graph: GraphBuilder, x: str) -> str:
    other = add_operand_like(graph, x, *draw_broadcast_shape(graph, x))
    condition = graph.add_node(graph.random.choice(["Greater", "Less", "Equal", "LessOrEqual"]), x, other)
    return graph.add_node("Where", condition, x, add_operand_like(graph, x, *draw_broadcast_shape(graph, x)))


def add_cast(graph: GraphBuilder, x: str) -> str:
    dtype = np.dtype(graph.random.choice(["float32", "float32", "float16", "float64", "int32", "int64", "bool"]))
    if dtype.kind == "i" and graph.values[x].dtype.kind == "f" and not (abs(graph.values[x]) < 6e4).all():
        raise InvalidNodeError("the result is undefined outside the integer's range")
    return graph.add_node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


def add_matmul(graph: GraphBuilder, x: str) -> str:
    shape, size = require_rank(graph, x, 1, 2, 3, 4, 5), graph.draw_size()
    if len(shape) == 2 and graph.draw_flag():
        trans_a, trans_b = graph.random.randint(0, 1), graph.random.randint(0, 1)
        rows, depth = shape[::-1] if trans_a else shape
        weights = add_operand_like(graph, x, *((size, depth) if trans_b else (depth, size)))
        bias = add_operand_like(graph, x, *graph.random.choice([(), (size,), (rows, 1), (rows, size)]))
        scales: dict[str, Any] = {name: graph.random.choice([None, 0.0, 0.3]) for name in ("alpha", "beta")}
        return graph.add_node("Gemm", x, weights, bias, transA=trans_a, transB=trans_b, **scales)
    batch = graph.random.choice([(), (), shape[:-2], (2, *[1] * len(shape[:-2]))])
    if len(shape) > 1 and graph.draw_flag(0.15):
        return graph.add_node("MatMul", add_operand_like(graph, x, *batch, size, shape[-2]), x)
    other = graph.random.choice([(shape[-1],)] + [(*batch, shape[-1], size)] * 7)
    return graph.add_node("MatMul", x, add_operand_like(graph, x, *other))


def add_einsum(graph: GraphBuilder, x: str) -> str:
    batch, _, depth = require_rank(graph, x, 3)
    other = add_operand_like(graph, x, graph.random.choice([1, 2 if batch == 1 else batch]), depth, graph.draw_size())
    equation = graph.random.choice(["bij,bjk->bik", "...ij,...jk->...ki", "...ij,...jk", "bij,bjk->k"])
    return graph.add_node("Einsum", x, other, equation=equation)


def draw_window(graph: GraphBuilder, x: str) -> dict[str, Any]:
    sizes = require_rank(graph, x, 3, 4, 5)[2:]
    kernel = [graph.random.choice([1, 2, 3, 3, 5]) for _ in sizes]
    if graph.draw_flag():
        kernel = [graph.random.choice([1, 3])] * len(sizes)
    window: dict[str, Any] = {"kernel_shape": kernel}
    if graph.draw_flag(0.4):
        window["strides"] = [graph.random.randint(1, 4) for _ in sizes]
    if graph.draw_flag(0.2):
        window["dilations"] = [graph.random.randint(1, 3) for _ in sizes]
    if graph.draw_flag(0.2):
        return window | {"auto_pad": graph.random.choice(["SAME_UPPER", "SAME_LOWER"])}
    pads = [graph.random.choice([size // 2, size // 2, graph.random.randrange(size)]) for size in kernel * 2]
    for axis, size in enumerate(sizes):
        extent = (kernel[axis] - 1) * window.get("dilations", [1] * len(sizes))[axis] + 1
        if size + pads[axis] + pads[axis + len(sizes)] < extent:
            raise InvalidNodeError("the window is larger than the padded input")
    return window | {"pads": pads}


def add_conv(graph: GraphBuilder, x: str) -> str:
    window, channels = draw_window(graph, x), graph.values[x].shape[1]
    if 0 in graph.values[x].shape[1:]:
        raise InvalidNodeError("only the batch of a convolution may be empty")
    group = graph.random.choice([1, 1, 1, *(count for count in (2, 3, channels) if channels % count == 0)])
    filters = graph.draw_size() if group == 1 else graph.random.choice([1, 1, 2, 8])
    bias = [add_operand_like(graph, x, group * filters)] if graph.draw_flag(0.7) else []
    if graph.draw_flag(0.15):
        weights = add_operand_like(graph, x, channels, filters, *window["kernel_shape"])
        return graph.add_node("ConvTranspose", x, weights, *bias, group=group, **window)
    weights = add_operand_like(graph, x, group * filters, channels // group, *window["kernel_shape"])
    return graph.add_node("Conv", x, weights, *bias, group=group, **window)


def add_pool(graph: GraphBuilder, x: str) -> str:
    window = draw_window(graph, x)
    op_type = graph.random.choice(["MaxPool", "AveragePool"] * 2 + ["GlobalAveragePool", "GlobalMaxPool"])
    if 0 in graph.values[x].shape[1:]:
        raise InvalidNodeError("only the batch of a pool may be empty")
    if op_type.startswith("Global"):
        return graph.add_node(op_type, x)
    if "auto_pad" in window:
        window.pop("dilations", None)  # ONNX Runtime gives the wrong shape, which later nodes would be built for.
    if op_type == "AveragePool":
        window["count_include_pad"] = graph.random.randint(0, 1)
    return graph.add_node(op_type, x, ceil_mode=int("pads" in window and graph.draw_flag(0.4)), **window)


def add_reduction_over(graph: GraphBuilder, op_type: str, x: str, axes: list[int], keepdims: int = 1) -> str:
    if graph.opset >= 18 or op_type == "ReduceSum":
        return graph.add_node(op_type, x, graph.add_constant(axes), keepdims=keepdims)
    return graph.add_node(op_type, x, axes=axes or None, keepdims=keepdims)


def add_reduction(graph: GraphBuilder, x: str) -> str:
    rank = graph.values[x].ndim
    axes = [axis - rank * graph.random.randint(0, 1) for axis in range(rank) if graph.draw_flag(0.4)]
    return add_reduction_over(graph, "Reduce" + graph.random.choice(REDUCTIONS), x, axes, graph.random.randint(0, 1))


def add_axis_op(graph: GraphBuilder, x: str) -> str:
    op_type = graph.random.choice(["Softmax"] * 4 + ["LogSoftmax", "LogSoftmax", "ArgMax", "CumSum"])
    if op_type == "CumSum":
        return graph.add_node(op_type, x, graph.add_constant(graph.draw_axis(x)))
    return graph.add_node(op_type, x, axis=graph.draw_axis(x))


def add_batch_norm(graph: GraphBuilder, x: str) -> str:
    channels, dtype = require_rank(graph, x, 2, 3, 4, 5)[1], graph.values[x].dtype
    variance = graph.add_constant(graph.generator.uniform(0, 2, channels), dtype)
    return graph.add_node("BatchNormalization", x, *(add_operand_like(graph, x, channels) for _ in range(3)), variance)


def add_norm(graph: GraphBuilder, x: str) -> str:
    shape, axis = graph.values[x].shape, graph.draw_axis(x)
    op_type = graph.random.choice(["Layer", "Layer", "RMS", "Instance", "Group"]) + "Normalization"
    if op_type in ("LayerNormalization", "RMSNormalization"):
        parameters = [add_operand_like(graph, x, *shape[axis:]) for _ in range(1 if op_type.startswith("RMS") else 2)]
        return graph.add_node(op_type, x, *parameters, axis=axis)
    channels = require_rank(graph, x, 3, 4, 5)[1]
    group_count = graph.random.choice([1, max(channels, 1)]) if op_type.startswith("Group") else None
    return graph.add_node(
        op_type, x, add_operand_like(graph, x, channels), add_operand_like(graph, x, channels), num_groups=group_count
    )


def add_resize(graph: GraphBuilder, x: str) -> str:
    shape = require_rank(graph, x, 3, 4)
    mode = graph.random.choice(["nearest", "nearest", "linear", "linear", "cubic"])
    transforms = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]
    attributes: dict[str, Any] = {
        "mode": mode,
        "coordinate_transformation_mode": graph.random.choice(transforms[: 4 if graph.opset < 19 else 5]),
        "nearest_mode": graph.random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    }
    if graph.draw_flag():
        sizes = [*shape[:2], *(graph.random.randint(1, 24) for _ in shape[2:])]
        return graph.add_node("Resize", x, "", "", graph.add_constant(sizes), **attributes)
    scales = [1, 1, *(graph.random.choice([0.4, 0.5, 0.6, 0.7, 1, 1.2, 1.4, 5 / 3, 2, 3]) for _ in shape[2:])]
    return graph.add_node("Resize", x, "", graph.add_constant(scales, np.float32), **attributes)


def add_reshape(graph: GraphBuilder, x: str) -> str:
    shape = list(graph.values[x].shape)
    form = graph.random.choice(["Transpose", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand"])
    if form == "Transpose":
        return graph.add_node(form, x, perm=graph.random.sample(range(len(shape)), len(shape)) or None)
    if form == "Reshape":
        graph.random.shuffle(shape)
        return graph.add_node(form, x, graph.add_constant(shape), allowzero=1 if 0 in shape else None)
    if form == "Flatten":
        return graph.add_node(form, x, axis=graph.random.randint(0, len(shape)))
    if form == "Squeeze":
        return graph.add_node(form, x)
    if form == "Unsqueeze":
        return graph.add_node(form, x, graph.add_constant([graph.random.randint(0, len(shape))]))
    return graph.add_node(form, x, graph.add_constant(draw_broadcast_shape(graph, x)))


def add_selection(graph: GraphBuilder, x: str) -> str:
    shape, axis = list(graph.values[x].shape), graph.draw_axis(x)
    size = shape[axis]
    form = graph.random.choice(["Slice", "Slice", "Gather", "GatherElements", "Split", "Concat", "Tile", "Pad"])
    if form == "Slice":
        bounds = [graph.random.choice([graph.random.randint(-size - 1, size + 1), limit]) for limit in (0, 2**63 - 1)]
        step = graph.random.choice([1, 1, 2, -1, -3])
        if step < 0:
            bounds = [min(bounds[1], size), -bounds[0] - 1 if bounds[0] else -(2**63)]
        return graph.add_node(form, x, *(graph.add_constant([value]) for value in (*bounds, axis, step)))
    if form.startswith("Gather") and size > 0:
        index_shape = shape if form == "GatherElements" else graph.random.choice([[], [0], [3], [2, 2]])
        return graph.add_node(
            form, x, graph.add_constant(graph.generator.integers(-size, size, index_shape)), axis=axis
        )
    if form == "Split":
        first = graph.random.randint(0, size)
        return graph.add_node(form, x, graph.add_constant([first, size - first]), axis=axis, output_count=2)
    if form == "Tile":
        return graph.add_node(form, x, graph.add_constant([graph.random.choice([1, 1, 1, 2, 3]) for _ in shape]))
    if form == "Pad" and 0 not in shape:
        mode = graph.random.choice(["constant", "constant", "reflect", "edge", "wrap"][: 4 if graph.opset < 19 else 5])
        pads = [graph.random.choice([0, 0, 1, 2]) % (length if mode != "constant" else 3) for length in shape * 2]
        return graph.add_node(form, x, graph.add_constant(pads), add_scalar(graph, x, -1), mode=mode)
    shape[axis] = graph.random.choice([0, 1, 4])
    return graph.add_node("Concat", x, add_operand_like(graph, x, *shape), x, axis=axis)


def add_quantization(graph: GraphBuilder, x: str) -> str:
    if np.isnan(graph.values[x]).any():
        raise InvalidNodeError("the quantized value of NaN is undefined")
    dtype = graph.random.choice([np.uint8, np.int8])
    parameters = add_scalar(graph, x, graph.random.choice([0.03, 0.4, 2])), graph.add_constant(3, dtype)
    return graph.add_node("DequantizeLinear", graph.add_node("QuantizeLinear", x, *parameters), *parameters)


def add_recurrence(graph: GraphBuilder, x: str) -> str:
    shape, size = require_rank(graph, x, 3), graph.random.choice([1, 3, 17])
    if 0 in shape:
        raise InvalidNodeError("ONNX Runtime crashes on an empty sequence")
    op_type, gate_count = graph.random.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction = graph.random.choice(["forward", "reverse", "bidirectional"])
    count = 2 if direction == "bidirectional" else 1
    weights = [add_operand_like(graph, x, count, gate_count * size, depth) for depth in (shape[2], size)]
    return graph.add_node(op_type, x, *weights, hidden_size=size, direction=direction)


def add_decomposed_gelu(graph: GraphBuilder, x: str) -> str:
    erf = graph.add_node("Erf", graph.add_node("Div", x, add_scalar(graph, x, 2**0.5)))
    gate = graph.add_node("Add", erf, add_scalar(graph, x, 1))
    return graph.add_node("Mul", graph.add_node("Mul", x, gate), add_scalar(graph, x, 0.5))


def add_decomposed_swish(graph: GraphBuilder, x: str) -> str:
    return graph.add_node("Mul", x, graph.add_node("Sigmoid", x))


def add_decomposed_norm(graph: GraphBuilder, x: str) -> str:
    size = require_rank(graph, x, 1, 2, 3, 4)[-1]
    if graph.draw_flag():
        x = graph.add_node("Sub", x, add_reduction_over(graph, "ReduceMean", x, [-1]))
    variance = add_reduction_over(graph, "ReduceMean", graph.add_node("Pow", x, add_scalar(graph, x, 2)), [-1])
    deviation = graph.add_node("Sqrt", graph.add_node("Add", variance, add_scalar(graph, x, 1e-5)))
    return graph.add_node("Mul", graph.add_node("Div", x, deviation), add_operand_like(graph, x, size))


def add_attention(graph: GraphBuilder, x: str) -> str:
    *batch, query_count, depth = require_rank(graph, x, 3, 4)
    key_count = graph.draw_size()
    keys, values = (
        graph.add_input((*batch, *shape), graph.values[x].dtype) for shape in [(depth, key_count), (key_count, depth)]
    )
    scores = graph.add_node(
        graph.random.choice(["Div", "Mul"]), graph.add_node("MatMul", x, keys), add_scalar(graph, x, 3)
    )
    fill = graph.random.choice([-1e4, -3.4e38, -np.inf])
    is_visible = graph.generator.random((query_count, key_count)) < 0.7
    if graph.draw_flag():
        scores = graph.add_node("Where", graph.add_constant(is_visible, bool), scores, add_scalar(graph, x, fill))
    elif graph.draw_flag():
        scores = graph.add_node("Add", scores, graph.add_constant(np.where(is_visible, 0, fill), graph.values[x].dtype))
    return graph.add_node("MatMul", graph.add_node("Softmax", scores, axis=-1), values)


GENERATOR_WEIGHTS: dict[Generator, int] = {
    add_activation: 12,
    add_unary: 7,
    add_binary: 16,
    add_where: 2,
    add_cast: 3,
    add_matmul: 10,
    add_einsum: 2,
    add_conv: 14,
    add_pool: 8,
    add_reduction: 5,
    add_axis_op: 4,
    add_batch_norm: 3,
    add_norm: 5,
    add_resize: 6,
    add_reshape: 8,
    add_selection: 8,
    add_quantization: 1,
    add_recurrence: 2,
    add_decomposed_gelu: 1,
    add_decomposed_swish: 1,
    add_decomposed_norm: 2,
    add_attention: 3,
}


def generate_graph(seed: int) -> tuple[GraphBuilder, list[str]]:
    """Returns a graph of 1 to 7 ops or patterns, and the names of its outputs."""
    graph = GraphBuilder(seed)
    dtype = graph.random.choices(["float32", "float16", "float64", "int32", "int64"], [32, 3, 1, 1, 3])[0]
    chain = [graph.add_input(graph.draw_shape(), dtype)]
    length = graph.random.randint(2, 8)
    while len(chain) < length:
        generate = graph.random.choices(list(GENERATOR_WEIGHTS), list(GENERATOR_WEIGHTS.values()))[0]
        with contextlib.suppress(InvalidNodeError):
            chain.append(generate(graph, graph.random.choice(chain) if graph.draw_flag(0.1) else chain[-1]))
    consumed_names = {name for node in graph.nodes for name in node.input}
    result_names = [name for node in graph.nodes for name in node.output]
    return graph, [name for name in result_names if name not in consumed_names or graph.draw_flag(0.05)]
