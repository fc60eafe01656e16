"""Run the cases of uet-htsim's own regression suite on the engine, and compare the tail times.

    python benchmarks/htsim_suite.py PATH/htsim/sim/datacenter [--seeds N] [--only TEXT]

The cases and their times are read from the outputs that are stored in that checkout. Each stored time is of
one htsim run, so a case with a wide spread over seeds can miss by chance.
"""

import argparse
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heldout_engine import EngineError, Scenario, simulate

PACKET = 4150
TOLERANCE = 0.05
CASE = re.compile(r"Experiment: (.*?) *\n=+\nRunning \S+ (.*?) *\n(?:.*\n)*?.*Tail FCT ([0-9.]+) us")


def stored_cases(folder: Path) -> Iterator[tuple[str, str, float]]:
    """Each case's name, htsim's flags, and the longest completion time in µs."""
    for file in sorted((folder / "validate_outputs").glob("*.out")):
        for name, flags, tail in CASE.findall(file.read_text()):
            yield f"{file.stem.removeprefix('validate_')}: {name}", flags, float(tail)


def parameters(command: str) -> dict[str, Any]:
    """The engine's parameters for htsim's flags."""
    flags = dict(re.findall(r"(?<!\S)-(\w+)(?: ([^-\s]\S*))?", command))
    if "conn_reuse" in flags:
        raise EngineError("the engine has no connection reuse")
    control = "receiver" if "receiver_cc_only" in flags else "both" if "receiver_cc" in flags else "sender"
    given: dict[str, Any] = {"traffic": {"matrix": flags["tm"]}, "control": control}
    for flag, key, unit in (
        ("paths", "paths", 1),
        ("failed", "degraded_links", 1),
        ("sack_threshold", "ack_bytes", 1),
        ("q", "queue", PACKET),
        ("cwnd", "initial_window", PACKET),
    ):
        if flag in flags:
            given[key] = int(flags[flag]) * unit
    for flag, key in (("load_balancing_algo", "balancer"), ("topo", "topology")):
        if flag in flags:
            given[key] = flags[flag]
    if control == "receiver":
        given.pop("initial_window", None)  # htsim reads it, but has no window then
    return given


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="compare the mean over so many seeds")
    parser.add_argument("--only", default="", help="run the cases with this text in their name")
    arguments = parser.parse_args()

    cases = [case for case in stored_cases(arguments.folder) if arguments.only in case[0]]
    agreeing = 0
    for name, command, theirs in cases:
        try:
            scenario = Scenario.from_parameters(parameters(command), arguments.folder)
        except EngineError as error:
            print(f"not run  {name}: {error}", flush=True)
            continue
        outcomes = simulate(scenario, range(1, arguments.seeds + 1))
        ours = statistics.mean(outcome.max_fct or float("inf") for outcome in outcomes)
        agrees = abs(ours / theirs - 1) <= TOLERANCE
        agreeing += agrees
        figures = f"{ours:.1f} against {theirs:.1f} µs, {ours / theirs - 1:+.1%}"
        print(f"{'agrees' if agrees else 'MISSES':8} {name}: {figures}", flush=True)
    print(f"{agreeing} of {len(cases)} cases are within {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
