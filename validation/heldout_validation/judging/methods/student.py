"""`test: t`: Student's interval for a mean, for the scenarios' average, and for the ratio of two means."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from heldout_prereg.notices import Fact
from heldout_validation.judging.methods.base import Failure, Interval, Method, MethodWords, PowerCurve
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.scale import Scale
from heldout_validation.judging.shapes import Shape
from heldout_validation.statistics import power
from heldout_validation.statistics.differences import ROUNDING, Floats, all_equal, standard_deviation
from heldout_validation.statistics.student import Mean, ratio_interval


class Student(Method):
    name = "t"
    shapes: ClassVar = {Shape.ONE_ARM, Shape.AVERAGE}
    spending = "nominal"

    @property
    def words(self) -> MethodWords:
        if self.rule.one_arm:
            return self.described("t interval", "the mean over the seeds")
        relative = self.rule.relative
        mean = "the geometric mean of the pairs' ratios" if relative else "the mean of the pairs' differences"
        return self.described("t interval", mean)

    @property
    def assumption(self) -> str | None:
        return f"roughly normal {'values' if self.rule.one_arm else 'changes'}, without rare large ones"

    def mean(self, sample: Sample) -> Mean:
        if not (sample.sparse and self.has_p):
            return sample.plain_mean
        unit = float(np.log1p(1 / sample.baseline).mean()) if self.rule.relative else 1.0
        return replace(sample.plain_mean, sparse=((unit, sample.n),))

    def tested(self, sample: Sample, bound: float) -> tuple[Mean, float]:
        """The mean that decides on this bound, and what it is held against."""
        return self.mean(sample), bound

    def estimate(self, sample: Sample) -> float | None:
        return sample.mean

    def standard_error(self, sample: Sample) -> float | None:
        return self.mean(sample).error

    def interval(self, sample: Sample) -> Interval | None:
        mean = self.mean(sample)
        half_width = mean.half_width(self.rule.alpha)
        return sample.settled(mean.value - half_width), sample.settled(mean.value + half_width)

    def p_value(self, sample: Sample, side: int, bound: float) -> float:
        mean, against = self.tested(sample, bound)
        plain = mean.p_value(side, against)
        return max(plain, mean.skew_corrected_p(side, against)) if self._corrects_skew else plain

    @property
    def _corrects_skew(self) -> bool:
        """Cases from a wide range usually give skewed changes, so there a warning is not enough."""
        return self.rule.has_cases and self.rule.rules.corrects_skew_of_cases and self.has_p

    @property
    def why_p_differs(self) -> str:
        return "corrected for the cases' skew" if self._corrects_skew else super().why_p_differs

    def described(self, interval_name: str, estimate_name: str) -> MethodWords:
        words = super().described(interval_name, estimate_name)
        return replace(words, proviso="skew is corrected for") if self._corrects_skew else words

    def power_curve(self, samples: Sequence[Sample], quantile: float | None = None) -> PowerCurve:
        """A widening by w leaves sqrt(d² - w²) of a distance d to the bound, which costs that share of n."""
        by_seeds = self._plain_curve(samples, quantile)
        units = np.array([self._unit_per_distance(sample) for sample in samples])
        kept = np.array([self._kept_by_skew(sample) for sample in samples])

        def curve(n: Floats) -> Floats:
            left = 1 - (units * np.expm1(math.log(self.rule.alpha) / n)).clip(-1, 0) ** 2
            return by_seeds(n * left * kept) * (n >= 2 if self.has_p else 1)

        return curve

    def _plain_curve(self, samples: Sequence[Sample], quantile: float | None) -> PowerCurve:
        return super().power_curve(samples, quantile)

    def _kept_by_skew(self, sample: Sample) -> float:
        """The share of n that the correction for skew leaves."""
        if not self._corrects_skew:
            return 1.0
        tests = (self.tested(sample, bound) for _, bound in self.scale.sides)
        return min(1.0, *(mean.skew_factor(against) for mean, against in tests)) ** 2

    def _unit_per_distance(self, sample: Sample) -> float:
        """The change that one unit makes in sparse counts, over the distance to the nearest bound; else 0."""
        shares = [0.0]
        for side, bound in self.scale.sides:
            mean, against = self.tested(sample, bound)
            if (distance := side * (against - mean.value)) > 0:
                shares.append(math.hypot(*(unit for unit, _ in mean.sparse)) / distance)
        return max(shares)

    def remark(self, sample: Sample) -> str | None:
        if self.has_p and any(part.sparse for part in sample.parts or (sample,)):
            return (
                "Half or more of these whole numbers tie, so the interval is widened for what they may hide."
            )
        return None

    def doubts(self, sample: Sample) -> Iterator[Fact]:
        yield from super().doubts(sample)
        tests = [(side, *self.tested(sample, bound)) for side, bound in self.scale.sides]
        if any(mean.skew_corrected_p(side, against) > self.rule.alpha for side, mean, against in tests):
            yield Fact("skewed")


class Welch(Student):
    """`across: mean`. Its samples join those of the scenarios."""

    name = "welch"
    shapes: ClassVar = Student.shapes | {Shape.ACROSS}
    needs: ClassVar = {Shape.ACROSS}

    def of_one_scenario(self, rule: Rule) -> Method:
        return Student(rule)

    @property
    def words(self) -> MethodWords:
        each = super().words.estimate_name
        return self.described("Welch t interval", f"{each}, averaged over the scenarios with equal weights")

    def mean(self, sample: Sample) -> Mean:
        average = Mean.average([Student.mean(self, part) for part in sample.parts])
        return replace(average, value=self.estimate(sample))

    def estimate(self, sample: Sample) -> float:
        return sample.settled(math.fsum(part.mean / len(sample.parts) for part in sample.parts))

    def spread(self, sample: Sample) -> float:
        return math.hypot(*(part.spread for part in sample.parts)) / math.sqrt(len(sample.parts))

    def _plain_curve(self, samples: Sequence[Sample], quantile: float | None) -> PowerCurve:
        """One noisy scenario leaves the average little more than that scenario's degrees of freedom."""
        (sample,) = samples
        degrees_per_seed = Mean.average([Mean(0, part.spread, 1) for part in sample.parts]).degrees
        margins = self._margins(samples)
        if quantile is not None:
            seen = np.array([sample.n], dtype=np.float64)
            margins = power.margin_limit(margins, seen, quantile, self.mean(sample).degrees)

        def curve(n: Floats) -> Floats:
            degrees = (np.maximum(n, 2) - 1) * degrees_per_seed
            return power.t_power(margins, n * len(sample.parts), self.rule.alpha, degrees) * (n >= 2)

        return curve


class Fieller(Student):
    """`average: arithmetic` under a relative margin. Its figures are percentages, and not their logs."""

    name = "fieller"
    shapes: ClassVar = {Shape.RATIO_OF_MEANS}
    needs: ClassVar = shapes
    allows_zero = True
    is_geometric = False

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.rule.scale.change_bounds)

    @property
    def words(self) -> MethodWords:
        return self.described("Fieller interval", "the ratio of the arms' means")

    def tested(self, sample: Sample, bound: float) -> tuple[Mean, float]:
        """The ratio of the means is below r exactly when the mean of candidate - r * baseline is below 0."""
        size = float(max(sample.baseline.max(), sample.candidate.max())) or 1.0  # against overflow
        candidate, allowed = sample.candidate / size, sample.baseline / size * (1 + bound / 100)
        excess, noise = candidate - allowed, ROUNDING * np.maximum(candidate, allowed)
        mean = float(excess.mean()) if abs(excess.mean()) > noise.mean() else 0.0
        spread = 0.0 if all_equal(excess, noise) else standard_deviation(excess)
        return Mean.of(excess, mean, spread, sample.sparse / size), 0.0

    def estimate(self, sample: Sample) -> float | None:
        baseline = float(sample.baseline.mean())
        return self._percent(float(sample.candidate.mean()) / baseline) if baseline else None

    def interval(self, sample: Sample) -> Interval | None:
        ends = ratio_interval(sample.baseline, sample.candidate, self.rule.alpha, float(sample.sparse))
        return None if ends is None else (self._percent(ends[0]), self._percent(ends[1]))

    def failure(self, sample: Sample, interval: Interval | None, p_value: float | None) -> Failure | None:
        if interval is None and sample.n > 1:
            return Failure(
                "inconclusive", "The baseline's mean cannot be told from zero, so the ratio has no interval."
            )
        return super().failure(sample, interval, p_value)

    def standardised_margins(self, sample: Sample) -> list[float]:
        margins = []
        for side, bound in self.scale.sides:
            mean = self.tested(sample, bound)[0]
            room, spread = -side * mean.value, mean.error * math.sqrt(sample.n)
            margins.append(room / spread if spread else math.inf if room > 0 else -math.inf)
        return margins

    def _percent(self, ratio: float) -> float:
        return self.scale.settled(100 * (min(ratio, 1e300) - 1), 100 * ROUNDING)
