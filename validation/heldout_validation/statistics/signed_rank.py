"""Wilcoxon's signed-rank test with the Hodges-Lehmann estimate and its interval.

SciPy has the test, but no estimate, no interval, and no exact distribution under ties beyond 13 pairs.
A Walsh average is the mean of two differences, or of one with itself; n differences have n(n+1)/2.
"""

import math
from functools import lru_cache

import numpy as np

from heldout_validation.statistics.differences import Floats

# Beyond this many pairs the normal approximation takes over, as in SciPy.
EXACT_PAIRS = 50

# Up to this many pairs, listing all Walsh averages is quicker than searching them.
_LISTED_PAIRS = 200


def p_below(shifted: Floats, noise: Floats) -> float:
    """The one-sided p for a centre below zero. Shift by the margin first: zeros are dropped here."""
    kept = shifted != 0
    if not kept.any():
        return 1.0
    ranks = _ranks(np.abs(shifted[kept]), noise[kept])
    signs = np.sign(shifted[kept])
    if len(ranks) > EXACT_PAIRS:
        from scipy.special import ndtr

        # Each rank is in the sum with chance one half. The last half is the continuity correction.
        return float(ndtr((ranks[signs > 0].sum() - ranks.sum() / 2 + 0.5) / math.sqrt(ranks @ ranks / 4)))
    doubled = (2 * ranks).astype(np.int64)  # tied ranks can be halves
    return float(_rank_sum_cdf(tuple(sorted(doubled.tolist())))[doubled[signs > 0].sum()])


def estimate(differences: Floats) -> float:
    """The Hodges-Lehmann estimate: the median of the Walsh averages."""
    total = _walsh_count(len(differences))
    below, above = _walsh_averages(differences, (total - 1) // 2, total // 2)
    return (below + above) / 2


def interval(differences: Floats, alpha: float) -> tuple[float, float] | None:
    """The interval at level 1 - 2 alpha or more, or None if the pairs are too few for one.

    It uses every pair and the distribution without ties. Ties then only raise its coverage.
    """
    from scipy.special import ndtri

    n = len(differences)
    total = _walsh_count(n)
    # The largest rank sum that the one-sided test rejects is also the number of averages to cut off each end.
    if n <= EXACT_PAIRS:
        cut = int(np.count_nonzero(_rank_sum_cdf(tuple(range(1, n + 1))) <= alpha)) - 1
    else:
        cut = math.floor(total / 2 + float(ndtri(alpha)) * math.sqrt(total * (2 * n + 1) / 12) - 0.5)
    return _walsh_averages(differences, cut, total - 1 - cut) if cut >= 0 else None


def _ranks(sizes: Floats, noise: Floats) -> Floats:
    """Average ranks, with sizes that only rounding parts counted as tied."""
    order = np.argsort(sizes)
    steps = np.diff(sizes[order]) > np.maximum(noise[order][1:], noise[order][:-1])
    groups = np.zeros(len(sizes), dtype=np.int64)
    groups[order[1:]] = np.cumsum(steps)
    members = np.bincount(groups)
    return np.asarray((np.cumsum(members) - (members - 1) / 2)[groups])


@lru_cache(maxsize=256)
def _rank_sum_cdf(ranks: tuple[int, ...]) -> Floats:
    """P(sum <= s) for s = 0, 1, ..., when a fair coin puts each rank into the sum."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return np.cumsum(ways / ways.sum())


def _walsh_count(n: int) -> int:
    return n * (n + 1) // 2


def _walsh_averages(differences: Floats, first: int, second: int) -> tuple[float, float]:
    """The Walsh averages at two places of their ascending order, counted from 0."""
    halves = np.sort(differences) / 2
    if len(halves) > _LISTED_PAIRS:
        return _search_walsh(halves, first), _search_walsh(halves, second)
    listed = np.sort(np.add.outer(halves, halves)[np.triu_indices(len(halves))])
    return float(listed[first]), float(listed[second])


def _search_walsh(halves: Floats, place: int) -> float:
    """Bisect for one Walsh average in memory proportional to n; their table takes 10 GB at 50,000 pairs.

    Row i of the table is halves[i] + halves[i:], which ascends. So what is still in the running is one
    stretch of columns per row, start to stop, and one `searchsorted` splits all stretches at a value.
    """
    rows, start, stop = halves, np.arange(len(halves)), np.full(len(halves), len(halves))
    while True:
        least, most = (rows + halves[start]).min(), (rows + halves[stop - 1]).max()
        middle = (least + most) / 2
        limits = middle - rows
        # In an outlier's row that subtraction can round `middle` away altogether.
        limits = np.where(rows + limits > middle, np.nextafter(limits, -np.inf), limits)
        split = np.searchsorted(halves, limits, side="right").clip(start, stop)
        below = int((split - start).sum())
        if below in (0, (stop - start).sum()):  # nothing splits: all that is left is equal but for rounding
            return float(least)
        if place < below:
            stop = split
        else:
            start, place = split, place - below
        alive = start < stop
        rows, start, stop = rows[alive], start[alive], stop[alive]
