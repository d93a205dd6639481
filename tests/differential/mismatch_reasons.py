"""Classifies mismatches with ONNX Runtime by evaluating each node on the operands that PlaceLens computed."""

from typing import Any, NoReturn

import numpy as np
import onnx
from graph_builder import Array, GraphBuilder, InvalidNodeError, Tensors, get_operands, make_model, run_node
from onnx.reference import ReferenceEvaluator

PERTURBED_RUN_COUNT = 24


class UnexplainedError(Exception):
    """PlaceLens differs from ONNX Runtime for no stated reason."""


def get_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def has_float16(graph: GraphBuilder) -> bool:
    return any(array.dtype == np.float16 for array in graph.values.values())


def get_typical_magnitude(array: Array) -> float:
    magnitudes = abs(array[np.isfinite(array) & (array != 0)].astype(np.float64))
    return float(np.quantile(magnitudes, 0.5, method="lower")) if magnitudes.size else 0


def find_mismatches(actual: Array, expected: Array, graph: GraphBuilder, strictness: float = 1) -> Array:
    """Returns a mask of the elements that differ by more than rounding. It is a true scalar if the types differ."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.array(True)
    if expected.dtype.kind != "f":
        return np.array(actual != expected)
    relative_tolerance = (1e-2 if has_float16(graph) else 1e-4) / strictness
    absolute_tolerance = relative_tolerance * (get_typical_magnitude(expected) + 1e-2)
    return np.array(
        ~np.isclose(
            actual.astype(float), expected.astype(float), relative_tolerance, absolute_tolerance, equal_nan=True
        )
    )


def find_unstable_elements(graph: GraphBuilder, nodes: list[onnx.NodeProto], values: Tensors, name: str) -> Array:
    """Returns a mask of the elements of `name` that ONNX Runtime changes when operands are perturbed by 4 ULPs."""
    generator = np.random.default_rng(0)
    unstable = np.zeros(values[name].shape, bool)
    for _ in range(PERTURBED_RUN_COUNT):
        perturbed = dict(values)
        for node in nodes:
            operands = get_operands(node, perturbed)
            for operand, array in list(operands.items())[: 1 if node.op_type in ("Resize", "Pow") else None]:
                if array.dtype.kind == "f":
                    noise = generator.uniform(-4, 4, array.shape) * np.finfo(array.dtype).eps
                    operands[operand] = np.array(array * (1 + noise), array.dtype)
            try:
                perturbed |= run_node(node, operands, graph.opset)
            except InvalidNodeError:
                break
        unstable |= find_mismatches(perturbed[name], values[name], graph, strictness=4)
    return unstable


def run_reference(graph: GraphBuilder, node: onnx.NodeProto, values: Tensors, name: str) -> Array:
    """Returns the result of ONNX's own NumPy implementation, computed in float64."""
    operands = {
        operand: array.astype(np.float64) if array.dtype.kind == "f" else array
        for operand, array in get_operands(node, values).items()
    }
    try:
        (result,) = ReferenceEvaluator(make_model([node], operands, {}, [name], graph.opset)).run(None, operands)
        return np.array(result, values[name].dtype)
    except Exception:  # ReferenceEvaluator raises many exception types for unsupported op variants.
        return np.array("no answer")


def run_corrected(graph: GraphBuilder, node: onnx.NodeProto, values: Tensors, name: str) -> tuple[Array, str] | None:
    """Returns the correct result and the reason, for variants that ONNX Runtime and the reference both miscompute."""
    attributes = get_attributes(node)
    x = values[node.input[0]]
    if node.op_type == "GlobalMaxPool":
        return x.max(tuple(range(2, x.ndim)), keepdims=True), "ONNX Runtime skips NaN in GlobalMaxPool"
    if attributes.get("auto_pad", b"").startswith(b"SAME") and node.op_type != "ConvTranspose":
        strides, dilations = (np.array(attributes.get(key, 1)) for key in ("strides", "dilations"))
        sizes = np.array(x.shape[2:])
        extents = (np.array(attributes["kernel_shape"]) - 1) * dilations + 1
        totals = np.maximum((-(-sizes // strides) - 1) * strides + extents - sizes, 0)
        pads_begin = totals // 2 if attributes.pop("auto_pad") == b"SAME_UPPER" else totals - totals // 2
        pads = np.concatenate([pads_begin, totals - pads_begin]).tolist()
        node = onnx.helper.make_node(node.op_type, node.input, node.output, pads=pads, **attributes)
        reason = "ONNX Runtime resolves auto_pad wrongly, and agrees on explicit pads"
    elif node.op_type == "MaxPool":
        reason = "ONNX Runtime skips NaN and -inf in MaxPool, and agrees on the other windows"
    else:
        return None
    try:
        result = run_node(node, values, graph.opset)[name]
    except InvalidNodeError:
        return None
    if node.op_type == "MaxPool":
        result[run_node(node, {node.input[0]: np.isnan(x).astype(x.dtype)}, graph.opset)[name] > 0] = np.nan
        is_negative_infinity = run_node(node, {node.input[0]: (x != -np.inf).astype(x.dtype)}, graph.opset)[name] == 0
        result[is_negative_infinity] = -np.inf
    return result, reason


def explain_non_finite(
    graph: GraphBuilder, node: onnx.NodeProto, actual: Tensors, expected: Array, mask: Array
) -> str | None:
    """Returns the reason for the elements in `mask`, if NaN in them is implementation-defined."""
    result = actual[node.output[0]]
    if node.op_type == "Resize" and np.isnan(expected[mask]).all():
        # A finite result that does not depend on the non-finite inputs gave them a weight of zero.
        dependent_mask = np.zeros(result.shape, bool)
        for fill in (0, 1000):
            filled = {node.input[0]: np.nan_to_num(actual[node.input[0]], nan=fill, posinf=fill, neginf=fill)}
            filled_result = run_node(node, {**actual, **filled}, graph.opset)[node.output[0]]
            dependent_mask |= find_mismatches(result, filled_result, graph)
        if (mask & np.isfinite(result)).any() and not (mask & np.isfinite(result) & dependent_mask).any():
            return "Resize skips a tap of weight zero, which ONNX Runtime multiplies by a NaN or an infinity"
    if node.op_type == "Resize" or node.op_type.endswith("Normalization"):
        has_infinity = any(np.isinf(array).any() for array in get_operands(node, actual).values())
        if has_infinity and not np.isfinite(result[mask]).any() and not np.isfinite(expected[mask]).any():
            return "an infinite operand gives infinity or NaN, depending on the order of the multiplications"
    if node.op_type == "Conv" and not np.isfinite(weights := actual[node.input[1]]).all():
        finite_weights = {node.input[1]: np.nan_to_num(weights, nan=0, posinf=0, neginf=0)}
        unpadded = run_node(node, {**actual, **finite_weights}, graph.opset)[node.output[0]]
        if np.isnan(expected[mask]).all() and not (mask & find_mismatches(result, unpadded, graph)).any():
            return "Conv skips the padding, which ONNX Runtime multiplies by a NaN or infinite weight"
    return None


def raise_mismatch(node: onnx.NodeProto, values: Tensors, detail: str) -> NoReturn:
    operands = [f"{array.dtype}{list(array.shape)}" for array in get_operands(node, values).values()]
    raise UnexplainedError(f"{node.op_type} '{node.name}' of {operands} with {get_attributes(node)}: {detail}")


def explain_node(graph: GraphBuilder, node: onnx.NodeProto, actual: Tensors) -> str | None:
    """Returns None if the node agrees with ONNX Runtime on the operands in `actual`, and otherwise the reason."""
    try:
        expected = dict(actual) | run_node(node, actual, graph.opset)
    except InvalidNodeError:
        return "an earlier difference makes a later node invalid"
    for name in node.output:
        mismatches = find_mismatches(actual[name], expected[name], graph)
        if not mismatches.any():
            continue
        corrected = run_corrected(graph, node, actual, name)
        if corrected and not find_mismatches(actual[name], corrected[0], graph).any():
            return corrected[1]
        if actual[name].shape != expected[name].shape:
            raise_mismatch(node, actual, describe_mismatch(actual[name], expected[name], mismatches))
        reference_mismatches = mismatches & find_mismatches(
            actual[name], run_reference(graph, node, actual, name), graph
        )
        if not reference_mismatches.any():
            return f"{node.op_type}: PlaceLens agrees with ONNX's reference implementation, and ONNX Runtime does not"
        if reason := explain_non_finite(graph, node, actual, expected[name], reference_mismatches):
            return reason
        if not (reference_mismatches & ~find_unstable_elements(graph, [node], expected, name)).any():
            return "the result is ill-conditioned: ONNX Runtime's result changes when operands are perturbed by 4 ULPs"
        raise_mismatch(node, actual, describe_mismatch(actual[name], expected[name], reference_mismatches))
    return None


def describe_mismatch(actual: Array, expected: Array, mismatches: Array) -> str:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return f"the type is {actual.dtype}{list(actual.shape)}, expected {expected.dtype}{list(expected.shape)}"
    offset = np.flatnonzero(mismatches)[0]
    return f"{mismatches.sum()} differ; element {offset} is {actual.flat[offset]}, expected {expected.flat[offset]}"


def explain_mismatch(graph: GraphBuilder, fused: Tensors, unfused: Tensors) -> str:
    """`fused` has the graph's outputs, and `unfused` the outputs of a run in which every result is an output."""
    actual = graph.values | dict(unfused)
    reasons = [reason for node in graph.nodes if (reason := explain_node(graph, node, actual))]
    has_overflow = any(value.dtype == np.float16 and np.isinf(value).any() for value in unfused.values())
    for name, array in fused.items():
        mismatches = find_mismatches(array, unfused[name], graph) & find_mismatches(array, graph.values[name], graph)
        if mismatches.any() and has_overflow and np.isfinite(array[mismatches]).all():
            return "a float16 intermediate overflows in ONNX Runtime, and stays in float32 in a fused kernel"
        if mismatches.any() and (mismatches & ~find_unstable_elements(graph, graph.nodes, graph.values, name)).any():
            detail = describe_mismatch(array, unfused[name], mismatches)
            raise UnexplainedError(f"fusing {[node.op_type for node in graph.nodes]} changes '{name}': {detail}")
    return reasons[0] if reasons else "every node agrees on equal inputs, and the graph amplifies their rounding"


def explain_rejection(graph: GraphBuilder, message: str) -> str:
    if "departs from ONNX's definition" in message:
        return "rejected: " + message[message.index("ONNX Runtime departs") :].partition(".")[0]
    raise UnexplainedError(message)
