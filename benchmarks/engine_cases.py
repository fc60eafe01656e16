"""What the engine's benchmarks share: the reference cases, as options of `heldout sim`."""

import json
import sys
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
