"""The files that a command line names. What else its program reads cannot be known in general."""

import itertools
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)


def paths_in(folder: Path, argv: Sequence[str]) -> list[str]:
    """The arguments, option values and Python modules that are files or folders."""
    names = [argv[0]] if os.sep in argv[0] else []
    for before, argument in itertools.pairwise(argv):
        names += [argument, argument.partition("=")[2]]
        if before == "-m":
            module = argument.replace(".", os.sep)
            names += [module, f"{module}.py"]
    return [name for name in names if os.path.exists(folder / name)]  # noqa: PTH110 (Path raises on long names)


def is_study_code(folder: Path, name: str) -> bool:
    """A file of the study, or a package that Python can run. Any other folder may be meant for output."""
    path = _located(folder, name)
    return folder in path.parents and (path.is_file() or (path / "__main__.py").is_file())


def left_unpinned(folder: Path, named: Iterable[str], pins: Collection[str]) -> Iterator[str]:
    """Warnings of what could change after the freeze, unnoticed."""
    pinned = {_located(folder, name) for name in pins}
    # Whoever has pinned a part of a folder has thought about the rest.
    touched = pinned | {parent for path in pinned for parent in path.parents}

    def is_loose(path: Path) -> bool:
        return path not in touched and pinned.isdisjoint(path.parents)

    for name in sorted(named):
        path = _located(folder, name)
        installed = name == sys.executable or (os.access(path, os.X_OK) and shutil.which(path.name))
        if is_loose(path) and (folder in path.parents or (path.is_file() and not installed)):
            yield f"argv names {name}; add that to `files` to pin it"
    for script in sorted(path for path in pinned if path.suffix == ".py" and path.is_file()):
        for sibling in filter(is_loose, _imported_siblings(script)):
            yield f"{script.name} imports {sibling.name}; add that to `files` to pin it"
    if not pins:
        yield "no file is pinned, so the program could change after the freeze; list its code in `files`"


def _located(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))


def _imported_siblings(script: Path) -> list[Path]:
    statements = _PYTHON_IMPORT.findall(script.read_text("utf-8-sig", errors="replace"))
    modules = {name for found in statements for name in re.findall(r"(?:^|,) *(\w+)", "".join(found))}
    return [
        path
        for path in sorted(script.parent.iterdir())
        if path.stem in modules
        and (path.suffix == ".py" or (path.name in modules and any(path.glob("*.py"))))
    ]
