"""Reading the text files that users write, within a limit on their size."""

from collections.abc import Iterator
from pathlib import Path

from heldout_prereg.errors import InputError

MAX_FILE_BYTES = 1_000_000
MAX_LINE_LENGTH = 1_000_000


def located(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}:{line}: {cause}")


def read_lines(path: Path, what: str, max_bytes: int = MAX_FILE_BYTES, advice: str = "") -> Iterator[str]:
    """The lines of a UTF-8 file, one at a time. Every kind of line end comes as `\\n`.

    `what` is what an InputError calls the file, such as "hypothesis file". `advice` ends the refusal
    of a file that is too large.
    """
    too_large = InputError(f"{path}: the limit for a {what} is {max_bytes:,} bytes{advice}")
    try:
        if path.stat().st_size > max_bytes:
            raise too_large
        # Bad bytes are let through as surrogates, so that the refusal can name their line.
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            left, number = max_bytes, 0  # a pipe has no size to ask for
            while line := file.readline(MAX_LINE_LENGTH + 1):
                number += 1
                try:
                    left -= len(line.encode())
                except UnicodeEncodeError:
                    raise located(path, number, "this is not UTF-8 text; save the file as UTF-8") from None
                if left < 0:
                    raise too_large
                if len(line) > MAX_LINE_LENGTH:
                    raise located(path, number, f"the limit for a line is {MAX_LINE_LENGTH:,} characters")
                yield line
    except OSError as error:
        raise InputError(f"{path}: cannot read the {what}: {error.strerror}") from None


def read_text(path: Path, what: str) -> str:
    return "".join(read_lines(path, what))
