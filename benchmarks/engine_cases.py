"""What the engine's benchmarks share: the reference cases, and a way to time a command."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REFERENCE = Path(__file__).resolve().parent.parent / "tests" / "engine" / "reference"
CASES = {case["name"]: case for case in json.loads((REFERENCE / "cases.json").read_text())}
SIM = [sys.executable, "-m", "heldout", "sim", "--json"]


def case_options(case: dict) -> list[str]:
    """The options of `heldout sim` for a reference case."""
    options = ["--matrix", str(REFERENCE / case["matrix"])]
    options += ["--topology", str(REFERENCE / case["topology"])] if case["topology"] else []
    return options + settings_options(case["settings"])


def settings_options(settings: dict) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def cost(argv: list[str]) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of a command, run in a scratch folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(command.pid, 0)
    command.returncode = os.waitstatus_to_exitcode(status)
    if command.returncode:
        sys.exit(f"{argv} exited with {command.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
