"""The hypothesis file's model. Rules that span several keys are in `checks`.

Stored registrations are read through these classes too, and the digest covers every key that is not None. So
a key added later has the default None, which leaves the digest of a file without it as it was.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PrivateAttr, ValidationInfo, field_validator

from heldout_prereg.spec.cases import Drawn, Pool, drawn_in, filled
from heldout_prereg.spec.claims import Criterion, CriterionKind, Hypothesis, Metric
from heldout_prereg.spec.fields import (
    Count,
    Model,
    Name,
    Parameters,
    SeedCount,
    SeedList,
    Spending,
    Text,
    Texts,
    WrittenParameters,
    empty_if_null,
)
from heldout_prereg.spec.items import Items
from heldout_prereg.spec.sweeps import SweepPoint, expand
from heldout_prereg.spec.values import Margin

__all__ = ["Criterion", "CriterionKind", "Hypothesis", "Margin", "Metric", "Parameters", "Round", "Seeds"]

ONLY_SCENARIO = "default"  # of a round that names none

_UNDECLARED = Metric()
_WrittenMetric = Annotated[Metric, BeforeValidator(empty_if_null, json_schema_input_type=Metric | None)]


class Seeds(Model):
    """The seeds to design with, and how many to hold out."""

    design: SeedList = Field((), description="Seeds for pilots: a range such as 1-3, or a list.")
    heldout: SeedCount = Field(
        description="Held-out seeds per scenario, or `all` of a pool's held-out items."
    )
    per_scenario: dict[Name, SeedCount] = Field(
        {}, description="Another count for single scenarios or sweeps."
    )
    looks: tuple[Count, ...] | None = Field(
        None, min_length=1, description="Counts of seeds at which a claim may be settled early."
    )
    spending: Spending | None = Field(
        None, description="How the looks share alpha: a rule, or the cumulative shares. Default: pocock."
    )
    futility: bool | None = Field(
        None,
        strict=True,
        description="Stop a claim as inconclusive at a look where its estimate misses the margin.",
    )
    source: Literal["local", "challenge", "beacon"] | None = Field(
        None, description="Who draws the seeds: the freeze (default), another person, or a public beacon."
    )
    wait_minutes: float | None = Field(
        None,
        strict=True,
        gt=0,
        le=10_080,
        description="How long after the freeze the beacon draws. Default: 10.",
    )


class Round(Model):
    """One round of a study: what is run, what is claimed, and what would count as a pass.

    Its attributes are the hypothesis file's keys, with two exceptions: `scenarios` also holds those that
    `sweeps` and `cases` make, and the key `metrics` is `declared_metrics`.
    """

    format: Literal[1, 2] = Field(1, description="The file's format. In 2, runs see only the frozen files.")
    round: int = Field(strict=True, ge=0, lt=10**9, description="The round's number within its study.")
    title: Text = Field(description="What was changed, in one line.")
    aim: Text | None = Field(None, description="Why the change should help.")
    limits: Texts = Field(description="What the round cannot show. Every report ends with these.")
    runner: dict[str, JsonValue] = Field({"kind": "engine"}, description="How one run gets its metrics.")
    arms: dict[Name, WrittenParameters] = Field(
        min_length=1, description="Each arm's parameters for the runner."
    )
    baseline: Name | None = Field(None, description="The arm that candidates are compared with.")
    defaults: WrittenParameters = Field({}, description="Parameters under every scenario and arm.")
    sweeps: dict[Name, WrittenParameters] | None = Field(
        None, description="Parameters with lists of values. Each combination is a scenario."
    )
    cases: dict[Name, WrittenParameters] | None = Field(
        None, description="Scenarios whose parameters are drawn for each seed, from ranges or from a pool."
    )
    scenarios: dict[Name, WrittenParameters] = Field(
        {}, validate_default=True, description="Each scenario's parameters."
    )
    # The attribute `metrics` was released with another meaning.
    declared_metrics: dict[Name, _WrittenMetric] | None = Field(
        None,
        alias="metrics",
        description="Labels, units and types of metrics. Reports describe all of these.",
    )
    seeds: Seeds
    hypotheses: tuple[Hypothesis, ...] = Field(min_length=1)
    alpha: float = Field(0.05, strict=True, gt=0, le=0.1, description="The one-sided error rate.")
    correction: Literal["none", "holm"] = Field("none", description="For hypotheses reported singly.")
    deterministic: bool = Field(False, strict=True, description="The runner's results need not vary by seed.")

    # The file only names its pools. Their listings come from the pools themselves, or from the record.
    _listings: Mapping[str, bytes] = PrivateAttr(default_factory=dict)
    _items: Mapping[str, Items] = PrivateAttr(default_factory=dict)

    @field_validator("sweeps")
    @classmethod
    def _can_be_expanded(cls, sweeps: dict[str, Parameters] | None) -> dict[str, Parameters] | None:
        expand(sweeps or {})
        return sweeps

    @field_validator("scenarios")
    @classmethod
    def _with_the_others(cls, listed: dict[str, Parameters], info: ValidationInfo) -> dict[str, Parameters]:
        swept = {name: point.parameters for name, point in expand(info.data.get("sweeps") or {}).items()}
        for maker, made in (("a sweep", swept), ("`cases`", info.data.get("cases") or {})):
            for name in listed:
                # A stored round lists these scenarios too.
                if name in made and listed[name] != made[name]:
                    raise ValueError(f"{maker} makes the scenario {name!r} too; give this one another name")
            listed = listed | made
        return listed or ({ONLY_SCENARIO: {}} if info.data.get("format") == 2 else {})

    @field_validator("hypotheses")
    @classmethod
    def _with_directions(
        cls, hypotheses: tuple[Hypothesis, ...], info: ValidationInfo
    ) -> tuple[Hypothesis, ...]:
        """A hypothesis that does not say `better` takes it from `metrics`, or from its one bound."""
        declared = info.data.get("declared_metrics") or {}

        def directed(hypothesis: Hypothesis) -> Hypothesis:
            better = declared.get(hypothesis.metric, _UNDECLARED).better
            better = better or ("higher" if hypothesis.criterion.kind == "at_least" else None)
            if better is None or "better" in hypothesis.model_fields_set:
                return hypothesis
            return hypothesis.model_copy(update={"better": better})

        return tuple(map(directed, hypotheses))

    @cached_property
    def swept(self) -> dict[str, SweepPoint]:
        """The scenarios that sweeps make, by name. They are among `scenarios`."""
        return expand(self.sweeps or {})

    @cached_property
    def _sweep_members(self) -> dict[str, list[str]]:
        members: dict[str, list[str]] = {}
        for scenario, point in self.swept.items():
            members.setdefault(point.sweep, []).append(scenario)
        return members

    @cached_property
    def drawn(self) -> dict[str, dict[str, Drawn]]:
        """For each scenario under `cases`, what it draws, by dotted key."""
        return {name: drawn_in(entry) for name, entry in (self.cases or {}).items()}

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """By scenario."""
        return {
            name: each
            for name, drawn in self.drawn.items()
            for each in drawn.values()
            if isinstance(each, Pool)
        }

    @property
    def listings(self) -> Mapping[str, bytes]:
        """The listing of each scenario's pool, as `with_listings` gave them."""
        return self._listings

    def with_listings(self, listings: Mapping[str, bytes]) -> Self:
        """The same round, knowing the items of its pools."""
        known = self.model_copy()
        known._listings = dict(listings)
        known._items = {name: Items(self.pools[name], listing) for name, listing in listings.items()}
        return known

    def items_of(self, scenario: str) -> Items:
        return self._items[scenario]

    def scenarios_named(self, name: str) -> list[str]:
        """Those of the sweep of that name, or else the one scenario."""
        return self._sweep_members.get(name, [name])

    def path_of(self, scenario: str) -> tuple[str, str]:
        """Where the file gives the scenario."""
        if scenario in self.swept:
            return "sweeps", self.swept[scenario].sweep
        return "cases" if scenario in (self.cases or {}) else "scenarios", scenario

    def layers(self, scenario: str, arm: str) -> list[tuple[tuple[str, ...], Parameters]]:
        """Where a run's parameters come from, weakest first, each with its key path in the file."""
        own = dict(self.arms[arm])
        special = own.pop("per_scenario", None) or {}
        origin = self.path_of(scenario)
        return [
            (("defaults",), self.defaults),
            (origin, self.scenarios[scenario]),
            (("arms", arm), own),
            *(
                (("arms", arm, "per_scenario", name), special.get(name) or {})
                for name in dict.fromkeys([origin[1], scenario])
            ),
        ]

    def parameters(self, scenario: str, arm: str, drawn: Mapping[str, Any] | None = None) -> Parameters:
        """A fresh copy of what the runner gets for this scenario and arm.

        `drawn` has one case's values, by dotted key. Without it, ranges and pools stay as they are written.
        """
        merged: Parameters = {}
        for origin, layer in self.layers(scenario, arm):
            merged = _merge(merged, filled(layer, drawn) if drawn and origin[0] == "cases" else layer)
        # The digest ignores key order, so the runner must not be able to see it.
        return dict(json.loads(json.dumps(merged, sort_keys=True)))

    def seed_count(self, scenario: str) -> int:
        """The scenario's held-out seeds. With looks, fewer may be run."""
        asked = self.seeds_asked(scenario)
        return len(self.items_of(scenario).held_out) if asked == "all" else asked

    @property
    def run_count(self) -> int:
        """The held-out runs of all arms. With looks, fewer may be made."""
        return len(self.arms) * sum(map(self.seed_count, self.scenarios))

    def seeds_asked(self, scenario: str) -> int | Literal["all"]:
        return self.seeds.per_scenario.get(self._counted_as(scenario), self.seeds.heldout)

    def path_of_count(self, scenario: str) -> tuple[str, ...]:
        """Where the file gives the scenario's number of seeds."""
        name = self._counted_as(scenario)
        return ("seeds", "per_scenario", name) if name in self.seeds.per_scenario else ("seeds", "heldout")

    def _counted_as(self, scenario: str) -> str:
        return scenario if scenario in self.seeds.per_scenario else self.path_of(scenario)[1]

    @property
    def is_counted(self) -> bool:
        """Whether `seed_count` can answer. For `all`, that takes the pool's listing."""
        return all(name in self._items or self.seeds_asked(name) != "all" for name in self.pools)

    def looks_of(self, scenario: str) -> tuple[int, ...]:
        """The counts of seeds at which the scenario is looked at. The last is all of them."""
        count = self.seed_count(scenario)
        return (*(look for look in self.seeds.looks or () if look < count), count)

    def baseline_of(self, hypothesis: Hypothesis) -> str | None:
        """The arm that the candidate is compared with; None for a claim about one arm."""
        return None if hypothesis.arm else hypothesis.baseline or self.baseline

    def arms_of(self, hypothesis: Hypothesis) -> tuple[str, ...]:
        """The arms whose runs decide it: the baseline, if it has one, and the candidate."""
        baseline = self.baseline_of(hypothesis)
        return (hypothesis.candidate,) if baseline is None else (baseline, hypothesis.candidate)

    def scenarios_of(self, hypothesis: Hypothesis) -> tuple[str, ...]:
        """Where it must hold, with each sweep's name replaced by its scenarios."""
        if hypothesis.scenarios is None:
            return tuple(self.scenarios)
        return tuple(scenario for name in hypothesis.scenarios for scenario in self.scenarios_named(name))

    def metric(self, name: str) -> Metric:
        """What the file's `metrics` says of it, which may be nothing."""
        return (self.declared_metrics or {}).get(name, _UNDECLARED)

    @property
    def all_metrics(self) -> tuple[str, ...]:
        """The metrics that are judged, and then the others that the file declares."""
        return tuple(dict.fromkeys([*self.metrics, *(self.declared_metrics or {})]))

    @property
    def is_timed(self) -> bool:
        """Whether runs must not disturb each other. Format 1 takes any unrepeatable metric for a timing."""
        metrics = (self.declared_metrics or {}).values()
        return any(metric.measure or (self.format == 1 and not metric.is_repeatable) for metric in metrics)

    @property
    def runs_from_copy(self) -> bool:
        """Whether runs see a private copy of the frozen files, and not the study's own folder."""
        return self.format > 1 and not self.runner.get("in_place") and self.runner.get("kind") != "external"

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the hypotheses name, in order of first use."""
        return tuple(dict.fromkeys(hypothesis.metric for hypothesis in self.hypotheses))


def are_joined(key: str, under: object, over: object) -> bool:
    return key == "flags" and isinstance(under, list) and isinstance(over, list)


def _merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> Parameters:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(merged.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(merged[key], value)
        elif are_joined(key, merged.get(key), value):
            merged[key] = merged[key] + value
        else:
            merged[key] = value
    return merged
