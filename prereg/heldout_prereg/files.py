"""Reading the text files that users write, within a limit on their size; hashing and replacing any file."""

import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from boltons.fileutils import AtomicSaver

from heldout_prereg.errors import InputError

MAX_FILE_BYTES = 1_000_000
MAX_LINE_LENGTH = 1_000_000
_CHUNK = 1 << 20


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


def hash_file(path: Path) -> str:
    """SHA-256, with CRLF read as LF unless the file holds a NUL byte: git converts line ends on checkout."""
    return both_hashes(path)[0]


def hash_bytes(path: Path) -> str:
    """SHA-256 of the very bytes, for a file that never passes through git."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def both_hashes(source: Path | bytes) -> tuple[str, str]:
    """That of `hash_file`, and that of the very bytes."""
    exact, as_text = hashlib.sha256(), None  # the two are one until the first CR
    is_text, held_back = True, b""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        while chunk := file.read(_CHUNK):
            if (is_text := is_text and b"\0" not in chunk) and (as_text or b"\r" in chunk):
                text, held_back = held_back + chunk, b"\r" * chunk.endswith(b"\r")
                as_text = as_text or exact.copy()
                as_text.update(text.removesuffix(held_back).replace(b"\r\n", b"\n"))
            exact.update(chunk)
    if as_text:
        as_text.update(held_back)
    return (as_text if as_text and is_text else exact).hexdigest(), exact.hexdigest()


def replace_file(path: Path, content: bytes) -> None:
    """All at once, so that a crash or a full disk leaves the old file and not half of the new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with AtomicSaver(str(path), part_file=draft.name, overwrite_part=True) as file:
            cast(BinaryIO, file).write(content)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
