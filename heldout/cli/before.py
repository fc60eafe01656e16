"""The commands up to the freeze."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.options import File, Jobs, Scheduler
from heldout.cli.output import counted, say, show, show_fields, warn
from heldout.cli.progress import progress

_MAX_LISTED = 12


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder, made if need be.")],
    runner: Annotated[
        str, typer.Option(metavar="KIND", help="engine, command, python, htsim or external.")
    ] = "engine",
) -> None:
    """Write a small, commented study that runs as it is."""
    file = heldout.init(folder, runner=runner)
    say(f"Wrote {file}. Its first lines say what comes next, beginning with:")
    say(f"  heldout check {shlex.quote(str(file))}")


def check(file: File) -> None:
    """Validate a hypothesis file and print its plan."""
    checked = heldout.check(file)
    round = checked.round
    arms = [f"{arm} (baseline)" if arm == round.baseline else arm for arm in round.arms]
    scenarios = [f"{name} ({counted(round.seed_count(name), 'seed')})" for name in round.scenarios]
    held_out = counted(checked.runs // len(arms), "held-out seed")
    say(f"Round {round.round}: {round.title}")
    show_fields(
        [
            ("runner", str(round.runner["kind"])),
            ("arms", _listed(arms)),
            ("scenarios", _listed(scenarios)),
            ("plan", f"{counted(checked.runs, 'run')}: {counted(len(arms), 'arm')} on {held_out}"),
            ("design", _listed([str(seed) for seed in round.seeds.design]) or "no design seeds"),
            ("pinned", _listed(list(checked.pinned)) or "no files"),
        ]
    )
    for hypothesis in round.hypotheses:
        say(f"\n{hypothesis.id}: {hypothesis.claim}\n  {checked.criteria[hypothesis.id]}")
    if any(hypothesis.criterion.margin.relative for hypothesis in round.hypotheses):
        say("\nA margin of 1% means 1% of the baseline's value, not one percentage point.")
    warn(checked.warnings)


def pilot(file: File, jobs: Jobs = None, scheduler: Scheduler = None) -> None:
    """Run the design seeds, and estimate the held-out seeds needed."""
    from heldout_reports import pilot_table

    source = heldout.load(file)
    warn(source.warnings)
    with progress() as on_progress:
        assessment = heldout.pilot(file, jobs=jobs, scheduler=scheduler, on_progress=on_progress)
    show(pilot_table(source.round, assessment))


def freeze(
    file: File,
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Register a changed round anew, with new seeds.")
    ] = None,
) -> None:
    """Fix the claims, criteria and code, and draw the held-out seeds."""
    frozen = heldout.freeze(file, amend=amend)
    warn(frozen.warnings)
    name = f"round {frozen.round}" + (f", attempt {frozen.attempt}" if frozen.attempt > 1 else "")
    say(f"Froze {name}." if frozen.is_new else f"Already frozen as {name}; nothing has changed.")
    show_fields([("digest", frozen.digest), *(("amended", change) for change in frozen.changes)])
    if frozen.is_new:
        say("Commit the study before the first run, so that git shows that the registration came first.")


def schema() -> None:
    """Print the hypothesis file's JSON Schema, for editors."""
    say(json.dumps(heldout.schema(), indent=2))


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more
