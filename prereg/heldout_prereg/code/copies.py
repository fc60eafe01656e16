"""A private copy of the pinned files, so that runs see what was frozen and the author's folder stays free."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from heldout_prereg import system
from heldout_prereg.canonical import digest_of
from heldout_prereg.code.pins import MAX_COPIED_BYTES, PinSet, PinWatch
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.files import hash_file

WORK_FOLDER = ".heldout"
# A look at more files than this, or at a tree, is too slow to take after every run. The next one waits for
# many times as long as it took.
_FEW_FILES = 50
_REST = 20
MAX_WATCHED_UNPINNED = 20_000

Supply = Callable[[str, Path], None]
"""Writes the pinned file of that name to that path, with its run bit."""


@dataclass(frozen=True)
class Code:
    """What a round's runs see. It is plain data, to be sent to workers.

    Attributes:
        study: The author's folder.
        folder: The study's place within the copy. For a round that runs in place, the study itself.
        pins: The pinned files, as they lie in `folder`.
        scratch: A hidden folder that ends with the command, for runs' own folders. None in place.
        unpinned: What the copy shows of the author's folder as it is now, by its path from the study.
        trees: What `{code}` stands for, by arm. An arm that is not here gets the frozen files.
        commits: The hash of each arm's commit.
    """

    study: Path
    folder: Path
    pins: PinSet
    scratch: Path | None = None
    unpinned: tuple[str, ...] = ()
    trees: Mapping[str, Path] = field(default_factory=dict)
    commits: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_place(cls, pins: PinSet) -> "Code":
        return cls(pins.folder.resolve(), pins.folder.resolve(), pins)

    @property
    def is_copy(self) -> bool:
        return self.folder != self.study

    @property
    def executable(self) -> list[str]:
        """The pinned files that have their run bit."""
        return [name for name, path in self.pins.entries() if path.stat().st_mode & stat.S_IXUSR]

    @cached_property
    def rivals(self) -> dict[str, set[str]]:
        """By arm, the pinned files of which its commit has another version at the same path."""
        return {
            arm: {
                name
                for name, sha256 in self.pins.hashes.items()
                if (own := self.trees[arm] / name).is_file() and hash_file(own) != sha256
            }
            for arm in self.commits
        }

    def texts(self, suffix: str = "") -> Iterator[tuple[str, str]]:
        """The name and content of each pinned file that ends so, and is small and not binary."""
        for name in (name for name in self.pins.hashes if name.endswith(suffix)):
            with (self.folder / name).open("rb") as file:
                content = file.read(MAX_COPIED_BYTES + 1)
            if len(content) <= MAX_COPIED_BYTES and b"\0" not in content:
                yield name, content.decode(errors="replace")

    def unpinned_state(self) -> dict[str, str]:
        """A fingerprint of each, by which a write during the runs shows."""
        return {name: fingerprint(self.study / name, MAX_WATCHED_UNPINNED) for name in self.unpinned}

    def supply(self, name: str, target: Path) -> None:
        shutil.copy(self.folder / name, target)

    def lay_out(self, root: Path) -> Path:
        """Make another copy under `root`, and return the study's place in it."""
        return lay_out(root, self.study, self.pins.hashes, self.unpinned, self.supply)


def lay_out(root: Path, study: Path, names: Iterable[str], unpinned: Sequence[str], supply: Supply) -> Path:
    """Returns the study's place, which lies deep enough under `root` for `../src` to lead where it did.

    A file that is pinned by an absolute path stays where it is.
    """
    names = [name for name in names if not Path(name).is_absolute()]
    height = max((PurePosixPath(name).parts.count("..") for name in (*names, *unpinned)), default=0)
    # A clone may lie nearer to the top of its file system than the author's folder did.
    folder = root.resolve().joinpath(*[*["up"] * (height + 1), *study.parts[1:]][-height - 1 :])
    for parent in {"", *(name.rpartition("/")[0] for name in (*names, *unpinned))}:
        Path(os.path.normpath(folder / parent)).mkdir(parents=True, exist_ok=True)
    for name in names:
        supply(name, folder / name)
    for name in unpinned:
        if not (study / name).exists():
            raise InputError(f"{study / name} is missing. The runs need it, and `unpinned` keeps no copy")
        system.link(folder / name, study / name)
    return folder


def work_folder(study: Path, name: str) -> Path:
    """A folder that git passes over. It lies in the study, since a cluster's workers can reach that."""
    folder = study.resolve() / WORK_FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    rule = folder.with_name(".gitignore")
    if not (rule.is_file() and rule.stat().st_size):
        rule.write_text("*\n", encoding="utf-8")
    return folder


@contextmanager
def scratch_folder(study: Path) -> Iterator[Path]:
    """A folder that lasts as long as the context. What killed commands have left is cleared away first."""
    copies = work_folder(study, "copies")
    # Under this lock, so that no command takes another's new folder for an abandoned one.
    with FileLock(copies.with_suffix(".lock")):
        for folder in filter(Path.is_dir, list(copies.iterdir())):
            with suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=0):
                remove(folder)
            if not folder.exists():
                folder.with_suffix(".lock").unlink(missing_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=copies))
        in_use = FileLock(scratch.with_suffix(".lock"), thread_local=False)
        in_use.acquire()
    try:
        yield scratch
    finally:
        remove(scratch)
        in_use.release()
        scratch.with_suffix(".lock").unlink(missing_ok=True)


def is_only_scratch(code: Code) -> bool:
    """Whether no other command has a copy of this study just now."""
    return all(each == code.scratch for each in work_folder(code.study, "copies").iterdir() if each.is_dir())


def remove(folder: Path) -> None:
    """With all that it holds, even what a run or a build has made read-only. Links are not followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in (*folders, *files)):
                with suppress(OSError):
                    if path.resolve() == path:
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def fingerprint(tree: Path, at_most: int | None = None) -> str:
    """Changes when a file under `tree` is written, added or removed, or when the tree is moved or copied."""
    found = []
    paths = (f"{parent}/{name}" for parent, _, names in os.walk(tree) for name in names)
    for path in [str(tree)] if tree.is_file() else islice(paths, at_most):
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            found.append([ascii(path), status.st_ino, status.st_size, status.st_mtime_ns])
    return digest_of(sorted(found))


class CodeWatch:
    """Vouches that no run has changed what later ones read: the pinned files, and the trees of `{code}`.

    `check` vouches for every run that has ended, or raises. It is `due` when it can be afforded.
    """

    def __init__(self, code: Code) -> None:
        self._pins = PinWatch(code.pins, is_copy=code.is_copy)
        self._trees = {tree: fingerprint(tree) for tree in set(code.trees.values())}
        self._rest = _REST if self._trees or len(code.pins.hashes) > _FEW_FILES else 0
        self._rest_until = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._rest_until

    def check(self) -> None:
        began = time.monotonic()
        self._pins.check()
        if any(fingerprint(tree) != was for tree, was in self._trees.items()):
            raise IntegrityError(
                "the tree that {code} stands for was changed while runs were under way, so no later result "
                "was kept; run again. If the program itself writes there, let it write in the folder where "
                "it starts, and amend the freeze"
            )
        self._rest_until = time.monotonic() + self._rest * (time.monotonic() - began)
