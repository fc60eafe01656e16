"""What a command costs."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the largest process


def measure(argv: list[str], folder: Path | str) -> Cost:
    """Run a command in a folder. If it fails, the benchmark ends."""
    started = time.perf_counter()
    command = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = os.waitstatus_to_exitcode(status)
    if command.returncode:
        sys.exit(f"{' '.join(argv)} exited with {command.returncode}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)
