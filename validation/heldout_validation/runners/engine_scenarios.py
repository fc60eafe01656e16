"""What the `engine` and `htsim` runners share: parameters that are the engine's, and metrics of flows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from heldout_engine import METRICS, MODEL_VERSION, EngineError, Scenario
from heldout_engine.base.built_ins import built_ins_unaltered
from heldout_engine.model.generated import Generated
from heldout_engine.model.poisson import Poisson
from heldout_engine.trial import try_out
from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source
from heldout_validation.runners.base import Cell, Runner, RunnerSettings
from heldout_validation.runners.metrics import from_mapping

_COUNTS = ("seed", "flows", "finished")  # what an outcome holds beside its metrics


class ScenarioRunner(Runner):
    """A runner whose every scenario and arm is a `Scenario` of the engine.

    Attributes:
        model: The version of the engine's model, which also draws the flows for htsim.
        frozen: The round is already frozen, so it must run even if a newer check would refuse it.
    """

    def __init__(self, source: Source, settings: RunnerSettings, model_version: int | None = None) -> None:
        super().__init__(source, settings, model_version or MODEL_VERSION)
        self.model = model_version or MODEL_VERSION
        self.frozen = model_version is not None
        if self.model > MODEL_VERSION:
            raise InputError(f"{source.path} was frozen under engine model {self.model}; upgrade heldout")
        self._tried: set[Hashable] = set()
        self._host_gbps: dict[str, float] = {}  # of the scenarios with Poisson traffic

    def checked_scenario(
        self, source: Source, cell: Cell, parameters: Mapping[str, Any], *, for_htsim: bool = False
    ) -> Scenario:
        """Check one scenario and arm, try the study's code in it, and pin all that it reads."""
        with at_parameter(source, cell), nullcontext() if self.frozen else built_ins_unaltered():
            scenario = Scenario.from_parameters(parameters, source.folder, self.model, for_htsim=for_htsim)
            offered = [*METRICS, *scenario.own_metric_names]
            # A frozen round is tried too, since that finds the files which its code loads late.
            with suppress(EngineError) if self.frozen else nullcontext():
                self._try_code(scenario)
            self._check_arms_alike(source, cell, scenario)
        for index, hypothesis in enumerate(source.round.hypotheses):
            if hypothesis.metric not in offered and cell[0] in source.round.scenarios_of(hypothesis):
                hint = suggestion(hypothesis.metric, offered)
                cause = f"this runner has no metric {hypothesis.metric!r}; {hint}"
                raise source.error(("hypotheses", index, "metric"), cause)
        self._pin(scenario.files)
        self.warn(cell, scenario.warnings)
        return scenario

    def warn(self, cell: Cell, warnings: Iterable[str]) -> None:
        """Once per scenario, however many arms give cause."""
        told = (f"scenario {cell[0]!r}: {warning}" for warning in warnings)
        self.warnings += [warning for warning in told if warning not in self.warnings]

    def result(self, run: Run, figures: Mapping[str, Any]) -> Result:
        """From the `metrics` of an outcome. Unfinished flows are a final answer, which no retry may undo."""
        metrics = from_mapping(
            figures, [name for name in dict.fromkeys([*METRICS, *figures]) if name not in _COUNTS]
        )
        if missing := figures["flows"] - figures["finished"]:
            return Result(
                run.run_id, "unfinished", metrics, f"{missing} of {figures['flows']} flows did not finish"
            )
        return Result(run.run_id, "ok", metrics)

    def _try_code(self, scenario: Scenario) -> None:
        if isinstance(scenario.traffic, Generated):
            scenario.traffic.check_repeatable()
        # By name, since the runner is sent to workers, and the study's classes cannot be.
        parts = [(part.name, part.parameters) for part in (scenario.controller, scenario.balancer)]
        trial = (*parts, scenario.settings.control, scenario.settings.trimming)
        if trial not in self._tried:
            self._tried.add(trial)
            try_out(scenario)

    def _check_arms_alike(self, source: Source, cell: Cell, scenario: Scenario) -> None:
        """Arms are compared on the same flows, by the same measure."""
        first_arm = next(iter(source.round.arms))
        first = self.parameters[cell[0], first_arm]
        if self.parameters[cell].get("flow_metrics") != first.get("flow_metrics"):
            raise EngineError(
                "all arms must be measured alike; set flow_metrics in `defaults`", ("flow_metrics",)
            )
        unlike = f"arms {first_arm!r} and {cell[1]!r} carry different traffic, which alone may set them apart"
        if self.parameters[cell].get("traffic") != first.get("traffic") and unlike not in self.warnings:
            self.warnings.append(unlike)
        traffic = scenario.traffic
        if (
            isinstance(traffic, Poisson)
            and self._host_gbps.setdefault(cell[0], traffic.host_gbps) != traffic.host_gbps
        ):
            self.warn(cell, ["load is a share of the link rate, so arms with other rates get other flows"])


@contextmanager
def at_parameter(source: Source, cell: Cell) -> Iterator[None]:
    """Tell the engine's refusal at the line of the file that set the parameter."""
    try:
        yield
    except EngineError as error:
        raise source.parameter_error(*cell, error.key, str(error)) from None
