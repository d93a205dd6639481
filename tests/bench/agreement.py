"""Checks every benchmark model against ONNX Runtime: the shape of each tensor, and then the outputs of a run."""

from pathlib import Path
from typing import Any

import numpy
import onnx
import onnxruntime
from common import BenchmarkConfig, print_table


def make_dim_bindings(model: Any) -> dict[str, int]:
    """Binds symbolic dimensions to 1 on axis 0 (the batch), and to 128 on other axes."""
    inputs = (value.type.tensor_type.shape.dim for value in model.graph.input)
    return {dim.dim_param: 128 if axis else 1 for dims in inputs for axis, dim in enumerate(dims) if dim.dim_param}


def compute_onnx_runtime_shapes(path: Path, model: Any, dims: dict[str, int]) -> dict[str, list[int]]:
    graph_outputs = {output.name for output in model.graph.output}
    names = [name for node in model.graph.node for name in node.output if name]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in graph_outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {
        value.name: numpy.ones([dims.get(dim, dim) for dim in value.shape], "int64" if "int64" in value.type else "f4")
        for value in session.get_inputs()
    }
    return {name: list(result.shape) for name, result in zip(names, session.run(names, inputs), strict=True)}


def check_model(config: BenchmarkConfig, path: Path) -> list[str]:
    model = onnx.load(path, load_external_data=False)
    dims = make_dim_bindings(model)
    expected_shapes = compute_onnx_runtime_shapes(path, model, dims)
    placement = config.run_report("place", path, dims, "--target", "z17")
    shapes = {output["name"]: output["shape"] for op in placement["ops"] for output in op["outputs"]}
    if shapes != expected_shapes:
        mismatched_names = [name for name in expected_shapes if shapes.get(name) != expected_shapes[name]]
        raise RuntimeError(f"{path.name}: the shapes of {mismatched_names[:5]} differ from ONNX Runtime's")

    report = config.run_report("run", path, dims, "--target", "cpu", "--verify", "--repeat", "5")
    fused_ops = [op for op in report["ops"] if not op["folded"] and op["fused_into"] is None]
    timed_ops = [op for op in fused_ops if op["estimated_us"] is not None and op["measured_us"] is not None]
    native_us = sum(op["measured_us"] for op in timed_ops if op["kernel"].startswith("cpu:"))
    return [
        path.stem,
        str(len(expected_shapes)),
        f"{report['verify']['error']:.0e}",
        f"{len(timed_ops)} of {len(fused_ops)}",
        f"{native_us / sum(op['measured_us'] for op in timed_ops):.1%}",
    ]


def main(config: BenchmarkConfig) -> None:
    print_table(
        ["Model", "Shapes, all equal", "Error of the outputs", "Ops estimated and measured", "Time in native kernels"],
        (check_model(config, path) for path in sorted(config.model_directory.glob("*.onnx"))),
    )
