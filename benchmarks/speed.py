"""The engine's CPU time on one core against uet-htsim's, and how it grows with the job.

    python benchmarks/speed.py PATH/TO/htsim_uec [--before OTHER/bin/python]

Prints the tables of docs/reference/benchmarks.md. All sides are whole processes, start-up included. They
take turns, and the median counts. uet-htsim runs one seed per process, so its time is multiplied by the
number of runs. `--before` adds the ratio to another installation's time, turn by turn.

`--only kernel` sets the queues' time beside that of a bare sort, scan and move of the same packets.
"""

import argparse
import json
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from engine_cases import CASES, POISSON, REFERENCE, ROUND, SIM, SPEED_SEEDS, case_options, settings_options
from measuring import Cost, measure
from phases import scenario_of

from heldout_engine import Scenario, format_matrix, simulate
from heldout_engine.fabric.cargo import Tickets
from heldout_engine.fabric.queues import Queues
from heldout_engine.fabric.switches import Fabric

GROWTH = [(128, 2, 8), (128, 20, 8), (1024, 2, 1), (8192, 2, 1)]  # hosts, MB per flow, seeds


def cost(argv: list[str]) -> Cost:
    """In a scratch folder: htsim writes logs wherever it starts."""
    with tempfile.TemporaryDirectory() as folder:
        return measure(argv, folder)


def sim_cost(python: str, name: str, seeds: str) -> Cost:
    if name in CASES:
        options = case_options(CASES[name])
    else:
        options = settings_options({f"traffic.{key}": value for key, value in POISSON.items()})
    return cost([python, *SIM[1:], "--jobs=1", f"--seeds={seeds}", *options])


def htsim_seconds(htsim: Path, name: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        if name in CASES:
            matrix, flags = REFERENCE / CASES[name]["matrix"], CASES[name]["htsim_flags"].split()
        else:
            matrix, flags = Path(folder, "flows.cm"), []
            matrix.write_text(format_matrix(Scenario.from_parameters({"traffic": POISSON}).matrix(seed)))
        argv = [str(htsim), "-tm", str(matrix), "-end", "100000", "-seed", str(seed), *flags]
        return measure(argv, folder).cpu_seconds


def round_cost(python: str) -> Cost:
    """Of `heldout run`, on a round that has just been frozen."""
    cases, (baseline, *candidates) = [CASES[name] for name in ROUND["cases"]], ROUND["controllers"]
    claim = {"claim": "Faster.", "metric": "mean_fct", "criterion": {"no_worse_than": "100%"}}
    study = {
        "format": 1,
        "round": 1,
        "title": "Three controllers",
        "limits": ["A benchmark."],
        "arms": {name: {"controller": name} for name in ROUND["controllers"]},
        "baseline": baseline,
        "scenarios": {
            case["name"]: case["settings"] | {"traffic": {"matrix": case["matrix"]}} for case in cases
        },
        "seeds": {"design": "1-3", "heldout": ROUND["seeds"]},
        "hypotheses": [{"id": f"H{n}", "candidate": arm, **claim} for n, arm in enumerate(candidates, 1)],
    }
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            shutil.copy(REFERENCE / case["matrix"], folder)
        Path(folder, "round1.yaml").write_text(json.dumps(study))
        measure([python, "-m", "heldout", "freeze", "round1.yaml"], folder)
        return measure([python, "-m", "heldout", "run", "round1.yaml", "--jobs=1"], folder)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def against_htsim(htsim: Path, before: str | None, turns: int, only: list[str]) -> None:
    def compare(
        name: str, runs: int, ours: Callable[[str], Cost], theirs: Callable[[int], float], single: bool
    ) -> None:
        """`theirs` gives htsim's seconds for one run with this seed."""
        if only and name not in only:
            return
        batches, others, earlier, singles = [], [], [], []
        for turn in range(1, turns + 1):
            batches.append(ours(sys.executable))
            earlier += [batches[-1].cpu_seconds / ours(before).cpu_seconds] if before else []
            others.append(theirs(turn))
            singles += [sim_cost(sys.executable, name, str(turn)).cpu_seconds] if single else []
        seconds, one_of_theirs = median(batch.cpu_seconds for batch in batches), median(others)
        print_row(
            name,
            runs,
            f"{seconds:.1f} s",
            f"{one_of_theirs * runs:.0f} s",
            f"{one_of_theirs * runs / seconds:.1f}",
            f"{median(batch.megabytes for batch in batches):.0f} MB",
            f"{one_of_theirs / median(singles):.1f}" if singles else "",
            *([f"{median(earlier):.2f} ({min(earlier):.2f} to {max(earlier):.2f})"] if before else []),
        )

    columns = ["case", "runs", "engine", "uet-htsim", "times faster", "memory", "times faster, one seed"]
    print_header(*columns, *(["of the time before"] if before else []))
    for name, seeds in SPEED_SEEDS.items():
        compare(
            name,
            seeds,
            lambda python, name=name, seeds=seeds: sim_cost(python, name, f"1-{seeds}"),
            lambda seed, name=name: htsim_seconds(htsim, name, seed),
            single=True,
        )
    compare(
        "three-controller-round",
        len(ROUND["cases"]) * len(ROUND["controllers"]) * ROUND["seeds"],
        round_cost,
        lambda seed: sum(htsim_seconds(htsim, name, seed) for name in ROUND["cases"]) / len(ROUND["cases"]),
        single=False,
    )


def growth(turns: int) -> None:
    print_header("hosts", "flow size", "seeds", "packets", "CPU time", "per packet", "memory")
    for hosts, size, seeds in GROWTH:
        traffic = {"traffic.pattern": "permutation", "traffic.hosts": hosts, "traffic.size": f"{size} MB"}
        options = settings_options(traffic | {"balancer": "oblivious"})
        costs = [cost([*SIM, "--jobs=1", f"--seeds=1-{seeds}", *options]) for _ in range(turns)]
        _, seconds, megabytes = map(median, zip(*costs, strict=True))
        millions = hosts * seeds * size / 4086
        print_row(
            f"{hosts:,}",
            f"{size} MB",
            seeds,
            f"{millions:.1f} million",
            f"{seconds:.1f} s",
            f"{seconds / millions:.2f} µs",
            f"{megabytes:.0f} MB",
        )


def bare_kernel(key: np.ndarray, service: np.ndarray, ticket: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least that a hop must do: sort by port and time, scan, and move. No queue is full or marks."""
    place_bits = len(key).bit_length()
    key = np.sort((key << place_bits) | np.arange(len(key)))
    order = key & ((1 << place_bits) - 1)
    service = service.take(order, mode="clip")
    work = service.cumsum()
    leave = np.fmax.accumulate((key >> place_bits) - work + service) + work
    return leave, ticket.take(order, mode="clip")


def kernel() -> None:
    """The bare kernel runs beside every hop of every step, on the packets that this one lines up."""
    spent: Counter[str] = Counter()
    carry, line_up = Fabric.carry, Queues._line_up

    def timed(name: str, function: Callable, *arguments: object) -> object:
        started = time.process_time_ns()
        answer = function(*arguments)
        spent[name] += time.process_time_ns() - started
        return answer

    def measure_bare(queues: Queues, tickets: Tickets, origin: int, end: int) -> None:
        port = queues._cargo.look_up(queues.hop.name, tickets.ticket).astype(np.int64)
        key = (port << (end - origin).bit_length()) + tickets.time - origin
        timed("bare", bare_kernel, key, queues._service(tickets.ticket), tickets.ticket)
        spent["packets"] += len(tickets)

    def both(*arguments: object) -> object:
        timed("measuring", measure_bare, *arguments)
        return line_up(*arguments)

    print_header("case", "packets lined up", "queues, each", "bare kernel, each", "ratio")
    for name in [name for name in SPEED_SEEDS if name.startswith("permutation")]:
        spent.clear()
        with (
            patch.object(Fabric, "carry", lambda *all: timed("fabric", carry, *all)),
            patch.object(Queues, "_line_up", both),
        ):
            simulate(scenario_of(name), range(1, SPEED_SEEDS[name] + 1))
        ours, bare, packets = spent["fabric"] - spent["measuring"], spent["bare"], spent["packets"]
        print_row(
            name,
            f"{packets / 1e6:.1f} million",
            f"{ours / packets:.0f} ns",
            f"{bare / packets:.0f} ns",
            f"{ours / bare:.1f}",
        )


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("htsim", type=Path, help="an unmodified htsim_uec binary")
    parser.add_argument("--before", type=os.path.abspath, help="the Python of another installation")
    parser.add_argument("--turns", type=int, default=3)
    names = [*SPEED_SEEDS, "three-controller-round", "kernel", "growth"]
    parser.add_argument("--only", nargs="+", default=[], choices=names, metavar="CASE", help=", ".join(names))
    arguments = parser.parse_args()
    print(f"{processor()}, Python {platform.python_version()}, NumPy {np.__version__}\n")

    # An installed package starts from cached bytecode. Give a clone the same, without writing into it.
    with tempfile.TemporaryDirectory() as cache:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = cache
        for python in filter(None, (sys.executable, arguments.before)):
            sim_cost(python, "single-flow", "1")
        against_htsim(arguments.htsim.resolve(), arguments.before, arguments.turns, arguments.only)
        if not arguments.only or "growth" in arguments.only:
            print()
            growth(arguments.turns)
        # Last, since a child's peak memory counts what this process held when it started the child.
        if not arguments.only or "kernel" in arguments.only:
            print()
            kernel()


if __name__ == "__main__":
    main()
