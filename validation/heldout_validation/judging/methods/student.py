"""`test: t`: Student's interval for the mean difference."""

from heldout_validation.judging.methods.base import Interval, Method, MethodWords
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics import student


class Student(Method):
    name = "t"

    @property
    def words(self) -> MethodWords:
        relative = self.rule.relative
        mean = "the geometric mean of the pairs' ratios" if relative else "the mean of the pairs' differences"
        return MethodWords(self.name, self.decided_by, "t interval", mean)

    def estimate(self, sample: Sample) -> float:
        return sample.mean

    def interval(self, sample: Sample) -> Interval:
        low, high = student.interval(sample.mean, sample.spread, sample.n, self.rule.alpha)
        return sample.settled(low), sample.settled(high)

    def p_value(self, sample: Sample, side: int, bound: float) -> float:
        return student.p_below(side * (sample.mean - bound), sample.spread, sample.n)
