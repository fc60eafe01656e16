"""Student's t on paired differences, from their mean and standard deviation."""

import math


def interval(mean: float, spread: float, n: int, alpha: float) -> tuple[float, float]:
    """The interval at level 1 - 2 alpha, for two pairs or more. Without spread it is one point."""
    from scipy.special import stdtrit

    half_width = -float(stdtrit(n - 1, alpha)) * (spread / math.sqrt(n))
    return mean - half_width, mean + half_width


def p_below(mean: float, spread: float, n: int) -> float:
    """The one-sided p for a true mean below zero."""
    from scipy.special import stdtr

    if spread == 0:
        return 0.0 if mean < 0 else 1.0
    return float(stdtr(n - 1, mean / spread * math.sqrt(n)))
