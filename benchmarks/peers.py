"""A virtual environment for each tool that a benchmark compares with, to isolate dependencies."""

import subprocess
import sys
from pathlib import Path

from benchmarks import ROOT, BenchmarkError, log_progress

PEERS_DIRECTORY = ROOT / "benchmarks" / ".peers"


def install_environment(name: str, *requirements: str, python: str = sys.executable) -> Path:
    """Install `requirements` for `python`, a version or a path, and return the `bin` directory."""
    directory = PEERS_DIRECTORY / name
    stamp = directory / "installed.txt"
    expected_stamp = "\n".join([python, *requirements])
    if not stamp.exists() or stamp.read_text() != expected_stamp:
        log_progress(f"Installing {', '.join(requirements)}; later runs reuse it")
        for arguments in (
            ["venv", "--no-project", "--clear", "--python", python, str(directory)],
            ["pip", "install", "--compile-bytecode", "--python", str(directory), *requirements],
        ):
            command = [str(ROOT / "scripts" / "uv"), "--quiet", *arguments]
            if subprocess.call(command, stdout=sys.stderr):
                raise BenchmarkError(f"uv could not install {', '.join(requirements)}.")
        # Written last, so that an interrupted installation is restarted.
        stamp.write_text(expected_stamp)
    return directory / "bin"
