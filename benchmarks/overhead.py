"""What heldout itself costs per run, and whether that grows with the size of a round or with its pins.

    python benchmarks/overhead.py [TABLE ...] [--against OTHER/bin/python] [--jobs N]

Each round does next to nothing, and but for `folder` goes through the real commands.
Times include start-up, and memory is the peak of the largest process. The tables:

    sizes     run, report and verify, on rounds of more and more Python runs
    pins      1,000 Python runs, with one pinned file and with 5,000
    release   20,000 Python runs from a copy, against the same in place under another release
    folder    what a command's own folder adds to each run, with 5,000 pinned files and with a large one
    output    memory, when a run prints 1 MB and when it prints 1 GB
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from measuring import Cost, measure

from heldout_prereg.plan.runs import Run
from heldout_prereg.spec.source import read_source
from heldout_validation.preparation import from_folder
from heldout_validation.processes.process_group import ProcessGroup

MODEL = """\
def simulate(seed, gain):
    return {"cost": 100 + seed % 7 - gain * (1 + seed % 3)}
"""
SCRIPT = """\
echo "$1" > made.txt
yes 'a line of a log' | head -c "${3:-0}"
printf '\\n{"cost": %d}\\n' $((100000 + $1 % 997 - $2 * 5000))
"""
READ = """\
import json

def read(folder, stdout):
    return json.loads(stdout[stdout.rindex("{"):])
"""
ROUND = """\
format: {format}
round: 1
title: Overhead
limits: [A benchmark.]
runner: {runner}
arms: {{old: {{gain: 0}}, new: {{gain: 10}}}}
baseline: old
scenarios: {{only: {{}}}}
seeds: {{heldout: {seeds}}}
hypotheses:
  - {{id: H1, claim: Cheaper., candidate: new, metric: cost, better: lower, criterion: {{improves_by: 0%}}}}
"""
PYTHON = {"kind": "python", "function": "model.py:simulate"}
COMMAND = {"kind": "command", "argv": ["sh", "sim.sh", "{seed}", "{gain}"]}
MEASURED = ("run", "report", "verify")
MANY_PINS = 5000
LARGE_BYTES = 500_000_000


def write_round(
    folder: Path, runs: int, runner: Mapping[str, Any], files: Mapping[str, int], format: int = 2
) -> Path:
    """`files` has sizes."""
    text = ROUND.format(format=format, runner=json.dumps(runner), seeds=runs // 2)
    for file, content in {"model.py": MODEL, "sim.sh": SCRIPT, "m.py": READ}.items():
        if file in text:  # so that both formats pin the same files
            (folder / file).write_text(content, encoding="utf-8")
    for file, size in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file).open("wb") as opened:
            opened.write(file.encode())
            opened.truncate(size)
    (folder / "round1.yaml").write_text(text, encoding="utf-8")
    return folder / "round1.yaml"


def measure_round(
    runs: int,
    jobs: int | None,
    runner: Mapping[str, Any] = PYTHON,
    files: Mapping[str, int] | None = None,
    *,
    steps: tuple[str, ...] = ("run",),
    other_release: str | None = None,
) -> list[Cost]:
    """What each of the commands `steps` costs, on a round that has just been frozen."""
    options = {"run": ["--jobs", str(jobs)]} if jobs else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_round(folder, runs, runner, files or {}, format=1 if other_release else 2)
        heldout = [other_release or sys.executable, "-m", "heldout"]
        return [
            measure([*heldout, step, "round1.yaml", *options.get(step, [])], folder)
            for step in ("freeze", *steps)
        ][1:]


def many_files(folders: int) -> dict[str, int]:
    """With no `folders`, they lie where the run writes."""
    places = [f"lib/{number}/" for number in range(folders)] or [""]
    return {f"{places[number % len(places)]}part{number}.py": 40 for number in range(MANY_PINS)}


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---:"] * len(cells))


def print_times(title: str, costs: Mapping[str, Cost]) -> None:
    print_head(title, "run", "against the first", "CPU time", "against the first")
    first = next(iter(costs.values()))
    for name, (wall, cpu, _) in costs.items():
        ratios = f"{wall / first.wall_seconds:.2f}x", f"{cpu / first.cpu_seconds:.2f}x"
        print_row(name, f"{wall:.1f} s", ratios[0], f"{cpu:.1f} s", ratios[1])


def sizes(options: argparse.Namespace) -> None:
    print_head("runs", *MEASURED, "per run", "against the first", "peak memory")
    totals = []
    for runs in options.runs:
        seconds, _, megabytes = zip(*measure_round(runs, options.jobs, steps=MEASURED), strict=True)
        totals.append(sum(seconds))
        cells = [f"{runs:,}", *(f"{step:.1f} s" for step in seconds), f"{1000 * totals[-1] / runs:.2f} ms"]
        print_row(*cells, f"{totals[-1] / totals[0]:.1f}x", f"{max(megabytes):.0f} MB")


def pins(options: argparse.Namespace) -> None:
    studies = {"1": {}, f"{MANY_PINS:,}": many_files(1)}
    costs = {name: measure_round(1000, options.jobs, files=files)[0] for name, files in studies.items()}
    print_times("pinned files", costs)


def release(options: argparse.Namespace) -> None:
    """In turns, and the median of nine, since a shared machine's speed changes from minute to minute."""
    if not options.against:
        return
    pythons = {"the other": options.against, "this": None}
    turns = [
        {name: measure_round(20_000, options.jobs, other_release=each)[0] for name, each in pythons.items()}
        for _ in range(9)
    ]
    print_times(
        "release",
        {name: Cost(*map(median, zip(*(turn[name] for turn in turns), strict=True))) for name in pythons},
    )


def folder(options: argparse.Namespace) -> None:
    """The studies take turns run by run, in this process, so that the machine's changes of speed hit all."""
    studies = {
        "in place, 1 file": (COMMAND | {"in_place": True}, {}),
        "1 file": (COMMAND, {}),
        f"{MANY_PINS:,} files in 100 folders": (COMMAND, many_files(100)),
        f"{MANY_PINS:,} files where the run writes": (COMMAND, many_files(0)),
        f"a file of {LARGE_BYTES // 10**6} MB": (COMMAND, {"data.bin": LARGE_BYTES}),
    }
    seconds: dict[str, list[float]] = {name: [] for name in studies}
    with ExitStack() as stack:
        workers = {}
        for name, study in studies.items():
            file = write_round(Path(stack.enter_context(tempfile.TemporaryDirectory())), 6, *study)
            runner = stack.enter_context(from_folder(read_source(file))).runner
            workers[name] = runner, stack.enter_context(ProcessGroup(runner.folder))
        for seed in range(500):
            for name, (runner, processes) in workers.items():
                began = time.perf_counter()
                (result,) = runner.attempt([Run("r", "only", "old", seed)], processes)
                seconds[name].append(time.perf_counter() - began)
                assert result.final, result.error
    print_head("pinned", "first run", "median run", "more than in place")
    in_place = median(next(iter(seconds.values())))
    for name, each in seconds.items():
        print_row(name, *(f"{1000 * s:.1f} ms" for s in (each[0], median(each), median(each) - in_place)))


def output(options: argparse.Namespace) -> None:
    print_head("read by", "1 MB", "1 GB")
    for name, keys in {"the last line": {}, "`read`, with `keep`": {"read": "m.py:read", "keep": []}}.items():
        runners = (COMMAND | keys | {"argv": [*COMMAND["argv"], f"{size}"]} for size in (10**6, 10**9))
        print_row(name, *(f"{measure_round(6, 1, runner)[0].megabytes:.0f} MB" for runner in runners))


TABLES = {table.__name__: table for table in (sizes, pins, release, folder, output)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="default: all")
    parser.add_argument("--runs", type=int, nargs="+", default=[10_000, 100_000], help="for `sizes`")
    parser.add_argument("--against", help="for `release`: the Python in which the other one is installed")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)}")
    for name in options.tables or TABLES:
        TABLES[name](options)


if __name__ == "__main__":
    main()
