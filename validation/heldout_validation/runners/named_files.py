"""The files that a command line names. What else its program reads cannot be known in general."""

import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from heldout_prereg.code.pins import PinSet, pinned_files, signature
from heldout_prereg.notices import Fact
from heldout_validation.runners.interpreters import is_installed


def paths_in(folder: Path, argv: Sequence[str]) -> list[str]:
    """The arguments, option values and Python modules that are files or folders, and not installed ones."""
    names = [argv[0]] if "/" in argv[0] else []
    for before, argument in itertools.pairwise(argv):
        names += [argument, argument.partition("=")[2]]
        if before == "-m":
            module = argument.replace(".", "/")
            names += [module, f"{module}.py"]
    # Path.exists raises on long names.
    return [name for name in names if os.path.exists(folder / name) and not is_installed(folder, name)]  # noqa: PTH110


def study_code(folder: Path, names: Iterable[str], *, above: bool) -> Iterator[str]:
    """The files of the study, and the packages that Python can run. Any other folder may be meant for output.

    With `above`, a relative path may also lead out of the study.
    """
    for name in names:
        path = _located(folder, name)
        is_near = folder in path.parents or (above and not Path(name).is_absolute())
        if is_near and path != folder and (path.is_file() or (path / "__main__.py").is_file()):
            yield name


def left_unpinned(folder: Path, study: Path, named: Iterable[str], pins: Collection[str]) -> Iterator[Fact]:
    """What the command names, but could change after the freeze without a refusal."""
    pinned = {_located(folder, name) for name in pins}
    # Whoever has pinned a part of a folder has thought about the rest.
    touched = pinned | {
        parent for path in {each.parent for each in pinned} for parent in (path, *path.parents)
    }
    for name in sorted(named):
        path = _located(folder, name)
        if (
            path in touched
            or not pinned.isdisjoint(path.parents)
            or (folder != study and study in path.parents)
        ):
            continue
        if folder in path.parents or (
            path.is_file() and not (shutil.which(path) and shutil.which(path.name))
        ):
            yield Fact("named-not-pinned", name)


class Trial:
    """Finds the files that design runs write and a freeze would pin. Make it before those runs.

    No result of such a round could be kept, since each run would change a pinned file.
    """

    def __init__(self, pins: PinSet) -> None:
        self._pins = pins
        self._before = {name: _state(path) for name, path in pinned_files(pins.folder, pins.named).items()}

    def facts(self, named_now: Sequence[str], *, tidy: bool) -> list[Fact]:
        """`named_now` is what the runner would pin after the runs.

        With `tidy`, a file is removed again if the runs made it and only its place in `argv` would pin it.
        """
        files = pinned_files(self._pins.folder, named_now)
        written = [name for name, path in files.items() if _state(path) != self._before.get(name)]
        made = [name for name in written if tidy and name in named_now and name not in self._pins.named]
        for name in made:
            files[name].unlink()
        return [Fact("trial-files-removed" if name in made else "runs-write-pins", name) for name in written]


def _state(path: Path) -> tuple[int, ...]:
    """Without its change time, which a run's folder moves by linking to it."""
    return (signature(path) or ())[:3]


def _located(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))
