"""`heldout plan` and `heldout import`, for runs made elsewhere."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import heldout
from heldout.cli.codes import ExitCode
from heldout.cli.commands.running import present
from heldout.cli.options import File
from heldout.cli.output import complain, say, tell
from heldout_prereg.errors import InputError
from heldout_prereg.wording import abridged, count

_MAX_RANGES_SHOWN = 40

Phrase = Annotated[str | None, typer.Option(metavar="TEXT", help="The phrase of a replication.")]


def plan(file: File, phrase: Phrase = None) -> None:
    """Print the frozen plan as CSV, for runs made elsewhere. With looks, what the next look needs."""
    table = heldout.plan(file, phrase=phrase)
    # As bytes, since a table that other programs read must not depend on the locale.
    sys.stdout.buffer.write(table.encode())
    if table.count("\n") == 1:
        complain("No more runs are needed.")


def import_results(
    file: File,
    results: Annotated[Path, typer.Argument(metavar="RESULTS.csv", help="run_id, and a column per metric.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN", help="Read NAME from this column, as in run_id=params.job."),
    ] = None,
    decimal: Annotated[
        Literal[",", "."] | None, typer.Option(help="The decimal mark, for numbers such as 2,530.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what was read, and record nothing.")
    ] = False,
    phrase: Phrase = None,
) -> ExitCode | None:
    """Take results of runs made elsewhere, judge, and write the report."""
    columns = _columns(column or [])
    if dry_run:
        imported = heldout.preview_import(file, results, columns=columns, decimal=decimal, phrase=phrase)
        _show_read(imported)
        tell(imported.notices)
        say("Nothing was recorded.")
        return None
    from heldout_prereg.spec.source import read_source

    has_looks = bool(read_source(file).round.seeds.looks)  # `load` would apply today's rules and pools
    result = heldout.import_results(
        file, results, columns=columns, decimal=decimal, phrase=phrase, on_read=_show_read
    )
    code = present(result)
    if has_looks and result.missing:
        say(
            f"Go on: the next look needs {count(len(result.missing), 'more run')}. `heldout plan` lists them."
        )
    elif has_looks:
        say("Stop: every claim is settled, and no more runs are needed.")
    return code


def _columns(given: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for each in given:
        name, equals, title = map(str.strip, each.partition("="))
        if not (name and equals):
            raise InputError(f"--column takes NAME=COLUMN, as in run_id=params.job, not {each!r}")
        if columns.setdefault(name, title) != title:
            raise InputError(f"--column gives two columns for {name}")
    return columns


def _show_read(imported: "heldout.Imported") -> None:
    kinds = {
        "new": imported.answers,
        "already on record": imported.repeated,
        "failed": imported.errors,
        "empty": imported.empty,
    }
    say(
        f"Read {count(imported.rows, 'row')}: " + ", ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n)
    )
    for line in abridged(map(_range, imported.ranges), _MAX_RANGES_SHOWN):
        say(f"  {line}")


def _range(found: "heldout.ArmRange") -> str:
    parts = (
        [f"{count(found.values, 'value')} from {found.lowest:g} to {found.highest:g}"] if found.values else []
    )
    parts += [f"{found.not_finite:,} not finite"] if found.not_finite else []
    return f"{found.metric}, arm {found.arm}: {', '.join(parts)}"
