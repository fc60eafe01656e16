"""Which files a round pins whose runs see a private copy, and which of the author's the copy then lacks."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from heldout_prereg import git
from heldout_prereg.code.nearby import exported_reports, is_heldouts
from heldout_prereg.code.pins import RECORD_FOLDER, expand, is_passed_over, pinned_files, stored
from heldout_prereg.errors import InputError

# What heldout itself reads or writes at the top of a study, beside the reports.
_OWN = re.compile(rf"{RECORD_FOLDER}|explain|notes\d+\.md")


def choose(
    study: Path, named: Sequence[str], unpinned: Sequence[str], *, whole_but: Collection[str] | None
) -> dict[str, Path]:
    """The files under `named` and, unless `whole_but` is None, all others of the study but those.

    Nothing that lies under `unpinned` is chosen.
    """

    def is_unpinned(name: str) -> bool:
        return any(stored(name) == top or stored(name).startswith(f"{top}/") for top in unpinned)

    names = [
        name for name in (_shortest(study, each) for each in expand(study, named)) if not is_unpinned(name)
    ]
    if whole_but is not None:
        is_own = _own(study, whole_but)
        try:
            names += _unignored(study, "", lambda name: is_unpinned(name) or is_own(name), ())
        except git.GitFailed as failure:
            raise InputError(f"cannot tell which files git ignores, since {failure}") from None
    return {name: path for name, path in pinned_files(study, names).items() if not is_unpinned(name)}


def lacking(study: Path, shown: Collection[str], own: Collection[str]) -> list[str]:
    """What the study holds and a copy with the files `shown` does not. A folder stands for all in it."""
    on_the_way = {parent.as_posix() for name in shown for parent in PurePosixPath(name).parents}
    found, pending, is_own = [], [""], _own(study, own)
    for prefix in pending:
        for path in sorted((study / prefix).iterdir()):
            name, is_folder = stored(prefix + path.name), path.is_dir()
            if name in on_the_way and is_folder:
                pending.append(f"{name}/")
            elif not (name in shown or is_own(name) or _is_machinery(path, is_folder)):
                found.append(name + "/" * is_folder)
    return found


def _own(study: Path, known: Collection[str]) -> Callable[[str], bool]:
    """Tells what heldout reads or writes, such as hypothesis files, reports and exported tables."""
    named = {*known, *exported_reports(study)}
    return lambda name: name in named or bool(_OWN.fullmatch(name)) or is_heldouts(study / name)


def _shortest(study: Path, name: str) -> str:
    """A glob such as `../**/*.py` also leads back into the study, where each file must have one name."""
    return name if Path(name).is_absolute() else Path(os.path.relpath(study / name, study)).as_posix()


def _is_machinery(path: Path, is_folder: bool) -> bool:
    """A hidden file such as `.env` may well be what a run misses, though no round pins it unasked."""
    return path.name.startswith(".git") or is_passed_over(path, is_folder=is_folder)


def _unignored(
    study: Path, prefix: str, is_left_out: Callable[[str], bool], above: tuple[Path, ...]
) -> Iterator[str]:
    """The files under `study / prefix` that are neither ignored by git, nor hidden, nor in an environment."""

    @cache
    def is_wanted(name: str, is_folder: bool) -> bool:
        parent, _, last = name.rpartition("/")
        return (
            (not parent or is_wanted(parent, True))
            and not (last.startswith(".") or is_left_out(name))
            and not is_passed_over(study / name, is_folder=is_folder)
        )

    def leads_back(path: Path) -> bool:
        return any(each.is_relative_to(path.resolve()) for each in (*above, place))

    place = (study / prefix).resolve()
    listed = {prefix + each.removesuffix("/") for each in _listed_by_git(place)}
    # A link must not publish what git keeps out.
    targets = {name: (study / name).resolve() for name in listed if (study / name).is_symlink()}
    kept_out = git.ignored_near(study.resolve(), targets.values()) if targets else set()
    for name in (name for name in listed if targets.get(name) not in kept_out):
        path = study / name
        if path.is_file() and is_wanted(name, False):
            yield name
        elif path.is_dir() and is_wanted(name, True) and not leads_back(path):
            # Git stops at a link to a folder, and at another repository.
            yield from _unignored(study, f"{name}/", is_left_out, (*above, place))


def _listed_by_git(folder: Path) -> list[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if not shutil.which("git") and not expand(folder, ["**/.gitignore"]):
        return expand(folder, ["*"])
    with suppress(git.NoRepository):
        if not git.ignored(folder, [f"../{folder.name}/"] if _is_below_top(folder) else []):
            return git.ask(folder, *listing).split("\0")[:-1]
    # No repository takes this folder in. Its own rules count all the same, since one may follow.
    with git.as_repository() as options:
        return git.ask(folder, *options, *listing).split("\0")[:-1]


def _is_below_top(folder: Path) -> bool:
    return bool(git.ask(folder, "rev-parse", "--show-prefix").strip())
