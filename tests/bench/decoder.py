"""Times prefill and decode of an int4 decoder with a KV cache, interleaved with ONNX Runtime."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from common import BenchmarkConfig, print_table, write_synthetic_models

STEPS = [(128, 0), (512, 0), (1, 128), (1, 1024)]  # (new token count, cached token count)
ROUND_COUNT = 3


def time_session(session: Any, seq: int, past: int, repeat: int) -> float:
    sizes = {"batch": 1, "seq": seq, "past": past, "total": past + seq}
    feeds = {
        tensor.name: np.ones(
            [sizes.get(dim, dim) for dim in tensor.shape], np.int64 if "int" in tensor.type else np.float32
        )
        for tensor in session.get_inputs()
    }
    times = []
    for _ in range(repeat + 1):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    time.sleep(0.5)  # Lets ONNX Runtime's threads stop spinning.
    return statistics.median(times[1:])


def measure_step(config: BenchmarkConfig, model: Path, session: Any, seq: int, past: int) -> list[str]:
    repeat = 40 if seq == 1 else 3
    placelens_times, ort_times = [], []
    for _ in range(ROUND_COUNT):
        ort_times.append(time_session(session, seq, past, repeat))
        dims = {"batch": 1, "seq": seq, "past": past}
        total = config.run_report("run", model, dims, "--target", "cpu", "--repeat", str(repeat))["total"]
        placelens_times.append(total["measured_us"] / 1e6)
    placelens_time, ort_time = statistics.median(placelens_times), statistics.median(ort_times)
    return [
        f"Prefill of {seq}" if seq > 1 else f"One token after {past}",
        *(f"{seconds * 1e3:.1f} ms, {seq / seconds:.0f} tokens/s" for seconds in (placelens_time, ort_time)),
        f"{ort_time / placelens_time:.2f}×",
        f"{total['estimated_us'] / 1e6 / placelens_time - 1:+.0%}",
    ]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_synthetic_models(Path(directory), ["decoder_int4"])
        model = Path(directory) / "decoder_int4.onnx"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        session = onnxruntime.InferenceSession(model, options)
        print_table(
            ["Step", "PlaceLens", "ONNX Runtime", "Speed", "Estimate's error"],
            (measure_step(config, model, session, *step) for step in STEPS),
        )
