"""Paired differences on the scale that the tests work on, and what in them is only rounding."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Values that agree to this share of their size count as equal. It is some 45 units in the last place:
# room for a little arithmetic in the user's program, while counts below 10^14 still differ by one.
ROUNDING = 1e-14

# Sums of values up to this size cannot overflow.
LARGEST_VALUE = 1e300


def paired_differences(baseline: Floats, candidate: Floats, *, relative: bool) -> tuple[Floats, Floats]:
    """log(candidate / baseline) or candidate - baseline, and how far rounding may have moved each.

    Under `relative`, values must not be negative. One zero makes the log infinite, and two are a tie.
    """
    if not relative:
        return candidate - baseline, ROUNDING * np.maximum(np.abs(baseline), np.abs(candidate))
    # The plain quotient can overflow, and a difference of two large logarithms loses digits.
    (top, top_exponent), (bottom, bottom_exponent) = np.frexp(candidate), np.frexp(baseline)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(top / bottom) + (top_exponent - bottom_exponent) * math.log(2)
    logs[candidate == baseline] = 0
    return logs, ROUNDING * np.where(np.isinf(logs), 1, np.maximum(1, np.abs(logs)))


def settle(values: Floats, noise: Floats | float, thresholds: Iterable[float]) -> Floats:
    """Move each value onto the nearest threshold, if only rounding parts them.

    Exactly +2% computes as 2.0000000000000018. Once settled on zero and the margin, figures compare exactly.
    """
    marks = np.array(list(thresholds))
    nearest = marks[np.abs(values[:, None] - marks).argmin(axis=1)]
    return np.where(np.abs(values - nearest) <= noise, nearest, values)


def all_equal(values: Floats, noise: Floats) -> bool:
    """Whether one number lies within rounding of all the values."""
    return bool((values - noise).max() <= (values + noise).min())


def standard_deviation(values: Floats) -> float:
    """The sample standard deviation, without squares that could overflow or vanish."""
    return math.hypot(*(values - values.mean()).tolist()) / math.sqrt(len(values) - 1)
