"""What the engine's benchmarks share: the reference cases, as options of `heldout sim`."""

import json
import sys
from pathlib import Path

REFERENCE = Path(__file__).resolve().parent.parent / "tests" / "engine" / "reference"
CASES = {case["name"]: case for case in json.loads((REFERENCE / "cases.json").read_text())}
SIM = [sys.executable, "-m", "heldout", "sim", "--json"]

# The cases of the speed benchmark, and their numbers of seeds. All but the last are reference cases.
SPEED_SEEDS = {
    "permutation-128-oblivious": 32,
    "permutation-128-800g": 16,
    "permutation-1024": 4,
    "incast-32-spread-800g": 64,
    "receiver-permutation-128": 32,
    "poisson-128": 32,
}
POISSON = {"pattern": "poisson", "hosts": 128, "load": 0.5, "duration_us": 400, "size": "200KB"}
ROUND = {
    "controllers": ["nscc", "mnscc", "wide-median"],
    "cases": ["incast-32-local-800g", "incast-32-spread-800g"],
    "seeds": 10,
}


def case_options(case: dict) -> list[str]:
    """The options of `heldout sim` for a reference case."""
    options = ["--matrix", str(REFERENCE / case["matrix"])]
    options += ["--topology", str(REFERENCE / case["topology"])] if case["topology"] else []
    return options + settings_options(case["settings"])


def settings_options(settings: dict) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]
