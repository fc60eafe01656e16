"""Complete pairs under one rule, and the estimates that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout_validation.judging.rule import Rule
from heldout_validation.statistics import signed_rank, student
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
    """All figures are differences (see Rule), settled on zero and the bounds so that they compare exactly."""

    rule: Rule
    baseline: Floats
    candidate: Floats
    differences: Floats
    noise: Floats
    """How far rounding may have moved each difference."""

    @classmethod
    def of(cls, rule: Rule, baseline: Floats, candidate: Floats) -> "Sample":
        """From values in which `rule.fault` finds nothing."""
        differences, noise = paired_differences(baseline, candidate, relative=rule.relative)
        return cls(rule, baseline, candidate, settle(differences, noise, rule.thresholds), noise)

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
        return self._settled(self.differences.mean())

    @cached_property
    def worst_place(self) -> int:
        return int((self.rule.worse * self.differences).argmax())

    @property
    def worst(self) -> float:
        return float(self.differences[self.worst_place])

    @cached_property
    def estimate(self) -> float:
        if self.rule.method == "wilcoxon" and self.spread:
            return self._settled(signed_rank.estimate(self.differences))
        if self.rule.method == "point":
            summary = np.median if self.rule.criterion.summary == "median" else np.mean
            baseline, candidate = (np.array([summary(arm)]) for arm in (self.baseline, self.candidate))
            gap, noise = paired_differences(baseline, candidate, relative=self.rule.relative)
            # Large values of both signs leave more rounding in a mean than its own size shows.
            return float(settle(gap, np.maximum(noise, self._usual_noise), self.rule.thresholds)[0])
        return self.mean

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The signed-rank interval under `wilcoxon`, else Student's. None if the pairs are too few."""
        if self.n < max(2, self.rule.fewest_pairs):
            return None
        if self.rule.method == "wilcoxon" and self.spread:
            ends = signed_rank.interval(self.differences, self.rule.alpha)
        else:
            ends = student.interval(self.mean, self.spread, self.n, self.rule.alpha)
        return None if ends is None else (self._settled(ends[0]), self._settled(ends[1]))

    @cached_property
    def p_value(self) -> float:
        """Of `t` or `wilcoxon` against the bound; with two bounds, the larger of two one-sided tests'."""
        return max(self._p_inside(side, bound) for side, bound in self.rule.sides)

    def _p_inside(self, side: int, bound: float) -> float:
        if self.rule.method == "wilcoxon":
            return signed_rank.p_below(side * (self.differences - bound), self.noise)
        return student.p_below(side * (self.mean - bound), self.spread, self.n)

    @cached_property
    def _usual_noise(self) -> float:
        # The median, so that one pair of huge values does not blur what the others show.
        return float(np.median(self.noise))

    def _settled(self, figure: float) -> float:
        return float(settle(np.array([figure]), self._usual_noise, self.rule.thresholds)[0])
