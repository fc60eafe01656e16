"""Commands that only show what a study holds: `status`, `report`, `export` and `explain`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import heldout
from heldout.cli.options import File, Jobs
from heldout.cli.output import complain, say, show, tell, warn
from heldout.cli.progress import progress


def status(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The study's folder.")] = Path(),
) -> None:
    """List every round of a study, with its state and verdicts."""
    found = heldout.status(folder)
    tell(found.remarks)
    show(found)


def report(
    file: File,
    format: Annotated[
        Literal["md", "html", "json", "tex", "junit"], typer.Option(help="The report's form.")
    ] = "md",
    template: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of template overrides.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="F", help="Write here. Default: REPORT<round> beside the file.")
    ] = None,
) -> None:
    """Write the report from the record: for readers, programs, a paper or CI."""
    path = heldout.report(file, format, template=template, output=output)
    say(f"Wrote {path}")
    if not path.parent.resolve().is_relative_to(file.parent.resolve()):
        complain("It lies outside the study, so heldout will not update it when the record grows.")


def export(
    file: File,
    table: Annotated[
        Literal["runs", "pairs", "results"], typer.Option(help="What a row stands for.")
    ] = "runs",
    output: Annotated[Path | None, typer.Option(metavar="F", help="Write here. Default: print it.")] = None,
    phrase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Export the replication with this phrase.")
    ] = None,
) -> None:
    """Write the runs, pairs or results as tidy CSV."""

    from heldout_reports import csv_text

    rows = heldout.export(file, table, output=output, phrase=phrase)
    if output is None:
        # As bytes, since a table that other programs read must not depend on the locale.
        sys.stdout.buffer.write(csv_text(rows).encode())
    else:
        say(f"Wrote {output}")


def explain(
    file: File,
    scenario: Annotated[str, typer.Option(metavar="S", help="The run's scenario.")],
    arm: Annotated[str, typer.Option(metavar="A", help="The run's arm.")],
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="A design seed, or a held-out one that was run. Default: the worst."),
    ] = None,
    hypothesis: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Gives the baseline and the metric. Default: the first that fits."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Replay one run, and show why its slowest flow was slow."""
    with progress() as on_progress:
        found = heldout.explain(
            file,
            scenario=scenario,
            arm=arm,
            seed=seed,
            hypothesis=hypothesis,
            jobs=jobs,
            on_progress=on_progress,
        )
    warn(found.warnings)
    say(found.summary)
    sections = dict(found.flows)
    if found.command is not None:
        shown = {"Command": found.command, "Standard output": found.stdout, "Standard error": found.stderr}
        sections = {heading: text.splitlines() or ["(none)"] for heading, text in shown.items()}
    for heading, lines in sections.items():
        say(f"\n{heading}:")
        for line in lines:
            say(f"  {line}")
    if found.outputs:
        say(f"\nThe recorded run's files are kept in {found.outputs}")
    if found.files:
        say()
    for path in found.files:
        say(f"Wrote {path}")
