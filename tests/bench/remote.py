"""Measures the bytes that two runs of a large model send to a local sshd, including the SSH overhead."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BenchmarkConfig, print_table, write_synthetic_models

MODEL_NAME = "weights_537mb"


def configure_ssh(config: BenchmarkConfig, directory: Path) -> list[str]:
    """Returns an ssh command that starts its own sshd in `directory`, and appends the bytes to the file "sent"."""
    build_directory = config.bin_directory.resolve().parent
    programs = (build_directory / "test-environment/bin").resolve()
    account_library = build_directory / "tests/sshd_account/libsshd_account.so"
    if not (programs / "sshd").exists() or not account_library.exists():
        sys.exit("This benchmark uses the tests' OpenSSH. Run `./dev test` first.")
    subprocess.run([programs / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / "key"], check=True)
    (directory / "known_hosts").write_text("server " + (directory / "key.pub").read_text())
    (directory / "sshd_config").write_text(
        f"HostKey {directory}/key\nAuthorizedKeysFile {directory}/key.pub\nStrictModes no\n"
        f'SetEnv "PATH={config.bin_directory.resolve()}:/usr/bin:/bin"\n'
    )
    (directory / "proxy.sh").write_text(
        f'tee -a {directory}/sent | HOME={directory} LD_PRELOAD="{account_library}" '
        f'"{programs}/sshd" -i -e -f {directory}/sshd_config 2>/dev/null\n'
    )
    (directory / "ssh_config").write_text(
        f"ProxyCommand sh {directory}/proxy.sh\n"
        f"User tester\nIdentityFile {directory}/key\nUserKnownHostsFile {directory}/known_hosts\nBatchMode yes\n"
    )
    return [f"{programs}/ssh", "-F", f"{directory}/ssh_config"]


def main(config: BenchmarkConfig) -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_synthetic_models(directory, [MODEL_NAME])
        model = directory / f"{MODEL_NAME}.onnx"
        environment = os.environ | {"PLACELENS_SSH": shlex.join(configure_ssh(config, directory))}
        command = config.make_command("run", model, {}, "--target", "cpu", "--repeat", "3", "--host", "server")
        rows = []
        for name in ["First", "Second"]:
            start_time = time.perf_counter()
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            elapsed_time = time.perf_counter() - start_time
            rows.append([name, f"{(directory / 'sent').stat().st_size:,} B", f"{elapsed_time:.1f} s"])
            (directory / "sent").unlink()
        print_table([f"Run of a {model.stat().st_size / 1e6:.0f} MB model", "Sent", "Time"], rows)
