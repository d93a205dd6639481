"""Runs seeded random graphs in PlaceLens and in ONNX Runtime. Every difference must have one of the stated reasons."""

import argparse
import collections
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from graph_builder import Array, GraphBuilder, Tensors
from mismatch_reasons import UnexplainedError, explain_mismatch, explain_rejection, find_mismatches
from onnx import numpy_helper
from op_generators import generate_graph


class ModelRejectedError(Exception):
    """PlaceLens exited with an error message."""


class Runner:
    def __init__(self, program: Path, target: str, directory: Path) -> None:
        self.directory = directory
        placement = ["--policy", "qualifying"] if target == "opencl" else []
        self.command = [str(program), "run", "model.onnx", "--target", target, *placement, "--repeat", "1"]
        self.environment = os.environ | {f"XDG_{name}_HOME": str(directory / name) for name in ("CACHE", "DATA")}

    def run(self, graph: GraphBuilder, outputs: Sequence[str], case_name: str) -> dict[str, Array]:
        directory = self.directory / case_name
        (directory / "inputs").mkdir(parents=True)
        onnx.save(graph.make_model(outputs), directory / "model.onnx")
        for index, (name, array) in enumerate(graph.select_used_values(graph.input_names).items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), directory / f"inputs/input_{index}.pb")
        command = [*self.command, "--inputs", "inputs", "--save-outputs", "outputs"]
        process = subprocess.run(command, cwd=directory, env=self.environment, capture_output=True, text=True)
        if process.returncode == 1:
            raise ModelRejectedError(process.stderr.strip().splitlines()[-1])
        if process.returncode != 0:
            raise UnexplainedError(f"exit status {process.returncode}: {process.stderr.strip()}")
        paths = {name: directory / f"outputs/output_{index}.pb" for index, name in enumerate(outputs)}
        return {name: numpy_helper.to_array(onnx.load_tensor(path)) for name, path in paths.items()}


def check_graph(runner: Runner, seed: int) -> str:
    """Returns "agrees", or the reason for a difference."""
    graph, outputs = generate_graph(seed)

    def run_unfused() -> Tensors:
        return runner.run(graph, [name for node in graph.nodes for name in node.output], f"{seed}-unfused")

    try:
        actual = runner.run(graph, outputs, str(seed))
        if not any(find_mismatches(actual[name], graph.values[name], graph).any() for name in outputs):
            return "agrees"
        return explain_mismatch(graph, actual, run_unfused())
    except ModelRejectedError as error:
        return explain_rejection(graph, str(error))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the placelens executable")
    parser.add_argument("--target", choices=["cpu", "opencl"], default="cpu")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep each graph's files")
    options = parser.parse_args()
    np.seterr(all="ignore")
    warnings.simplefilter("ignore")

    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        runner = Runner(options.program.resolve(), options.target, Path(options.keep or temporary_directory).resolve())
        for seed in range(options.first, options.first + options.count):
            try:
                counts[check_graph(runner, seed)] += 1
            except UnexplainedError as error:
                print(f"seed {seed}: {error}", flush=True)
                counts["UNEXPLAINED"] += 1
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    return 1 if counts["UNEXPLAINED"] else 0


if __name__ == "__main__":
    sys.exit(main())
