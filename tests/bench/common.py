"""Shared model lists and helpers for the benchmark scripts."""

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MODELS = ["resnet50", "mobilenet_v2", "vit_b_16", "bert_base", "gpt2", "llama_135m"]
TEXT_MODELS = ["bert_base", "gpt2", "llama_135m"]

# Other architectures. The cost model and the kernels may be tuned on the models in studied/. The models in held_out/
# are used only for evaluation.
OTHER_VISION_MODELS = [
    "studied/convnext_tiny",
    "studied/densenet121",
    "studied/efficientnet_b0",
    "studied/regnet_y_400mf",
    "studied/resnet18",
    "studied/shufflenet_v2_x1_0",
    "studied/squeezenet1_1",
    "held_out/alexnet",
    "held_out/googlenet",
    "held_out/mnasnet1_0",
    "held_out/mobilenet_v3_large",
    "held_out/regnet_x_800mf",
    "held_out/resnext50_32x4d",
    "held_out/swin_t",
]
OTHER_TEXT_MODELS = [
    "studied/distilbert",
    "studied/gpt_neo",
    "studied/gpt_neox",
    "held_out/electra",
    "held_out/opt",
    "held_out/qwen3",
]


@dataclass(frozen=True)
class BenchmarkConfig:
    bin_directory: Path
    model_directory: Path

    def get_model_path(self, name: str) -> Path:
        return self.model_directory / f"{name}.onnx"

    def make_command(self, subcommand: str, model: Path, dims: dict[str, int], *options: str) -> list[str]:
        bindings = [argument for name, size in dims.items() for argument in ("--dim", f"{name}={size}")]
        return [str(self.bin_directory / "placelens"), subcommand, str(model), *bindings, *options]

    def run_report(self, subcommand: str, model: Path, dims: dict[str, int], *options: str) -> Any:
        command = self.make_command(subcommand, model, dims, *options, "--format", "json")
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def get_dim_bindings(name: str, seq: int = 128) -> dict[str, int]:
    return {"batch": 1, "seq": seq} if name in TEXT_MODELS else {}


def write_synthetic_models(directory: Path, names: Sequence[str]) -> None:
    """Runs in a subprocess, so that its memory is not included in the peak RSS of later child processes."""
    subprocess.run([sys.executable, Path(__file__).with_name("synthetic_models.py"), directory, *names], check=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(headers) + " |")
    print("|" + "---|" * len(headers))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
