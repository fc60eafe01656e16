"""Pinned files: the code and data whose hashes a freeze fixes."""

import os
import posixpath
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError
from heldout_prereg.files import hash_file

RECORD_FOLDER = "record"
MAX_PINNED_FILES = 50_000
MAX_COPIED_BYTES = 1_000_000

# Tools write these on their own, so they say nothing about the code.
_IGNORED = {"__pycache__", ".git", ".DS_Store", ".ipynb_checkpoints"}
# Editors' swap, lock and backup files.
EDITORS = re.compile(r"\..+\.sw[a-p]|\.#.+|#.+#|.+~")
_REPORT = re.compile(r"REPORT\d+\b.*")
_WILDCARD = re.compile(r"[*?\[]")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class Signature(NamedTuple):
    """Changes with every write to the file, even one that restores its content and its date."""

    inode: int
    size: int
    modified: int
    changed: int
    links: int


def signature(path: Path) -> Signature | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return Signature(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_nlink)


def is_relinked(was: Signature | None, now: Signature | None) -> bool:
    """Whether a hard link that came or went, as in a backup, would explain why the two differ."""
    return bool(was and now and was != now and was[:3] == now[:3] and max(was.links, now.links) > 1)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on odd names, and without permission)


@dataclass(frozen=True)
class PinSet:
    """The hash of every file under `named`: files, folders and globs, relative to the study `folder`."""

    folder: Path
    named: Sequence[str]
    hashes: Mapping[str, str]

    @classmethod
    def take(cls, folder: Path, named: Sequence[str]) -> "PinSet":
        return cls(folder, named, _hashes(pinned_files(folder, named)))

    def check(self) -> None:
        """Raise IntegrityError if a file differs. One that a glob has matched only since is no difference."""
        try:
            found = _hashes(_files(self.entries()))
        except InputError as error:
            raise IntegrityError(
                f"the pinned files differ from what was frozen: {error}; {AMEND_ADVICE}"
            ) from None
        for name in sorted({*self.hashes, *found}):
            if found.get(name) != self.hashes.get(name):
                how = (
                    "is missing" if name not in found else "has changed" if name in self.hashes else "is new"
                )
                raise IntegrityError(f"the pinned file {name} {how} since the freeze; {AMEND_ADVICE}")

    def entries(self) -> list[tuple[str, Path]]:
        """The files and folders that must stay as they were, by the names that the record gives them."""
        exact = [name for name in self.named if not _is_glob(self.folder, name)]
        entries = dict.fromkeys(_walk(self.folder, exact))
        others = self.hashes.keys() - {name for name, _ in entries}
        return [*entries, *((name, self._on_disk(name)) for name in sorted(others))]

    def late_matches(self) -> list[str]:
        """The files that a glob matches now, but did not at the freeze."""
        matches = expand(self.folder, [name for name in self.named if _is_glob(self.folder, name)])
        return sorted(set(map(stored, matches)) - self.hashes.keys())

    def _on_disk(self, name: str) -> Path:
        """An accent may be one character or two, and the record has only the first form."""
        if name.isascii() or (self.folder / name).exists():
            return self.folder / name
        spellings = {stored(each): each for each in expand(self.folder, self.named)}
        return self.folder / spellings.get(name, unicodedata.normalize("NFD", name))


class PinWatch:
    """Checks the pins once by hash, and from then on by the files' change times.

    These also give away an edit that has been undone again. So a `check` that passes vouches for every run
    that ended before it began.

    In a private copy, which runs link to all the time, only a file's identity, size and date count.
    """

    def __init__(self, pins: PinSet, *, is_copy: bool = False) -> None:
        self.pins = pins
        self._is_copy = is_copy
        self._files = {name: (path, signature(path)) for name, path in self._entries() if path.is_file()}
        self._check_by_hash()

    def check(self) -> None:
        for name, (path, was) in self._files.items():
            now = signature(path)
            if now == was or (self._is_copy and now and was and now[:3] == was[:3]):
                continue
            if not is_relinked(was, now) or hash_file(path) != self.pins.hashes[name]:
                restore = "" if self._is_copy else "once it is as it was frozen, "
                raise IntegrityError(
                    f"the pinned file {name} was changed while runs were under way, so no later result was "
                    f"kept; {restore}run again. If the program itself writes it, let it write under {{out}} "
                    "instead, and amend the freeze"
                )
            self._files[name] = path, now
        if any(signature(path) != was for path, was in self._folders.items()):
            self._check_by_hash()  # a new file, or only a new __pycache__

    def _check_by_hash(self) -> None:
        folders = {path: signature(path) for name, path in self._entries() if name not in self._files}
        self.pins.check()
        self._folders = folders

    def _entries(self) -> list[tuple[str, Path]]:
        try:
            return self.pins.entries()
        except InputError:
            return []  # the check by hash explains


def pinned_files(folder: Path, named: Sequence[str]) -> dict[str, Path]:
    """The files under `named` that exist, by the names that the record gives them."""
    return _files(_walk(folder, expand(folder, named)))


def expand(folder: Path, named: Iterable[str]) -> list[str]:
    """`named`, with each glob replaced by the files that it matches."""
    groups = (sorted(_glob(folder, name)) if _is_glob(folder, name) else [name] for name in named)
    return list(dict.fromkeys(name for group in groups for name in group))


def unmatched(folder: Path, name: str) -> str | None:
    """Why an entry of `files` stands for nothing, if it does."""
    if _is_glob(folder, name):
        # The starters' glob stays in the file when a program in another language takes their place.
        fine = name == "**/*.py" or any(_glob(folder, name))
        return None if fine else f"{name} matches no file in the study folder"
    exists = os.path.exists(folder / name)  # noqa: PTH110 (Path.exists raises on odd names)
    return None if exists else f"{name} does not exist in the study folder"


def stored(name: str) -> str:
    """A file's name as the record holds it, the same on every system."""
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace(os.sep, "/")))


def is_passed_over(path: Path | os.DirEntry[str], *, is_folder: bool) -> bool:
    """Whether a search leaves this out: what heldout or tools write, hidden folders, and environments."""
    if _is_written_by_tools(path) or _REPORT.fullmatch(path.name):
        return True
    return is_folder and (
        path.name.startswith(".")
        or path.name == "node_modules"
        or (path.name == RECORD_FOLDER and os.path.lexists(Path(path, "ledger.jsonl")))
        or is_environment(path)
    )


def is_environment(folder: Path | os.DirEntry[str]) -> bool:
    return any(os.path.lexists(Path(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def members(folder: Path) -> list[tuple[os.DirEntry[str], bool]]:
    """What a search looks at in a folder, and whether each is a folder. It skips what it cannot read."""
    found = []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if not is_passed_over(entry, is_folder=is_folder):
                found.append((entry, is_folder))
    return sorted(found, key=lambda member: member[0].name)


def _is_written_by_tools(path: Path | os.DirEntry[str]) -> bool:
    """The caches of pytest, mypy, ruff and others are hidden, and tag themselves as caches."""
    is_cache = path.name.startswith(".") and is_file(Path(path, "CACHEDIR.TAG"))
    return is_cache or path.name in _IGNORED or bool(EDITORS.fullmatch(path.name))


def _is_glob(folder: Path, name: str) -> bool:
    """A file that is really called `run[1].py` is meant as it is."""
    return bool(_WILDCARD.search(name)) and not os.path.lexists(folder / name)


def _glob(folder: Path, pattern: str) -> Iterator[str]:
    """As in a shell, where `**` stands for any depth. A folder that matches stands for the files under it.

    The standard library's glob cannot be kept out of a virtual environment, nor out of a circle of links.
    """
    parts = Path(pattern).parts
    pending = deque([("", 0)])  # a path, and how many parts of the pattern it has used up
    searched = set()
    while pending:
        name, used = pending.popleft()
        if used < len(parts) and not _WILDCARD.search(parts[used]):
            pending.append((posixpath.join(name, parts[used]), used + 1))
            continue
        path = folder / name
        if used == len(parts) and is_file(path):
            yield name
        elif os.path.isdir(path) and (place := (path.resolve(), used)) not in searched:  # noqa: PTH112
            searched.add(place)
            part = parts[used] if used < len(parts) else "*"
            if part == "**":
                pending.append((name, used + 1))
            after = used if part == "**" else min(used + 1, len(parts))
            pending += [
                (posixpath.join(name, member.name), after)
                for member, is_folder in members(path)
                if (is_folder or after == len(parts))
                and fnmatchcase(member.name, part)
                and (part.startswith(".") or not member.name.startswith("."))
                and (name, member.name) != ("", RECORD_FOLDER)
            ]


def _hashes(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: hash_file(path) for name, path in files.items()}


def _files(entries: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for name, path in entries:
        if path.is_file() and (first := files.setdefault(name, path)) != path and not first.samefile(path):
            raise InputError(f"two different files are both called {name}")
    return dict(sorted(files.items()))


def _walk(folder: Path, named: Sequence[str]) -> Iterator[tuple[str, Path]]:
    record = (folder / RECORD_FOLDER).resolve()
    pending: list[tuple[str, Path, tuple[Path, ...]]] = [
        (posixpath.normpath(name), folder / name, ()) for name in dict.fromkeys(named)
    ]
    for name, path, above in pending:
        if _NOT_UTF8.search(name):
            raise InputError(f"the name of {name!r} is not UTF-8; rename the file")
        yield stored(name), path
        if not path.is_file():
            real = Path(os.path.realpath(path))
            if record.is_relative_to(real):
                raise InputError(
                    f"{name} holds the study's record, which changes; name files or subfolders instead"
                )
            if path.is_dir() and real not in above:  # a link to a folder above would never end
                inside = (member for member in path.iterdir() if not _is_written_by_tools(member))
                pending += [(f"{name}/{member.name}", member, (*above, real)) for member in inside]
        if len(pending) > MAX_PINNED_FILES:
            raise InputError(f"the limit is {MAX_PINNED_FILES:,} pinned files and folders, reached in {name}")
