"""A worker's own view of the frozen files, which is put back as it was after each run.

Making thousands of files for each run would take far longer than a quick run, and so would looking at them
all. So the view is made once. The first few files are copies, which are looked at after each run. The others
are hard links into the private copy: a write to one shows there, and the watch on that copy then lets no
later result into the record. A file that is added, removed or replaced shows in its folder's change time.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg import system
from heldout_prereg.code.copies import Code, lay_out, remove

MAX_OWN_FILES = 200
MAX_OWN_BYTES = 100_000_000
# A file system's clock ticks coarsely. Dated back by this, nothing can be written without its date moving.
_BACKDATED_S = 10

_Status = tuple[int, ...] | None
_Members = dict[str, tuple[int, bool]]  # by name: its inode, and whether it is a folder


@dataclass
class _Folder:
    status: _Status
    members: _Members


class RunFolder:
    """`path` is the study's place in it. One that could not be put back `is_spoilt`, and serves no more.

    `rewritten` has the pinned files that the latest sweep found changed.
    """

    def __init__(self, code: Code) -> None:
        self.is_spoilt = False
        self.rewritten: list[str] = []
        self._code = code
        self._root = Path(tempfile.mkdtemp(dir=code.scratch)).resolve()
        self._date = (time.time() - _BACKDATED_S,) * 2
        self._own = _first_few(code).union(*code.rivals.values())
        self._names: dict[str, str] = {}  # of the pinned files, by their paths here
        self._copies: dict[str, dict[str, _Status]] = {}  # by folder and by path
        self._folders: dict[str, _Folder] = {}  # each comes before those in it
        self.path = lay_out(self._root, code.study, code.pins.hashes, code.unpinned, self._supply)
        self._links = {os.path.normpath(self.path / name): code.study / name for name in code.unpinned}
        self.accept()
        self._frozen = {folder: noted.members for folder, noted in self._folders.items()}

    def forget(self) -> bool:
        """Undo each `accept`, so that only the frozen files are left. False if that fails."""
        self._folders = {folder: _Folder((), members) for folder, members in self._frozen.items()}
        self.sweep(None)
        return not self.is_spoilt

    def accept(self) -> None:
        """Take the files and folders that are there now for what each run should find."""
        self._folders = {}
        pending = [str(self._root)]
        for folder in pending:
            self._folders[folder] = noted = self._noted(folder, _members(folder))
            inside = (
                f"{folder}{os.sep}{name}" for name, (_, is_folder) in noted.members.items() if is_folder
            )
            pending += [path for path in inside if os.path.realpath(path) == path]

    def sweep(self, into: Path | None) -> None:
        """Put all back as it was. What a run made or changed under `path` is moved `into` that folder."""
        self.rewritten = []
        try:
            for folder, was in self._folders.items():
                for path, status in self._copies.get(folder, {}).items():
                    if (now := _status(path)) and now != status:
                        self._take(path, into)
                if _status(folder) != was.status:
                    self._folders[folder] = self._put_back(folder, was.members, into)
        except OSError:
            self.is_spoilt = True

    def newly_read(self, names: Iterable[str]) -> list[str]:
        """Those of the `rivals` that were read since this was last asked, where the file system tells."""
        found = []
        for name in names:
            if (status := os.lstat(path := os.path.normpath(self.path / name))).st_atime > status.st_mtime:
                found.append(name)
                self._note_copy(path)
        return found

    def cleanup(self) -> None:
        remove(self._root)

    def _put_back(self, folder: str, members: _Members, into: Path | None) -> _Folder:
        unseen = members.copy()
        with os.scandir(folder) as entries:  # In one pass, since there may be thousands.
            new = [
                e.name
                for e in entries
                if unseen.pop(e.name, None) != (e.inode(), e.is_dir(follow_symlinks=False))
            ]
        for name in new:
            self._take(f"{folder}{os.sep}{name}", into)
        missing = unseen | {name: members[name] for name in new if name in members}
        for name, (_, is_folder) in missing.items():
            if (path := f"{folder}{os.sep}{name}") in self._names:
                self._supply(self._names[path], Path(path))
            elif path in self._links:
                system.link(Path(path), self._links[path])
            elif is_folder:
                Path(path).mkdir()  # Its own turn comes later.
        return self._noted(folder, _members(folder) if missing else members)

    def _take(self, path: str, into: Path | None) -> None:
        made = Path(path)
        self.rewritten += [self._names[path]] if path in self._names else []
        is_folder = made.is_dir() and made.resolve() == made
        if into and made.is_relative_to(self.path):
            target = into / made.relative_to(self.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not (is_folder and target.is_dir()):
                made.replace(target)
                return
            shutil.copytree(made, target, symlinks=True, copy_function=os.replace, dirs_exist_ok=True)
        if is_folder:
            remove(made)
            self.is_spoilt |= made.exists()
        else:
            made.unlink()

    def _supply(self, name: str, target: Path) -> None:
        origin, path = self._code.folder / name, os.path.normpath(target)
        self._names[path] = name
        if name not in self._own:
            with suppress(OSError):  # some file systems have no hard links
                os.link(origin, path)
                return
        shutil.copy(origin, path)
        self._note_copy(path)

    def _note_copy(self, path: str) -> None:
        os.utime(path, self._date)
        self._copies.setdefault(path.rpartition(os.sep)[0], {})[path] = _status(path)

    def _noted(self, folder: str, members: _Members) -> _Folder:
        os.utime(folder, self._date)
        return _Folder(_status(folder), members)


def _first_few(code: Code) -> set[str]:
    """Those nearest to the top, where a program most often rewrites what it left on an earlier day."""
    chosen, room = set(), MAX_OWN_BYTES
    for name in sorted(code.pins.hashes, key=lambda name: name.count("/"))[:MAX_OWN_FILES]:
        if (size := (code.folder / name).stat().st_size) <= room:
            chosen.add(name)
            room -= size
    return chosen


def _members(folder: str) -> _Members:
    with os.scandir(folder) as entries:
        return {entry.name: (entry.inode(), entry.is_dir(follow_symlinks=False)) for entry in entries}


def _status(path: str) -> _Status:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
