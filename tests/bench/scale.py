"""Measures how the time and memory of `place` scale with node count, and that weight size does not affect them."""

import statistics
import tempfile
from pathlib import Path

from common import BenchmarkConfig, print_table, write_synthetic_models
from place_speed import time_process

MODEL_NAMES = ["nodes_10000", "nodes_100000", "weights_10gb"]
ROUND_COUNT = 5


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_synthetic_models(directory, MODEL_NAMES)
        rows = []
        for target in ["z17", "cpu", "nvidia-a100"]:
            options = ["--target", target, "-o", str(directory / "plan.json")]
            commands = [
                config.make_command("place", directory / f"{model}.onnx", {}, *options) for model in MODEL_NAMES
            ]
            rounds = [[time_process(command) for command in commands] for _ in range(ROUND_COUNT)]
            times = [statistics.median(samples[index][0] for samples in rounds) for index in range(len(MODEL_NAMES))]
            peaks = [statistics.median(samples[index][1] for samples in rounds) for index in range(len(MODEL_NAMES))]
            cells = [f"{time * 1e3:.0f} ms, {peak / 1e6:.0f} MB" for time, peak in zip(times, peaks, strict=True)]
            growth = f"{times[1] / times[0]:.1f}×, {peaks[1] / peaks[0]:.1f}×"
            rows.append([f"`{target}`", cells[0], cells[1], growth, cells[2]])
        print_table(["Target", "10,000 nodes", "100,000 nodes", "Growth", "10 GB of weights"], rows)
