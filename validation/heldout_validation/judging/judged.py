"""What judging gives: every figure that a report shows.

A *change* is always candidate against baseline, never mirrored: in percent of the baseline under a
relative margin, in the metric's unit under an absolute one. No figure is NaN or infinite; one that does
not exist is None.
"""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["PASS", "FAIL", "INCOMPLETE"]
Reason = Literal["refuted", "inconclusive", "no_result"]


@dataclass(frozen=True, slots=True)
class Pair:
    """Both arms on one seed. A value is None where the run has no finite result."""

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


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The verdict on one set of pairs under one criterion, with the figures behind it."""

    verdict: Verdict
    reason: Reason | None = None
    """Set for a FAIL only."""
    detail: str | None = None
    """A plain sentence, where the figures alone do not explain the verdict."""
    method: str = "t"
    """The name of the statistical method that gave the figures."""
    n: int
    """Planned pairs. Figures exist only when all of them have results: no pair is ever dropped."""
    estimate: float | None = None
    """The change by the criterion's test; under `worst_seed`, by `t`."""
    interval: tuple[float, float] | None = None
    """Never adjusted for multiplicity. Under `point` and `worst_seed` it is `t`'s and decides nothing."""
    level: float
    p_value: float | None = None
    """Against the hypothesis that the criterion is not met. `point` and `worst_seed` have none."""
    worst: float | None = None
    """The change of the pair that is worst for the candidate."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    all_tied: bool = False
    """The arms are equal in every pair: was a flag ignored?"""
    constant: bool = False
    """There are several seeds, and neither arm varies across them: was the seed ignored?"""
    seeds_needed: int | None = None
    """If inconclusive: seeds for 80% power, were the change and spread as seen. None if no count would do."""
    unseen_percent: float | None = None
    """If `worst_seed` passed: the percentage of bad seeds that n clean ones allow, at 95% confidence."""


@dataclass(frozen=True, kw_only=True)
class JudgedScenario(Comparison):
    """One hypothesis in one scenario."""

    scenario: str
    pairs: tuple[Pair, ...]
    """Every planned pair, in the plan's order."""
    worst_pair: Pair | None
    baseline: ArmSummary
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
    baseline: str
    candidate: str
    metric: str
    relative: bool
    """Whether changes are in percent."""
    bounds: tuple[float | None, float | None]
    """The changes that pass lie between these two; None is an open end."""
    p_value: float | None
    """The largest of the scenarios', if each has one."""
    adjusted_p: float | None
    """Under `correction: holm` only."""
    seeds_needed: int | None = None
    """If inconclusive: seeds per scenario for 80% power in all scenarios together, if any count would do."""
    scenarios: tuple[JudgedScenario, ...]

    @property
    def pair_count(self) -> int:
        return sum(scenario.n for scenario in self.scenarios)

    @property
    def deciding(self) -> tuple[JudgedScenario, ...]:
        """The scenarios that give it its verdict and reason; none where Holm's correction does."""
        return tuple(s for s in self.scenarios if (s.verdict, s.reason) == (self.verdict, self.reason))


@dataclass(frozen=True, kw_only=True)
class JudgedRound:
    verdict: Verdict
    hypotheses: tuple[JudgedHypothesis, ...]
    seed_count: int
    """Held-out seeds, summed over the scenarios."""
    run_count: int
    missing_runs: int
    """Runs without a final result, those of reference arms included, which hold up no verdict."""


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


@dataclass(frozen=True, kw_only=True)
class PilotHypothesis:
    id: str
    metric: str
    relative: bool
    scenarios: tuple[PilotScenario, ...]
    seeds: SeedRange | None
    """For all scenarios to pass together. None where the pilot gives no spread."""
    power: float | None
    """The chance to pass with the planned seeds, if change and spread are as the pilot saw them."""
    too_few: bool
    """The planned seeds give less than 80% power: `freeze` warns."""
    advice: str
    """The range, or why there is none, as a plain sentence."""


@dataclass(frozen=True)
class PilotAssessment:
    """Effects, spread and seeds needed. Never a verdict."""

    hypotheses: tuple[PilotHypothesis, ...]

    @property
    def warnings(self) -> list[str]:
        """What `freeze` should say."""
        return [f"{h.id}: {h.advice}" for h in self.hypotheses if h.too_few]
