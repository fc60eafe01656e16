"""What heldout itself costs per run, and whether that grows with the size of a round or with its pins.

    python benchmarks/overhead.py [--runs 10000 100000] [--pins 5000] [--jobs N]

Each round calls a Python function that does next to nothing, and goes through the real commands. Times are
wall-clock, start-up included. Memory is the peak of the largest process. The second table compares 1,000 runs
with one pinned file and with many.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import Cost, measure

MODEL = """\
def simulate(seed, gain):
    return {"cost": 100 + seed % 7 - gain * (1 + seed % 3)}
"""
ROUND = """\
format: 1
round: 1
title: Overhead
limits: [A benchmark.]
runner: {{kind: python, function: "model.py:simulate", files: ["**/*.py"]}}
arms: {{old: {{gain: 0}}, new: {{gain: 1}}}}
baseline: old
scenarios: {{only: {{}}}}
seeds: {{heldout: {seeds}}}
hypotheses:
  - {{id: H1, claim: Cheaper., candidate: new, metric: cost, better: lower, criterion: {{improves_by: 0%}}}}
"""
MEASURED = ("run", "report", "verify")
PINNED_RUNS = 1000


def measure_round(runs: int, jobs: int | None, steps: tuple[str, ...], pins: int = 1) -> list[Cost]:
    """What each of the commands `steps` costs, on a round that has just been frozen."""
    options = {"run": ["--jobs", str(jobs)]} if jobs else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(MODEL)
        (folder / "lib").mkdir()
        for number in range(1, pins):
            (folder / f"lib/part{number}.py").write_text(f"NUMBER = {number}\n")
        (folder / "round1.yaml").write_text(ROUND.format(seeds=runs // 2))
        return [
            measure([sys.executable, "-m", "heldout", step, "round1.yaml", *options.get(step, [])], folder)
            for step in ("freeze", *steps)
        ][1:]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare_sizes(sizes: list[int], jobs: int | None) -> None:
    print_row("runs", *MEASURED, "per run", "against the first", "peak memory")
    print_row(*["---:"] * 7)
    totals = []
    for runs in sizes:
        seconds, _, megabytes = zip(*measure_round(runs, jobs, MEASURED), strict=True)
        totals.append(sum(seconds))
        cells = [f"{runs:,}", *(f"{step:.1f} s" for step in seconds), f"{1000 * totals[-1] / runs:.2f} ms"]
        print_row(*cells, f"{totals[-1] / totals[0]:.1f}x", f"{max(megabytes):.0f} MB")


def compare_pins(many: int, jobs: int | None) -> None:
    costs = [measure_round(PINNED_RUNS, jobs, ("run",), pins)[0] for pins in (1, many)]
    print_row("pinned files", "run", "against one", "CPU time", "against one")
    print_row(*["---:"] * 5)
    for pins, (wall, cpu, _) in zip((1, many), costs, strict=True):
        ratios = f"{wall / costs[0].wall_seconds:.1f}x", f"{cpu / costs[0].cpu_seconds:.1f}x"
        print_row(f"{pins:,}", f"{wall:.1f} s", ratios[0], f"{cpu:.1f} s", ratios[1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--runs", type=int, nargs="*", default=[10_000, 100_000], help="the sizes of the rounds"
    )
    parser.add_argument("--pins", type=int, default=5000, help="the many pinned files; 0 leaves them out")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()

    if arguments.runs:
        compare_sizes(arguments.runs, arguments.jobs)
    if arguments.pins:
        print()
        compare_pins(arguments.pins, arguments.jobs)


if __name__ == "__main__":
    main()
