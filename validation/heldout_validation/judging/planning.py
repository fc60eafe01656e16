"""How many seeds a new round would need, going by samples already seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from heldout_validation.judging.judged import SeedRange
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics import power
from heldout_validation.statistics.differences import Floats

# The range runs from the 10th to the 90th percentile of the seeds that plausible truths would need.
_HOPEFUL, _UNLUCKY = 0.9, 0.1
_DRAWS = 400


@dataclass(frozen=True)
class Outlook:
    """A supposed truth for each scenario of a hypothesis. The arrays' last axis is the scenario."""

    rule: Rule
    change: Floats
    spread: Floats
    seen: Floats
    """The pairs behind each."""

    @classmethod
    def of(cls, samples: Sequence[Sample], family: int) -> "Outlook":
        """Takes the samples at their word. In a Holm family it plans for the strictest step."""
        rule = samples[0].rule
        return cls(
            replace(rule, alpha=rule.alpha / max(family, 1)),
            np.array([sample.estimate for sample in samples]),
            np.array([_spread(sample) for sample in samples]),
            np.array([sample.n for sample in samples], dtype=np.float64),
        )

    def chance(self, seeds: int | Sequence[int]) -> Floats:
        """To pass in every scenario. Scenarios have seeds of their own, so their chances multiply."""
        rule, n = self.rule, np.asarray(seeds, dtype=np.float64)
        if rule.method == "worst_seed":
            each = power.inside_chance(self.change, self.spread, rule.bounds) ** n
        elif rule.method == "point":
            each = power.inside_chance(self.change, self.spread / np.sqrt(n), rule.bounds)
            if rule.criterion.kind == "improves_by":
                each = np.where((self.change == 0) & (self.spread == 0), 0, each)
        else:
            worth = power.SIGNED_RANK_EFFICIENCY if rule.method == "wilcoxon" else 1
            each = power.t_power(self.change, self.spread, np.maximum(worth * n, 2), rule.bounds, rule.alpha)
            each = np.where(n < rule.fewest_pairs, 0, each)
        return np.asarray(each.prod(axis=-1))

    def seeds_needed(self, at_least: int = 1) -> int | None:
        """Per scenario, for the target power. Not for `worst_seed`, which gets harder with every seed."""
        return power.fewest_seeds(lambda n: float(self.chance(n)), at_least)

    def seed_range(self) -> SeedRange:
        """What is needed if the samples are right, and how far off they could be."""
        change, spread = power.plausible_truths(self.change, self.spread, self.seen, _DRAWS)
        truths = replace(self, change=change, spread=spread)

        def needed(share: float) -> int | None:
            return power.fewest_seeds(lambda n: float(np.quantile(truths.chance(n), share)), 1)

        low, likely, high = needed(_HOPEFUL), self.seeds_needed(), needed(_UNLUCKY)
        if likely is None:
            return SeedRange(low, None, None)
        # With many scenarios nearly every draw has an unlucky one, which can lift both ends above `likely`.
        return SeedRange(min(low or likely, likely), likely, high and max(high, likely))


def _spread(sample: Sample) -> float:
    if sample.rule.method == "point" and sample.rule.criterion.summary == "median" and sample.spread:
        arms = np.array([sample.baseline, sample.candidate])
        return power.median_gap_spread(*(np.log(arms) if sample.rule.relative else arms))
    return sample.spread
