"""The hypothesis file's model. Rules that span several keys are in `checks`.

Stored registrations are read through these classes too, so a key added later needs a default.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from heldout_prereg.spec.values import PERCENT, Margin, check_name, check_text, parse_margin, parse_seeds

__all__ = ["Criterion", "CriterionKind", "Hypothesis", "Margin", "Parameters", "Round", "Seeds"]

CriterionKind = Literal["improves_by", "no_worse_than", "within", "worst_seed"]
KINDS: tuple[CriterionKind, ...] = ("improves_by", "no_worse_than", "within", "worst_seed")
Parameters = dict[str, Any]

_MARGIN_SCHEMA = {
    "anyOf": [
        {"type": "string", "pattern": f"^{PERCENT}$"},
        {
            "type": "object",
            "properties": {"absolute": {"type": "number", "minimum": 0}},
            "required": ["absolute"],
            "additionalProperties": False,
        },
    ]
}
_SEEDS_SCHEMA = {"type": ["string", "array"], "items": {"type": ["integer", "string"]}}


def _margin(written: object, info: ValidationInfo) -> Margin:
    return parse_margin(written, two_sided=info.field_name == "within")


def _empty_if_null(written: object) -> object:
    return {} if written is None else written


def _listed(written: object) -> object:
    return [written] if isinstance(written, str) else written


Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(check_text)]
Count = Annotated[int, Field(strict=True, ge=1)]
_Margin = Annotated[
    Margin, PlainValidator(_margin), PlainSerializer(Margin.written), WithJsonSchema(_MARGIN_SCHEMA)
]
_SeedList = Annotated[tuple[int, ...], BeforeValidator(parse_seeds), WithJsonSchema(_SEEDS_SCHEMA)]
_Parameters = Annotated[
    Parameters, BeforeValidator(_empty_if_null), WithJsonSchema({"type": ["object", "null"]})
]
_ONE_OR_MORE = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1})
_Names = Annotated[tuple[Name, ...], Field(min_length=1), BeforeValidator(_listed), _ONE_OR_MORE]
_Texts = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(_listed), _ONE_OR_MORE]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Criterion(_Model):
    """What counts as a pass: exactly one margin, and the test that is held against it."""

    improves_by: _Margin | None = Field(None, description="The candidate is better by more than this.")
    no_worse_than: _Margin | None = Field(None, description="The candidate is worse by less than this.")
    within: _Margin | None = Field(None, description="The change lies inside this margin, both ways.")
    worst_seed: _Margin | None = Field(None, description="No single pair is worse by more than this.")
    # Judging has the methods, and refuses a name that is none of them.
    test: str = Field("t", description="How the change is estimated.")
    summary: Literal["mean", "median"] = Field("mean", description="What `test: point` compares.")

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"needs exactly one of {', '.join(KINDS)}")
        if self.summary != "mean" and self.test != "point":
            raise ValueError("`summary: median` needs `test: point`")
        return self

    @property
    def kind(self) -> CriterionKind:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def margin(self) -> Margin:
        margin: Margin = getattr(self, self.kind)
        return margin


class Hypothesis(_Model):
    """One claim about a candidate arm, and the criterion that decides it."""

    id: Name = Field(description="A short label, such as H1.")
    claim: Text = Field(description="The claim in one plain sentence.")
    candidate: Name = Field(description="The arm that the claim is about.")
    baseline: Name | None = Field(None, description="The arm to compare with. Default: the round's baseline.")
    scenarios: _Names | None = Field(None, description="Where the claim must hold. Default: everywhere.")
    metric: Name = Field(description="The runner's metric that is compared.")
    better: Literal["lower", "higher"] = Field(
        "lower", description="The good direction. Required, except with the engine and htsim runners."
    )
    criterion: Criterion


class Seeds(_Model):
    """The seeds to design with, and how many to hold out."""

    design: _SeedList = Field((), description="Seeds for pilots: a range such as 1-3, or a list.")
    heldout: Count = Field(description="Held-out seeds per scenario. The freeze draws their values.")
    per_scenario: dict[Name, Count] = Field({}, description="Another count for single scenarios.")


class Round(_Model):
    """One round of a study: what is run, what is claimed, and what would count as a pass."""

    format: Literal[1] = Field(1, description="The version of this file format.")
    round: int = Field(strict=True, ge=0, lt=10**9, description="The round's number within its study.")
    title: Text = Field(description="What was changed, in one line.")
    aim: Text | None = Field(None, description="Why the change should help.")
    limits: _Texts = Field(description="What the round cannot show. Every report ends with these.")
    runner: dict[str, JsonValue] = Field({"kind": "engine"}, description="How one run gets its metrics.")
    arms: dict[Name, _Parameters] = Field(min_length=1, description="Each arm's parameters for the runner.")
    baseline: Name = Field(description="The arm that candidates are compared with.")
    defaults: _Parameters = Field({}, description="Parameters under every scenario and arm.")
    scenarios: dict[Name, _Parameters] = Field(min_length=1, description="Each scenario's parameters.")
    seeds: Seeds
    hypotheses: tuple[Hypothesis, ...] = Field(min_length=1)
    alpha: float = Field(0.05, strict=True, gt=0, le=0.1, description="The one-sided error rate.")
    correction: Literal["none", "holm"] = Field("none", description="For hypotheses reported singly.")
    deterministic: bool = Field(False, strict=True, description="The runner's results need not vary by seed.")

    def layers(self, scenario: str, arm: str) -> list[tuple[tuple[str, ...], Parameters]]:
        """Where a run's parameters come from, weakest first, each with its key path in the file."""
        own = dict(self.arms[arm])
        special = (own.pop("per_scenario", None) or {}).get(scenario) or {}
        return [
            (("defaults",), self.defaults),
            (("scenarios", scenario), self.scenarios[scenario]),
            (("arms", arm), own),
            (("arms", arm, "per_scenario", scenario), special),
        ]

    def parameters(self, scenario: str, arm: str) -> Parameters:
        """A fresh copy of what the runner gets for this scenario and arm."""
        merged: Parameters = {}
        for _, layer in self.layers(scenario, arm):
            merged = _merge(merged, layer)
        # The digest ignores key order, so the runner must not be able to see it.
        return {key: _sorted_copy(merged[key]) for key in sorted(merged)}

    def seed_count(self, scenario: str) -> int:
        return self.seeds.per_scenario.get(scenario, self.seeds.heldout)

    def baseline_of(self, hypothesis: Hypothesis) -> str:
        return hypothesis.baseline or self.baseline

    def scenarios_of(self, hypothesis: Hypothesis) -> tuple[str, ...]:
        return hypothesis.scenarios or tuple(self.scenarios)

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


def _sorted_copy(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted_copy(value[key]) for key in sorted(value)}
    return [_sorted_copy(item) for item in value] if isinstance(value, list) else value
