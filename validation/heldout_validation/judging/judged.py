"""What judging gives: every figure that a report shows.

A *change* is always candidate against baseline, never mirrored: in percent of the baseline under a
relative margin, in the metric's unit under an absolute one. No figure is NaN or infinite; one that does
not exist is None.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from heldout_prereg.display import ShownAsFields
from heldout_prereg.notices import Fact, Notice, notices, warning_texts

Verdict = Literal["PASS", "FAIL", "INCOMPLETE"]
Reason = Literal["refuted", "inconclusive", "no_result"]
Ends = tuple[float | None, float | None]
"""The lower and the upper end of a range. None is an open end."""


@dataclass(frozen=True, slots=True)
class Pair:
    """Both arms on one seed.

    Attributes:
        seed: The seed of both runs.
        baseline: None where the run has no finite result, and for a claim about one arm.
        candidate: None where the run has no finite result.
        change: For a claim about one arm, its value. None where a run cannot be judged, or where a baseline
            of zero makes the change infinite.
    """

    seed: int
    baseline: float | None
    candidate: float | None
    change: float | None


@dataclass(frozen=True)
class ArmSummary:
    """One arm's metric in one scenario. The figures are None unless every seed has a result."""

    arm: str
    mean: float | None
    median: float | None
    spread: float | None = None
    """The standard deviation over the seeds, if there are two or more."""
    censored: int | None = None
    """Under `censor_at`: the runs that count as the limit."""


@dataclass(frozen=True)
class Description:
    """A declared metric in a scenario where no hypothesis judges it: each arm over the first n seeds."""

    metric: str
    scenario: str
    n: int
    arms: tuple[ArmSummary, ...]


@dataclass(frozen=True)
class Look:
    """One planned look, at a scenario's first n seeds. Its fields are those of a Comparison."""

    n: int
    level: float
    estimate: float | None
    interval: Ends | None
    p_value: float | None
    verdict: Verdict | None
    reason: Reason | None


@dataclass(frozen=True, kw_only=True)
class Comparison(ShownAsFields):
    """The verdict on one set of pairs under one criterion, with the figures behind it."""

    verdict: Verdict | None
    """None only for a scenario under `across: mean`, where their average is judged."""
    reason: Reason | None = None
    """Set for a FAIL only."""
    detail: str | None = None
    """A plain sentence, where the figures alone do not explain the verdict."""
    method: str = "t"
    """The name of the statistical method that gave the figures."""
    n: int
    """The pairs of the deciding look, or all. Figures exist only when each has results: none is dropped."""
    planned: int = 0
    """The most pairs that the plan allows. More than `n` after an early stop."""
    estimate: float | None = None
    """By the criterion's method: a change, one arm's value, or a percentage of seeds."""
    standard_error: float | None = None
    """For one arm's mean or rate: its Monte Carlo standard error."""
    interval: Ends | None = None
    """At `level`. Under `point` and `worst_seed` it is `t`'s and decides nothing."""
    level: float
    """1 - 2 alpha; with looks, of the deciding look's share of alpha."""
    repeated_level: float | None = None
    """With several looks: the level at which all their intervals hold together, and so the one reported."""
    futile: bool = False
    """It was given up at a look, since its estimate missed the margin."""
    p_value: float | None = None
    """Against the hypothesis that the criterion is not met. `point` and `worst_seed` have none."""
    worst: float | None = None
    """The change of the pair that is worst for the candidate."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    """With `wins` and `ties`: counts of pairs, from the candidate's side. All zero for one arm."""
    all_tied: bool = False
    """The arms are equal in every pair: was a flag ignored?"""
    constant: bool = False
    """There are several seeds, and neither arm varies across them: was the seed ignored?"""
    seeds_needed: int | None = None
    """If inconclusive: seeds for 80% power, were the change and spread as seen, if they give a count."""
    unseen_percent: float | None = None
    """After an early pass or one of `worst_seed`: the seeds that may be worse than all n (95% confidence)."""
    looks: tuple[Look, ...] = ()
    """The looks that were taken, if any were planned. The last one decides, once the verdict is final."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt a pass, as sentences."""
    facts: tuple[Fact, ...] = ()
    """The same reasons, without words."""


@dataclass(frozen=True, kw_only=True)
class JudgedAverage(Comparison):
    """One hypothesis under `across: mean`. An arm's mean weighs the scenarios equally, and has no median."""

    baseline: ArmSummary | None
    candidate: ArmSummary
    references: tuple[ArmSummary, ...]


@dataclass(frozen=True, kw_only=True)
class JudgedScenario(Comparison):
    """One hypothesis in one scenario."""

    scenario: str
    pairs: tuple[Pair, ...]
    """The n pairs, in the plan's order."""
    worst_pair: Pair | None
    worst_pairs: tuple[Pair, ...] = ()
    """A few, worst first, after any that have no usable result."""
    baseline: ArmSummary | None
    """None for a claim about one arm."""
    candidate: ArmSummary
    references: tuple[ArmSummary, ...]
    """The round's other arms on the same metric, in the file's order."""


@dataclass(frozen=True, kw_only=True)
class JudgedHypothesis:
    """One hypothesis over all its scenarios. Its claim and criterion are in the Round, under `id`."""

    id: str
    verdict: Verdict
    reason: Reason | None
    detail: str | None
    """A plain sentence where Holm's correction, and not a scenario, settles the verdict."""
    baseline: str | None
    """None for a claim about one arm."""
    candidate: str
    metric: str
    relative: bool
    """Whether estimates are changes in percent."""
    bounds: Ends
    """The estimates that pass lie between these two; None is an open end."""
    pair_relative: bool
    pair_bounds: Ends
    """The same two for a single pair's change. They differ only under `share_of_seeds`."""
    p_value: float | None
    """The largest of the scenarios', if each has one."""
    adjusted_p: float | None
    """Under `correction: holm` only."""
    seeds_needed: int | None = None
    """If inconclusive: seeds per scenario for 80% power in all scenarios together, if any count would do."""
    scenarios: tuple[JudgedScenario, ...]
    across: JudgedAverage | None = None
    """Under `across: mean`: the verdict on the scenarios' average. Its `n` counts the pairs of all."""
    warnings: tuple[str, ...] = ()
    """Reasons to doubt a pass, as sentences that belong under the verdict."""
    facts: tuple[Fact, ...] = ()
    """The same reasons without words, and any notes."""
    assumption: str | None = None
    """For a pass: what its error rate rests on, to follow "It assumes"."""
    unseen_percent: float | None = None
    """For a pass, unless of a rate or a share: the seeds that may be worse than the worst one seen.

    It is a limit at 95% confidence, for the scenario with the fewest seeds.
    """

    @property
    def pair_count(self) -> int:
        return sum(scenario.n for scenario in self.scenarios)

    @property
    def deciding(self) -> tuple[JudgedScenario, ...]:
        """The scenarios that give it its verdict and reason; none where Holm or `across` does."""
        return tuple(s for s in self.scenarios if (s.verdict, s.reason) == (self.verdict, self.reason))


@dataclass(frozen=True, kw_only=True)
class JudgedRound:
    """Every verdict of a round. `seed_count` and `run_count` are as planned, whatever looks have saved."""

    verdict: Verdict
    hypotheses: tuple[JudgedHypothesis, ...]
    seed_count: int
    """Held-out seeds, summed over the scenarios."""
    run_count: int
    missing_runs: int
    """Wanted runs without a final result, those of reference arms included, which hold up no verdict."""
    runs_saved: int = 0
    """Planned runs that are not needed, since their scenario has stopped at a look."""
    seeds_used: Mapping[str, int] = field(default_factory=dict)
    """By scenario: the seeds up to its latest look."""
    descriptions: tuple[Description, ...] = ()
    facts: tuple[Fact, ...] = ()
    """Every doubt of judging: those of the hypotheses, and those that hold whatever the verdict."""


@dataclass(frozen=True)
class SeedRange:
    """Seeds per scenario for 80% power. None: no number of seeds would do, or the pilot cannot tell."""

    low: int | None
    """If change and spread are at the hopeful end of what the pilot allows."""
    likely: int | None
    """If they are exactly as the pilot saw them."""
    high: int | None
    """If they are at the unlucky end."""


@dataclass(frozen=True, kw_only=True)
class PilotScenario:
    """One hypothesis in one scenario of a pilot. `estimate` and `worst` are as in a Comparison."""

    scenario: str
    n: int
    """Design seeds."""
    planned: int
    """Held-out seeds that the file asks for."""
    estimate: float | None = None
    spread: float | None = None
    """Standard deviation of the change from pair to pair; if relative, 100 times that of the log ratio."""
    worst: float | None = None
    detail: str | None = None
    """A plain sentence, where a figure is missing or suspicious."""
    worst_pairs: tuple[Pair, ...] = ()
    """A few, worst first, after any that have no usable result."""


@dataclass(frozen=True, kw_only=True)
class PilotHypothesis:
    """What a pilot says of the hypothesis with that `id`."""

    id: str
    metric: str
    relative: bool
    """Whether the scenarios' estimates are changes in percent."""
    pair_relative: bool
    """Whether their `spread` and `worst` are."""
    scenarios: tuple[PilotScenario, ...]
    seeds: SeedRange | None
    """For all scenarios to pass together. None where the pilot gives no spread."""
    power: float | None
    """The chance to pass with the planned seeds, if change and spread are as the pilot saw them."""
    too_few: bool
    """The planned seeds give less than 80% power: `freeze` warns."""
    advice: str
    """The range, or why there is none, as a plain sentence."""


@dataclass(frozen=True, kw_only=True)
class LookPlan:
    """Seeds and looks for the whole round, with what to expect if the pilot is right."""

    heldout: int
    looks: tuple[int, ...]
    power: float
    """The chance to pass of the hypothesis that has the least."""
    expected_runs: int
    most_runs: int
    advice: str
    """All of that in plain sentences."""


@dataclass(frozen=True)
class PilotAssessment:
    """Effects, spread and seeds needed. Never a verdict."""

    hypotheses: tuple[PilotHypothesis, ...]
    looks: LookPlan | None = None
    """The file's looks, or else proposed ones. None if these would save nothing, or most likely fail."""
    cautions: tuple[str, ...] = ()
    """What else went wrong, such as runs that wrote to a file which a freeze would pin."""
    facts: tuple[Fact, ...] = ()
    """Doubts about the planned seeds."""
    notices: tuple[Notice, ...] = ()
    """Every doubt of the pilot, from its runs too."""

    @property
    def warnings(self) -> list[str]:
        """What `freeze` should say."""
        return list(warning_texts(notices(self.facts)))
