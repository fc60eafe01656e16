"""`heldout verify`."""

from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.options import Jobs, Slots
from heldout.cli.output import say, show_fields, tell
from heldout.cli.progress import progress
from heldout_prereg.wording import count, listing

_ANCHORS = {
    "no_repository": "no repository, so nothing shows that the registration came before the results",
    "uncommitted": "the registration is not committed, so nothing shows that it came before the results",
    "before_results": "the registration was committed before any result, in {commit:.12} at {time}",
    "not_before_results": "commit {commit:.12} holds the registration, but not from before the results",
    "unknown": "cannot tell whether the registration came before the results: {reason}",
}

_UNPROVEN = (
    "None of this excludes other freezes in private copies, or, without a published seal, a cut-off ledger."
)


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE|DIR", help="A hypothesis file, or a whole study.")],
    rerun: Annotated[int, typer.Option(min=0, metavar="N", help="Also repeat N runs and compare.")] = 0,
    reports: Annotated[
        bool, typer.Option("--reports", help="Also compare the reports with the record.")
    ] = False,
    jobs: Jobs = None,
    slots: Slots = None,
) -> None:
    """Check the ledgers, pins, seeds, results and verdicts."""
    check = heldout.verify_study if file.is_dir() else heldout.verify
    with progress() as on_progress:
        verified = check(file, rerun=rerun, reports=reports, jobs=jobs, slots=slots, on_progress=on_progress)
    for found in verified if isinstance(verified, tuple) else [verified]:
        say(f"Verified round {found.round}, attempt {found.attempt}.")
        show_fields(_fields(found))
        tell([*found.notices, *found.remarks], f"round {found.round}: " if file.is_dir() else "")
    if reports:
        say("Every report file says what the record says.")
    say(_UNPROVEN)


def _fields(found: "heldout.Verification") -> list[tuple[str, str]]:
    pins = f"{count(found.copied_pins, 'copied file')} as frozen" if found.copied_pins else "no copied files"
    if found.unchecked_pins:
        pins += f"; too large to have a copy, and so not checked: {', '.join(found.unchecked_pins)}"
    results = f"{found.finished_runs:,} of {count(found.runs, 'run')}"
    if found.seal and found.finished_runs < found.runs:
        results += ", as many as the looks called for"
    if found.repeated_runs:
        results += f"; {found.repeated_runs:,} repeated"
        results += (
            f", with {listing(found.uncompared)} not compared"
            if found.uncompared
            else " with the same result"
        )
    if found.kept_files:
        results += f"; {count(found.kept_files, 'kept file')} as recorded"
    doubts = sum(notice.level == "warning" for notice in found.notices)
    verdict = f"{found.verdict}, with {count(doubts, 'warning')}" if doubts else found.verdict
    return [
        ("ledger", f"{count(found.ledger_lines, 'line')}, chain intact"),
        ("digest", found.digest),
        ("pins", pins),
        ("seeds", _seeds(found)),
        ("results", results),
        ("verdict", f"{verdict}, worked out afresh" if found.verdict else "none yet"),
        ("seal", found.seal or "none: the round is not finished"),
        *(
            ("replicated", f'{verdict or "not run"}, by {draw.by}, "{draw.phrase}"')
            for draw, verdict in found.replications
        ),
        ("git", _ANCHORS[found.anchor.state].format(**vars(found.anchor))),
    ]


def _seeds(found: "heldout.Verification") -> str:
    if not found.seeds:
        return "not drawn yet"
    if found.draw is None:
        return f"{found.seeds:,} held out, as digest and nonce give them"
    if found.draw.kind == "beacon":
        return f"{found.seeds:,} held out, from a beacon round that came after the digest's timestamp"
    return f'{found.seeds:,} held out, as the digest and "{found.draw.phrase}" give them, by {found.draw.by}'
