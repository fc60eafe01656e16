"""Asking git about the repository that a folder lies in. Nothing here writes to it."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SHALLOW = "this is a shallow clone; `git fetch --unshallow` gets the earlier commits"

_PARTIAL = "this clone lacks older versions of files, as a partial clone does; a full one has them"
_TIMEOUT_S = 60
# Git hands these to its hooks, where they describe the hook's repository as seen from the hook's folder.
_LOCATION = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
)
# These would change what a path means.
_PATH_RULES = ("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")


class GitFailed(Exception):
    """Git gave no answer. The message is a clause that says why."""


class NoRepository(GitFailed):
    """The folder lies in no repository."""


@dataclass(frozen=True)
class Version:
    """One content of a file."""

    commit: str
    path: str  # from the repository's top
    blob: str


def environment() -> dict[str, str]:
    """The variables that git is started with."""
    kept = {name: value for name, value in os.environ.items() if name not in _LOCATION + _PATH_RULES}
    # A partial clone would otherwise go to the network for what it lacks.
    return kept | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1"}


def ask(folder: Path, *arguments: str, stdin: str = "", fine: tuple[int, ...] = (0,)) -> str:
    """What git prints when it is run in `folder`. Any exit code that is not `fine` raises GitFailed."""
    return os.fsdecode(_run(folder, arguments, stdin, fine))


def _run(folder: Path, arguments: Sequence[str], stdin: str, fine: tuple[int, ...] = (0,)) -> bytes:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment(),
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        cause = f"git gave no answer within {_TIMEOUT_S} s"
    except OSError as error:
        cause = f"git cannot be started ({error.strerror})"
    else:
        if done.returncode in fine:
            return done.stdout
        cause = _cause(done.stderr.decode(errors="replace"), done.returncode)
    real = folder.resolve()
    if any(os.path.lexists(above / ".git") for above in (real, *real.parents)):
        raise GitFailed(cause)
    if "GIT_DIR" in os.environ:
        raise GitFailed("no .git lies above the study, and heldout does not follow GIT_DIR")
    raise NoRepository(cause)


def head(folder: Path) -> str | None:
    """The commit that is checked out. None before the first one."""
    return ask(folder, "rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1)).strip() or None


def tracked_files(folder: Path) -> list[Path]:
    """Every file that the repository tracks, in its submodules too."""
    top = Path(ask(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    return [top / name for name in _split(ask(top, "ls-files", "-z", "--recurse-submodules"))]


def ignored(folder: Path, names: Iterable[str], *options: str) -> list[str]:
    """Those of the files, which need not exist, that `git add` would pass over. `options` are git's own."""
    listed = "".join(f"{name}\0" for name in names)
    # With the index, git would go through all of it for each name.
    asked = ("check-ignore", "--no-index", "-z", "--stdin")
    matched = _split(ask(folder, *options, *asked, stdin=listed, fine=(0, 1)))
    tracked = set(_split(ask(folder, *options, "ls-files", "-z"))) if matched else ()
    return [name for name in matched if name.removeprefix("./") not in tracked]


@contextmanager
def as_repository() -> Iterator[tuple[str, ...]]:
    """Options that make git take its folder for the top of an empty repository."""
    with tempfile.TemporaryDirectory() as empty:
        ask(Path(empty), "init", "--quiet", "--bare", "--template=")
        yield f"--git-dir={empty}", "--work-tree=."


def top_folder(study: Path) -> Path:
    """That of the repository around the study, or else the study's own."""
    return next((each for each in (study, *study.parents) if os.path.lexists(each / ".git")), study)


def ignored_near(study: Path, paths: Iterable[Path]) -> set[Path]:
    """Those that any repository around them ignores, or that lie behind an ignored link. All are absolute.

    A study that is in no repository yet counts as one, if it has rules.
    """
    own = top_folder(study)

    @cache
    def repositories(folder: Path) -> tuple[Path, ...]:
        if folder == folder.parent or folder in own.parents:
            return ()
        is_top = os.path.lexists(folder / ".git") or (folder == own and (own / ".gitignore").exists())
        return (*repositories(folder.parent), *[folder] * is_top)

    real, is_link = cache(Path.resolve), cache(os.path.islink)
    asked: dict[Path, dict[str, list[Path]]] = {}
    for path in paths:
        for each in (real(each.parent) / each.name for each in (path, *filter(is_link, path.parents))):
            for top in repositories(each.parent):
                asked.setdefault(top, {}).setdefault(f"./{each.relative_to(top).as_posix()}", []).append(path)
    found: set[Path] = set()
    for top, names in asked.items():
        with nullcontext(()) if os.path.lexists(top / ".git") else as_repository() as options:
            found.update(path for name in ignored(top, names, *options) for path in names[name])
    return found


def versions(folder: Path, *pathspecs: str) -> list[Version]:
    """Each content that a matching file has had in HEAD's history, with its first commit. Oldest first."""
    if head(folder) is None:
        return []
    commits = ask(folder, "rev-list", "--full-history", "--date-order", "--reverse", "HEAD", "--", *pathspecs)
    # Unlike `git log`, these two commands heed none of the user's settings.
    options = ("--stdin", "-z", "-r", "-m", "--root", "--no-renames", "--diff-filter=AM")
    fields = iter(_split(ask(folder, "diff-tree", *options, "--", *pathspecs, stdin=commits)))
    found: dict[str, Version] = {}
    commit = ""
    for field in fields:
        if field.startswith(":"):  # ":MODE MODE BLOB BLOB STATUS", and then the path
            blob = field.split()[3]
            found.setdefault(blob, Version(commit, next(fields), blob))
        else:
            commit = field
    return list(found.values())


def contents(folder: Path, versions: Sequence[Version]) -> Iterator[tuple[Version, bytes]]:
    """Each version with its bytes, from one call of git."""
    blobs = "".join(f"{version.blob}\n" for version in versions)
    answer = io.BytesIO(_run(folder, ("cat-file", "--batch"), blobs) if versions else b"")
    for version in versions:
        size = answer.readline().split()[-1]  # of "BLOB blob SIZE"
        if size == b"missing":
            raise GitFailed(_PARTIAL)
        yield version, answer.read(int(size) + 1)[:-1]


def describe(folder: Path, commit: str, placeholders: str) -> str:
    return ask(folder, "rev-list", "--max-count=1", f"--format={placeholders}", commit).partition("\n")[2]


def holds(folder: Path, commit: str, path: str) -> bool:
    """Whether the commit has a file at `path`, counted from the repository's top."""
    return bool(ask(folder, "--literal-pathspecs", "ls-tree", "--full-tree", commit, "--", path))


def is_shallow(folder: Path) -> bool:
    return ask(folder, "rev-parse", "--is-shallow-repository").strip() == "true"


def is_cut_off_at(folder: Path, commit: str) -> bool:
    """Whether the commit has parents that this clone lacks."""
    header = ask(folder, "cat-file", "commit", commit).partition("\n\n")[0]
    return "\nparent " in header and not describe(folder, commit, "%P").strip()


def _split(answer: str) -> list[str]:
    return answer.split("\0")[:-1]


def _cause(complaint: str, code: int) -> str:
    if "dubious ownership" in complaint:
        return "the repository belongs to another user, and git's setting safe.directory does not name it"
    if "promisor remote" in complaint:
        return _PARTIAL
    first = complaint.strip().partition("\n")[0].removeprefix("fatal: ").rstrip(".")
    return f"git failed ({first[:200] or f'exit code {code}'})"
