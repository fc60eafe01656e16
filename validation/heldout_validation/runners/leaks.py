"""The ways by which a program that runs from a copy could still use something else than was meant."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from heldout_prereg import git
from heldout_prereg.code.copies import WORK_FOLDER, Code
from heldout_prereg.code.surroundings import is_minor
from heldout_prereg.notices import Fact
from heldout_validation.runners import outputs
from heldout_validation.runners.interpreters import is_installed
from heldout_validation.runners.program import ProgramRunner

_IMPORT = re.compile(r"^[ \t]*(?:import|from)[ \t]+(\w+)", re.MULTILINE)
# An absolute path through a folder NAME. It begins a word or follows an option such as -I.
_PATH_THROUGH = (
    r"(?:(?<![\w.})~])|(?<=-\w))"
    r"""(?=((?:~|\$\{?HOME\}?|\w:)?/(?:[^\n'"]{0,300}?/)??NAME(?![\w.-])[^\s:;,'"]*))"""
)


def leaks(runner: ProgramRunner, copy: Code) -> list[Fact]:
    names = *_paths_into_study(runner, copy), *_links_back(runner, copy)
    paths = (Fact("path-into-study", name) for name in names)
    return list(dict.fromkeys([*paths, *_stray_imports(runner, copy), *_old_outputs(runner)]))


def _paths_into_study(runner: ProgramRunner, copy: Code) -> Iterator[str]:
    """Where absolute paths lead in the author's folder, unless runs are meant to go there."""
    pattern = re.compile(_PATH_THROUGH.replace("NAME", re.escape(copy.study.name)))

    def within(text: str) -> list[str]:
        written = pattern.findall(text.replace("\\", "/")) if copy.study.name in text else []
        paths = (Path(os.path.expanduser(os.path.expandvars(each))) for each in dict.fromkeys(written))  # noqa: PTH111
        names = (
            path.relative_to(top)
            for path in paths
            for top in (path, *path.parents)
            if top.name == copy.study.name and Path(os.path.realpath(top)) == copy.study
        )
        return [name.as_posix() for name in names if not _is_meant(name, copy)]

    for run in runner.trials:
        yield from within("\n".join([*runner.texts(run), *runner.variables(runner.values(run)).values()]))
    for file, text in copy.texts():
        # A log or a notebook tells where it once ran.
        if (names := within(text)) and not (file.endswith(".ipynb") or is_minor(copy.folder / file)):
            yield f"{names[0]} (in {file})"
    # Python's own search path is judged by what is found on it.
    for name in sorted(os.environ.keys() - runner.env.keys() - {"PYTHONPATH"}):
        if name.endswith("PATH") and within(os.environ[name]):
            yield f"a folder (in ${name})"


def _links_back(runner: ProgramRunner, copy: Code) -> Iterator[str]:
    """Links that were committed, or made by a build, and lead out of their tree to the working files."""
    live = _working_folders(runner, copy)
    for tree in sorted(set(copy.trees.values())):
        for link in sorted(filter(Path.is_symlink, tree.rglob("*"))):
            target = Path(os.path.realpath(link))
            if any(map(target.is_relative_to, live)):
                name = Path(os.path.relpath(target, copy.study))
                if not _is_meant(name, copy):
                    yield f"{name.as_posix()} (by the link {link.relative_to(tree).as_posix()})"


def _is_meant(name: Path, copy: Code) -> bool:
    """Whether runs are meant to reach this place, which is named from the study."""
    return any(map(name.is_relative_to, (WORK_FOLDER, *copy.unpinned))) or is_installed(copy.study, str(name))


def _working_folders(runner: ProgramRunner, copy: Code) -> list[Path]:
    return [git.top_folder(copy.study), (copy.study / (runner.settings.repo or "")).resolve()]


def _stray_imports(runner: ProgramRunner, copy: Code) -> Iterator[Fact]:
    """Modules that would come from the author's working files, or from other ones than their commit's."""
    imported = {name for _, text in copy.texts(".py") for name in _IMPORT.findall(text)}
    live = _working_folders(runner, copy)
    for python, run in runner.distinct_pythons().values():
        used = imported | {text.partition(".")[0] for text in runner.texts(run)}  # as in `-m tool.cli`
        found, hidden = python.stray_modules(copy, live, runner.first_on_path(run), used)
        if runner.keeps_program_loaded:  # The host refuses any import from the study folder.
            found = {path: name for path, name in found.items() if not path.is_relative_to(copy.study)}
        ignored = set(found)  # No name of such a file may enter the record.
        with suppress(git.GitFailed):
            ignored = git.ignored_near(copy.study, found)
        for path, name in found.items():
            yield Fact("live-code", "what git ignores" if path in ignored else name)
        started = {Path(name).stem for name in runner.started(run) if name.endswith(".py")}
        yield from (Fact("commit-hidden", name) for name in sorted(hidden - started))


def _old_outputs(runner: ProgramRunner) -> Iterator[Fact]:
    """What `keep` matches and nobody asked to pin. A pattern that also matches the program says nothing."""
    for pattern in runner.settings.keep or () if runner.settings.files is None else ():
        names = outputs.matching(pattern, runner.pinned)
        if set(runner.files).isdisjoint(names):
            yield from (Fact("output-pinned", name) for name in names)
