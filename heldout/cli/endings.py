"""The one place where an ending becomes an exit code.

Scripts gate on code 1, so only a failed hypothesis may give it. Python, Typer and Rich each use 1 for their
own troubles, which is why commands are called from here and not through Typer's main loop.
"""

import errno
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from heldout.cli.codes import ExitCode
from heldout.cli.output import complain, never_silent
from heldout.cli.signals import Stopped, orderly_stop
from heldout_prereg.errors import HeldoutError

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RESUMABLE = ("run", "replicate", "import")


def exit_code(arguments: Sequence[str]) -> int:
    """Carry out a command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with orderly_stop(), never_silent():
            code = _invoke(arguments)
            print(end="", flush=True)
            return code
    except BaseException as error:
        code, message = _explain(error, resumable=bool(arguments) and arguments[0] in _RESUMABLE)
        if message:
            with suppress(OSError):
                complain(message)
        _drop_unwritable_output()
        return code


def _invoke(arguments: Sequence[str]) -> int:
    # Imported here, so that even a broken installation does not end with Python's own code 1.
    import typer

    from heldout.cli.app import app

    command = typer.main.get_command(app)
    try:
        with command.make_context("heldout", list(arguments)) as context:
            return int(command.invoke(context) or ExitCode.DONE)
    except typer.Exit as ending:  # after --help or --version
        return ExitCode.FAULT if ending.exit_code == ExitCode.FAILED else ending.exit_code
    except typer.TyperException as error:
        name = arguments[0] + " " if arguments and arguments[0] in getattr(command, "commands", ()) else ""
        complain(
            f"error: {error.format_message()} (see `heldout {name}--help`)" if arguments else error.message
        )
        return ExitCode.BAD_INPUT


def _explain(error: BaseException, *, resumable: bool) -> tuple[int, str]:
    go_on = "; finished runs are on record, and the same command goes on from there" if resumable else ""
    match error:
        case HeldoutError():
            return error.exit_code, f"error: {error}"
        case KeyboardInterrupt():
            code = 128 + error.number if isinstance(error, Stopped) else ExitCode.INTERRUPTED
            return code, f"stopped{go_on}"
        case BrokenPipeError():
            return ExitCode.BROKEN_PIPE, ""
        case OSError():
            cause = f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
            if resumable and error.errno in _NO_SPACE:
                return ExitCode.INCOMPLETE, cause + go_on
            return ExitCode.BAD_INPUT, cause
    # An EngineError can only have come from an engine that is loaded.
    if isinstance(error, getattr(sys.modules.get("heldout_engine"), "EngineError", ())):
        return ExitCode.BAD_INPUT, f"error: {error}"
    details = "".join(traceback.format_exception(error))
    return (
        ExitCode.FAULT,
        f"{details}error: this is a fault in heldout itself; please report it with the above",
    )


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and would replace the exit code if that failed."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
