"""The `python` runner: a function in the user's file, called in processes of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from heldout_prereg.plan.runs import Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup, RunFailed
from heldout_validation.runners.base import RunGroup, Transcript, described
from heldout_validation.runners.metrics import shorten
from heldout_validation.runners.placeholders import as_text, placeholders
from heldout_validation.runners.program import Ending, OwnProgramSettings, ProgramRunner

# A function is given each of these that it cannot be called without.
_OFFERED = ("run_id", "arm", "scenario", "out")


class PythonSettings(OwnProgramSettings):
    function: str


class PythonRunner(ProgramRunner):
    settings_type = PythonSettings
    settings: PythonSettings
    keeps_program_loaded = True

    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        self._called = self._function(source, "function", self.settings.function)
        self._uses_out = "out" in placeholders(self.env.values())
        self._measures = list(self._answers.measures.values())
        self._with_memory, self._with_pools = "peak_mb" in self._measures, "cpu_s" in self._measures
        # A name that some run has as a parameter is not heldout's to give to the others.
        taken = {name for run in self.trials for name in self.parameters_of(run)}
        self._offered = [name for name in _OFFERED if name not in taken]
        if self.settings.warmup and self._with_memory:
            cause = "under peak_mb each run gets a new process, which no earlier run can warm up"
            raise source.error(("runner", "warmup"), cause)
        for run in self.trials:
            self._refuse_parameters(source, run, "seed")

    def try_out(self, source: Source) -> None:
        """Import the file, and hold the function's signature against the parameters."""
        super().try_out(source)
        calls = {("seed", *self.parameters_of(run)): run for run in reversed(self.trials)}
        request = {"fit": {"calls": list(calls), "offered": self._offered}}
        if fit := self._try_import(source, "function", self._called, request, self.trials[0]):
            for run, misfit in zip(calls.values(), fit["misfits"], strict=True):
                if misfit:
                    cause = f"{self._called.name}() cannot be called for {described(run)}: {misfit}"
                    raise source.error(("runner", "function"), cause)
            self._offered = fit["needs"]
        self._uses_out |= "out" in self._offered

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        """Other variables need another process, so then like runs go one after another."""
        if placeholders(self.env.values()):
            place = {
                cell: index for index, cell in enumerate(dict.fromkeys((r.scenario, r.arm) for r in runs))
            }
            runs = sorted(runs, key=lambda run: place[run.scenario, run.arm])
        return super().groups(runs, workers)

    def replay(self, run: Run) -> Transcript:
        arguments = {"seed": run.seed, **self.parameters_of(run)}
        listed = ", ".join(f"{name}={shorten(value)}" for name, value in arguments.items())
        return replace(super().replay(run), command=f"{self._called}({listed})")

    def texts(self, run: Run) -> list[str]:
        return [self._called.file, *map(as_text, self.parameters_of(run).values())]

    def first_on_path(self, run: Run) -> list[Path]:
        return [(self.folder / self._called.file).parent, self.folder]

    def _start(self, run: Run, processes: ProcessGroup, folder: Path, out: Path | None) -> Ending:
        arguments = {"seed": run.seed, **self.parameters_of(run)}
        values = self.values(run, folder, out) if self._offered else {}
        offered = {name: values[name] for name in self._offered}
        if self._with_memory:
            processes.reset()  # A process remembers its peak, and keeps memory that it has freed.
        request = {"arguments": arguments, "offered": offered, "measures": self._measures}
        # A pool of processes may serve many runs. Its time is not among the function's until it ends.
        if self._with_pools:
            self._call(run, processes, out, {"fit": {"calls": [], "offered": []}}, self._load_timeout_s)
        pool_before_s = processes.others_cpu_s() if self._with_pools else 0.0
        reply = self._call(run, processes, out, {"run": request}, self._timeout_s)
        cost = reply.get("cost", {})
        if self._with_memory and processes.has_left_processes():
            raise RunFailed("the function left processes running, so its peak_mb cannot be measured")
        if self._with_pools:
            if pool_before_s is None or (pool_after_s := processes.others_cpu_s()) is None:
                raise RunFailed("the function left processes running, whose cpu_s this system does not give")
            cost["cpu_s"] += pool_after_s - pool_before_s
            if cost["cpu_s"] < 0:
                raise RunFailed("a process that nobody waited for has ended, so cpu_s cannot be measured")
        return cost, lambda: self._from_reply(run, reply)

    def _ask_reader(self, run: Run, processes: ProcessGroup, out: Path, request: Mapping[str, Any]) -> Any:
        """In the function's own process, so that neither is imported again for each run."""
        return self._call(run, processes, out, request, self._load_timeout_s)

    def _call(
        self,
        run: Run,
        processes: ProcessGroup,
        out: Path | None,
        request: Mapping[str, Any],
        timeout_s: float | None,
    ) -> Any:
        folder = processes.run_folder(self.copy).path if self.copy else self.folder
        return processes.call(
            self._setup(self._called),
            request,
            timeout_s,
            self._load_timeout_s,
            cwd=folder,
            variables=self.variables(self.values(run, folder, out) if self.env else {}),
        )
