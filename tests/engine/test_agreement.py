"""The engine against what unmodified uet-htsim (commit 40ccb05) measured on the same matrices."""

import json
import math
import re
import statistics
from pathlib import Path

import pytest

from heldout_engine import Scenario, simulate

REFERENCE = Path(__file__).with_name("reference")
# benchmarks/agreement.py runs all the cases, with all their seeds.
SLOW = re.compile(r"800g|1024|one-path|arrivals|receiver-degraded|^(both|ack-each|dctcp)-(incast|leaf)")
CASES = [case for case in json.loads((REFERENCE / "cases.json").read_text()) if not SLOW.search(case["name"])]
TOLERANCE = {"mean_fct": 0.02, "max_fct": 0.05, "makespan": 0.05, "retransmissions": 0.20}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_htsim(case):
    parameters = case["settings"] | {"traffic": {"matrix": case["matrix"]}}
    if case["topology"]:
        parameters["topology"] = case["topology"]
    outcomes = simulate(Scenario.from_parameters(parameters, REFERENCE), range(1, min(case["seeds"], 8) + 1))

    for metric, tolerance in TOLERANCE.items():
        ours, theirs = statistics.mean(getattr(outcome, metric) for outcome in outcomes), case[metric]
        # The two draw different random numbers, so allow three standard errors, by htsim's spread alone.
        chance = 3 * theirs["sd"] * math.sqrt(1 / len(outcomes) + 1 / case["seeds"])
        few = 5 if metric == "retransmissions" else 0
        assert ours == pytest.approx(theirs["mean"], abs=max(tolerance * theirs["mean"], chance, few)), metric
