"""`heldout schema`."""

import json

import heldout
from heldout.cli.output import say


def schema() -> None:
    """Print the hypothesis file's JSON Schema, for editors."""
    say(json.dumps(heldout.schema(), indent=2))
