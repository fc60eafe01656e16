"""What heldout itself costs per run, and whether that cost grows with the size of a round.

    python benchmarks/overhead.py [--runs 10000 100000] [--jobs N]

Each round calls a Python function that does next to nothing, and goes through the real commands. Times are
wall-clock, start-up included. Memory is the peak of the largest process.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import measure

MODEL = """\
def simulate(seed, gain):
    return {"cost": 100 + seed % 7 - gain * (1 + seed % 3)}
"""
ROUND = """\
format: 1
round: 1
title: Overhead
limits: [A benchmark.]
runner: {{kind: python, function: "model.py:simulate"}}
arms: {{old: {{gain: 0}}, new: {{gain: 1}}}}
baseline: old
scenarios: {{only: {{}}}}
seeds: {{heldout: {seeds}}}
hypotheses:
  - {{id: H1, claim: Cheaper., candidate: new, metric: cost, better: lower, criterion: {{improves_by: 0%}}}}
"""
MEASURED = ("run", "report", "verify")


def cost(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and megabytes that one command takes."""
    measured = measure([sys.executable, "-m", "heldout", *arguments], folder)
    return measured.wall_seconds, measured.megabytes


def measure_round(runs: int, jobs: int | None) -> dict[str, tuple[float, float]]:
    options = {"run": ["--jobs", str(jobs)]} if jobs else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(MODEL)
        (folder / "round1.yaml").write_text(ROUND.format(seeds=runs // 2))
        cost(folder, "freeze", "round1.yaml")
        return {step: cost(folder, step, "round1.yaml", *options.get(step, [])) for step in MEASURED}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--runs", type=int, nargs="+", default=[10_000, 100_000], help="the sizes of the rounds"
    )
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()

    print("| runs | run | report | verify | per run | against the first | peak memory |")
    print("| ---: " * 7 + "|")
    totals = []
    for runs in arguments.runs:
        seconds, megabytes = zip(*measure_round(runs, arguments.jobs).values(), strict=True)
        totals.append(sum(seconds))
        cells = [f"{runs:,}", *(f"{step:.1f} s" for step in seconds), f"{1000 * totals[-1] / runs:.2f} ms"]
        print(
            "|",
            " | ".join([*cells, f"{totals[-1] / totals[0]:.1f}x", f"{max(megabytes):.0f} MB"]),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
