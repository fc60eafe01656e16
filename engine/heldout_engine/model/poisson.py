"""Flows that arrive at random, between random hosts, with sizes from a distribution."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.draws import Purpose, below, draw, seed_key
from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import (
    MAX_FLOWS,
    MAX_HOSTS,
    MAX_PACKETS,
    MAX_TIME_US,
    MICROSECOND,
    MSS,
    Floats,
    Ints,
    Keys,
    byte_time,
)
from heldout_engine.model.matrix import Matrix
from heldout_engine.model.patterns import pattern_options

# The count varies with the seed, so its mean must stay well below the limit of a run.
MAX_MEAN_FLOWS = MAX_FLOWS - 100_000
# Some overload is worth studying, but a load of 30 or 60 was meant as a percentage.
LOAD_RANGE = (0.0001, 2)


@dataclass(frozen=True)
class SizeDistribution:
    """A cumulative distribution of flow sizes that is linear between its points. Shares run from 0 to 1."""

    sizes: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def fixed(cls, size: int) -> "SizeDistribution":
        return cls((size, size), (0, 1))

    @property
    def mean(self) -> float:
        stretches = zip(pairwise(self.sizes), pairwise(self.shares), strict=True)
        return max(1, math.fsum((low + high) / 2 * (end - start) for (low, high), (start, end) in stretches))

    def quantiles(self, shares: Floats) -> Ints:
        """The sizes that these shares of the flows stay below, in whole bytes."""
        sizes: Ints = np.maximum(np.interp(shares, self.shares, self.sizes).round(), 1).astype(np.int64)
        return sizes


@dataclass(frozen=True)
class Poisson:
    """Each host starts flows as a Poisson process, each to any other host with equal odds."""

    hosts: int
    load: float  # the payload that a host offers, as a share of its link's rate
    duration_us: float  # flows start within this time
    sizes: SizeDistribution
    host_gbps: float

    def __post_init__(self) -> None:
        if not 1 <= self._mean_flows <= MAX_MEAN_FLOWS:
            raise EngineError(
                f"this load and duration make {self._mean_flows:,.2f} flows on average; "
                f"that must lie between 1 and {MAX_MEAN_FLOWS:,}",
                ("traffic", "duration_us"),
            )

    @property
    def _mean_gap(self) -> float:
        """Picoseconds between arrivals. The hosts' processes add up to one of `hosts` times the rate."""
        return self.sizes.mean * byte_time(self.host_gbps) / (self.load * self.hosts)

    @property
    def _mean_flows(self) -> float:
        return self.duration_us * MICROSECOND / self._mean_gap

    def matrix(self, seed: int) -> Matrix:
        gaps, sources, offsets, sizes = draw(seed_key(seed, Purpose.PLACEMENT), np.arange(4))[:, None]
        start = self._arrivals(gaps)
        flows = np.arange(len(start))
        source = below(draw(sources, flows), self.hosts)
        destination = (source + 1 + below(draw(offsets, flows), self.hosts - 1)) % self.hosts
        size = self.sizes.quantiles(_uniform(sizes, flows))
        return replace(Matrix.simultaneous(self.hosts, source, destination, size), start=start)

    def _arrivals(self, key: Keys) -> Ints:
        # No seed is ever ten standard deviations above the mean count.
        enough = math.ceil(self._mean_flows + 10 * math.sqrt(self._mean_flows)) + 20
        gaps = (-np.log(_uniform(key, np.arange(enough))) * self._mean_gap).astype(np.int64)
        # A run needs a flow. An exponential gap has no memory, so wrapping the first one into the duration
        # is the same as drawing again until there is one.
        duration = math.ceil(self.duration_us * MICROSECOND)
        gaps[0] %= duration
        start = gaps.cumsum()
        return start[: start.searchsorted(duration)]


def parse_poisson(
    traffic: Mapping[str, Any], sizes: SizeDistribution | None, host_gbps: float, time_limit_us: float
) -> Poisson:
    """`sizes` is what the file of that option holds, if there is one."""
    needed = ("hosts", "load", "duration_us")
    given = pattern_options(traffic, (*needed, "size", "sizes"), needed)
    if ("size" in given) == ("sizes" in given):
        raise EngineError("the pattern poisson needs either 'size' or 'sizes: FILE'", ("traffic",))
    if isinstance(size := given.get("size"), str) and not size.strip()[:1].isdigit():
        cause = f"size must be bytes, such as '40 KB', not {size!r}; for a file of sizes, write `sizes:`"
        raise EngineError(cause, ("traffic", "size"))
    duration_us = values.number(given["duration_us"], 0.001, MAX_TIME_US, "traffic", "duration_us")
    if duration_us >= time_limit_us:
        raise EngineError(
            f"duration_us must be below time_limit_us ({time_limit_us:,}), or the last flows cannot finish",
            ("traffic", "duration_us"),
        )
    return Poisson(
        hosts=values.whole(given["hosts"], 2, MAX_HOSTS, "traffic", "hosts"),
        load=values.number(given["load"], *LOAD_RANGE, "traffic", "load"),
        duration_us=duration_us,
        sizes=sizes
        or SizeDistribution.fixed(values.size(given["size"], 1, MAX_PACKETS * MSS, "traffic", "size")),
        host_gbps=host_gbps,
    )


def _uniform(key: Keys, counter: Ints) -> Floats:
    """Strictly between 0 and 1."""
    uniform: Floats = ((draw(key, counter) >> np.uint64(12)) + 0.5) / 2**52
    return uniform
