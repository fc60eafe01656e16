"""A test by betting, for the mean of values that have a cap and any distribution.

See Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting". A gambler
stakes a fixed share of their wealth on each value being below the bound, and loses the whole stake on one at
the cap. If the mean is not below the bound the game is at best fair, so the chance that the wealth ever grows
1/alpha-fold is at most alpha. That holds however often one looks, and for an average of several gamblers.
"""

import math

import numpy as np

from heldout_validation.statistics.differences import Floats

# The shares that the gamblers stake. They are part of the verdict rules.
BETS = (np.arange(20) + 0.5) / 20


def log_growth(values: Floats, bound: float, cap: float) -> Floats:
    """The log of the factor that each value, at most the cap, brings each gambler: bets by values."""
    with np.errstate(over="ignore"):
        gains = ((bound - values) / (cap - bound)).clip(-1, 1e300)
    return np.asarray(np.log1p(np.multiply.outer(BETS, gains)))


def log_average(log_wealth: Floats) -> float:
    """The log of the gamblers' average wealth."""
    most = float(log_wealth.max())
    return most + math.log(np.exp(log_wealth - most).mean())


def p_below(values: Floats, bound: float, cap: float) -> float:
    """The one-sided p for a mean below the bound: one over the wealth."""
    return math.exp(-max(_log_wealth(values, bound, cap), 0))


def upper_limit(values: Floats, cap: float, alpha: float) -> float:
    """The least bound that the test clears. The wealth grows with the bound, and is at most 1 at the mean."""
    from scipy.optimize import brentq

    mean = float(values.mean())
    if mean >= cap:
        return cap
    # The mean becomes 0 and the cap 1, so that the search needs no tolerance in the metric's unit.
    scaled, nearly_cap = (values - mean) / (cap - mean), 1 - 1e-12

    def excess(bound: float) -> float:
        return _log_wealth(scaled, bound, 1) + math.log(alpha)

    if excess(nearly_cap) <= 0:
        return cap
    return mean + (cap - mean) * float(brentq(excess, 0, nearly_cap))


def _log_wealth(values: Floats, bound: float, cap: float) -> float:
    return log_average(log_growth(values, bound, cap).sum(axis=1))
