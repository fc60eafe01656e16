"""Pinned files: the code and data whose hashes a freeze fixes."""

import hashlib
import os
import posixpath
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError

RECORD_FOLDER = "record"
MAX_PINNED_FILES = 10_000
MAX_COPIED_BYTES = 1_000_000

# Tools write these on their own, so they say nothing about the code.
_IGNORED = {"__pycache__", ".git", ".DS_Store", ".ipynb_checkpoints"}
_CHUNK = 1 << 20


def hash_file(path: Path) -> str:
    """SHA-256, with CRLF read as LF unless the file holds a NUL byte: git converts line ends on checkout."""
    exact, as_text = hashlib.sha256(), hashlib.sha256()
    is_text, held_back = True, b""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            exact.update(chunk)
            if is_text := is_text and b"\0" not in chunk:
                chunk, held_back = held_back + chunk, b"\r" * chunk.endswith(b"\r")
                as_text.update(chunk.removesuffix(held_back).replace(b"\r\n", b"\n"))
    as_text.update(held_back)
    return (as_text if is_text else exact).hexdigest()


@dataclass(frozen=True)
class PinSet:
    """The hash of every file under `named`, which are files and folders relative to the study `folder`."""

    folder: Path
    named: Sequence[str]
    hashes: Mapping[str, str]

    @classmethod
    def take(cls, folder: Path, named: Sequence[str]) -> "PinSet":
        return cls(
            folder, named, {name: hash_file(path) for name, path in pinned_files(folder, named).items()}
        )

    def check(self) -> None:
        try:
            found = PinSet.take(self.folder, self.named).hashes
        except InputError as error:
            raise IntegrityError(f"the pinned files differ from what was frozen: {error}") from None
        for name in sorted({*self.hashes, *found}):
            if found.get(name) != self.hashes.get(name):
                how = (
                    "is missing" if name not in found else "has changed" if name in self.hashes else "is new"
                )
                raise IntegrityError(f"the pinned file {name} {how} since the freeze; {AMEND_ADVICE}")


class PinWatch:
    """Checks the pins once by hash, and from then on cheaply enough to do so before every result.

    It goes by the files' change times, which also give away an edit that has been undone again.
    """

    def __init__(self, pins: PinSet) -> None:
        self._pins = pins
        self._files = {name: (path, _signature(path)) for name, path in self._entries() if path.is_file()}
        self._check_by_hash()

    def check(self) -> None:
        for name, (path, signature) in self._files.items():
            if _signature(path) != signature:
                raise IntegrityError(
                    f"the pinned file {name} was changed while runs were under way, so no later result was "
                    "kept; once it is as it was frozen, run again"
                )
        if any(_signature(path) != signature for path, signature in self._folders.items()):
            self._check_by_hash()  # a new file, or only a new __pycache__

    def _check_by_hash(self) -> None:
        folders = {path: _signature(path) for _, path in self._entries() if path.is_dir()}
        self._pins.check()
        self._folders = folders

    def _entries(self) -> list[tuple[str, Path]]:
        try:
            return list(_walk(self._pins.folder, self._pins.named))
        except InputError:
            return []  # the check by hash explains


def pinned_files(folder: Path, named: Sequence[str]) -> dict[str, Path]:
    """The files under `named` that exist, by the names that the record gives them."""
    files: dict[str, Path] = {}
    for name, path in _walk(folder, named):
        if path.is_file() and not files.setdefault(name, path).samefile(path):
            raise InputError(f"two different files are both called {name}")
    return dict(sorted(files.items()))


def _walk(folder: Path, named: Sequence[str]) -> Iterator[tuple[str, Path]]:
    record = (folder / RECORD_FOLDER).resolve()
    pending: list[tuple[str, Path, tuple[Path, ...]]] = [
        (posixpath.normpath(name), folder / name, ()) for name in dict.fromkeys(named)
    ]
    for name, path, above in pending:
        real = Path(os.path.realpath(path))
        if record.is_relative_to(real):
            raise InputError(
                f"{name} holds the study's record, which changes; name files or subfolders instead"
            )
        if any("\ud800" <= character <= "\udfff" for character in name):
            raise InputError(f"the name of {name!r} is not UTF-8; rename the file")
        yield unicodedata.normalize("NFC", name), path
        if path.is_dir() and real not in above:  # a link to a folder above would never end
            members = (member for member in path.iterdir() if member.name not in _IGNORED)
            pending += [(f"{name}/{member.name}", member, (*above, real)) for member in members]
        if len(pending) > MAX_PINNED_FILES:
            raise InputError(f"the limit is {MAX_PINNED_FILES:,} pinned files and folders, reached in {name}")


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
