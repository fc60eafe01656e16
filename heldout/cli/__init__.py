"""The command line. It parses, prints and sets the exit code; the work is the API's."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

from heldout.cli.endings import exit_code


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Start-up makes many objects and no garbage, and the end of a process needs no search for cycles.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.exit(exit_code(sys.argv[1:] if arguments is None else arguments))
