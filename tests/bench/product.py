"""Times every feature end to end through the CLI and the GUI, on a tiny model and a large model."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import onnxruntime
from common import BenchmarkConfig, print_table

ROUND_COUNT = 3
StepTimes = dict[str, float]


def record_profile(model: Path, dims: dict[str, int]) -> str:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    session = onnxruntime.InferenceSession(model, options)
    inputs = {
        tensor.name: numpy.ones([dims.get(dim, dim) for dim in tensor.shape], "int64" if "int" in tensor.type else "f")
        for tensor in session.get_inputs()
    }
    for _ in range(10):
        session.run(None, inputs)
    return str(session.end_profiling())


def time_command_line(config: BenchmarkConfig, model: Path, dims: dict[str, int], profile: str) -> StepTimes:
    times = {}

    def time_step(name: str, command: list[str]) -> None:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times[name] = time.perf_counter() - start

    def time_plan_step(name: str, subcommand: str, *options: str) -> None:
        time_step(name, config.make_command(subcommand, Path("plan.json"), {}, *options))

    program = str(config.bin_directory / "placelens")
    time_step("Start", [program, "--version"])
    time_step("Open and place", config.make_command("place", model, dims, "--target", "z17", "-o", "plan.json"))
    accelerator_ops = [op for op in json.loads(Path("plan.json").read_text())["ops"] if op["device"] != "cpu"]
    selector = f"index:{max(accelerator_ops, key=lambda op: op['estimated_us'] or 0)['index']}"
    time_plan_step("Explain an op", "explain", selector)
    time_plan_step("First run", "run", "--repeat", "1", "-o", "before.json")
    time_plan_step("Place after a pin", "place", "--pin", f"{selector}=cpu")
    time_plan_step("Run after a pin", "run", "--repeat", "1", "--pin", f"{selector}=cpu", "-o", "after.json")
    time_step("Compare", [program, "diff", "before.json", "after.json"])
    time_plan_step("Sweep ten sizes", "sweep", f"{max(dims)}=1..512")
    for export_format in ["json", "table", "csv", "trace", "onnx-mlir"]:
        time_plan_step(f"Export {export_format}", "place", "--format", export_format, "-o", f"export.{export_format}")
    time_plan_step("Import a config", "import", "export.onnx-mlir")
    time_plan_step("Export onnxruntime", "place", "--target", "cpu", "--format", "onnxruntime", "-o", "export.onnx")
    time_plan_step("Import a profile", "import", profile, "--target", "cpu")
    return times


def time_window(config: BenchmarkConfig, model: Path, dims: dict[str, int], profile: str) -> StepTimes:
    command = [
        str(config.bin_directory / "time_window_steps"),
        str(model),
        profile,
        *(f"{n}={s}" for n, s in dims.items()),
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout
        process.stdout.readline()
        times = {"Start": time.perf_counter() - start}
        lines, errors = process.communicate()
    if process.returncode != 0:
        raise RuntimeError(errors)
    return times | {step: float(seconds) for step, seconds in (line.split("\t") for line in lines.splitlines())}


def measure_model(config: BenchmarkConfig, model: Path, dims: dict[str, int]) -> list[StepTimes]:
    """Returns the median time of each step, for the CLI and for the GUI."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        profile = record_profile(model, dims)
        samples = [
            [timer(config, model, dims, profile) for _ in range(ROUND_COUNT)]
            for timer in (time_command_line, time_window)
        ]
    return [{step: statistics.median(times[step] for times in rounds) for step in rounds[0]} for rounds in samples]


def main(config: BenchmarkConfig) -> None:
    large_model = config.get_model_path("untuned/deberta")  # In a subdirectory, which the other benchmarks do not scan.
    if not large_model.exists():
        export_command = [
            sys.executable,
            str(Path(__file__).with_name("export_models.py")),
            str(large_model.parent),
            large_model.stem,
        ]
        subprocess.run(export_command, check=True, stdout=sys.stderr)
    tiny_model = config.bin_directory.parent / "share/placelens/samples/fraud-lstm.onnx"
    columns = measure_model(config, tiny_model, {"batch": 64}) + measure_model(
        config, large_model, {"batch": 1, "seq": 128}
    )
    print_table(
        ["Step", "Tiny, command line", "Tiny, window", "Large, command line", "Large, window"],
        ([step, *(f"{times[step] * 1e3:,.0f} ms" for times in columns)] for step in columns[0]),
    )
