"""Checks the dependency rules of docs/architecture.md, whose table lists the source directories from lowest to highest.

usage: layers_test.py [ARCHITECTURE_PAGE]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE_ROOTS = ("core", "backends", "app")
PROVIDER_REGISTRATION = "app/service/builtin_providers.cpp"

INCLUDE = r'^\s*#\s*include\s*["<]'
PROVIDER_HEADER = INCLUDE + r"backends/(?!runtime/)"
QT_HEADER = INCLUDE + r"(?:Q[A-Za-z]|q[a-z]+\.h)"
VENDOR_HEADER = INCLUDE + r"(?:oneapi/|dnnl|CL/|onnxruntime|hwy/)"

# Matched against whole words, after identifiers are split: "kNnpaLayout" is "k nnpa layout". "ONNX Runtime" is allowed,
# since it is the reference for op semantics, but the namespaces and the directory of its provider are not.
VENDOR_NAME = (
    r"\b(?:nnpa|ibm|telum|onnx.?mlir|z1[4-9]|z.?dnn|(?:un)?stick(?:s|ed|ing|if\w+)?|dl.?float\d*"
    r"|open.?cl|pocl|cuda|cudnn|cublas|tensor.?rt|nvidia|amd|intel|mali|one.?dnn|dnnl|highway|hwy|onnxruntime)\b"
    r"|\bort::|\bgpu_model\b"
)

DEVICE_NAME = r'"(?:cpu|gpu|nnpa)"'
COMPARISON_FUNCTION = r"\b(?:contains|starts_with|ends_with|startsWith|endsWith|compare|find)\("
DEVICE_LITERAL = (
    rf"[=!]=\s*(?:\w+\()?u?{DEVICE_NAME}|{DEVICE_NAME}\w*\)?\s*[=!]=|{COMPARISON_FUNCTION}[^;]*{DEVICE_NAME}"
    r'|\b(?:parse)?Device(?:\s+\w+)?[({]"'
)


@dataclass(frozen=True)
class Rule:
    """No line of a file whose path starts with one of `scopes` may match `pattern`."""

    scopes: tuple[str, ...]
    pattern: str
    message: str
    exempt_path: str = ""
    splits_identifiers: bool = False

    def is_violated_by(self, line: str) -> bool:
        variants = [line]
        if self.splits_identifiers:
            variants = [line.lower(), re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", " ", line).lower()]
        return any(re.search(self.pattern, variant) for variant in variants)


VENDOR_NEUTRAL_SCOPES = ("core/", "backends/runtime/")
RULES = (
    Rule(VENDOR_NEUTRAL_SCOPES, PROVIDER_HEADER, "includes a provider"),
    Rule(VENDOR_NEUTRAL_SCOPES, VENDOR_HEADER, "includes a vendor library"),
    Rule(VENDOR_NEUTRAL_SCOPES, VENDOR_NAME, "names a vendor", splits_identifiers=True),
    Rule((*VENDOR_NEUTRAL_SCOPES, "app/service/"), QT_HEADER, "includes Qt"),
    Rule(("app/",), PROVIDER_HEADER, "includes a provider", exempt_path=PROVIDER_REGISTRATION),
    Rule(("app/",), r"\bk(?:Gpu|Nnpa)\b", "names an accelerator"),
    Rule(("app/",), DEVICE_LITERAL, "compares with a device name"),
)


def parse_layers(page: str) -> list[str]:
    return re.findall(rf"^\| `((?:{'|'.join(SOURCE_ROOTS)})/\w+)` +\|", page, re.MULTILINE)


def get_layer(path: str) -> str:
    return "/".join(path.split("/")[:2])


def check_line(layers: list[str], path: str, line: str) -> Iterator[str]:
    """Yields a message for each rule that `line` violates. The directory of `path` must be in `layers`."""
    header = re.match(INCLUDE + r'([^">]+)', line)
    if header and get_layer(header[1]) in layers[layers.index(get_layer(path)) + 1 :]:
        yield "includes a higher layer"
    if header and ".." in header[1].split("/"):
        yield "includes a relative path"
    for rule in RULES:
        if path.startswith(rule.scopes) and path != rule.exempt_path and rule.is_violated_by(line):
            yield rule.message


def find_violations(layers: list[str], sources: dict[str, str]) -> Iterator[str]:
    """`sources` holds the text of each file, by its path relative to the repository root."""
    directories = {get_layer(path) for path in sources}
    yield from (f"{directory} is not in the table" for directory in sorted(directories - set(layers)))
    yield from (f"{layer} is in the table, but has no sources" for layer in layers if layer not in directories)
    for path, text in sources.items():
        if get_layer(path) in layers:
            for line_number, line in enumerate(text.split("\n"), start=1):
                for message in check_line(layers, path, line):
                    yield f"{path}:{line_number}: {message}: {line.strip()}"


def read_sources() -> dict[str, str]:
    return {
        path.relative_to(ROOT).as_posix(): path.read_text()
        for root in SOURCE_ROOTS
        for path in sorted((ROOT / root).rglob("*"))
        if path.suffix in (".h", ".cpp")
    }


EXAMPLE_LAYERS = ["core/base", "core/model", "backends/runtime", "backends/cpu", "app/service", "app/gui"]

# A path, a line of that file, and the expected messages.
EXAMPLES: tuple[tuple[str, str, list[str]], ...] = (
    ("core/model/a.h", '#include "core/base/error.h"', []),
    ("core/model/a.h", '#include "core/model/graph.h"', []),
    ("core/base/a.h", '#include "core/model/graph.h"', ["includes a higher layer"]),
    ("core/base/a.h", "#  include <core/model/graph.h>", ["includes a higher layer"]),
    ("core/base/a.h", '#include "../model/graph.h"', ["includes a relative path"]),
    ("backends/runtime/a.h", '#include "backends/cpu/a.h"', ["includes a higher layer", "includes a provider"]),
    ("core/base/a.h", "#include <CL/cl.h>", ["includes a vendor library"]),
    ("core/base/a.h", "#include <hwy/base.h>", ["includes a vendor library", "names a vendor"]),
    ("core/base/a.h", "#include <oneapi/dnnl/dnnl.hpp>", ["includes a vendor library", "names a vendor"]),
    ("core/base/a.h", "#include <onnxruntime_cxx_api.h>", ["includes a vendor library", "names a vendor"]),
    ("core/base/a.h", "#include <onnx/onnx_pb.h>", []),
    ("core/base/a.h", "#include <queue>", []),
    ("core/base/a.h", "#include <QString>", ["includes Qt"]),
    ("app/service/a.h", "#include <QtCore/QString>", ["includes Qt"]),
    ("app/gui/a.h", "#include <QString>", []),
    ("core/base/a.h", "// As on the z16.", ["names a vendor"]),
    ("core/base/a.h", "bool isNNPALayout();", ["names a vendor"]),
    ("core/base/a.h", "void unstickTensor();", ["names a vendor"]),
    ("core/base/a.h", "struct OpenClDevice;", ["names a vendor"]),
    ("core/base/a.h", "using Half = DlFloat16;", ["names a vendor"]),
    ("core/base/a.h", 'auto name = "onnx-mlir";', ["names a vendor"]),
    ("core/base/a.h", 'auto name = "NVIDIA_GPU";', ["names a vendor"]),
    ("backends/runtime/a.h", "Ort::Session session;", ["names a vendor"]),
    ("core/base/a.h", "Report::normalize(); // ONNX Runtime's op is sticky.", []),
    ("backends/cpu/a.h", "dnnl::engine engine;", []),
    ("app/gui/a.cpp", '#include "backends/cpu/cpu_options.h"', ["includes a provider"]),
    ("app/gui/a.cpp", '#include "backends/runtime/exporter.h"', []),
    (PROVIDER_REGISTRATION, '#include "backends/cpu/cpu_provider.h"', []),
    ("app/gui/a.cpp", "if (device == kGpu)", ["names an accelerator"]),
    ("app/gui/a.cpp", "return ibm_z::kNnpa;", ["names an accelerator"]),
    ("app/gui/a.cpp", 'if (toString(device) != "cpu")', ["compares with a device name"]),
    ("app/gui/a.cpp", 'if ("gpu"sv == name)', ["compares with a device name"]),
    ("app/gui/a.cpp", 'if (std::ranges::contains(names, "nnpa"))', ["compares with a device name"]),
    ("app/gui/a.cpp", 'if (device == Device("npu"))', ["compares with a device name"]),
    ("app/gui/a.cpp", 'if (device == Device::Cpu) loadTarget("cpu");', []),
)


def check_examples() -> Iterator[str]:
    """Yields a message for each example on which the rules give an unexpected result."""
    for path, line, expected in EXAMPLES:
        if (actual := list(check_line(EXAMPLE_LAYERS, path, line))) != expected:
            yield f"the example '{line}' in {path} gives {actual}; expected {expected}"

    layers = parse_layers("| `core/base` | Files |\n| `core/cost` | Costs |\n")
    actual = list(find_violations(layers, {"core/base/a.h": "\n// NNPA", "core/model/a.h": ""}))
    expected = [
        "core/model is not in the table",
        "core/cost is in the table, but has no sources",
        "core/base/a.h:2: names a vendor: // NNPA",
    ]
    if actual != expected:
        yield f"the example tree gives {actual}; expected {expected}"


def main() -> None:
    page = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs/architecture.md"
    failures = [*check_examples(), *find_violations(parse_layers(page.read_text()), read_sources())]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
