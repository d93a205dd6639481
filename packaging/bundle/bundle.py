"""usage: bundle.py DIRECTORY ONNXRUNTIME_LIBRARY PROGRAM...

Copies the programs, ONNX Runtime, their library dependencies from the build environment, and the licences of those
libraries into DIRECTORY. Run this script with the build environment's Python.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from licences import write_licences

ENVIRONMENT = Path(sys.prefix)
MAX_GLIBC_VERSION = (2, 28)
GLIBC_LIBRARY = re.compile(r"(ld-linux-x86-64|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+")

# Mirrors the environment's layout, because Qt locates its plugins relative to its libraries.
PRIVATE_PREFIX = Path("lib/placelens")
QT_PLUGINS = [
    "iconengines/libqsvgicon.so",
    "imageformats/libqsvg.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "platforminputcontexts/libibusplatforminputcontextplugin.so",
    "platforms/libqoffscreen.so",
    "platforms/libqwayland.so",
    "platforms/libqxcb.so",
    "platformthemes/libqxdgdesktopportal.so",
    "wayland-decoration-client/libbradient.so",
    "wayland-shell-integration/libxdg-shell.so",
]


def run_tool(name: str, *arguments: str | Path) -> str:
    (program,) = [*ENVIRONMENT.glob(f"bin/{name}"), *ENVIRONMENT.glob(f"bin/*-conda-linux-gnu-{name}")][:1]
    return subprocess.check_output([program, *arguments], text=True, env={"LC_ALL": "C"})


def find_library_dependencies(binaries: list[Path]) -> set[Path]:
    """Returns the transitive shared library dependencies of `binaries`, excluding glibc."""
    dependencies: set[Path] = set()
    worklist = list(binaries)
    while worklist:
        binary = worklist.pop()
        for name in run_tool("patchelf", "--print-needed", binary).split():
            library = ENVIRONMENT / "lib" / name
            if library in dependencies or GLIBC_LIBRARY.fullmatch(name):
                continue
            if not library.exists():
                sys.exit(f"{binary} needs {name}, which the build environment does not have.")
            dependencies.add(library)
            worklist.append(library)
    return dependencies


def replace_conda_prefix(library: Path) -> None:
    """conda embeds the environment prefix in libraries that search for fonts, keymaps, cursors or OpenCL drivers.
    Replaces that prefix in `library` with the system directories, keeping each string's length."""
    prefix = bytes(ENVIRONMENT)

    def rewrite_path(match: re.Match[bytes]) -> bytes:
        system_path = re.sub(re.escape(prefix) + rb"(?=/(etc|usr|var)/)", b"", match[0]).replace(prefix, b"/usr")
        return system_path.ljust(len(match[0]), b"\0")

    content = library.read_bytes()
    if prefix in content:
        library.write_bytes(re.sub(re.escape(prefix) + rb"[^\0]*", rewrite_path, content))


def copy_binary(source: Path, destination: Path, libraries: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    run_tool("strip", "--strip-unneeded", "-o", destination, source.resolve())
    # Unlike RUNPATH, RPATH overrides LD_LIBRARY_PATH, which may contain another ONNX Runtime or an old libstdc++.
    run_tool(
        "patchelf",
        "--force-rpath",
        "--set-rpath",
        "$ORIGIN/" + os.path.relpath(libraries, destination.parent),
        destination,
    )


def check_portability(binary: Path) -> None:
    headers = run_tool("readelf", "--dynamic", "--version-info", "--wide", binary)
    for version in set(re.findall(r"Name: GLIBC_(\d[\d.]*|ABI\w+)", headers)):
        if version.startswith("ABI") or tuple(map(int, version.split("."))) > MAX_GLIBC_VERSION:
            sys.exit(
                f"{binary} needs GLIBC_{version}, which is newer than {MAX_GLIBC_VERSION[0]}.{MAX_GLIBC_VERSION[1]}."
            )
    for rpath in re.findall(r"Library r(?:un)?path: \[(.*)\]", headers):
        if not all(directory.startswith("$ORIGIN") for directory in rpath.split(":")):
            sys.exit(f"{binary} searches for libraries outside the installation, in {rpath}.")


def main(bundle: Path, onnxruntime: Path, *programs: Path) -> None:
    os.umask(0o022)
    shutil.rmtree(bundle, ignore_errors=True)
    plugins = [ENVIRONMENT / "lib/qt6/plugins" / name for name in QT_PLUGINS]
    libraries = [*plugins, *find_library_dependencies([*programs, *plugins, onnxruntime])]
    destinations = {library: bundle / PRIVATE_PREFIX / library.relative_to(ENVIRONMENT) for library in libraries}
    destinations[onnxruntime] = bundle / PRIVATE_PREFIX / "lib" / onnxruntime.name
    destinations |= {program: bundle / "bin" / program.name for program in programs}
    for source, destination in destinations.items():
        copy_binary(source, destination, bundle / PRIVATE_PREFIX / "lib")
        if source not in programs:
            replace_conda_prefix(destination)
        destination.chmod(0o755 if source in programs else 0o644)
        check_portability(destination)
    write_licences(ENVIRONMENT, libraries, onnxruntime, bundle / "share/doc/placelens/third-party")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
