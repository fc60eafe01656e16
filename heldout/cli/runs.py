"""The commands that get results."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.exits import ExitCode, verdict_code
from heldout.cli.options import File, Jobs, Scheduler
from heldout.cli.output import complain, counted, say, show
from heldout.cli.progress import progress

_MAX_NAMED_RUNS = 10
_ERROR_LINES = 8


def run(file: File, jobs: Jobs = None, scheduler: Scheduler = None) -> ExitCode:
    """Run what is missing of the plan, judge, and write the report."""
    with progress() as on_progress:
        result = heldout.run(file, jobs=jobs, scheduler=scheduler, on_progress=on_progress)
    return _present(result)


def plan(file: File) -> None:
    """Print the frozen plan as CSV, for runs made elsewhere."""
    # As bytes, since a table that other programs read must not depend on the locale.
    sys.stdout.buffer.write(heldout.plan(file).encode())


def import_results(
    file: File,
    results: Annotated[Path, typer.Argument(metavar="RESULTS.csv", help="run_id, and a column per metric.")],
) -> ExitCode:
    """Take results of runs made elsewhere, judge, and write the report."""
    return _present(heldout.import_results(file, results))


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new folder. Default: heldout-demo.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Freeze, run and report a reconstructed congestion-control study."""
    file = heldout.init_demo(folder)
    say(f"Wrote {file}, a reconstruction of a published study's third round.")
    say(f"Froze it with the digest {heldout.freeze(file).digest}.\n")
    run(file, jobs)


def _present(result: "heldout.RoundResult") -> ExitCode:
    if result.missing:
        _name_missing(result)
    show(result)
    say(f"Report: {result.report}")
    if result.seal:
        say(f"Seal: {result.seal}")
    return verdict_code(result.verdict, sealed=result.seal is not None)


def _name_missing(result: "heldout.RoundResult") -> None:
    complain(f"No result yet for {counted(len(result.missing), 'run')}, so the round is not sealed:")
    failures_first = sorted(result.missing, key=lambda run: run.run_id not in result.errors)
    told = set()
    for run in failures_first[:_MAX_NAMED_RUNS]:
        complain(f"  {run.run_id}: scenario {run.scenario}, arm {run.arm}, seed {run.seed}")
        if (error := result.errors.get(run.run_id)) and error not in told:
            told.add(error)
            first, *rest = error.splitlines()
            complain("\n".join(f"    {line}" for line in [first, *rest[-_ERROR_LINES:]]))
    if len(result.missing) > _MAX_NAMED_RUNS:
        complain(f"  and {len(result.missing) - _MAX_NAMED_RUNS:,} more")
