"""Collects the licences of the third-party components in the packages."""

import json
import shutil
import sys
from pathlib import Path

# Packages that ship no shared library: headers, static dependencies of the AppImage runtime, and the AppImage's font.
EMBEDDED_PACKAGES = {
    "clhpp",
    "cli11",
    "eigen",
    "font-ttf-dejavu-sans-mono",
    "libboost-headers",
    "nlohmann_json",
    "opencl-headers",
    "sysroot_linux-64",
    "zstd",
}

FREETYPE = "libfreetype6"  # This package has no licence file. Its licence requires the credit in INTRODUCTION.

INTRODUCTION = """\
PlaceLens is distributed with these works. Each licence is in the directory named after the work. Except for QCustomPlot
and ONNX Runtime, they are conda-forge's builds, whose recipes name their sources.

This software is based in part on the work of the FreeType Team (https://freetype.org), used under the FreeType License.

QCustomPlot 2.1: GPL-3.0-or-later, as in ../LICENSE
"""


def write_licences(environment: Path, libraries: list[Path], onnxruntime: Path, output_directory: Path) -> None:
    shipped_files = {str(library.resolve().relative_to(environment.resolve())) for library in libraries}
    output_directory.mkdir(parents=True)
    readme_text = INTRODUCTION + f"onnxruntime {onnxruntime.name.partition('.so.')[2]} (Microsoft's wheel): MIT\n"
    (output_directory / "onnxruntime").mkdir()
    for name in ("LICENSE", "ThirdPartyNotices.txt"):
        shutil.copyfile(onnxruntime.parents[1] / name, output_directory / "onnxruntime" / name)
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in EMBEDDED_PACKAGES and shipped_files.isdisjoint(package["files"]):
            continue
        # Licence files are not installed into the environment, but remain in the installer's package cache.
        licence_directory = Path(package["extracted_package_dir"]) / "info/licenses"
        if not licence_directory.parent.is_dir():
            sys.exit(
                f"The licence of {package['name']} is missing from {licence_directory}. "
                f"Delete {environment} and build again."
            )
        readme_text += f"{package['name']} {package['version']} ({package['build']}): {package['license']}\n"
        installed_licences = [environment / file for file in package["files"] if file.startswith("share/licenses/")]
        if licence_directory.is_dir():
            shutil.copytree(licence_directory, output_directory / package["name"], copy_function=shutil.copyfile)
        elif installed_licences:
            (output_directory / package["name"]).mkdir()
            for licence_file in installed_licences:
                shutil.copyfile(licence_file, output_directory / package["name"] / licence_file.name)
        elif package["name"] != FREETYPE:
            sys.exit(f"{package['name']} comes with no licence text, so it cannot be distributed.")
    (output_directory / "README").write_text(readme_text)
