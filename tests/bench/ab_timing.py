"""Counts the false alarms and detections of `compare --run --fail-above 5%` with one core kept busy."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import BenchmarkConfig, print_table, write_synthetic_models

# The second model has 15% more of the same blocks.
BASELINE_MODEL, SLOWER_MODEL = "blocks_20", "blocks_23"
IDLE_TRIAL_COUNT = 3
BUSY_TRIAL_COUNT = 20


@contextlib.contextmanager
def keep_one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def run_trials(config: BenchmarkConfig, baseline: Path, candidate: Path, trial_count: int) -> list[str]:
    options = [str(candidate), "--target", "cpu", "--run", "--fail-above", "5%", "--format", "json"]
    command = config.make_command("compare", baseline, {}, *options)
    start_time = time.monotonic()
    results = [subprocess.run(command, check=False, capture_output=True) for _ in range(trial_count)]
    mean_duration = (time.monotonic() - start_time) / trial_count
    cells = [json.loads(result.stdout)["cells"] for result in results]
    ratios = [candidate_cell["ratio"]["value"] for _, candidate_cell in cells]
    return [
        f"{sum(result.returncode == 1 for result in results)} of {trial_count}",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        f"{statistics.median(baseline_cell['measured_us'] for baseline_cell, _ in cells) / 1e3:.1f} ms",
        f"{mean_duration:.1f} s",
    ]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_synthetic_models(directory, [BASELINE_MODEL, SLOWER_MODEL])
        baseline, slower = directory / f"{BASELINE_MODEL}.onnx", directory / f"{SLOWER_MODEL}.onnx"
        config.run_report("place", baseline, {}, "--target", "cpu")  # Calibrates, if this machine is not calibrated.
        rows = [["Idle", "15% slower", *run_trials(config, baseline, slower, IDLE_TRIAL_COUNT)]]
        with keep_one_core_busy():
            for label, candidate in [("Identical", baseline), ("15% slower", slower)]:
                rows.append(["One core busy", label, *run_trials(config, baseline, candidate, BUSY_TRIAL_COUNT)])
        print_table(["Machine", "Second model", "Exit status 1", "Ratios", "Baseline", "Time per comparison"], rows)
