"""What the `engine` and `htsim` runners share: parameters that are the engine's, and metrics of flows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from heldout_engine import METRICS, MODEL_VERSION, EngineError, Scenario
from heldout_engine.base.built_ins import built_ins_unaltered
from heldout_engine.base.errors import Doubt
from heldout_engine.model.generated import Generated
from heldout_engine.model.poisson import Poisson
from heldout_engine.trial import try_out
from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source
from heldout_validation.runners.base import Runner
from heldout_validation.runners.metrics import as_number, finite_or_none

_COUNTS = ("seed", "flows", "finished")  # what an outcome holds beside its metrics


class ScenarioRunner(Runner):
    """A runner whose every run is a `Scenario` of the engine, on a seed.

    Attributes:
        model: The version of the engine's model, which also draws the flows for htsim.
        frozen: The round is already frozen, so it must run even if a newer check would refuse it.
    """

    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        self.frozen = self.model_version is not None
        self.model = self.model_version = self.model_version or MODEL_VERSION
        if self.model > MODEL_VERSION:
            raise InputError(f"{source.path} was frozen under engine model {self.model}; upgrade heldout")
        self._tried: set[Hashable] = set()
        self._host_gbps: dict[Hashable, float] = {}  # of the scenarios and cases with Poisson traffic

    def checked_scenario(
        self, source: Source, run: Run, parameters: Mapping[str, Any], *, for_htsim: bool = False
    ) -> Scenario:
        """Check one of the `trials`, try the study's code in it, and pin all that it reads."""
        with at_parameter(source, run), nullcontext() if self.frozen else built_ins_unaltered():
            scenario = Scenario.from_parameters(parameters, source.folder, self.model, for_htsim=for_htsim)
            offered = [*METRICS, *scenario.own_metric_names]
            # A frozen round is tried too, since that finds the files which its code loads late.
            with suppress(EngineError) if self.frozen else nullcontext():
                self._try_code(run, scenario, strict=source.round.format > 1 and not self.frozen)
            self._check_arms_alike(run, next(iter(source.round.arms)), scenario)
        for index, hypothesis in enumerate(source.round.hypotheses):
            if hypothesis.metric not in offered and run.scenario in source.round.scenarios_of(hypothesis):
                hint = suggestion(hypothesis.metric, offered)
                cause = f"this runner has no metric {hypothesis.metric!r}; {hint}"
                raise source.error(("hypotheses", index, "metric"), cause)
        self._pin(scenario.files)
        self.note(run, scenario.doubts)
        return scenario

    def note(self, run: Run, doubts: Iterable[Doubt]) -> None:
        """Once per scenario, however many arms and cases give cause."""
        for code, figures in doubts:
            if (fact := Fact(code, run.scenario, dict(figures))) not in self.facts:
                self.facts.append(fact)

    def result(self, run: Run, figures: Mapping[str, Any]) -> Result:
        """From the `metrics` of an outcome. Unfinished flows are a final answer, which no retry may undo."""
        names = [name for name in dict.fromkeys([*METRICS, *figures]) if name not in _COUNTS]
        metrics = {name: finite_or_none(as_number(name, figures[name])) for name in names}
        if missing := figures["flows"] - figures["finished"]:
            return Result(
                run.run_id, "unfinished", metrics, f"{missing} of {figures['flows']} flows did not finish"
            )
        return Result(run.run_id, "ok", metrics)

    def _try_code(self, run: Run, scenario: Scenario, *, strict: bool) -> None:
        if isinstance(scenario.traffic, Generated):
            scenario.traffic.check_repeatable()
        # By name, since the runner is sent to workers, and the study's classes cannot be.
        parts = [(part.name, part.parameters) for part in (scenario.controller, scenario.balancer)]
        trial = (*parts, scenario.settings.control, scenario.settings.trimming)
        if trial not in self._tried:
            self._tried.add(trial)
            self.note(run, try_out(scenario, strict=strict))

    def _check_arms_alike(self, run: Run, first_arm: str, scenario: Scenario) -> None:
        """Arms are compared on the same flows, by the same measure."""
        own, first = self.parameters_of(run), self.parameters_of(replace(run, arm=first_arm))
        if own.get("flow_metrics") != first.get("flow_metrics"):
            raise EngineError(
                "all arms must be measured alike; set flow_metrics in `defaults`", ("flow_metrics",)
            )
        if own.get("traffic") != first.get("traffic"):
            self.note(run, [Doubt("arms-differ-in-traffic", {"first": first_arm, "second": run.arm})])
        if isinstance(traffic := scenario.traffic, Poisson):
            first_gbps = self._host_gbps.setdefault((run.scenario, repr(run.case)), traffic.host_gbps)
            if first_gbps != traffic.host_gbps:
                self.note(run, [Doubt("load-follows-link-rate")])


@contextmanager
def at_parameter(source: Source, run: Run) -> Iterator[None]:
    """Tell the engine's refusal at the line of the file that set the parameter."""
    try:
        yield
    except EngineError as error:
        raise source.parameter_error(run.scenario, run.arm, error.key, str(error), run.case) from None
