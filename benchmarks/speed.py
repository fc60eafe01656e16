"""The engine's CPU time on one core against uet-htsim's, and how it grows with the job.

    python benchmarks/speed.py PATH/TO/htsim_uec

Both sides are whole processes, start-up included. They take turns, and the median of three turns counts.
uet-htsim runs one seed per process, so its time for one seed is multiplied by the number of seeds.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from engine_cases import CASES, REFERENCE, SIM, case_options, settings_options
from measuring import measure

SEEDS = {
    "permutation-128-oblivious": 32,
    "permutation-128-800g": 16,
    "permutation-1024": 4,
    "incast-32-spread-800g": 64,
}
GROWTH = [(128, 2, 8), (128, 20, 8), (1024, 2, 1), (8192, 2, 1)]  # hosts, MB per flow, seeds
TURNS = 3


def cost(argv: list[str]) -> tuple[float, float]:
    """CPU seconds and megabytes, in a scratch folder: htsim writes logs wherever it starts."""
    with tempfile.TemporaryDirectory() as folder:
        measured = measure(argv, folder)
    return measured.cpu_seconds, measured.megabytes


def against_htsim(htsim: Path) -> None:
    print("| case | seeds | engine | uet-htsim | times faster | memory | times faster, one seed |")
    print("| --- " * 7 + "|")
    for name, seeds in SEEDS.items():
        case, turns = CASES[name], []
        ours = [*SIM, "--jobs=1", *case_options(case)]
        theirs = [
            str(htsim),
            "-tm",
            str(REFERENCE / case["matrix"]),
            "-end",
            "100000",
            *case["htsim_flags"].split(),
        ]
        for turn in range(1, TURNS + 1):
            batched, alone = cost([*ours, f"--seeds=1-{seeds}"]), cost([*ours, f"--seeds={turn}"])
            turns.append((*batched, alone[0], cost([*theirs, "-seed", str(turn)])[0]))
        batch, megabytes, single, one_of_theirs = map(median, zip(*turns, strict=True))
        print(
            f"| {name} | {seeds} | {batch:.1f} s | {one_of_theirs * seeds:.0f} s "
            f"| {one_of_theirs * seeds / batch:.1f} | {megabytes:.0f} MB | {one_of_theirs / single:.1f} |"
        )


def growth() -> None:
    print("| hosts | flow size | seeds | packets | CPU time | per packet | memory |")
    print("| --- " * 7 + "|")
    for hosts, size, seeds in GROWTH:
        traffic = {"traffic.pattern": "permutation", "traffic.hosts": hosts, "traffic.size": f"{size} MB"}
        argv = [
            *SIM,
            "--jobs=1",
            f"--seeds=1-{seeds}",
            *settings_options(traffic | {"balancer": "oblivious"}),
        ]
        seconds, megabytes = map(median, zip(*(cost(argv) for _ in range(TURNS)), strict=True))
        millions = hosts * seeds * size / 4086
        print(
            f"| {hosts:,} | {size} MB | {seeds} | {millions:.1f} million | {seconds:.1f} s "
            f"| {seconds / millions:.2f} µs | {megabytes:.0f} MB |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("htsim", type=Path, help="an unmodified htsim_uec binary")
    against_htsim(parser.parse_args().htsim.resolve())
    print()
    growth()
