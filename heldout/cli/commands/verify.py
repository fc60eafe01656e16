"""`heldout verify`."""

from typing import Annotated

import typer

import heldout
from heldout.cli.options import File, Jobs
from heldout.cli.output import say, show_fields
from heldout.cli.progress import progress
from heldout_prereg.wording import count

_ANCHORS = {
    "no_repository": "no repository, so nothing shows that the registration came before the results",
    "uncommitted": "the registration is not committed, so nothing shows that it came before the results",
    "before_results": "the registration was committed before any result, in {commit:.12} at {time}",
    "not_before_results": "commit {commit:.12} holds the registration, but not from before the results",
}

_UNPROVEN = (
    "None of this excludes other freezes in private copies, or, without a published seal, a cut-off ledger."
)


def verify(
    file: File,
    rerun: Annotated[int, typer.Option(min=0, metavar="N", help="Also repeat N runs and compare.")] = 0,
    jobs: Jobs = None,
) -> None:
    """Check the ledger, pins, seeds, results and verdicts."""
    with progress() as on_progress:
        found = heldout.verify(file, rerun=rerun, jobs=jobs, on_progress=on_progress)
    pins = f"{count(found.copied_pins, 'copied file')} as frozen" if found.copied_pins else "no copied files"
    if found.unchecked_pins:
        pins += f"; too large to have a copy, and so not checked: {', '.join(found.unchecked_pins)}"
    repeated = f"; {found.repeated_runs:,} repeated with the same result" if found.repeated_runs else ""
    say(f"Verified round {found.round}, attempt {found.attempt}.")
    show_fields(
        [
            ("ledger", f"{count(found.ledger_lines, 'line')}, chain intact"),
            ("digest", found.digest),
            ("pins", pins),
            ("seeds", f"{found.seeds:,} held out, as digest and nonce give them"),
            ("results", f"{found.finished_runs:,} of {count(found.runs, 'run')}{repeated}"),
            ("verdict", f"{found.verdict}, worked out afresh" if found.verdict else "none yet"),
            ("seal", found.seal or "none: the round is not finished"),
            ("git", _ANCHORS[found.anchor.state].format(**vars(found.anchor))),
        ]
    )
    say(_UNPROVEN)
