"""Commands that make runs: `pilot`, `run` and `replicate`."""

from typing import Annotated

import typer

import heldout
from heldout.cli.codes import ExitCode, verdict_code
from heldout.cli.options import Cluster, File, Jobs, KeepGoing, Scheduler, Slots
from heldout.cli.output import complain, say, show, tell
from heldout.cli.progress import progress
from heldout_prereg.wording import count

_MAX_NAMED_RUNS = 10
_ERROR_LINES = 8


def pilot(
    file: File,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    slots: Slots = None,
    keep_going: KeepGoing = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no result of an earlier pilot.")] = False,
) -> None:
    """Run the design seeds, and estimate the held-out seeds needed."""
    with progress() as on_progress:
        found = heldout.pilot(
            file,
            jobs=jobs,
            scheduler=scheduler,
            cluster=cluster,
            slots=slots,
            keep_going=keep_going,
            fresh=fresh,
            on_progress=on_progress,
        )
    show(found)
    tell(notice for notice in found.notices if notice.code != "too-few-seeds")  # which the table says


def run(
    file: File,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    slots: Slots = None,
    keep_going: KeepGoing = False,
) -> ExitCode:
    """Run what is missing of the plan, judge, and write the report."""
    with progress() as on_progress:
        result = heldout.run(
            file,
            jobs=jobs,
            scheduler=scheduler,
            cluster=cluster,
            slots=slots,
            keep_going=keep_going,
            on_progress=on_progress,
        )
    return present(result)


def present(result: "heldout.RoundResult", seal_label: str = "Seal") -> ExitCode:
    if result.stopped:
        complain(result.stopped)
    elif result.missing:
        _name_missing(result)
    show(result)
    tell(result.remarks)
    if result.outputs:
        say(f"Kept files: {result.outputs} (`heldout export` names each run's folder)")
    say(f"Report: {result.report}")
    if result.seal:
        say(f"{seal_label}: {result.seal}")
    return verdict_code(result.verdict, sealed=result.seal is not None)


def _name_missing(result: "heldout.RoundResult") -> None:
    complain(f"No result yet for {count(len(result.missing), 'run')}, so the round is not sealed:")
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


def replicate(
    file: File,
    phrase: Annotated[str, typer.Option(metavar="TEXT", help="Words of your own, which give the seeds.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Your name, for the report.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    slots: Slots = None,
    keep_going: KeepGoing = False,
) -> ExitCode:
    """Run a sealed round again, on seeds that follow from a phrase of yours."""
    with progress() as on_progress:
        result = heldout.replicate(
            file,
            phrase=phrase,
            by=by,
            jobs=jobs,
            scheduler=scheduler,
            cluster=cluster,
            slots=slots,
            keep_going=keep_going,
            on_progress=on_progress,
        )
    code = present(result, "Seal of the replication")
    if result.missing and not (result.errors or result.stopped):
        complain(
            "Make the runs that `heldout plan` lists now, and bring their results with `heldout import`."
        )
    return code
