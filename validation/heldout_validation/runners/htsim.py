"""The `htsim` runner: the engine's scenarios on a uet-htsim binary that the user supplies."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from heldout_engine import METRICS, MODEL_VERSION, Matrix, Scenario, format_matrix, summarise
from heldout_engine.base.units import MICROSECOND, MTU
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners.base import (
    Cell,
    RunGroup,
    Runner,
    RunnerSettings,
    Timeout,
    check_metric_names,
)
from heldout_validation.runners.command import as_text
from heldout_validation.runners.engine import checked_scenario, flow_result

MATRIX_FILE = "matrix.cm"
FLAGS = {
    "link_gbps": "-linkspeed",
    "hop_latency_us": "-hop_latency",
    "tiers": "-tiers",
    "queue": "-q",
    "ecn_low": "-ecn",
    "ecn_high": "-ecn",
    "initial_window": "-cwnd",
    "trimming": "-disable_trim",
    "target_delay_us": "-target_q_delay",
    "degraded_links": "-failed",
    "balancer": "-load_balancing_algo",
    "paths": "-paths",
    "time_limit_us": "-end",
}
IN_PACKETS = ("queue", "ecn_low", "ecn_high", "initial_window")
OUR_FLAGS = {"-seed": "heldout sets the seed", "-tm": "use `traffic`", "-topo": "use `topology`"}

_FLOW_LINE = re.compile(r"flowId (\d+) uecSrc (\d+) (starting|finished) at (\d+\.?\d*(?:e[+-]?\d+)?)")
_CLOSING_LINE = re.compile(r"^New: \d+ Rtx: (\d+)", re.MULTILINE)


class HtsimSettings(RunnerSettings):
    binary: str | None = None
    timeout_s: Timeout = None


@dataclass(frozen=True)
class _Setup:
    """How one scenario and arm is run."""

    binary: str
    flags: list[str]
    scenario_parameters: dict[str, Any]
    work: float


class HtsimRunner(Runner):
    settings_type = HtsimSettings

    def __init__(self, source: Source, settings: HtsimSettings) -> None:
        super().__init__(source, settings)
        check_metric_names(source, METRICS)
        # The engine draws each seed's traffic matrix.
        self.model_version = MODEL_VERSION
        self._timeout_s = settings.timeout_s
        self._setups = {cell: self._setup(source, cell, settings.binary) for cell in self.parameters}
        self.warnings = list(dict.fromkeys(self.warnings))

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        batches = [RunGroup((run,), self._setups[run.scenario, run.arm].work) for run in runs]
        return sorted(batches, key=lambda batch: -batch.work)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        (run,) = runs
        setup = self._setups[run.scenario, run.arm]
        matrix = Scenario.from_parameters(setup.scenario_parameters, self.folder).matrix(run.seed)
        argv = [
            os.fspath(self.folder / setup.binary),
            "-tm",
            MATRIX_FILE,
            "-seed",
            str(run.seed),
            *setup.flags,
        ]
        output = _Output()
        with processes.scratch() as folder:  # htsim writes its logs wherever it is started.
            (folder / MATRIX_FILE).write_text(format_matrix(matrix), encoding="utf-8")
            processes.run(argv, cwd=folder, timeout_s=self._timeout_s, scan=output.scan)
        if output.retransmissions is None:
            raise processes.failure("the output lacks htsim's closing line, `New: n Rtx: n ...`")
        flows, times = len(matrix), output.finished_flows()
        if len(times) > flows or len(times) < len(output.finish_us):
            raise processes.failure(
                "the flows that htsim reports as started and finished do not match the matrix"
            )
        figures: Mapping[str, Any] = {"retransmissions": output.retransmissions}
        if len(times) == flows:
            start_us, finish_us = zip(*times, strict=True)
            figures = summarise(start_us, finish_us, output.retransmissions)
        return [flow_result(run, figures, len(times), flows)]

    def _setup(self, source: Source, cell: Cell, default_binary: str | None) -> _Setup:
        parameters = dict(self.parameters[cell])
        own_binary, extra = parameters.pop("binary", None), parameters.pop("flags", [])
        if parameters.get("controller", "nscc") not in ("nscc", {"name": "nscc"}):
            cause = "uet-htsim has only the controller nscc; give a changed build as the arm's `binary`"
            raise source.parameter_error(*cell, ("controller",), cause)
        scenario = checked_scenario(source, cell, parameters)
        if scenario.has_elephants:
            raise source.parameter_error(*cell, ("traffic", "elephants"), "uet-htsim cannot run elephants")
        self._check_matrix(source, cell, scenario.matrix(0))
        flags = self._setting_flags(source, cell, parameters, scenario)
        flags += _extra_flags(source, cell, extra, parameters)
        if "-end" not in flags:
            # Without it, htsim stops after a millisecond and still exits 0.
            flags += ["-end", str(int(scenario.settings.time_limit_us))]

        binary = default_binary if own_binary is None else as_text(own_binary)
        if binary is None:
            raise source.error(("runner",), f"the key `binary` is missing, and arm {cell[1]!r} names none")
        if not shutil.which(self.folder / binary):
            cause = f"{binary} is not an executable file; copy or link your htsim_uec there"
            if own_binary is None:
                raise source.error(("runner", "binary"), cause)
            raise source.parameter_error(*cell, ("binary",), cause)
        self._pin([binary, *scenario.files])
        return _Setup(binary, flags, parameters, scenario.work)

    def _check_matrix(self, source: Source, cell: Cell, matrix: Matrix) -> None:
        if (matrix.fires_when_received >= 0).any():
            cause = "uet-htsim never fires a recv_done_trigger"
            raise source.parameter_error(*cell, ("traffic", "matrix"), cause)
        if (matrix.start[matrix.waits_for < 0] % MICROSECOND).any():
            self.warnings.append(
                f"uet-htsim cuts the start times of scenario {cell[0]!r} to whole microseconds"
            )
        if matrix.failures:
            self.warnings.append(f"the stock uet-htsim may abort at the failed links of scenario {cell[0]!r}")

    def _setting_flags(
        self, source: Source, cell: Cell, parameters: Mapping[str, Any], scenario: Scenario
    ) -> list[str]:
        """Flags for the keys that the file sets. The others are left at htsim's defaults, which are ours."""
        for key in parameters.keys() - {*FLAGS, "traffic", "topology", "controller"}:
            raise source.parameter_error(*cell, (key,), "uet-htsim has no such setting")
        values = {key: getattr(scenario.settings, key) for key in FLAGS if key in parameters}
        if len(thresholds := values.keys() & {"ecn_low", "ecn_high"}) == 1:
            raise source.parameter_error(*cell, (*thresholds,), "uet-htsim needs both ecn_low and ecn_high")
        for key in (key for key in IN_PACKETS if key in values):
            packets = max(round(values[key] / MTU), 0 if key in thresholds else 1)
            if packets * MTU != values[key]:
                self.warnings.append(
                    f"uet-htsim counts {key} in packets of {MTU} B: {values[key]} B is rounded "
                    f"to {packets} packets"
                )
            values[key] = packets
        if "link_gbps" in values:
            values["link_gbps"] *= 1000

        flags = [] if values.pop("trimming", True) else ["-disable_trim"]
        for key, value in values.items():
            flags += [] if key == "ecn_high" else [FLAGS[key]]
            flags.append(f"{value:.12g}" if isinstance(value, float) else str(value))
        if "topology" in parameters:
            flags += ["-topo", os.fspath(self.folder / parameters["topology"])]
        return flags


def _extra_flags(source: Source, cell: Cell, extra: Any, parameters: Mapping[str, Any]) -> list[str]:
    if not isinstance(extra, list) or any(isinstance(flag, list | dict | None) for flag in extra):
        raise source.parameter_error(
            *cell, ("flags",), "must be a list of arguments, as in [-sack_threshold, 0]"
        )
    taken = OUR_FLAGS | {FLAGS[key]: f"`{key}` already sets it" for key in FLAGS if key in parameters}
    flags = [as_text(flag) for flag in extra]
    for flag in flags:
        if flag in taken:
            raise source.parameter_error(*cell, ("flags",), f"{flag} cannot be given here: {taken[flag]}")
        if flag.startswith("-") and " " in flag:
            raise source.parameter_error(
                *cell, ("flags",), f"{flag!r} must be split into one item per argument"
            )
    return flags


class _Output:
    """What htsim's standard output says of each flow. Seeing a line twice does no harm."""

    def __init__(self) -> None:
        self.start_us: dict[tuple[str, str], float] = {}
        self.finish_us: dict[tuple[str, str], float] = {}
        self.retransmissions: int | None = None

    def scan(self, text: str) -> None:
        for flow_id, sender, event, time_us in _FLOW_LINE.findall(text):
            times = self.start_us if event == "starting" else self.finish_us
            times.setdefault((flow_id, sender), float(time_us))
        if closing := _CLOSING_LINE.search(text):
            self.retransmissions = int(closing[1])

    def finished_flows(self) -> list[tuple[float, float]]:
        return [(self.start_us[flow], end) for flow, end in self.finish_us.items() if flow in self.start_us]
