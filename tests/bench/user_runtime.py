"""Times in ONNX Runtime against a plain Python session, and estimates of mixed WebGPU plans against their runs."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from common import BenchmarkConfig, get_dim_bindings, print_table

PARITY_MODELS = ["mobilenet_v2", "resnet50", "bert_base"]
ROUND_COUNT = 7
RUN_COUNT = 15
ENCODER_DIMS = {"batch": 1, "seq": 64}
MIXED_PLANS = [
    ("sample:cnn", {}, "/stage.1/*=cpu"),
    ("sample:cnn", {}, "/stem/*=cpu"),
    ("sample:encoder", ENCODER_DIMS, "*/mlp/*=cpu"),
    ("sample:encoder", ENCODER_DIMS, "type:Softmax=cpu"),
    ("mobilenet_v2", {}, "*/features.1*=cpu"),
]


def time_python_session(model: Path, dims: dict[str, int]) -> float:
    """Returns the median in microseconds. The session is destroyed on return, so that its threads stop spinning."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    inputs = {
        value.name: np.ones(
            [dims.get(dim, dim) for dim in value.shape], "int64" if "int64" in value.type else "float32"
        )
        for value in session.get_inputs()
    }
    times = []
    for _ in range(RUN_COUNT + 4):
        start_time = time.perf_counter()
        session.run(None, inputs)
        times.append(1e6 * (time.perf_counter() - start_time))
    return statistics.median(times[4:])


def measure_parity(config: BenchmarkConfig, name: str) -> list[str]:
    model, dims = config.get_model_path(name), get_dim_bindings(name)
    ratios = []
    for _ in range(ROUND_COUNT):
        report = config.run_report("run", model, dims, "--runtime", "onnxruntime", "--repeat", str(RUN_COUNT))
        ratios.append(report["total"]["measured_us"] / time_python_session(model, dims))
    return [name, f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]


def enable_webgpu(config: BenchmarkConfig) -> list[str]:
    """Uses the test dependencies in the build directory. Returns the options that select WebGPU."""
    prefix = config.bin_directory.parent / "test-environment"
    os.environ["VK_DRIVER_FILES"] = str(prefix / "share/vulkan/icd.d/lvp_icd.x86_64.json")
    os.environ["LD_LIBRARY_PATH"] = str(prefix / "vulkan-loader")
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    return ["--provider", f"webgpu={config.bin_directory.parent / 'test-wheels/onnxruntime_ep_webgpu'}"]


def measure_mixed_plan(config: BenchmarkConfig, name: str, dims: dict[str, int], pin: str) -> list[str]:
    model = Path(name) if name.startswith("sample:") else config.get_model_path(name)
    # With more threads, the CPU provider spins on the cores that lavapipe needs. A real GPU has its own.
    options = [*enable_webgpu(config), "--policy", "qualifying", "--threads", "1"]
    default_estimate = config.run_report("place", model, dims, *options)["total"]["estimated_us"]
    report = config.run_report("run", model, dims, *options, "--pin", pin, "--repeat", str(RUN_COUNT))
    total = report["total"]
    # The machine's speed drifts between the measurement and the run. The ratio to an interleaved baseline does not.
    ratio_error = total["estimated_us"] / default_estimate / report["measured_baselines"][-1]["plan_ratio"] - 1
    times = [f"{total[key] / 1000:.0f} ms" for key in ("estimated_us", "measured_us")]
    return [name, f"`{pin}`", *times, f"{total['estimate_error']:+.0%}", f"{ratio_error:+.0%}"]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["XDG_CACHE_HOME"] = cache_directory
        print_table(["Model", "Our time / Python's", "Range"], (measure_parity(config, name) for name in PARITY_MODELS))
        print()
        print_table(
            ["Model", "Pin", "Estimate", "Run", "Error", "Error of the ratio"],
            (measure_mixed_plan(config, *plan) for plan in MIXED_PLANS),
        )
