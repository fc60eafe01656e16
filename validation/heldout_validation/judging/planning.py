"""How many seeds a new round would need, going by samples already seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heldout_validation.judging.judged import SeedRange
from heldout_validation.judging.methods import Method, method_for
from heldout_validation.judging.methods.base import PowerCurve
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics import power

# The confidence in each end of a range, which makes it one of 80%.
_CONFIDENCE = 0.9


@dataclass(frozen=True)
class PowerModel:
    """A supposed truth for each scenario of a hypothesis: what its sample shows."""

    samples: Sequence[Sample]
    family: int = 0
    """The size of the Holm family, if any. The plan is then for its strictest step."""
    quantile: float | None = None
    """If set, the truth is at that confidence limit instead."""

    def chance(self, seeds: int | Sequence[int]) -> float:
        """To pass in every scenario. Scenarios have seeds of their own, so their chances multiply."""
        return float(self._curve(np.asarray(seeds, dtype=np.float64)).prod())

    def seeds_needed(self, at_least: int = 1) -> int | None:
        """Per scenario, for the target power. Not for `worst_seed`, which gets harder with every seed."""
        return power.fewest_seeds(self.chance, at_least)

    def seed_range(self) -> SeedRange:
        """What is needed if the samples are right, and how far off they could be."""
        # The need follows the tightest margin, and of many margins one will look tight by chance. So the
        # hopeful limits must hold all at once, while the unlucky one need only hold for the tightest.
        hopeful = _CONFIDENCE ** (1 / (len(self.samples) * len(self._method.scale.sides)))
        limits = (hopeful, None, 1 - _CONFIDENCE)
        return SeedRange(*(replace(self, quantile=limit).seeds_needed() for limit in limits))

    @cached_property
    def _method(self) -> Method:
        rule = self.samples[0].rule
        return method_for(replace(rule, alpha=rule.alpha / max(self.family, 1)))

    @cached_property
    def _curve(self) -> PowerCurve:
        return self._method.power_curve(self.samples, self.quantile)
