"""The chance that a new sample passes, for normally distributed differences.

`change` and `spread` are the true mean and standard deviation of a pair's difference. They may be arrays,
and broadcast with `n`. The changes that pass lie between the two `bounds`, of which one may be infinite.
"""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from heldout_validation.statistics.differences import Floats

TARGET_POWER = 0.8
MOST_SEEDS = 100_000

# Whatever the symmetric distribution, a large signed-rank test is worth a t test on this share of its pairs
# (Hodges and Lehmann's bound, 108/125).
SIGNED_RANK_EFFICIENCY = 0.864

# Far beyond any critical value, and short of where SciPy's noncentral t turns NaN.
_CERTAIN = 1e4


def t_power(change: Floats, spread: Floats, n: Floats, bounds: tuple[float, float], alpha: float) -> Floats:
    """For the t interval to lie between the bounds: exact for one bound, a close lower limit for two."""
    from scipy.stats import nct, t

    critical = t.isf(alpha, n - 1)
    return _all_sides(lambda room: nct.sf(critical, n - 1, room), change, spread / np.sqrt(n), bounds)


def inside_chance(change: Floats, spread: Floats, bounds: tuple[float, float]) -> Floats:
    """For one normal figure to lie between the bounds, these included."""
    from scipy.special import ndtr

    inside = (bounds[0] <= change) & (change <= bounds[1])
    return np.where(spread > 0, _all_sides(ndtr, change, spread, bounds), inside)


def fewest_seeds(power: Callable[[int], float], at_least: int) -> int | None:
    """The least count that reaches the target, given a power that grows with it; None beyond MOST_SEEDS."""
    counts = range(at_least, MOST_SEEDS + 1)
    place = bisect_left(counts, True, key=lambda n: power(n) >= TARGET_POWER)
    return counts[place] if place < len(counts) else None


def plausible_truths(change: Floats, spread: Floats, n: Floats, draws: int) -> tuple[Floats, Floats]:
    """True changes and spreads that could lie behind samples, as (draw, sample) arrays.

    They come from the confidence distributions of a normal mean and variance. The generator's seed is fixed,
    so one pilot always gives the same advice.
    """
    generator = np.random.default_rng(0)
    shape = (draws, len(change))
    spreads = spread * np.sqrt((n - 1) / generator.chisquare(n - 1, shape))
    return change + spreads / np.sqrt(n) * generator.standard_normal(shape), spreads


def median_gap_spread(baseline: Floats, candidate: Floats) -> float:
    """The standard error of the difference of two paired normal samples' medians, times the root of n.

    Medians may come from different seeds, so this holds noise that pairing takes out of a mean.
    """
    scale = float(max(np.ptp(baseline), np.ptp(candidate)))
    if scale == 0:
        return 0.0
    (first, shared), (_, second) = np.cov(baseline / scale, candidate / scale)
    both = math.sqrt(first * second)
    agreement = math.asin(np.clip(shared / both, -1, 1)) if both else 0.0
    return scale * math.sqrt(max(0.0, math.pi / 2 * (first + second) - 2 * both * agreement))


def unseen_share(n: int) -> float:
    """The largest share of bad seeds under which n clean ones in a row still have a chance of 5%."""
    return -math.expm1(math.log(0.05) / n)


def _all_sides(
    clears: Callable[[Floats], Floats | float], change: Floats, error: Floats, bounds: tuple[float, float]
) -> Floats:
    """One, less the chance to miss each bound. `clears` takes the room to a bound in standard errors."""
    power = np.ones(np.broadcast(change, error).shape)
    for side, bound in zip((-1, 1), bounds, strict=True):
        if math.isfinite(bound):
            with np.errstate(all="ignore"):
                room = side * (bound - change) / error
            # 0/0: a change that never varies and sits on the bound does not clear it.
            power -= 1 - clears(np.nan_to_num(room, nan=-_CERTAIN).clip(-_CERTAIN, _CERTAIN))
    return power.clip(0, 1)
