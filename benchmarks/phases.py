"""Where the simulation's time goes in each case of speed.py, in percent, without start-up.

    python benchmarks/phases.py

A timer looks at the call stack every few milliseconds of CPU time, which barely slows the run.
"""

import signal
import traceback
from collections import Counter
from pathlib import Path

from engine_cases import CASES, POISSON, REFERENCE, ROUND, SPEED_SEEDS

from heldout_engine import Scenario, simulate

# The first of these modules that is on the stack decides.
PHASES = {
    "windows": "controllers, by rank",
    "switches": "queues",
    "replies": "receivers",
    "sender": "other sending",
}
OTHER = "other"


def scenario_of(name: str, **more: str) -> Scenario:
    if name not in CASES:
        return Scenario.from_parameters({"traffic": POISSON})
    case = CASES[name]
    return Scenario.from_parameters(
        case["settings"] | {"traffic": {"matrix": case["matrix"]}} | more, REFERENCE
    )


def print_shares(name: str, scenarios: list[Scenario], seeds: list[int]) -> None:
    samples: Counter[str] = Counter()

    def sample(_, frame) -> None:
        modules = {Path(outer.f_code.co_filename).stem for outer, _ in traceback.walk_stack(frame)}
        samples[next((phase for module, phase in PHASES.items() if module in modules), OTHER)] += 1

    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, 0.002, 0.002)
    simulate(scenarios, seeds)
    signal.setitimer(signal.ITIMER_PROF, 0)
    shares = [f"{100 * samples[phase] / samples.total():.0f}" for phase in (*PHASES.values(), OTHER)]
    print(f"| {name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    print(f"| case | {' | '.join(PHASES.values())} | {OTHER} |")
    print("| --- " * (len(PHASES) + 2) + "|")
    for name, count in SPEED_SEEDS.items():
        print_shares(name, [scenario_of(name)] * count, list(range(1, count + 1)))
    cells = [scenario_of(name, controller=arm) for arm in ROUND["controllers"] for name in ROUND["cases"]]
    seeds = list(range(1, ROUND["seeds"] + 1))
    print_shares("three-controller-round", [cell for cell in cells for _ in seeds], seeds * len(cells))
