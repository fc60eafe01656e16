"""The Pythons that runs use. They are never pinned as files: what counts is the packages in them."""

import ast
import json
import os
import pkgutil
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from heldout_prereg import system
from heldout_prereg.code.copies import WORK_FOLDER, Code
from heldout_prereg.code.pins import is_environment
from heldout_prereg.code.surroundings import installed_packages
from heldout_validation.processes.environment import own_variables, run_environment
from heldout_validation.processes.host import PRODUCT_PACKAGES

_NAME = re.compile(r"(?:python|pypy)[\d.]*t?(?:\.exe)?")
# It imports nothing, since a file of the study could stand in for any module.
_QUESTION = "import sys; print(ascii([sys.version.split()[0], [sys.prefix, sys.base_prefix], sys.path[1:]]))"
_PATIENCE_S = 60


def is_installed(study: Path, name: str) -> bool:
    """Whether this path from the study is that of a virtual environment, of a file in one, or of a Python.

    A file of that name that really lies among the study's own is what is studied, or a script.
    """
    path = Path(os.path.normpath(study / name))
    if _NAME.fullmatch(path.name) and (os.path.islink(path) or study not in path.parents):  # noqa: PTH114
        return True
    return any(is_environment(each) for each in (path, *path.parents) if not study.is_relative_to(each))


def stand_ins(argv: Sequence[str], study: Path, *, in_copy: bool) -> dict[str, str]:
    """What to start for those arguments that name an installed program which is not where they say."""
    found = {
        argument: program
        for argument in argv
        if in_copy and "/" in argument and is_installed(study, argument)
        if (program := system.find_program(argument, study))
    }
    if argv[0] in ("python", "python3") and not system.find_program(argv[0], study):
        found[argv[0]] = sys.executable
    return found


def pythons_in(
    argv: Sequence[str], folder: Path, study: Path, path: str | None, *, has_sources: bool
) -> dict[int | str, str]:
    """Each Python that a command starts, by the index of the argument that names it or runs on it.

    If it names none, it may be a script that starts one. Then these are the study's environments, by name,
    and the one on the `path` if the code `has_sources` in Python.
    """
    named: dict[int | str, str] = {
        index: each for index, each in enumerate(argv) if _NAME.fullmatch(Path(each).name)
    }
    with suppress(OSError), Path(system.find_program(argv[0], folder, path) or "").open("rb") as program:
        if (line := program.readline(500).decode(errors="replace")).startswith("#!"):
            for word in line[2:].split():
                named |= {0: word} if _NAME.fullmatch(Path(word).name) else {}
    if not named:
        named = {
            each.name: f"{each.as_posix()}/bin/python" for each in study.iterdir() if is_environment(each)
        }
        named |= {name: name for name in ("python", "python3") if has_sources}
    return {key: found for key, name in named.items() if (found := system.find_program(name, folder, path))}


@dataclass(frozen=True)
class Python:
    """A Python as runs start it."""

    program: str
    variables: Mapping[str, str]
    folder: Path

    def packages(self) -> dict[str, str]:
        if self.program == sys.executable and not self.variables:
            return installed_packages()
        version, _, path = self._asked()
        return installed_packages([str(each) for each in path]) | {"python": version}

    def stray_modules(
        self, code: Code, live: Sequence[Path], first: Sequence[Path], imported: Set[str]
    ) -> tuple[dict[Path, str], set[str]]:
        """What it would not import from where the freeze means it to, if it looks in `first` before its path.

        Returns the modules that it would take from the author's `live` folders, from beside pinned files or
        from an editable install that is `imported`, by their files; and the modules of a commit's or a
        build's tree that frozen files hide.
        """
        _, prefixes, path = self._asked()
        editables = {name: each for name, each in _editable_installs(path) if name != "heldout"}
        folders = {name.rpartition("/")[0] for name in code.pins.hashes}
        pinned = {Path(os.path.normpath(code.study / name)) for name in folders}
        roots = [*live] + [
            project
            for project, names in editables.values()
            if code.study.is_relative_to(project) or not imported.isdisjoint(names)
        ]
        installed = [prefix for prefix in prefixes if not code.study.is_relative_to(prefix)]
        own = {
            Path(each.origin).resolve().parents[1]
            for each in map(find_spec, PRODUCT_PACKAGES)
            if each and each.origin
        }

        def is_live(place: Path) -> bool:
            if {WORK_FOLDER, "site-packages"} & set(place.parts) or any(map(place.is_relative_to, installed)):
                return False
            holds_pins = any(each.is_relative_to(place) for each in pinned)
            return place not in own and (holds_pins or any(map(place.is_relative_to, roots)))

        found, hidden = dict[Path, str](), set[str]()
        comes_from_tree: dict[str, bool] = {}  # of each module so far
        for place in (*first, *path):
            if place in first or is_live(place) or WORK_FOLDER in place.parts:
                is_tree = any(map(place.is_relative_to, code.trees.values()))
                for _, name, is_package in pkgutil.iter_modules([str(place)]):
                    if is_live(place) and name not in comes_from_tree:
                        found[place / (name if is_package else f"{name}.py")] = name
                    if not comes_from_tree.setdefault(name, is_tree) and is_tree:
                        hidden.add(name)
        # Some editable installs put nothing on the path, and are found last by a hook of their own.
        for project, names in editables.values():
            if is_live(project) and not any(each.is_relative_to(project) for each in filter(is_live, path)):
                found |= {project / name: name for name in names if name not in comes_from_tree}
        return found, hidden

    def _asked(self) -> tuple[str, list[Path], list[Path]]:
        """Its version, the folders that it is installed in, and its import path."""
        environment = run_environment({**own_variables(), **self.variables}, self.folder)
        environment.pop("PYTHONSAFEPATH", None)
        try:
            said = subprocess.check_output(
                [self.program, "-c", _QUESTION],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_PATIENCE_S,
            )
            version, prefixes, path = ast.literal_eval(said.splitlines()[-1].decode())
        except (OSError, subprocess.SubprocessError, ValueError, SyntaxError, IndexError):
            return "unknown", [], []
        prefixes, path = ([(self.folder / each).resolve() for each in part] for part in (prefixes, path))
        return version, prefixes, path


def _editable_installs(path: Sequence[Path]) -> Iterator[tuple[str, tuple[Path, list[str]]]]:
    """By name, the folder and the top modules of each."""
    for package in metadata.distributions(path=[str(each) for each in path]):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            from urllib.request import url2pathname  # which takes long to import

            modules = package.read_text("top_level.txt") or package.name.lower().replace("-", "_")
            yield package.name, (Path(url2pathname(urlsplit(origin["url"]).path)).resolve(), modules.split())
