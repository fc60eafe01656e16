"""What cases cost: large pools, many draws, and the engine's cases beside a fixed scenario.

    python benchmarks/cases.py [pools] [engine] [--rows 100000 1000000]

`pools` draws a tenth of a pool's rows, each with two values from ranges, for an external round, and goes
through the real commands. `engine` makes a pilot's runs on one worker, in turn with drawn settings and with
fixed ones that give as many packets, and takes the medians. Times are CPU seconds, and memory is the peak of
the largest process.
"""

import argparse
import csv
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import measure

import heldout
from heldout_engine import Files, Scenario
from heldout_prereg.plan.runs import MemoryLog
from heldout_prereg.plan.seeds import design_plan
from heldout_validation.execution import RunOptions, execute
from heldout_validation.runners import make_runner

STUDY_CODE = """\
import numpy as np
from heldout import Nscc

class Mine(Nscc):
    def update(self, flows, acks):
        super().update(flows, acks)

def flows(seed, hosts, size, senders, elephants):
    target, *others = np.random.default_rng(seed).permutation(hosts)
    sources = others[: senders + elephants]
    destinations = [target] * senders + others[len(others) - elephants :]
    elephant = [False] * senders + [True] * elephants
    return {"source": sources, "destination": destinations, "size": round(size), "elephant": elephant}
"""
TURNS = 5
SAVE_PLAN = "import heldout; open('plan.csv', 'w').write(heldout.plan('round1.yaml'))"
PERMUTATION = {"pattern": "permutation", "hosts": 16}
INCAST = {"generator": "study.py:flows", "hosts": 128}
WINDOWS = {"initial_window": {"log_uniform": [50_000, 250_000]}, "degraded_links": {"integers": [0, 2]}}
MIDDLE = {"initial_window": 112_000, "degraded_links": 1}
# A name, the seeds, the drawn parameters, and the fixed ones, whose size is set to give as many packets.
ENGINE_CASES: list[tuple[str, int, dict[str, Any], dict[str, Any]]] = [
    (
        "sizes of 0.1 to 2 MB",
        100,
        {"traffic": PERMUTATION | {"size": {"log_uniform": [1e5, 2e6]}}},
        {"traffic": PERMUTATION},
    ),
    (
        "sizes of 1 KB to 1 MB",
        400,
        {"traffic": PERMUTATION | {"size": {"log_uniform": [1e3, 1e6]}}},
        {"traffic": PERMUTATION},
    ),
    (
        "windows and degraded links",
        100,
        {"traffic": PERMUTATION | {"size": 1_000_000}} | WINDOWS,
        {"traffic": PERMUTATION} | MIDDLE,
    ),
    (
        "the same, with a user's controller",
        100,
        {"traffic": PERMUTATION | {"size": 1_000_000}, "controller": "study.py:Mine"} | WINDOWS,
        {"traffic": PERMUTATION, "controller": "study.py:Mine"} | MIDDLE,
    ),
    (
        "a generator's incasts and elephants",
        60,
        {
            "traffic": INCAST
            | {
                "size": {"uniform": [1e5, 5e5]},
                "senders": {"integers": [4, 12]},
                "elephants": {"integers": [0, 4]},
            }
        }
        | WINDOWS,
        {"traffic": INCAST | {"senders": 8, "elephants": 2}} | MIDDLE,
    ),
]


def write_round(folder: Path, **keys: Any) -> Path:
    claim = {"id": "H1", "claim": "Lower.", "candidate": "new", "metric": "max_fct", "better": "lower"}
    hypotheses = [claim | {"criterion": {"improves_by": "0%"}}]
    common = {
        "round": 1,
        "title": "Cases",
        "limits": "A benchmark.",
        "baseline": "old",
        "hypotheses": hypotheses,
    }
    return heldout.create(folder / "round1.yaml", **common, **keys)


def pool_costs(folder: Path, rows: int) -> str:
    with (folder / "pool.jsonl").open("w", encoding="utf-8") as pool:
        for number in range(rows):
            print(json.dumps({"text": f"Question {number}. " + "word " * 40, "label": number % 3}), file=pool)
    drawn = {"item": {"pool": "pool.jsonl"}, "load": {"uniform": [0, 1]}, "size": {"log_uniform": [1, 1000]}}
    arms, seeds = {"old": None, "new": None}, {"heldout": rows // 10}
    write_round(folder, runner={"kind": "external"}, arms=arms, cases={"any": drawn}, seeds=seeds)

    def cost(*arguments: str) -> str:
        used = measure([sys.executable, *arguments], folder)
        return f"{used.cpu_seconds:.1f} s, {used.megabytes:,.0f} MB"

    costs = [cost("-m", "heldout", "freeze", "round1.yaml"), cost("-c", SAVE_PLAN)]
    with (folder / "plan.csv").open(encoding="utf-8") as plan, (folder / "results.csv").open("w") as results:
        print("run_id,max_fct", file=results)
        for row in csv.DictReader(plan):
            print(row["run_id"], 1 + float(row["load"]) / (1 + (row["arm"] == "new")), sep=",", file=results)
    costs.append(cost("-m", "heldout", "import", "round1.yaml", "results.csv"))
    costs.append(cost("-m", "heldout", "verify", "round1.yaml"))
    stored = [path for path in (folder / "record").rglob("*") if path.is_file()]
    assert not any(b"word word" in path.read_bytes() for path in stored), "the record holds an item's content"
    sizes = (folder / "pool.jsonl").stat().st_size, sum(path.stat().st_size for path in stored)
    return " | ".join([f"{rows:,}", f"{rows // 10:,}", *costs, *(f"{size / 1e6:,.0f} MB" for size in sizes)])


def engine_cost(folder: Path, seeds: int, **scenarios: Any) -> tuple[float, int]:
    """The CPU time of planning and making all runs, and their packets."""
    arms = {"old": {"balancer": "oblivious"}, "new": {"balancer": "reps"}}
    file = write_round(folder, arms=arms, seeds={"design": f"1-{seeds}", "heldout": 5}, **scenarios)
    source = heldout.load(file)
    runner, plan, log = make_runner(source), design_plan(source.round), MemoryLog()
    before = sum(os.times()[:4])
    execute(runner, plan, log, RunOptions(jobs=1, keep_going=True))
    seconds = sum(os.times()[:4]) - before
    assert all(result.status == "ok" for result in log.results.values())
    files = Files(folder)
    return seconds, sum(Scenario.from_parameters(runner.parameters_of(run), files).work for run in plan)


def engine_costs(folder: Path, seeds: int, drawn: dict[str, Any], fixed: dict[str, Any]) -> str:
    (folder / "study.py").write_text(STUDY_CODE, encoding="utf-8")
    _, packets = engine_cost(folder, seeds, cases={"any": drawn})

    def sized(size: float) -> dict[str, Any]:
        return fixed | {"traffic": fixed["traffic"] | {"size": round(size)}}

    size = 1e8 * packets / (2 * seeds * Scenario.from_parameters(sized(1e8), folder).work)
    sides = {"cases": {"any": drawn}}, {"scenarios": {"one": sized(size)}}
    costs = [[engine_cost(folder, seeds, **side) for side in sides] for _ in range(TURNS)]
    (seconds, _), (fixed_seconds, fixed_packets) = (
        sorted(side)[TURNS // 2] for side in zip(*costs, strict=True)
    )
    ratio = (seconds / packets) / (fixed_seconds / fixed_packets)
    times = f"{seconds:.1f} s | {fixed_seconds:.1f} s"
    return f"{2 * seeds} | {packets:,} | {fixed_packets:,} | {times} | {ratio:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=["pools", "engine"])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    if "pools" in options.parts:
        print("| rows | cases | freeze | plan | import | verify | pool | record |\n" + "| --- " * 8 + "|")
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {pool_costs(Path(folder), rows)} |", flush=True)
    if "engine" in options.parts:
        print("\n| drawn | runs | packets | fixed: packets | time | fixed: time | ratio per packet |")
        print("| --- " * 7 + "|")
        for name, *case in ENGINE_CASES:
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {name} | {engine_costs(Path(folder), *case)} |", flush=True)


if __name__ == "__main__":
    main()
