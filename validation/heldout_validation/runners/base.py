"""The interface that every runner offers."""

import os
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from heldout_prereg.code import pins
from heldout_prereg.code.copies import WORK_FOLDER, Code
from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.parameters import RunParameters
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup, RunFailed
from heldout_validation.runners import preliminaries
from heldout_validation.runners.interpreters import Python
from heldout_validation.runners.placeholders import NoValue, fill, fill_text
from heldout_validation.runners.settings import ProgramSettings, RunnerSettings, arm_commits, takes_commits
from heldout_validation.runners.traits import traits_of

DESCRIBE_TIMEOUT_S = 120.0


@dataclass(frozen=True)
class RunGroup:
    """Runs that start and finish together. `work` compares with other groups of the same runner only."""

    runs: tuple[Run, ...]
    work: float = 1.0


@dataclass(frozen=True)
class Transcript:
    """One repeated run: its result, what was called, and the end of what that printed."""

    result: Result
    command: str
    stdout: str
    stderr: str


class Runner(ABC):
    """Turns runs into results. Making one validates it. It holds plain data, to be sent to workers.

    Attributes:
        settings: The keys under `runner`, as a `settings_type`.
        study: The author's folder.
        code: What the runs see, if that was given.
        copy: The same if it is a private copy. None in place, and while the runner only names its files.
        folder: Where the study's files are read: in the copy if there is one, else in `study`.
        trials: Runs whose parameters stand for those of all, such as the ends of each range. None is made.
        facts: The doubts that arose before any run. Those about an answer are in its result.
        keeps_outputs: Whether `keep` takes effect, as it must not for a trial or a repeat of a run.
    """

    settings_type: ClassVar[type[RunnerSettings]] = RunnerSettings
    # The study's own program stays in memory from run to run, so one run can leave state for the next.
    keeps_program_loaded: ClassVar[bool] = False

    def __init__(self, source: Source, settings: Any, model_version: int | None, code: Code | None) -> None:
        round = source.round
        self.settings = settings
        self.traits = traits_of(round)
        self.timed = round.is_timed
        # The metrics that a repeat of a run must reproduce. Of the others, nobody has said that it should.
        self.compared = frozenset(
            name for name in (*round.all_metrics, *self.traits.metrics) if round.metric(name).is_repeatable
        )
        self.folder = source.folder.resolve()
        self.code = code
        self.copy = code if code and code.is_copy else None
        self.study = code.study if code else self.folder
        self._takes_commits = takes_commits(source)
        self.model_version = model_version
        self.facts: list[Fact] = []
        self.keeps_outputs = False
        self._program = settings if isinstance(settings, ProgramSettings) else ProgramSettings(kind="")
        self.env = self._program.env
        self._fence = {"GIT_CEILING_DIRECTORIES": str(self.study / WORK_FOLDER)} if self.copy else {}
        self._arms_with_trees = set(round.arms if self._program.build else arm_commits(source))
        self._format = round.format
        self._files: set[str] = set()
        for index, name in enumerate(() if self.copy else settings.files or ()):
            if cause := pins.unmatched(self.folder, name):
                raise source.error(("runner", "files", index), cause)
        self._run_parameters = RunParameters(round, self.folder)
        self._fixed: dict[tuple[str, str], dict[str, Any]] = {}
        self.trials = self._run_parameters.trials()
        self._pin([*(settings.files or ()), *self._run_parameters.files])
        self._set_up(source)

    def _set_up(self, source: Source) -> None:
        """Refuse what cannot work, and pin what the runs will read. Each kind adds its own part."""
        for run in self.trials if self.env or self._program.describe else ():
            self._filled(source, ("describe",), self._program.describe or (), run)
            for name, template in self.env.items():
                self._filled(source, ("env", name), [template], run)

    @property
    def files(self) -> tuple[str, ...]:
        """The files, folders and globs for the freeze to pin."""
        return tuple(sorted(self._files))

    @cached_property
    def pinned(self) -> tuple[str, ...]:
        """What `files` stand for: now or, for a frozen round, at the freeze."""
        return tuple(self.copy.pins.hashes if self.copy else pins.expand(self.folder, self.files))

    def files_now(self) -> tuple[str, ...]:
        """What `files` would be were the runner made now, when runs may have written some.

        A copy's files are settled, and one that it only shows, under `unpinned`, is not a run's doing.
        """
        return self.pinned if self.copy else self.files

    def parameters_of(self, run: Run) -> dict[str, Any]:
        """Runs without a case share theirs, so do not change them."""
        if (parameters := self._fixed.get((run.scenario, run.arm))) is None:
            parameters = self._run_parameters.of(run)
            if self._takes_commits:
                parameters.pop("commit", None)
            if run.case is None:
                self._fixed[run.scenario, run.arm] = parameters
        return parameters

    def code_of(self, arm: str, folder: Path | None = None) -> Path | None:
        """What `{code}` stands for in a run that sees the study at `folder`. None if it is yet to be made."""
        if arm not in self._arms_with_trees:
            return folder or self.folder
        return self.copy.trees[arm] if self.copy else None

    def values(self, run: Run, folder: Path | None = None, out: Path | None = None) -> dict[str, Any]:
        """What each placeholder stands for. A parameter wins over heldout's own value of that name."""
        own = {"seed": run.seed, "run_id": run.run_id, "arm": run.arm, "scenario": run.scenario}
        if self.traits.own_program:
            own["out"] = str(out or "{out}")
        if self._format > 1:
            own["code"] = str(self.code_of(run.arm, folder) or "{code}")
        return own | self.parameters_of(run)

    def variables(self, values: Mapping[str, Any]) -> dict[str, str]:
        """What `env` sets for the run with these `values`, and what keeps git out of the author's files."""
        return self._fence | {name: fill_text(template, values) for name, template in self.env.items()}

    def environments(self) -> dict[str, dict[str, str]]:
        """The packages of each Python that the runs use, and what `describe` prints, as they are now."""
        found = {label: python.packages() for label, (python, _) in self.distinct_pythons().items()}
        if self._program.describe:
            try:
                found["describe"] = {"output": preliminaries.abridged(self._description())}
            except RunFailed as failure:
                found["describe"] = {"output": self._without_paths(f"failed: {failure}")}
        return found

    def try_out(self, source: Source) -> None:
        """Load the study's code, so that a slip shows before a freeze has spent seeds on it."""
        try:
            self._description()
        except RunFailed as failure:
            self.facts.append(Fact("describe-failed", self._without_paths(str(failure))[:300]))

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        """The runs, in the order in which `workers` workers should take them."""
        return [RunGroup((run,)) for run in runs]

    @abstractmethod
    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        """Carry out one group of runs. Raises RunFailed if it gave no answer."""

    def attempt(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        """Carry out one group of runs, with a failure as the result of each of its runs."""
        try:
            results = self.perform(runs, processes)
        except RunFailed as failure:
            results = failed(runs, str(failure))
        except NoValue as missing:  # in a row of a shape that no trial had
            results = failed(runs, f"{{{missing.args[0]}}} has no value in this case")
        return [
            replace(each, error=self._without_paths(each.error)) if each.error else each for each in results
        ]

    def review(self, results: Iterable[tuple[Run, Result]]) -> list[Fact]:
        """The facts that only a whole pilot's results can give."""
        return []

    def replay(self, run: Run) -> Transcript:
        """Repeat one run, outside any record."""
        self.discard_bytecode()
        with ProcessGroup(self.folder) as processes:
            (result,) = self.attempt([run], processes)
            return Transcript(result, processes.command, processes.stdout.text, processes.stderr.text)

    def discard_bytecode(self) -> None:
        """Remove the cached bytecode of pinned sources, so that it cannot stand in for them.

        Python trusts a cache whose source has the same size and the same second of modification.
        """
        for cache in () if self.copy else _bytecode_of(self.folder, self.pinned):
            try:
                cache.unlink(missing_ok=True)
            except OSError as error:
                raise InputError(f"{cache} may be stale and cannot be removed: {error.strerror}") from error

    def _pythons(self, run: Run) -> dict[str, str]:
        """The Pythons that make this run, by what the record calls them."""
        return {"python": sys.executable} if self.traits.witnessed else {}

    def distinct_pythons(self) -> dict[str, tuple[Python, Run]]:
        """Each with a run that uses it. Where arms differ in one, its name says whose it is."""
        uses: defaultdict[str, dict[str, tuple[Python, Run]]] = defaultdict(dict)
        for run in self.trials:
            # Those that decide where a Python finds its packages.
            variables = {k: v for k, v in self.variables(self.values(run)).items() if k.startswith("PYTHON")}
            for label, program in self._pythons(run).items():
                uses[label].setdefault(run.arm, (Python(program, variables, self.folder), run))
        found: dict[str, tuple[Python, Run]] = {}
        for label, by_arm in uses.items():
            is_shared = len({repr(python) for python, _ in by_arm.values()}) == 1
            found |= {label if is_shared else f"{label} of {arm}": use for arm, use in by_arm.items()}
        return found

    def _description(self) -> str:
        """What `describe` prints, once for each arm that fills it in differently."""
        commands = {}
        for run in {run.arm: run for run in self.trials[::-1]}.values() if self._program.describe else ():
            values = self.values(run)
            commands[tuple(fill(self._program.describe or (), values))] = run.arm, self.variables(values)
        texts = []
        for argv, (arm, variables) in reversed(commands.items()):
            printed = preliminaries.printed_by(argv, self.folder, self.study, variables, DESCRIBE_TIMEOUT_S)
            texts.append(f"{arm}:\n{printed}" if len(commands) > 1 else printed)
        return self._without_paths("\n".join(texts))

    def _filled(
        self, source: Source, key: Sequence[str | int], template: Sequence[str], run: Run
    ) -> list[str]:
        values = self.values(run)
        try:
            return fill(template, values)
        except NoValue as missing:
            raise source.error(
                ("runner", *key),
                f"{{{missing.args[0]}}} has no value for {described(run)}; "
                f"there are: {', '.join(values)} (double the braces to keep them as text)",
            ) from None

    def _without_paths(self, text: str) -> str:
        """Free of where the study and its copies lie on this machine."""
        for tree in self.copy.trees.values() if self.copy else ():
            text = text.replace(str(tree), "{code}")
        for folder in (self.folder, self.study):
            text = text.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
        return text

    def _pin(self, names: Iterable[str]) -> None:
        self._files.update(map(self._study_name, names))

    def _study_name(self, name: str) -> str:
        """The path from the study folder if the file is inside it, else the path as it was written."""
        path = Path(os.path.normpath(self.folder / name))
        return path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else name


def described(run: Run) -> str:
    return f"arm {run.arm!r} in scenario {run.scenario!r}" + f", as in the case {run.case}" * bool(run.case)


def failed(runs: Sequence[Run], cause: str) -> list[Result]:
    return [Result(run.run_id, "error", {}, cause) for run in runs]


def _bytecode_of(folder: Path, names: Iterable[str]) -> Iterator[Path]:
    modules: defaultdict[str, set[str]] = defaultdict(set)  # by their folder, which is then listed only once
    for name in names:
        parent, _, file = name.rpartition("/")
        if file.endswith(".py"):
            modules[parent].add(file.partition(".")[0])
        elif (folder / name).is_dir():
            yield from (folder / name).rglob("__pycache__/*.pyc")
    for parent, stems in modules.items():
        caches = (folder / parent / "__pycache__").glob("*.pyc")
        yield from (cache for cache in caches if cache.name.partition(".")[0] in stems)
