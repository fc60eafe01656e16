"""The exit codes."""

from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    FAULT = 5
    # As a shell reports a death by SIGINT and SIGPIPE.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def verdict_code(verdict: str, *, sealed: bool) -> ExitCode:
    if verdict == "FAIL":
        return ExitCode.FAILED
    return ExitCode.DONE if verdict == "PASS" and sealed else ExitCode.INCOMPLETE
