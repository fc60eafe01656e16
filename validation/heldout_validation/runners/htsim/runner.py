"""Runs uet-htsim once per seed, on files that are written out from what the engine parsed."""

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from heldout_engine import EngineError, Matrix, Outcome, Scenario, format_matrix, format_topology
from heldout_engine.base.units import MAX_TIME_US
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup, RunFailed
from heldout_validation.runners.base import Cell, RunGroup, RunnerSettings, Timeout
from heldout_validation.runners.command import as_text
from heldout_validation.runners.engine_scenarios import ScenarioRunner, at_parameter
from heldout_validation.runners.htsim import differences
from heldout_validation.runners.htsim.flags import Flags, as_released
from heldout_validation.runners.htsim.output import LOG_FILE, Output

MATRIX_FILE = "matrix.cm"
TOPOLOGY_FILE = "topology.topo"

# Workers may be threads of one process, and a generator may well seed NumPy's global stream.
_USER_CODE = threading.Lock()


class HtsimSettings(RunnerSettings):
    binary: str | None = None
    timeout_s: Timeout = None


@dataclass(frozen=True)
class _Setup:
    """How one scenario and arm is run."""

    binary: str
    flags: list[str]
    parameters: dict[str, Any]  # those that the engine knows
    work: float


class HtsimRunner(ScenarioRunner):
    settings_type = HtsimSettings

    def __init__(self, source: Source, settings: HtsimSettings, model_version: int | None = None) -> None:
        super().__init__(source, settings, model_version)
        self._timeout_s = settings.timeout_s
        self._setups = {cell: self._setup(source, cell, settings.binary) for cell in self.parameters}

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        groups = [RunGroup((run,), self._setups[run.scenario, run.arm].work) for run in runs]
        return sorted(groups, key=lambda group: -group.work)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        (run,) = runs
        setup = self._setups[run.scenario, run.arm]
        with _engine_at_work():
            scenario = Scenario.from_parameters(setup.parameters, self.folder, self.model, for_htsim=True)
            matrix = scenario.matrix(run.seed)
            differences.check_flows(matrix)
        argv = [os.fspath(self.folder / setup.binary), "-tm", MATRIX_FILE, "-seed", str(run.seed)]
        output = Output()
        with processes.scratch() as folder:  # htsim writes its logs wherever it is started.
            (folder / MATRIX_FILE).write_text(format_matrix(matrix), encoding="utf-8")
            argv += [*self._topology_flags(setup, scenario, folder), *setup.flags]
            processes.run(argv, cwd=folder, timeout_s=self._timeout_s, scan=output.scan)
            if not as_released(scenario):
                output.refine(folder / LOG_FILE)
        if output.retransmissions is None:
            raise processes.failure("the output lacks htsim's closing line, `New: n Rtx: n ...`")
        if not output.matches(matrix):
            raise processes.failure(
                "the flows that htsim reports as started and finished do not match the matrix"
            )
        with _engine_at_work():
            outcome = _outcome(scenario, run.seed, matrix, output)
        return [self.result(run, outcome.metrics | {"retransmissions": output.retransmissions})]

    def _topology_flags(self, setup: _Setup, scenario: Scenario, scratch: Path) -> list[str]:
        if "topology" not in setup.parameters:
            return []
        if as_released(scenario):
            return ["-topo", os.fspath(self.folder / setup.parameters["topology"])]
        (scratch / TOPOLOGY_FILE).write_text(format_topology(scenario.topology), encoding="utf-8")
        return ["-topo", TOPOLOGY_FILE]

    def _setup(self, source: Source, cell: Cell, default_binary: str | None) -> _Setup:
        parameters = dict(self.parameters[cell])
        own_binary, extra = parameters.pop("binary", None), parameters.pop("flags", [])
        scenario = self.checked_scenario(source, cell, parameters, for_htsim=True)
        with at_parameter(source, cell):
            differences.check_settings(scenario)
            differences.check_flows(scenario.sample)
            flags = Flags(scenario, parameters.keys(), extra)
            if not self.frozen:
                differences.check_aborts(scenario, flags)
                if "topology" in parameters:
                    differences.check_topology_file(scenario.topology)
        self.warn(cell, differences.warnings(scenario, flags, parameters.keys()))

        binary = default_binary if own_binary is None else as_text(own_binary)
        if binary is None:
            raise source.error(("runner",), f"the key `binary` is missing, and arm {cell[1]!r} names none")
        if not shutil.which(self.folder / binary):
            cause = f"{binary} is not an executable file; copy or link your htsim_uec there"
            if own_binary is None:
                raise source.error(("runner", "binary"), cause)
            raise source.parameter_error(*cell, ("binary",), cause)
        self._pin([binary])
        return _Setup(binary, flags.arguments, parameters, scenario.work)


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
