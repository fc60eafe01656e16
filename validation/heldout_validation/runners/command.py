"""The `command` runner: any program, started without a shell."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from heldout_prereg import system
from heldout_prereg.code.pins import is_file
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup, RunFailed
from heldout_validation.runners import interpreters, named_files
from heldout_validation.runners.patterns import PatternReader
from heldout_validation.runners.placeholders import fill, placeholders, unused
from heldout_validation.runners.program import Ending, OwnProgramSettings, ProgramRunner
from heldout_validation.runners.settings import Argv

# Starting the program adds a little to the size of the process that measures it.
METER_SLACK_MB = 1.0
_READ_ADVICE = "To read the metrics in your own way, name a function as `runner.read`, in format 2"


class CommandSettings(OwnProgramSettings):
    argv: Argv
    metrics: dict[str, str] | None = None


class CommandRunner(ProgramRunner):
    settings_type = CommandSettings
    settings: CommandSettings

    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        self._argv, patterns = self.settings.argv, self.settings.metrics
        self._patterns = None if patterns is None else _compile(source, patterns)
        if self._read and self._patterns:
            raise source.error(
                ("runner", "metrics"), "`read` gives the metrics, so patterns would do nothing"
            )
        used = placeholders([*self._argv, *self.env.values()])
        self._uses_out = "out" in used
        self._commands = {tuple(self._checked_argv(source, run)): run for run in self.trials}
        self._stand_ins: dict[str, str] = {}
        for argv, run in self._commands.items():
            self._stand_ins |= interpreters.stand_ins(argv, self.study, in_copy=bool(self.copy))
            if self.code_of(run.arm) or "{code}" not in argv[0]:
                self._check_program(source, self._stand_ins.get(argv[0], argv[0]), run)
        self._reaches_above = source.round.runs_from_copy
        self._pin(self._named_code())

        left = (name for run in self.trials for name in unused(self.parameters_of(run), used))
        self.facts += [Fact("parameter-unused", name) for name in dict.fromkeys(left)]
        round = source.round
        # A drawn case or a measurement differs from run to run without a seed.
        fixed = round.scenarios.keys() - round.drawn.keys()
        if "seed" not in used and not round.deterministic and any(map(self._answers.are_needed, fixed)):
            self.facts.append(Fact("seed-unused"))
        if not self._arms_with_trees and not self.pinned:
            self.facts.append(Fact("nothing-pinned"))
        named = (name for name in self._named() if not self.copy or Path(name).is_absolute())
        self.facts += named_files.left_unpinned(self.folder, self.study, named, self.pinned)

    def files_now(self) -> tuple[str, ...]:
        return tuple(sorted({*super().files_now(), *(() if self.copy else self._named_code())}))

    def _named_code(self) -> Iterator[str]:
        return map(
            self._study_name, named_files.study_code(self.folder, self._named(), above=self._reaches_above)
        )

    def _named(self) -> set[str]:
        return {name for argv in self._commands for name in named_files.paths_in(self.folder, argv)}

    def _pythons(self, run: Run) -> dict[str, str]:
        values = self.values(run)
        argv = [self._stand_ins.get(each, each) for each in fill(self._argv, values)]
        spelt = fill(self._argv, values | {"code": "{code}"})
        path = self.variables(values).get("PATH")
        found = interpreters.pythons_in(argv, self.folder, self.study, path, has_sources=self._has_python)
        pythons = {spelt[key] if isinstance(key, int) else key: python for key, python in found.items()}
        return (super()._pythons(run) if self._read else {}) | pythons

    @cached_property
    def _has_python(self) -> bool:
        trees = self.copy.trees.values() if self.copy else ()
        return any(name.endswith(".py") for name in self.pinned) or any(any(t.rglob("*.py")) for t in trees)

    def texts(self, run: Run) -> list[str]:
        return fill(self._argv, self.values(run))

    def first_on_path(self, run: Run) -> list[Path]:
        argv = self.texts(run)
        scripts = [(self.folder / each).parent for each in argv if each.endswith(".py")]
        return [self.folder] if "-m" in argv or not scripts else scripts[:1]

    def _start(self, run: Run, processes: ProcessGroup, folder: Path, out: Path | None) -> Ending:
        reader = (
            None if self._patterns is None else PatternReader(self._patterns, strict=self._answers.strict)
        )
        values = self.values(run, folder, out)
        cost = processes.run(
            [self._stand_ins.get(each, each) for each in fill(self._argv, values)],
            timeout_s=self._timeout_s,
            cwd=folder,
            variables=self.variables(values),
            scan=reader.scan if reader else None,
            alone=bool(self.copy),  # or it could leave something that writes into the next run's folder
            measured=bool(self._answers.measures),
        )
        if "peak_mb" in self._answers.measures.values():
            least_mb = cost["meter_mb"] + METER_SLACK_MB
            if cost["peak_mb"] < least_mb:
                cause = (
                    f"the program needs less than {least_mb:.0f} MB, too little for peak_mb to be measured"
                )
                raise processes.failure(cause)
        return cost, lambda: self._answer(run, reader, processes)

    def _answer(self, run: Run, reader: PatternReader | None, processes: ProcessGroup) -> Result:
        try:
            if reader is None:
                return self._answers.from_last_line(run, processes.stdout.text)
            result = self._answers.result(run, self._patterns or (), reader.value)
        except RunFailed as failure:
            raise processes.failure(f"{failure}. {_READ_ADVICE}") from None
        shown = result.metrics.keys() & self._answers.named.keys()
        return replace(
            result,
            facts=(*result.facts, *(fact for fact in reader.facts if fact.subject in shown)),
            units={name: unit for name, unit in reader.units.items() if name in shown},
        )

    def _checked_argv(self, source: Source, run: Run) -> list[str]:
        self._refuse_parameters(source, run, "seed", "out")
        argv = [
            each
            for index, argument in enumerate(self._argv)
            for each in self._filled(source, ("argv", index), [argument], run)
        ]
        if not argv or any("\0" in argument for argument in argv):
            cause = "a command needs a program, and cannot hold a NUL character"
            raise source.error(("runner", "argv"), cause + f", as it would for {run.case}" * bool(run.case))
        return argv

    def _check_program(self, source: Source, program: str, run: Run) -> None:
        if system.find_program(program, self.folder, self.variables(self.values(run)).get("PATH")):
            return
        if is_file(self.folder / program):
            hint = "make it executable" if "/" in program else f"write ./{program}"
            hint += ", or put its interpreter first"
        elif (tree := self.code_of(run.arm)) != self.folder and program.startswith(str(tree)):
            program = program.replace(str(tree), "{code}")
            hint = f"the code of arm {run.arm!r} has no such file, nor has `build` made one"
        elif " " in program and "/" not in program.partition(" ")[0]:
            hint = "there is no shell, so give each argument as an item of its own"
        else:
            hint = "there is no such program"
        raise source.error(("runner", "argv", 0), f"cannot start {self._without_paths(program)!r}: {hint}")


def _compile(source: Source, patterns: Mapping[str, str]) -> dict[str, re.Pattern[str]]:
    compiled = {}
    for name, pattern in patterns.items():
        try:
            compiled[name] = re.compile(pattern, re.MULTILINE)
        except re.error as error:
            raise source.error(("runner", "metrics", name), f"not a regular expression: {error}") from None
        if compiled[name].groups > 1:
            cause = "the pattern needs one group, around the number; write other groups as (?:...)"
            raise source.error(("runner", "metrics", name), cause)
    for index, hypothesis in enumerate(source.round.hypotheses):
        if (name := hypothesis.metric) not in compiled and not source.round.metric(name).measure:
            cause = f"this runner has no metric {name!r}; {suggestion(name, compiled)}"
            raise source.error(("hypotheses", index, "metric"), cause)
    return compiled
