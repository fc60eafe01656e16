"""What the `command` and `python` runners share: a run's folder, its files, and how it is measured."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from heldout_prereg import system
from heldout_prereg.code.pins import is_file
from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import LoadTimedOut, ProcessGroup, RunFailed, RunTimedOut
from heldout_validation.runners import outputs
from heldout_validation.runners.base import Runner, failed
from heldout_validation.runners.metrics import MAX_CURVE_POINTS, Answers
from heldout_validation.runners.settings import ProgramSettings

# A file that takes longer to import is not held up by a check; its faults then show in the runs.
IMPORT_CHECK_S = 20.0
# How much of the end of standard output `read` is given as text.
MAX_READ_BYTES = 16_000_000


class OwnProgramSettings(ProgramSettings):
    keep: list[str] | None = Field(None, description="The files of each run to keep, beside its output.")
    read: str | None = Field(None, description="FILE.py:NAME of read(folder, stdout), which gives metrics.")
    warmup: int = Field(0, strict=True, ge=0, le=1000, description="Unrecorded runs before timed ones.")


@dataclass(frozen=True)
class Function:
    """A function in one of the study's files."""

    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


Ending = tuple[Mapping[str, float], Callable[[], Result]]
"""Of a run that has not crashed: its cost, and how to get its result, unless `read` does that."""


class ProgramRunner(Runner):
    """A run is the user's own program, and answers with whatever metrics it likes."""

    settings: OwnProgramSettings

    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        round, settings = source.round, self.settings
        self._answers = Answers(round)
        # For the host: the metrics, with how much of each curve shows whether it is too long.
        self._wanted = {
            name: each.is_curve * (MAX_CURVE_POINTS + 1) for name, each in self._answers.named.items()
        }
        self._timeout_s = settings.timeout_s
        # A short timeout is meant for the run, not for the import of libraries.
        self._load_timeout_s = settings.timeout_s and settings.timeout_s + IMPORT_CHECK_S
        self._keep, self._round_number = settings.keep, round.round
        self._read = None if settings.read is None else self._function(source, "read", settings.read)
        self._uses_out = False
        self._warmup_seed = next(iter(round.seeds.design), 0)
        if settings.warmup and not self.timed:
            raise source.error(("runner", "warmup"), "only a round with a `measure` has anything to warm up")
        for index, pattern in enumerate(self._keep or ()):
            if pattern.startswith("/") or ".." in pattern.split("/") or not pattern.strip("./"):
                cause = 'must name files in the run\'s own folder, as "*.pt" and logs/ do, or "*" for all'
                raise source.error(("runner", "keep", index), cause)
        for name, measure in self._answers.measures.items():
            limit = round.metric(name).censor_at
            if measure not in system.MEASURES:
                raise source.error(("metrics", name), f"{measure} cannot be measured on this system")
            if measure == "wall_s" and limit and self._timeout_s and self._timeout_s < limit:
                raise source.error(
                    ("runner", "timeout_s"),
                    f"a run that times out after {self._timeout_s:g} s is not known to reach "
                    f"`censor_at: {limit:g}`; raise timeout_s or lower censor_at",
                )

    @abstractmethod
    def _start(self, run: Run, processes: ProcessGroup, folder: Path, out: Path | None) -> Ending:
        """Make one run in `folder`, with `out` for `{out}`. Raises RunFailed if it crashes or times out."""

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        (run,) = runs
        if self.settings.warmup and (run.scenario, run.arm) not in processes.warm:
            # On another seed, so that nothing that the timed run needs is already worked out.
            for _ in range(self.settings.warmup):
                self._make(replace(run, run_id="warmup", seed=self._warmup_seed), processes, keep=False)
            processes.warm.add((run.scenario, run.arm))
        return [self._make(run, processes, keep=self.keeps_outputs)]

    def try_out(self, source: Source) -> None:
        super().try_out(source)
        if self._read:
            self._try_import(source, "read", self._read, {"fit_reader": {}})

    @abstractmethod
    def texts(self, run: Run) -> list[str]:
        """What the program is given, beside its variables."""

    @abstractmethod
    def first_on_path(self, run: Run) -> list[Path]:
        """Where its Python looks for modules before its own path."""

    def started(self, run: Run) -> set[str]:
        """The files that are given by their paths, and so are meant to be the same for all arms."""
        names = {self._study_name(text.rpartition("=")[2]) for text in self.texts(run)}
        return names | {self._read.file} if self._read else names

    def _make(self, run: Run, processes: ProcessGroup, *, keep: bool) -> Result:
        if self._keep is None and not self._read:
            if not self._uses_out:
                return self._result(run, processes, None)
            with processes.scratch() as out:
                return self._result(run, processes, out)
        # Beside the run's folder, from where its files can be moved without being copied.
        with processes.scratch(self.copy.scratch if self.copy else None) as scratch:
            made, logs = scratch / "out", [scratch / "stdout.txt", scratch / "stderr.txt"]
            made.mkdir()
            result = self._result(run, processes, made, logs)
            if self._keep is None or processes.aborted.is_set():
                return result
            files, facts = outputs.chosen(made, logs, self._keep)
            kept = outputs.keep(self.study, f"round{self._round_number}/{run.run_id}", files) if keep else {}
            return replace(result, facts=(*result.facts, *facts * result.final), outputs=kept)

    def _result(
        self, run: Run, processes: ProcessGroup, out: Path | None, logs: Sequence[Path] = ()
    ) -> Result:
        """With `logs`, all that the run has made is afterwards in `out`."""
        own = processes.run_folder(self.copy) if self.copy else None
        rivals = self.copy.rivals.get(run.arm) if self.copy else None
        if own and rivals:
            own.newly_read(rivals)  # Any read so far was another run's.
        try:
            try:
                with processes.logged(*logs) if logs else nullcontext():
                    cost, answer = self._start(run, processes, own.path if own else self.folder, out)
            except RunTimedOut as failure:
                return self._answers.timed_out(run) or failed([run], str(failure))[0]
            finally:
                if own:
                    own.sweep(out if logs else None)
            if own and own.is_spoilt and logs:
                raise RunFailed("the run's files could not be moved out of its folder; are some still open?")
            result = self._read_files(run, processes, out, logs[0]) if self._read and out else answer()
        except RunFailed as failure:
            return failed([run], str(failure))[0]
        facts = [Fact("output-pinned", name) for name in own.rewritten] if own and logs else []
        if own and rivals:
            read = set(own.newly_read(rivals)) - self.started(run)
            facts += [Fact("commit-file-passed-over", name) for name in sorted(read)]
        if not (facts or self._answers.measures):
            return result
        measured = {name: cost[measure] for name, measure in self._answers.measures.items()}
        return replace(result, metrics={**result.metrics, **measured}, facts=(*result.facts, *facts))

    def _read_files(self, run: Run, processes: ProcessGroup, made: Path, log: Path) -> Result:
        assert self._read
        skip = max(0, log.stat().st_size - MAX_READ_BYTES)
        asked = asdict(self._read) | {"folder": str(made), "log": str(log), "skip": skip}
        printed = processes.stdout, processes.stderr
        try:
            result = self._from_reply(run, self._ask_reader(run, processes, made, {"read": asked}))
        except RunFailed as failure:
            raise RunFailed(f"in {self._read}: {failure}".replace(f"{made}{os.sep}", "")) from None
        finally:
            processes.stdout, processes.stderr = printed
        return replace(result, facts=(*result.facts, Fact("output-cut", str(self._read)))) if skip else result

    def _ask_reader(self, run: Run, processes: ProcessGroup, out: Path, request: Mapping[str, Any]) -> Any:
        assert self._read
        return processes.call(self._setup(self._read), request, self._load_timeout_s, self._load_timeout_s)

    def _from_reply(self, run: Run, reply: Mapping[str, Any]) -> Result:
        ticks = [Fact("ambiguous-value", name, {"was": "a duration or a date"}) for name in reply["ticks"]]
        return self._answers.from_mapping(run, reply["answer"], ticks)

    def _refuse_parameters(self, source: Source, run: Run, *names: str) -> None:
        for name in self.parameters_of(run).keys() & names:
            cause = f"{{{name}}} is set by heldout; rename this parameter"
            raise source.parameter_error(run.scenario, run.arm, (name,), cause)

    def _function(self, source: Source, key: str, written: str) -> Function:
        """The one that `key` names. Its file is pinned."""
        file, _, name = (part.strip() for part in written.rpartition(":"))
        where = ("runner", key)
        if not file.endswith(".py") or not name.isidentifier():
            raise source.error(where, f"write the function as FILE.py:NAME, not {written!r}")
        file = self._study_name(file)
        if Path(file).is_absolute() or (".." in Path(file).parts and not source.round.runs_from_copy):
            raise source.error(where, f"{file} must lie in the study folder, where the freeze can pin it")
        if not is_file(self.folder / file):
            raise source.error(where, f"{file} does not exist in the study folder")
        self._pin([file])
        return Function(file, name)

    def _setup(self, function: Function) -> dict[str, Any]:
        """What the host needs to load it."""
        place = {"pinned": () if self.copy else self.pinned, "study": str(self.study)}
        return {"file": function.file, "name": function.name, "named": self._wanted, **place}

    def _try_import(
        self, source: Source, key: str, function: Function, request: Mapping[str, Any], run: Run | None = None
    ) -> Any:
        """Import a file as `run` would, and ask about its function. None if that takes too long."""
        self.discard_bytecode()
        try:
            with ProcessGroup(self.folder) as processes:
                folder = processes.run_folder(self.copy).path if self.copy else self.folder
                variables = self.variables(self.values(run, folder, folder)) if run else None
                return processes.call(
                    self._setup(function), request, None, IMPORT_CHECK_S, cwd=folder, variables=variables
                )
        except LoadTimedOut:
            self.facts.append(Fact("import-too-slow", function.file, {"seconds": IMPORT_CHECK_S}))
            return None
        except InputError as refusal:
            raise source.error(("runner", key), str(refusal)) from None
        except RunFailed as failure:
            cause = self._without_paths(f"cannot load {function}: {failure}")
            raise source.error(("runner", key), cause) from None
