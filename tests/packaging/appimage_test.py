"""usage: appimage_test.py APPIMAGE

Tests the AppImage outside the checkout, with an empty home directory and none of the caller's environment variables.
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

APPIMAGE = Path(sys.argv.pop(1)).resolve()
ENCODER_ARGUMENTS = ["sample:encoder", "--dim", "batch=1", "--dim", "seq=16"]


def has_child_process(pid: int) -> bool:
    """Each thread lists its own children, and may exit while they are read."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return any(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return False


class AppImageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="placelens home ")))
        self.cache_directory = self.home / ".cache/placelens/appimage"
        self.temp_directory = self.home / "tmp"
        self.temp_directory.mkdir()
        self.environment = {"HOME": str(self.home), "TMPDIR": str(self.temp_directory), "PATH": "/usr/bin:/bin"}

    def start_process(self, *arguments: str, image: Path = APPIMAGE) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [image, *arguments], cwd=self.home, env=self.environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def run_command(self, *arguments: str, expected_status: int = 0, image: Path = APPIMAGE) -> str:
        process = self.start_process(*arguments, image=image)
        output = "".join(process.communicate(timeout=120))
        self.assertEqual(process.returncode, expected_status, output)
        return output

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def start_idle_worker(self, *options: str) -> subprocess.Popen[str]:
        worker = self.start_process(*options, "worker")
        self.wait_until(lambda: Path(f"/proc/{worker.pid}/exe").resolve().name == "placelens")
        return worker

    def test_place_run_and_export_succeed(self) -> None:
        self.run_command("place", *ENCODER_ARGUMENTS, "--target", "z17", "--format", "onnx-mlir", "-o", "config.json")
        self.assertIn("nnpa", (self.home / "config.json").read_text())
        self.run_command("run", *ENCODER_ARGUMENTS, "--target", "cpu", "--verify", "-o", "run.json")
        report = json.loads((self.home / "run.json").read_text())
        self.assertGreater(report["total"]["measured_us"], 0)
        self.assertTrue(report["verify"]["passed"])
        self.assertIn("missing.onnx", self.run_command("place", "missing.onnx", expected_status=1))
        self.run_command("plaice", expected_status=2)

    def test_starts_gui_without_subcommand_and_loads_no_build_libraries(self) -> None:
        self.assertIn("no display", self.run_command(expected_status=1))
        self.environment["QT_QPA_PLATFORM"] = "offscreen"
        gui_process = self.start_process(*ENCODER_ARGUMENTS, "--run")
        self.wait_until(lambda: has_child_process(gui_process.pid))
        maps = Path(f"/proc/{gui_process.pid}/maps")
        self.wait_until(lambda: "libqsvgicon.so" in maps.read_text())
        self.assertNotIn(sys.prefix, maps.read_text())
        gui_process.terminate()
        self.assertEqual(gui_process.wait(), -signal.SIGTERM)

    def test_repairs_cached_copy_and_removes_unused_old_copies(self) -> None:
        worker = self.start_idle_worker()
        (old_copy,) = self.cache_directory.iterdir()
        new_image = self.home / "newer.AppImage"
        shutil.copy(APPIMAGE, new_image)
        self.run_command("targets", image=new_image)
        self.assertTrue((old_copy / "AppRun").exists())
        worker.kill()
        worker.wait()
        for target in self.cache_directory.glob("*/usr/share/placelens/targets/z17.json"):
            target.write_text("{")
        self.run_command("place", "sample:cnn", "--target", "z17", image=new_image)
        self.assertFalse(old_copy.exists())

    def test_skips_world_writable_cache_and_cleans_up_after_sigkill(self) -> None:
        self.cache_directory.mkdir(parents=True)
        self.cache_directory.chmod(0o777)
        worker = self.start_idle_worker()
        self.assertEqual([copy.stat().st_mode & 0o777 for copy in self.temp_directory.iterdir()], [0o700])
        self.assertEqual(list(self.cache_directory.iterdir()), [])
        worker.kill()
        self.assertEqual(worker.wait(), -signal.SIGKILL)
        self.wait_until(lambda: not any(self.temp_directory.iterdir()))

    def test_extraction_matches_unsquashfs(self) -> None:
        with APPIMAGE.open("rb") as image:
            self.assertEqual(image.read(11)[8:], b"AI\x02")
        offset = self.run_command("--appimage-offset").strip()
        expected = self.home / "expected"
        subprocess.run(["unsquashfs", "-quiet", "-no-progress", "-o", offset, "-d", expected, APPIMAGE], check=True)
        self.run_command("--appimage-extract")
        subprocess.run(["diff", "--recursive", "--no-dereference", expected, self.home / "squashfs-root"], check=True)

    def test_reports_truncated_image(self) -> None:
        truncated_image = self.home / "partial.AppImage"
        truncated_image.write_bytes(APPIMAGE.read_bytes()[:20_000_000])
        truncated_image.chmod(0o755)
        self.assertIn("incomplete", self.run_command("targets", image=truncated_image, expected_status=127))


if __name__ == "__main__":
    unittest.main()
