"""Complete pairs under one rule, and what every method needs to know of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout_validation.judging.rule import Rule
from heldout_validation.statistics.differences import (
    ROUNDING,
    Floats,
    all_equal,
    paired_differences,
    settle,
    standard_deviation,
)


@dataclass(frozen=True)
class Sample:
    """All figures are differences (see Scale), settled on zero and the bounds to compare exactly."""

    rule: Rule
    baseline: Floats
    candidate: Floats
    differences: Floats
    noise: Floats
    """How far rounding may have moved each difference."""

    @classmethod
    def of(cls, rule: Rule, baseline: Floats, candidate: Floats) -> "Sample":
        """From values in which the method's `fault` finds nothing."""
        differences, noise = paired_differences(baseline, candidate, relative=rule.relative)
        return cls(rule, baseline, candidate, settle(differences, noise, rule.scale.thresholds), noise)

    @property
    def n(self) -> int:
        return len(self.differences)

    @cached_property
    def constant(self) -> bool:
        """Whether neither arm varies across several seeds."""
        arms = (self.baseline, self.candidate)
        return self.n > 1 and all(all_equal(arm, ROUNDING * np.abs(arm)) for arm in arms)

    @property
    def seed_ignored(self) -> bool:
        """Constant arms are one observation repeated, unless the file says that this is all there is."""
        return self.constant and not self.rule.deterministic

    @cached_property
    def spread(self) -> float:
        """The differences' standard deviation: exactly zero if they are equal but for rounding."""
        return 0.0 if all_equal(self.differences, self.noise) else standard_deviation(self.differences)

    @cached_property
    def mean(self) -> float:
        return self.settled(self.differences.mean())

    @cached_property
    def worst_place(self) -> int:
        return int((self.rule.worse * self.differences).argmax())

    @property
    def worst(self) -> float:
        return float(self.differences[self.worst_place])

    @cached_property
    def usual_noise(self) -> float:
        # The median, so that one pair of huge values does not blur what the others show.
        return float(np.median(self.noise))

    def settled(self, figure: float) -> float:
        return self.rule.scale.settled(figure, self.usual_noise)
