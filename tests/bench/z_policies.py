"""Compares the estimate of each onnx-mlir heuristic with the optimum. Fails if a heuristic's estimate is lower."""

from common import MODELS, TEXT_MODELS, BenchmarkConfig, get_dim_bindings, print_table

POLICIES = ["cpu", "qualifying", "faster", "faster-wsu", "much-faster-wsu", "faster-wsu-llm"]


def compare_policies(config: BenchmarkConfig, target: str, name: str, seq: int) -> list[str]:
    report = config.run_report("place", config.get_model_path(name), get_dim_bindings(name, seq), "--target", target)
    optimum = report["total"]["estimated_us"]
    ratios = [report["baselines_us"][policy] / optimum for policy in POLICIES]
    if min(ratios) < 1 - 1e-9:
        raise RuntimeError(f"a baseline is {min(ratios)} times the optimum for {name} on {target} at seq {seq}")
    label = f"{name}, seq {seq}" if name in TEXT_MODELS else name
    return [target, label, f"{optimum / 1e3:.1f} ms", *(f"{ratio:.2f}×" for ratio in ratios)]


def main(config: BenchmarkConfig) -> None:
    cases = [(name, seq) for name in MODELS for seq in ([128, 1] if name in TEXT_MODELS else [0])]
    print_table(
        ["Target", "Model", "`optimal`", *(f"`{policy}`" for policy in POLICIES)],
        (compare_policies(config, target, name, seq) for target in ["z17", "z16"] for name, seq in cases),
    )
