"""Compares the wall time of the `place` process with ONNX Runtime's session creation time."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import MODELS, BenchmarkConfig, get_dim_bindings, print_table

ROUND_COUNT = 7

# The first session includes ONNX Runtime's initialization, so only the second session is timed.
CREATE_SESSION_SCRIPT = """
import sys, time, onnxruntime
onnxruntime.InferenceSession(sys.argv[1])
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1])
print(time.perf_counter() - start)
"""


def time_process(command: list[str]) -> tuple[float, int]:
    """Returns the wall time of `command` in seconds, and its peak RSS in bytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{command} failed with wait status {status}")
    return seconds, usage.ru_maxrss * 1024


def measure_model(config: BenchmarkConfig, name: str, output_path: Path) -> list[str]:
    model = config.get_model_path(name)
    place_command = config.make_command(
        "place", model, get_dim_bindings(name), "--target", "z17", "-o", str(output_path)
    )
    place_samples, ort_times = [], []
    for _ in range(ROUND_COUNT):
        ort_times.append(float(subprocess.check_output([sys.executable, "-c", CREATE_SESSION_SCRIPT, model])))
        place_samples.append(time_process(place_command))
    place_time, ort_time = statistics.median(seconds for seconds, _ in place_samples), statistics.median(ort_times)
    return [
        name,
        f"{sum(file.stat().st_size for file in config.model_directory.glob(model.name + '*')) / 1e6:.0f} MB",
        f"{place_time * 1e3:.0f} ms",
        f"{ort_time * 1e3:.0f} ms",
        f"{place_time / ort_time:.2f}",
        f"{max(peak_bytes for _, peak_bytes in place_samples) / 1e6:.0f} MB",
    ]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ["Model", "Size", "`place`", "ONNX Runtime's session", "Ratio", "Peak memory of `place`"],
            (measure_model(config, name, Path(directory) / "plan.json") for name in MODELS),
        )
