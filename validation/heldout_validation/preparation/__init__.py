"""Getting a round ready to run: its files chosen and copied, its trees built, and a runner that sees them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heldout_prereg.code import commits
from heldout_prereg.code.copies import Code, CodeWatch, Supply, lay_out, scratch_folder
from heldout_prereg.code.pins import PinSet
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.files import hash_file
from heldout_prereg.notices import Fact, notices
from heldout_prereg.record.views import Pin, Registration
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source
from heldout_prereg.study import FrozenRound
from heldout_validation.preparation.files import chosen_files, folder_differences, lacking_facts, unpinned_of
from heldout_validation.preparation.trees import resolved_commits, with_trees
from heldout_validation.runners import Runner, files_named, make_runner

__all__ = ["Prepared", "as_frozen", "folder_differences", "from_folder"]


@dataclass(frozen=True)
class Prepared:
    """A runner, the code that its runs see, and a watch that has been on that code since before it loaded."""

    source: Source
    runner: Runner
    code: Code
    watch: CodeWatch

    @cached_property
    def environments(self) -> dict[str, dict[str, str]]:
        return self.runner.environments()

    def lacking(self, errors: Iterable[str]) -> list[Fact]:
        """If runs failed with these errors: the author's files that they could not see."""
        return lacking_facts(self.source, self.code, list(errors))


@contextmanager
def from_folder(source: Source, *, keep_outputs: bool = False) -> Iterator[Prepared]:
    """The code as a freeze would take it now."""
    if not source.round.runs_from_copy:
        runner = make_runner(source, keep_outputs=keep_outputs)
        runner.code = Code.in_place(_pins(source, source.folder, runner.files))
        yield Prepared(source, runner, runner.code, CodeWatch(runner.code))
        return
    files, arm_commits = chosen_files(source, files_named(source)), resolved_commits(source)

    def supply(name: str, target: Path) -> None:
        shutil.copy(files[name], target)

    with _from_copy(source, list(files), supply, arm_commits, keep_outputs) as ready:
        yield ready


@contextmanager
def as_frozen(frozen: FrozenRound, *, keep_outputs: bool = False) -> Iterator[Prepared]:
    """Exactly the code that was frozen, or an IntegrityError."""
    source, registration = frozen.source, frozen.registration
    if not source.round.runs_from_copy:
        yield _in_place(frozen, source, keep_outputs)
        return
    pins = {pin.path: pin for pin in registration.pins}

    def supply(name: str, target: Path) -> None:
        if (content := frozen.study.stored_bytes(registration, pins[name])) is None:
            _fetch_large(source.folder, pins[name], target)
        else:
            target.write_bytes(content)
        target.chmod(0o755 if pins[name].executable else 0o644)

    with _from_copy(source, list(pins), supply, registration.commits, keep_outputs, registration) as ready:
        yield ready


def _in_place(frozen: FrozenRound, source: Source, keep_outputs: bool) -> Prepared:
    pins, model_version = frozen.pins, frozen.registration.model_version
    code = Code.in_place(pins)
    watch = CodeWatch(code)  # first, since making a runner may already load pinned code
    runner = make_runner(source, code=code, model_version=model_version, keep_outputs=keep_outputs)
    # A file that the command names may have come to exist since. One that runs left behind is their output.
    if late := set(runner.files) - set(pins.named):
        late -= set(frozen.attempt().drift.new)
        PinSet(source.folder, [*pins.named, *late], pins.hashes).check()
    return Prepared(source, runner, code, watch)


@contextmanager
def _from_copy(
    source: Source,
    names: Sequence[str],
    supply: Supply,
    arm_commits: Mapping[str, str],
    keep_outputs: bool,
    frozen: Registration | None = None,
) -> Iterator[Prepared]:
    """Unless `frozen`, the copy is what gets hashed, so that a freeze pins the very files that it tried."""
    study, unpinned = source.folder.resolve(), unpinned_of(source)
    with scratch_folder(study) as scratch:
        folder = lay_out(scratch / "frozen", study, names, unpinned, supply)
        pins = PinSet(folder, names, frozen.pin_hashes) if frozen else _pins(source, folder, names)
        code = with_trees(source, Code(study, folder, pins, scratch, unpinned, commits=arm_commits))
        watch, model_version = CodeWatch(code), frozen.model_version if frozen else None
        try:
            runner = make_runner(source, code=code, model_version=model_version, keep_outputs=keep_outputs)
        except InputError as refusal:
            advice = [notice.text for notice in notices(lacking_facts(source, code, [str(refusal)]))]
            raise InputError("\n".join([str(refusal), *advice])) from None
        runner.facts += _same_commits(source.round, code.commits)
        yield Prepared(source, runner, code, watch)


def _same_commits(round: Round, arm_commits: Mapping[str, str]) -> Iterator[Fact]:
    """Whoever forgets to commit on a new branch compares a program with itself."""
    for hypothesis in round.hypotheses:
        arms = round.arms_of(hypothesis)
        runs = [
            [
                round.parameters(name, arm) | {"commit": arm_commits[arm]}
                for name in round.scenarios_of(hypothesis)
            ]
            for arm in arms
            if arm in arm_commits
        ]
        if len(runs) == 2 and runs[0] == runs[1]:
            yield Fact("same-commit", " and ".join(arms), {"commit": arm_commits[arms[0]][:12]})


def _pins(source: Source, folder: Path, named: Sequence[str]) -> PinSet:
    try:
        return PinSet.take(folder, named)
    except InputError as error:
        raise source.error(("runner", "files"), str(error)) from None


def _fetch_large(study: Path, pin: Pin, target: Path) -> None:
    if (study / pin.path).is_file():
        shutil.copyfile(study / pin.path, target)
        if hash_file(target) == pin.sha256:
            return
    if not commits.restore(study, pin.path, pin.sha256, target):
        raise IntegrityError(
            f"the pinned file {pin.path} is too large for the record, and neither the study's folder nor git "
            f"has it as it was frozen; put the one with SHA-256 {pin.sha256} there, and try again"
        )
