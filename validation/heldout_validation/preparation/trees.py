"""The trees that `{code}` stands for: each arm's commit or the frozen files, built once and then kept."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from heldout_prereg.canonical import digest_of
from heldout_prereg.code import commits
from heldout_prereg.code.copies import Code, fingerprint, is_only_scratch, remove, work_folder
from heldout_prereg.errors import InputError
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners import ProgramSettings, arm_commits, build, runner_settings

# Beside those in use. Each edit before a pilot leaves another.
KEPT_TREES = 6
_SNIFFED_BYTES = 8000


def resolved_commits(source: Source) -> dict[str, str]:
    """The hash that each arm's `commit` stands for now."""
    found = {}
    for arm, name in arm_commits(source).items():
        try:
            found[arm] = commits.resolve(_repo(source), name)
        except InputError as error:
            scenario = next(iter(source.round.scenarios))
            raise source.parameter_error(scenario, arm, ("commit",), str(error)) from None
    return found


def with_trees(source: Source, code: Code) -> Code:
    settings = runner_settings(source)
    if not isinstance(settings, ProgramSettings) or not (settings.build or code.commits):
        return code

    def export(commit: str, root: Path) -> Path:
        commits.export(_repo(source), commits.resolve(_repo(source), commit), root)
        return root

    trees: dict[str | None, Path] = {}
    for arm in source.round.arms if settings.build else code.commits:
        if (commit := code.commits.get(arm)) in trees:
            continue
        fill = partial(export, commit) if commit else code.lay_out
        content = commit or [code.pins.hashes, code.executable, code.unpinned]
        try:
            trees[commit] = _tree(code.study, settings, content, fill)
        except RunFailed as failure:
            what = f"commit {commit:.12} (arm {arm!r})" if commit else "the frozen files"
            raise source.error(("runner", "build"), f"the build of {what} failed: {failure}") from None
    _forget_old_trees(code, set(trees.values()))
    by_arm = {arm: trees.get(code.commits.get(arm)) for arm in source.round.arms}
    return replace(code, trees={arm: tree for arm, tree in by_arm.items() if tree})


def _repo(source: Source) -> Path:
    repo = Path(os.path.normpath(source.folder / str(source.round.runner.get("repo") or ".")))
    if not repo.is_dir():
        raise InputError(f"there is no folder {repo}; clone the code's repository to that place")
    return repo


def _tree(study: Path, settings: ProgramSettings, content: object, fill: Callable[[Path], Path]) -> Path:
    """A kept tree serves only while it is as the build left it, and in the place where it was built."""
    root = work_folder(study, "trees") / digest_of([content, settings.build, settings.env])[:16]
    stamp = root.with_suffix(".built")
    with FileLock(root.with_suffix(".lock")):
        was, _, place = stamp.read_text(encoding="utf-8").partition(" ") if stamp.exists() else ("", "", "")
        if was != fingerprint(root):
            remove(root)
            tree = fill(root)
            place = tree.relative_to(root).as_posix()
            if settings.build:
                logging.getLogger("heldout").info("Building in %s", tree)
                _date_products_back(root, tree, settings)
                # The tree lies inside the author's repository, which git commands in a build must not find.
                fenced = {**settings.env, "GIT_CEILING_DIRECTORIES": str(root.parent)}
                build(settings.model_copy(update={"env": fenced}), tree, study)
        stamp.write_text(f"{fingerprint(root)} {place}", encoding="utf-8")
    return root / place


def _date_products_back(root: Path, tree: Path, settings: ProgramSettings) -> None:
    """A program or an object file may have been pinned or committed beside sources that it predates.

    Tools such as make would take it for up to date, so whatever may be a product is dated before whatever
    may be its source: first the files that the runs name, then binary files, then scripts. A binary that
    the runs start is removed, since a build need not go by dates.
    """
    named, now = settings.model_dump_json(exclude={"build"}), time.time()
    for parent, _, names in os.walk(root):
        for path in (Path(parent, name) for name in names):
            if path.is_symlink():
                continue
            with path.open("rb") as file:
                is_binary = b"\0" in file.read(_SNIFFED_BYTES)
            spelt = f'{{code}}/{Path(os.path.relpath(path, tree)).as_posix()}"'
            if is_binary and any(key + spelt in named for key in ('"argv":["', '"binary":"')):
                path.unlink()
                continue
            minutes = 4 if spelt in named else 3 if is_binary else 2 if os.access(path, os.X_OK) else 1
            os.utime(path, (now, now - 60 * minutes))


def _forget_old_trees(code: Code, in_use: set[Path]) -> None:
    if not is_only_scratch(code):
        return  # another command may be running from one
    # Those without a stamp are of builds that failed or were killed.
    roots = [each for each in work_folder(code.study, "trees").iterdir() if each.is_dir()]
    stamps = sorted(filter(Path.exists, (root.with_suffix(".built") for root in roots)), key=os.path.getmtime)
    kept = {stamp.stem for stamp in stamps[-len(in_use) - KEPT_TREES :]}
    for root in (root for root in roots if root.name not in kept):
        for suffix in (".built", ".lock"):
            root.with_suffix(suffix).unlink(missing_ok=True)
        remove(root)
