"""What every statistical method offers."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from heldout_prereg.notices import Fact
from heldout_validation.judging.judged import Reason
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.scale import Scale
from heldout_validation.judging.shapes import Shape
from heldout_validation.statistics import power
from heldout_validation.statistics.differences import LARGEST_VALUE, Floats, paired_differences

SEED_IGNORED = (
    "Neither arm varies across seeds. Was the seed ignored? "
    "If the results are meant not to depend on it, say `deterministic: true`."
)

DecidedBy = Literal["interval", "estimate", "worst"]
Interval = tuple[float, float]
"""An open end is infinite."""
PowerCurve = Callable[[Floats], Floats]
"""From a count of seeds, or one per sample, to each sample's chance to pass."""


@dataclass(frozen=True)
class MethodWords:
    """How a report speaks of a method, so that it need not know any by name."""

    name: str
    decided_by: DecidedBy
    """What is held against the bounds: the whole interval, the estimate alone, or the worst pair."""
    interval_name: str
    """To follow the level, as in "90% t interval"."""
    estimate_name: str
    """To follow "The change is"."""
    arm_summary: Literal["mean", "median"] = "mean"
    """The figure of each arm that goes with the estimate."""
    figure: Literal["change", "value", "share"] = "change"
    """What the estimate is: a change against the baseline, one arm's value, or a percentage of seeds."""
    proviso: str = ""
    """A further condition of a pass, as a clause."""


class Failure(NamedTuple):
    reason: Reason
    detail: str | None = None


class Assessment(NamedTuple):
    """One sample's figures, as differences on the method's scale, and why it fails if it does."""

    estimate: float | None
    interval: Interval | None
    p_value: float | None
    failure: Failure | None

    @property
    def settles(self) -> bool:
        """Whether it passes or is refuted, so that no later look is taken."""
        return self.failure is None or self.failure.reason != "inconclusive"


class Method(ABC):
    """One way from a sample to a verdict, bound to a rule.

    A subclass gives `name`, `words`, `estimate`, `interval` and `p_value`. By default it passes when the
    interval lies inside the bounds and p is within alpha, and its power is that of a t test.
    """

    name: ClassVar[str]
    decided_by: ClassVar[DecidedBy] = "interval"
    shapes: ClassVar[set[Shape]] = {Shape.ONE_ARM}
    """The shapes of claim that it can judge, in any combination. A claim with another is refused."""
    needs: ClassVar[set[Shape]] = set()
    """Those of them without which it is not chosen."""
    spending: ClassVar[Literal["nominal", "increment", "none"]] = "increment"
    """Its level at a look: a normal mean's, the alpha newly spent (safe for any test), or all of alpha."""
    is_exact: ClassVar[bool] = False
    """Whether it counts events, so that its interval allows for the seeds that were not seen."""
    pools: ClassVar[bool] = False
    """Whether, under `across`, it takes the seeds of all scenarios as one sample."""
    allows_zero: ClassVar[bool] = False
    """Under a relative margin."""
    is_geometric: ClassVar[bool] = True
    """Whether, under a relative margin, it speaks of the pairs' typical ratio."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    @classmethod
    def can_judge(cls, shapes: frozenset[Shape]) -> bool:
        return cls.needs <= shapes <= cls.shapes

    @property
    def takes_binary(self) -> bool:
        return Shape.BINARY in self.shapes

    @property
    def assumption(self) -> str | None:
        """What the error rate of a pass rests on, to follow "It assumes". None if on nothing."""
        return None

    @property
    def why_p_differs(self) -> str:
        """Where p fails a sample that the interval passes."""
        return "with these ties"

    def size(self, seeds: Sequence[int]) -> int:
        """The count that `could_pass` and `least_p` take, for scenarios with these counts of seeds."""
        return sum(seeds) if self.pools else min(seeds)

    def of_one_scenario(self, rule: Rule) -> "Method":
        """What describes a scenario of an average that this method judges."""
        return type(self)(rule)

    @property
    def has_p(self) -> bool:
        return self.decided_by == "interval"

    @property
    def scale(self) -> Scale:
        """Of the estimate and the interval."""
        return self.rule.scale

    @property
    @abstractmethod
    def words(self) -> MethodWords: ...

    def described(self, interval_name: str, estimate_name: str) -> MethodWords:
        figure: Literal["change", "value"] = "value" if self.rule.one_arm else "change"
        return MethodWords(self.name, self.decided_by, interval_name, estimate_name, figure=figure)

    @abstractmethod
    def estimate(self, sample: Sample) -> float | None: ...

    def standard_error(self, sample: Sample) -> float | None:
        """Of the estimate for one arm, if it has one."""
        return None

    @abstractmethod
    def interval(self, sample: Sample) -> Interval | None:
        """At the rule's level, for two pairs or more. None where the sample gives none."""

    @abstractmethod
    def p_value(self, sample: Sample, side: int, bound: float) -> float:
        """The one-sided p for a truth below the bound if `side` is 1, or above it if -1."""

    def refusal(self) -> str | None:
        """Why it cannot judge by this rule, and what to write instead."""
        return None

    @cached_property
    def fewest_pairs(self) -> int:
        """Below this, no outcome could pass."""
        return 2 + bisect_left(range(2, power.MOST_PAIRS + 1), True, key=self.could_pass)

    def could_pass(self, n: int) -> bool:
        return not self.has_p or (n >= 2 and self.least_p(n) <= self.rule.alpha)

    def least_p(self, n: int) -> float:
        """The smallest p that n pairs can give."""
        return 0.0

    def fault(self, value: float) -> str | None:
        """Why a value cannot be judged, as words to follow it; None if it can."""
        if not math.isfinite(value):
            return "which is not a finite number"
        if abs(value) > LARGEST_VALUE:
            return f"which is too large to compute with (the limit is {LARGEST_VALUE:g})"
        if self.rule.binary and value not in (0, 1):
            return "but a binary metric is 0 or 1"
        if self.rule.relative and (value < 0 if self.allows_zero else value <= 0):
            needed = "values of zero or more" if self.allows_zero else "positive values"
            return (
                f"but a relative margin needs {needed}; "
                "use an absolute margin, such as {absolute: 0.5}, for this metric"
            )
        return None

    def admits(self, figure: float) -> bool:
        """Whether a figure, known for certain, meets the criterion."""
        return self.scale.inside(figure)

    def unsound_for(self, sample: Sample) -> str | None:
        """Why it must not judge this sample, where no method could take its place."""
        if not sample.binary or self.takes_binary:
            return None
        option = "an absolute margin" if self.rule.relative else "`type: binary`"
        advice = f"In the next round, use {option}{', and drop `across`' if self.rule.across else ''}."
        return f"The metric holds only 0 and 1, for which this claim has no sound method. {advice}"

    def remark(self, sample: Sample) -> str | None:
        """A sentence on how the interval came about, where the file does not tell."""
        return None

    def doubts(self, sample: Sample) -> Iterator[Fact]:
        """What speaks against a pass on this sample."""
        if not (self.rule.relative and self.is_geometric):
            return
        means = np.array(
            [(part.baseline.mean(), part.candidate.mean()) for part in sample.parts or (sample,)]
        )
        if not self.admits(float(paired_differences(*means.T, relative=True)[0].mean())):
            yield Fact("means-disagree")

    def assess(self, sample: Sample) -> Assessment:
        if cause := self.unsound_for(sample):
            return Assessment(self.estimate(sample), None, None, Failure("inconclusive", cause))
        several = self.size(sample.counts) > 1
        interval = self.interval(sample) if several else None
        p_value = self.largest_p(sample) if self.has_p and several and not sample.seed_ignored else None
        return Assessment(self.estimate(sample), interval, p_value, self.failure(sample, interval, p_value))

    def largest_p(self, sample: Sample) -> float:
        """With two bounds, both one-sided tests must reject."""
        return max(self.p_value(sample, side, bound) for side, bound in self.scale.sides)

    def failure(self, sample: Sample, interval: Interval | None, p_value: float | None) -> Failure | None:
        """Why the sample does not meet its criterion; None if it does."""
        if interval is None:
            return Failure("inconclusive", "The pairs are too few for an interval at this level.")
        if p_value is None:
            return Failure("inconclusive", SEED_IGNORED)
        (start, end), (low, high) = interval, self.scale.bounds
        inside = all(side * (end if side > 0 else start) < side * bound for side, bound in self.scale.sides)
        rejected = p_value <= self.rule.alpha
        # Interval and p can differ only on ties, rounding and skew. Then the more cautious of the two counts.
        if inside and rejected:
            return None
        if start == end and start in (low, high):
            return Failure("refuted", "The change is exactly on the margin, and the criterion excludes that.")
        if start >= high or end <= low:
            return self._refutation(sample)
        if inside:
            detail = f"The interval clears the margin, but {self.why_p_differs} p is above alpha."
            return Failure("inconclusive", detail)
        if rejected:
            return Failure("inconclusive", "Although p is within alpha, the interval reaches the margin.")
        return Failure("inconclusive")

    def _refutation(self, sample: Sample) -> Failure:
        """For a sample whose interval holds no figure that would pass. Of many, one does so by chance."""
        if self.rule.refuting_alpha is None:
            return Failure("refuted")
        wider = type(self)(replace(self.rule, alpha=self.rule.refuting_alpha)).interval(sample)
        low, high = self.scale.bounds
        if wider and (wider[0] >= high or wider[1] <= low):
            return Failure("refuted")
        return Failure(
            "inconclusive",
            "The interval lies past the margin, but not by enough to refute a claim with several scenarios.",
        )

    def power_curve(self, samples: Sequence[Sample], quantile: float | None = None) -> PowerCurve:
        """For new samples like these, or with the truth at that confidence limit (0.9 is hopeful)."""
        margins = self._margins(samples)
        if quantile is not None:
            seen = np.array([sample.n for sample in samples], dtype=np.float64)
            margins = power.margin_limit(margins, seen, quantile)
        return lambda n: self.power(margins, n)

    def miss_chance(self, sample: Sample, seeds: float) -> float:
        """That the estimate misses the margin, on so many new seeds per scenario like these."""
        pairs = seeds * len(sample.counts)
        return 1 - float(power.inside_chance(self._margins([sample]) * math.sqrt(pairs))[0])

    def _margins(self, samples: Sequence[Sample]) -> Floats:
        margins = np.array([self.standardised_margins(sample) for sample in samples]).T
        return margins.clip(-power.CERTAIN, power.CERTAIN)

    def standardised_margins(self, sample: Sample) -> list[float]:
        """How far the estimate lies inside each bound, in units of `spread`."""
        estimate, spread, sides = self.estimate(sample), self.spread(sample), self.scale.sides
        if estimate is None or not spread:  # every new pair would be like these
            return [math.inf if estimate is not None and self.admits(estimate) else -math.inf for _ in sides]
        return [side * (bound - estimate) / spread for side, bound in sides]

    def spread(self, sample: Sample) -> float:
        """The estimate's standard error, times the root of n."""
        return sample.spread

    def power(self, standardised_margins: Floats, n: Floats) -> Floats:
        """The chance to pass with n pairs, taken to be that of a t test."""
        enough = n >= max(self.fewest_pairs, 2)
        return power.t_power(standardised_margins, np.maximum(n, 2), self.rule.alpha) * enough
