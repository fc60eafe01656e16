"""Commands that fix a round and its seeds: `freeze` and `draw`."""

from typing import Annotated

import typer

import heldout
from heldout.cli.options import File
from heldout.cli.output import say, show_fields, tell
from heldout_prereg.wording import count


def freeze(
    file: File,
    amend: Annotated[
        str | None, typer.Option(metavar="REASON", help="Register a changed round anew, with new seeds.")
    ] = None,
) -> None:
    """Fix the claims, criteria and code, and draw the held-out seeds."""
    frozen = heldout.freeze(file, amend=amend)
    tell(frozen.notices)
    name = f"round {frozen.round}" + (f", attempt {frozen.attempt}" if frozen.attempt > 1 else "")
    say(f"Froze {name}." if frozen.is_new else f"Already frozen as {name}; nothing has changed.")
    show_fields([("digest", frozen.digest), *(("amended", change) for change in frozen.changes)])
    if frozen.announcement:
        say(f"Publish this line before {frozen.due}, when the beacon's round is due:\n{frozen.announcement}")
    if frozen.is_new and frozen.seed_source == "challenge":
        say("No seeds yet. Show the digest to someone else, and give their phrase to `heldout draw`.")
    if frozen.is_new:
        say("Commit the study before the first run, so that git shows that the registration came first.")


def draw(
    file: File,
    phrase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A challenge: words chosen after seeing the digest.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who chose the phrase.")] = None,
    signature: Annotated[
        str | None, typer.Option(metavar="HEX", help="A beacon: its signature, if it cannot be fetched here.")
    ] = None,
) -> None:
    """Draw the seeds from another person's phrase, or from the public beacon."""
    drawn = heldout.draw(file, phrase=phrase, by=by, signature=signature)
    tell(drawn.notices)
    say(f"Drew {count(sum(map(len, drawn.seeds.values())), 'seed')} for round {drawn.round}.")
    origin = {"phrase": drawn.draw.phrase, "by": drawn.draw.by, "signature": drawn.draw.signature}
    show_fields([("digest", drawn.digest), *((label, text) for label, text in origin.items() if text)])
