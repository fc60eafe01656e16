"""How many seeds a new round would need, going by samples already seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from heldout_validation.judging.judged import SeedRange
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics import power
from heldout_validation.statistics.differences import Floats

# The confidence in each end of a range, which makes it one of 80%.
_CONFIDENCE = 0.9


@dataclass(frozen=True)
class PowerModel:
    """A supposed truth for each scenario of a hypothesis."""

    rule: Rule
    standardised_margins: Floats
    """By bound and scenario; see `power`."""
    seen: Floats
    """The pairs behind each scenario."""

    @classmethod
    def of(cls, samples: Sequence[Sample], family: int) -> "PowerModel":
        """Takes the samples at their word. In a Holm family of that size it plans for the strictest step."""
        rule = samples[0].rule
        return cls(
            replace(rule, alpha=rule.alpha / max(family, 1)),
            np.array([_rooms(sample) for sample in samples]).T.clip(-power.CERTAIN, power.CERTAIN),
            np.array([sample.n for sample in samples], dtype=np.float64),
        )

    def chance(self, seeds: int | Sequence[int]) -> float:
        """To pass in every scenario. Scenarios have seeds of their own, so their chances multiply."""
        rule, n = self.rule, np.asarray(seeds, dtype=np.float64)
        if rule.method == "worst_seed":
            each = power.inside_chance(self.standardised_margins) ** n
        elif rule.method == "point":
            each = power.inside_chance(self.standardised_margins * np.sqrt(n))
        else:
            worth = power.SIGNED_RANK_EFFICIENCY if rule.method == "wilcoxon" else 1
            each = power.t_power(self.standardised_margins, np.maximum(worth * n, 2), rule.alpha) * (
                n >= rule.fewest_pairs
            )
        return float(each.prod())

    def seeds_needed(self, at_least: int = 1) -> int | None:
        """Per scenario, for the target power. Not for `worst_seed`, which gets harder with every seed."""
        return power.fewest_seeds(self.chance, at_least)

    def seed_range(self) -> SeedRange:
        """What is needed if the samples are right, and how far off they could be."""

        def needed(quantile: float) -> int | None:
            return replace(
                self, standardised_margins=power.room_limit(self.standardised_margins, self.seen, quantile)
            ).seeds_needed()

        # The need follows the tightest room, and of many margins one will look tight by chance. So the
        # hopeful limits must hold all at once, while the unlucky one need only hold for the tightest.
        hopeful = _CONFIDENCE ** (1 / self.standardised_margins.size)
        return SeedRange(needed(hopeful), self.seeds_needed(), needed(1 - _CONFIDENCE))


def _rooms(sample: Sample) -> list[float]:
    rule, spread = sample.rule, sample.spread
    if rule.method == "point" and rule.criterion.summary == "median" and spread:
        arms = np.array([sample.baseline, sample.candidate])
        spread = power.median_gap_spread(*(np.log(arms) if rule.relative else arms))
    if not spread:  # every new pair would be like these
        return [math.inf if rule.admits(sample.estimate) else -math.inf for _ in rule.sides]
    return [side * (bound - sample.estimate) / spread for side, bound in rule.sides]
