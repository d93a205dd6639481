"""Runs the six models on the OpenCL device: with the default settings, and then after `tune` and `calibrate`."""

import os
import subprocess
import tempfile
from typing import Any

from common import MODELS, BenchmarkConfig, get_dim_bindings, print_table

TUNING_SECONDS = 10  # For each model.


def run_model(config: BenchmarkConfig, name: str, *options: str) -> Any:
    return config.run_report("run", config.get_model_path(name), get_dim_bindings(name), "--target", "opencl", *options)


def format_milliseconds(report: Any) -> str:
    return f"{report['total']['measured_us'] / 1000:.2f} ms"


def format_estimate_error(report: Any) -> str:
    return f"{report['total']['estimate_error']:+.0%}"


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["XDG_DATA_HOME"] = data_directory
        untuned_reports = {name: run_model(config, name, "--policy", "qualifying", "--verify") for name in MODELS}
        for name in MODELS:
            tune_command = config.make_command(
                "tune", config.get_model_path(name), get_dim_bindings(name), "--budget", str(TUNING_SECONDS)
            )
            subprocess.run(tune_command, check=True, stdout=subprocess.DEVNULL)
        calibrate_command = [str(config.bin_directory / "placelens"), "calibrate", "--target", "opencl"]
        subprocess.run(calibrate_command, check=True, stdout=subprocess.DEVNULL)
        tuned_reports = {name: run_model(config, name, "--policy", "qualifying", "--verify") for name in MODELS}
        optimal_reports = {name: run_model(config, name) for name in MODELS}

    print(
        next(assumption for assumption in tuned_reports[MODELS[0]]["assumptions"] if "OpenCL device" in assumption),
        end="\n\n",
    )
    print_table(
        ["Model", "Untuned", "Estimate's error", "Tuned", "Estimate's error", "Optimal", "Error of the outputs"],
        (
            [
                name,
                format_milliseconds(untuned_reports[name]),
                format_estimate_error(untuned_reports[name]),
                format_milliseconds(tuned_reports[name]),
                format_estimate_error(tuned_reports[name]),
                format_milliseconds(optimal_reports[name]),
                f"{max(untuned_reports[name]['verify']['error'], tuned_reports[name]['verify']['error']):.0e}",
            ]
            for name in MODELS
        ),
    )
