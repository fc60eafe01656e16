"""How many seeds a new round would need, going by samples already seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heldout_validation.judging.judged import SeedRange
from heldout_validation.judging.looks import Design
from heldout_validation.judging.methods import Method, method_for
from heldout_validation.judging.methods.base import PowerCurve
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics import power, spending

# The confidence in each end of a range, which makes it one of 80%.
_CONFIDENCE = 0.9


@dataclass(frozen=True)
class PowerModel:
    """A supposed truth for each claim of a hypothesis: what its sample shows."""

    samples: Sequence[Sample]
    family: int = 0
    """The size of the Holm family, if any. The plan is then for its strictest step."""
    quantile: float | None = None
    """If set, the truth is at that confidence limit instead."""

    def chance(self, seeds: float | Sequence[float]) -> float:
        """To pass in every scenario. Scenarios have seeds of their own, so their chances multiply."""
        counts = np.broadcast_to(np.asarray(seeds, dtype=np.float64), len(self.samples))
        return float(np.prod([curve(counts[places]).prod() for places, curve in self._curves]))

    def seeds_needed(self, at_least: int = 1) -> int | None:
        """Per scenario, for the target power. Not for `worst_seed`, which gets harder with every seed."""
        return power.fewest_seeds(self.chance, at_least)

    def seed_range(self) -> SeedRange:
        """What is needed if the samples are right, and how far off they could be."""
        # The need follows the tightest margin, and of many margins one will look tight by chance. So the
        # hopeful limits must hold all at once, while the unlucky one need only hold for the tightest.
        bounds = len(self.samples) * len(method_for(self.samples[0].rule).scale.sides)
        limits = (_CONFIDENCE ** (1 / bounds), None, 1 - _CONFIDENCE)
        return SeedRange(*(replace(self, quantile=limit).seeds_needed() for limit in limits))

    @cached_property
    def _curves(self) -> list[tuple[list[int], PowerCurve]]:
        """One for the samples of each method, since some scenarios may hold only 0 and 1."""
        rule = self.samples[0].rule
        rule = replace(rule, alpha=rule.alpha / max(self.family, 1))
        groups: dict[type[Method], list[int]] = {}
        for place, sample in enumerate(self.samples):
            groups.setdefault(type(method_for(rule, sample)), []).append(place)
        return [
            (places, method(rule).power_curve([self.samples[place] for place in places], self.quantile))
            for method, places in groups.items()
        ]


def effective_seeds(seeds: Sequence[int]) -> float:
    """The count per scenario that would make their average as precise as these counts do."""
    return seeds[0] if len(set(seeds)) == 1 else len(seeds) / sum(1 / count for count in seeds)


def passed_by_look(design: Design, sample: Sample) -> list[float]:
    """The chance that a claim has passed by each of its looks, if the truth is as in the sample."""
    alone = [
        float(design.method(look, sample).power_curve([sample])(np.array([effective_seeds(seeds)]))[0])
        for look, seeds in enumerate(design.seeds)
    ]
    return spending.passed_by(design.pairs, alone)
