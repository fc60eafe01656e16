"""The command line. It parses, prints and sets the exit code; the work is the API's."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from heldout.cli.endings import exit_code


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    sys.exit(exit_code(sys.argv[1:] if arguments is None else arguments))
