"""Student's t for a mean, for an average of several, and for a ratio of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout_validation.statistics.differences import Floats, standard_deviation

# The least p that is searched for.
_LEAST_LOG_P = math.log(1e-100)


@dataclass(frozen=True)
class Mean:
    """An estimate whose error follows a t distribution."""

    value: float
    error: float
    """The standard error."""
    degrees: float
    skew: float = 0.0
    """Of the estimate: the values' skewness over the root of their number."""
    sparse: tuple[tuple[float, int], ...] = ()
    """For each sample of mostly tied counts behind it: the change that one unit makes, and its size.

    n pairs miss an event of chance 1 - alpha^(1/n) in alpha of all samples, and then show no spread for it.
    The interval is widened by what one unit at that chance would add to the mean.
    """

    @classmethod
    def of(cls, values: Floats, mean: float, spread: float, unit: float = 0.0) -> "Mean":
        """From two values or more, with their mean and standard deviation. A `unit` marks them as sparse."""
        n = len(values)
        skewness = 0.0
        if spread:
            skewness = float((((values - values.mean()) / spread) ** 3).mean()) * (n / (n - 1)) ** 1.5
        return cls(mean, spread / math.sqrt(n), n - 1, skewness / math.sqrt(n), ((unit, n),) if unit else ())

    @classmethod
    def average(cls, means: Sequence["Mean"]) -> "Mean":
        """Of independent means, equally weighted, with Welch and Satterthwaite's degrees of freedom."""
        count, error = len(means), math.hypot(*(mean.error for mean in means))
        value = math.fsum(mean.value / count for mean in means)
        sparse = tuple((unit / count, n) for mean in means for unit, n in mean.sparse)
        if not error:
            return cls(value, 0.0, sum(mean.degrees for mean in means), 0.0, sparse)
        degrees = 1 / sum((mean.error / error) ** 4 / mean.degrees for mean in means)
        skew = sum((mean.error / error) ** 3 * mean.skew for mean in means)
        return cls(value, error / count, degrees, skew, sparse)

    def half_width(self, alpha: float) -> float:
        """Of the interval at level 1 - 2 alpha."""
        unseen = (unit * unseen_chance(n, alpha) for unit, n in self.sparse)
        return math.hypot(quantile(self.degrees, alpha) * self.error, *unseen)

    def p_value(self, side: int, bound: float) -> float:
        """The one-sided p for a truth below the bound if `side` is 1, or above it if -1."""
        from scipy.special import stdtr

        room = side * (bound - self.value)
        plain = float(stdtr(self.degrees, -room / self.error)) if self.error else float(room <= 0)
        return max(plain, self._least_alpha(room)) if self.sparse else plain

    def skew_corrected_p(self, side: int, bound: float) -> float:
        """That test's p after Hall's (1992) transformation. Without spread there is no skew to object."""
        from scipy.special import stdtr

        if not self.error:
            return 0.0
        t = (self.value - bound) / self.error
        return float(stdtr(self.degrees, side * (t * self.skew_factor(bound) + self.skew / 6)))

    def skew_factor(self, bound: float) -> float:
        """What Hall's transformation multiplies t by. It is the same for more values like these."""
        lean = self.skew * (self.value - bound) / self.error if self.error else 0.0
        return 1 + lean / 3 * (1 + lean / 9)

    def _least_alpha(self, room: float) -> float:
        """At which the widened interval reaches no further than that, or one half."""
        from scipy.optimize import brentq

        def excess(log_alpha: float) -> float:
            return self.half_width(math.exp(log_alpha)) - room

        if excess(math.log(0.5)) >= 0:
            return 0.5
        if excess(_LEAST_LOG_P) <= 0:
            return math.exp(_LEAST_LOG_P)
        return math.exp(brentq(excess, _LEAST_LOG_P, math.log(0.5)))


def quantile(degrees: float, alpha: float) -> float:
    """The t that is exceeded with chance alpha."""
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, alpha))


def unseen_chance(n: int, alpha: float = 0.05) -> float:
    """The largest share of bad seeds under which n clean ones in a row still have a chance of alpha."""
    return -math.expm1(math.log(alpha) / n)


def ratio_interval(
    baseline: Floats, candidate: Floats, alpha: float, unit: float
) -> tuple[float, float] | None:
    """Fieller's (1954) interval for the ratio of paired means that are not negative; None if unbounded.

    It holds each r for which the t interval of candidate - r * baseline holds zero. `unit` is as in Mean.of.
    """
    n, size = len(baseline), float(baseline.mean())
    if not size:
        return None
    ratio, per_pair = float(candidate.mean()) / size, quantile(n - 1, alpha) / math.sqrt(n)
    # In units of the baseline's mean, and around the estimate, so that close arms lose no digits.
    with np.errstate(over="ignore", invalid="ignore"):
        deviations, residuals = baseline / size - 1, (candidate - ratio * baseline) / size
        lean = per_pair**2 * float(deviations @ residuals) / (n - 1)
        plain = math.hypot(per_pair * standard_deviation(residuals), unit / size * unseen_chance(n, alpha))
    firmness = 1 - (per_pair * standard_deviation(deviations)) ** 2
    if firmness <= 0:  # the baseline's mean could be zero
        return None
    reach = math.hypot(lean, math.sqrt(firmness) * plain)
    low, high = ratio - (lean + reach) / firmness, ratio - (lean - reach) / firmness
    return (max(low, 0.0), high) if math.isfinite(low + high) else None
