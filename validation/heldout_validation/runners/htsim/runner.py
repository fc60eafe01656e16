"""Runs uet-htsim once per seed, on files that are written out from what the engine parsed."""

import math
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout_engine import Doubt, EngineError, Matrix, Outcome, Scenario, format_matrix, format_topology
from heldout_engine.base.units import MAX_TIME_US
from heldout_prereg.notices import Fact, notices
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup, RunFailed, RunTimedOut
from heldout_validation.runners.base import RunGroup
from heldout_validation.runners.engine_scenarios import ScenarioRunner, at_parameter
from heldout_validation.runners.htsim import differences
from heldout_validation.runners.htsim.flags import Flags, as_released
from heldout_validation.runners.htsim.output import LOG_FILE, Output, last_words
from heldout_validation.runners.placeholders import as_text
from heldout_validation.runners.settings import ProgramSettings

MATRIX_FILE = "matrix.cm"
TOPOLOGY_FILE = "topology.topo"
_TRIAL_TIMEOUT_S = 20

# Workers may be threads of one process, and a generator may well seed NumPy's global stream.
_USER_CODE = threading.Lock()


class HtsimSettings(ProgramSettings):
    binary: str | None = None


@dataclass(frozen=True)
class _Setup:
    """How one run is made. It holds the study's code, so it is made anew wherever it is needed."""

    run: Run
    parameters: dict[str, Any]  # those that the engine knows
    scenario: Scenario
    flags: Flags

    def doubts(self) -> list[Doubt]:
        return list(differences.doubts(self.scenario, self.flags, self.parameters))


class HtsimRunner(ScenarioRunner):
    settings_type = HtsimSettings
    settings: HtsimSettings

    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        self._work: dict[tuple[str, str], float] = {}  # by scenario and arm
        for run in self.trials:
            with at_parameter(source, run):
                setup = self._setup(run, source)
                self._check(setup)
            self._work[run.scenario, run.arm] = setup.scenario.work
            self._check_binary(source, run)

    def try_out(self, source: Source) -> None:
        """Start each binary on what it will be given. Only it knows its own flags and limits."""
        super().try_out(source)
        tried = set()
        for run in () if self.frozen else self.trials:
            with at_parameter(source, run):
                setup = self._setup(run)
                scenario, flags = setup.scenario, setup.flags
                # htsim meets a failed link only when a packet gets there.
                end = ["-end", str(math.ceil(scenario.network.rtt_us) if scenario.sample.failures else 1)]
                trial = (self._binary(run), *flags.arguments, *end, scenario.topology)
                if trial in tried or self.code_of(run.arm) is None:
                    continue
                tried.add(trial)
                # A build may dislike the early end alone, so a failure counts only if a whole run has it too.
                if self._why_it_stops(setup, end) and (cause := self._why_it_stops(setup)):
                    differences.explain_stop(scenario, flags)
                    raise EngineError(f"uet-htsim stops: {cause}", ("flags" if flags.extra else "traffic",))

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        groups = [RunGroup((run,), self._work[run.scenario, run.arm]) for run in runs]
        return sorted(groups, key=lambda group: -group.work)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        (run,) = runs
        with _engine_at_work():
            setup = self._setup(run)
            matrix = setup.scenario.matrix(run.seed)
            differences.check_flows(matrix)
        output = self._simulate(setup, matrix, processes, self.settings.timeout_s)
        if output.retransmissions is None:
            failure = processes.failure("the output lacks htsim's closing line, `New: n Rtx: n ...`")
            raise _with_last_words(failure, processes)
        if not output.matches(matrix):
            raise processes.failure("the flows that htsim reports do not match the matrix")
        with _engine_at_work():
            outcome = _outcome(setup.scenario, run.seed, matrix, output)
            # A drawn value may give cause where the ends of its range did not.
            doubts = setup.doubts() if run.case else []
        result = self.result(run, outcome.metrics | {"retransmissions": output.retransmissions})
        return [replace(result, facts=tuple(Fact(code, run.scenario, figures) for code, figures in doubts))]

    def _setup(self, run: Run, source: Source | None = None) -> _Setup:
        """Given its `source`, the scenario is also checked, and its files are pinned."""
        parameters = dict(self.parameters_of(run))
        _, extra = parameters.pop("binary", None), parameters.pop("flags", [])
        if source:
            scenario = self.checked_scenario(source, run, parameters, for_htsim=True)
        else:
            scenario = Scenario.from_parameters(parameters, self.folder, self.model, for_htsim=True)
        differences.check_settings(scenario)
        return _Setup(run, parameters, scenario, Flags(scenario, parameters, extra))

    def _binary(self, run: Run) -> str | None:
        """As a path from the study, or a whole one."""
        own = self.parameters_of(run).get("binary")
        binary = self.settings.binary if own is None else as_text(own)
        if binary and self._format > 1 and (code := self.code_of(run.arm)):
            return binary.replace("{code}", os.fspath(code))
        return binary

    def _simulate(
        self, setup: _Setup, matrix: Matrix, processes: ProcessGroup, timeout_s: float | None, *further: str
    ) -> Output:
        run, output = setup.run, Output()
        argv = [os.fspath(self.folder / str(self._binary(run))), "-tm", MATRIX_FILE, "-seed", str(run.seed)]
        variables = self.variables(self.values(run))
        with processes.scratch() as folder:  # htsim writes its logs wherever it is started.
            (folder / MATRIX_FILE).write_text(format_matrix(matrix), encoding="utf-8")
            argv += [*self._topology_flags(setup, folder), *setup.flags.arguments, *further]
            try:
                processes.run(argv, cwd=folder, timeout_s=timeout_s, variables=variables, scan=output.scan)
            except RunFailed as failure:
                raise _with_last_words(failure, processes) from None
            if not as_released(setup.scenario):
                output.refine(folder / LOG_FILE)
        return output

    def _topology_flags(self, setup: _Setup, scratch: Path) -> list[str]:
        if "topology" not in setup.parameters:
            return []
        if as_released(setup.scenario):
            return ["-topo", os.fspath(self.folder / setup.parameters["topology"])]
        (scratch / TOPOLOGY_FILE).write_text(format_topology(setup.scenario.topology), encoding="utf-8")
        return ["-topo", TOPOLOGY_FILE]

    def _why_it_stops(self, setup: _Setup, further: Sequence[str] = ()) -> str | None:
        """The error with which the binary stops on a trial, if it does so soon."""
        with ProcessGroup(self.folder) as processes:
            try:
                self._simulate(setup, setup.scenario.sample, processes, _TRIAL_TIMEOUT_S, *further)
            except RunFailed as failure:
                # One that has printed nothing never got going, and may be built for a cluster's machines.
                if processes.stdout.text and not isinstance(failure, RunTimedOut):
                    return self._without_paths(str(failure)).replace("\n", "; ")
        return None

    def _check(self, setup: _Setup) -> None:
        differences.check_flows(setup.scenario.sample)
        self.note(setup.run, setup.doubts())
        if self.frozen:
            return
        differences.check_aborts(setup.scenario, setup.flags)
        if "topology" in setup.parameters:
            differences.check_topology_file(setup.scenario.topology)
        for code, figures in setup.doubts() if self._format > 1 else ():
            if key := differences.REFUSED.get(code):
                raise EngineError(notices([Fact(code, setup.run.scenario, figures)])[0].text, (key,))

    def _check_binary(self, source: Source, run: Run) -> None:
        binary, code = self._binary(run), self.code_of(run.arm)
        if binary is None:
            raise source.error(("runner",), f"the key `binary` is missing, and arm {run.arm!r} names none")
        if code is None and "{code}" in binary:
            return  # It is yet to be built.
        built = code not in (None, self.folder) and Path(binary).is_relative_to(str(code))
        if not shutil.which(self.folder / binary):
            advice = "`build` must make it" if built else "copy or link your htsim_uec there"
            cause = f"{self._without_paths(binary)} is not an executable file; {advice}"
            if self.parameters_of(run).get("binary") is None:
                raise source.error(("runner", "binary"), cause)
            raise source.parameter_error(run.scenario, run.arm, ("binary",), cause, run.case)
        if not built:
            self._pin([binary])


def _with_last_words(failure: RunFailed, processes: ProcessGroup) -> RunFailed:
    """A failure already ends in standard error, if there is any."""
    words = "" if processes.stderr.text.strip() else last_words(processes.stdout.text)
    return type(failure)(f"{failure}; its last words: {words}") if words else failure


@contextmanager
def _engine_at_work() -> Iterator[None]:
    """One thread at a time may call the study's functions, and their failure is that of the run."""
    try:
        with _USER_CODE:
            yield
    except EngineError as error:
        raise RunFailed(str(error)) from error


def _outcome(scenario: Scenario, seed: int, matrix: Matrix, output: Output) -> Outcome:
    """htsim has kept its own time limit, which a flag may have set, and counts no retransmissions by flow."""
    unlimited = replace(scenario, settings=replace(scenario.settings, time_limit_us=MAX_TIME_US))
    flows, start, finish = output.flows(matrix)
    return unlimited.outcome(seed, flows, start, finish, np.full(len(flows), np.nan))
