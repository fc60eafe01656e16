"""The settings of a simulation, which check themselves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from heldout_engine.base import values
from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import GBPS_RANGE, LATENCY_RANGE_US, MAX_PORTS, MAX_TIME_US, MTU, QUEUE_RANGE

_MAX_BYTES = QUEUE_RANGE[1]
_SIZE_RANGES = {
    "queue": QUEUE_RANGE,
    "ecn_low": (0, _MAX_BYTES),
    "ecn_high": (0, _MAX_BYTES),
    "initial_window": (MTU, _MAX_BYTES),
}


@dataclass(frozen=True)
class Settings:
    """Sizes are bytes. None stands for a value derived from the network's round-trip time."""

    link_gbps: float = 100
    hop_latency_us: float = 1
    tiers: int = 3
    queue: int | None = None
    ecn_low: int | None = None
    ecn_high: int | None = None
    initial_window: int | None = None
    trimming: bool = True
    target_delay_us: float | None = None
    degraded_links: int = 0
    balancer: str = "mixed"
    paths: int = 64
    time_limit_us: float = 1_000_000

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Settings from a user's values, in which sizes may carry a unit."""
        parsed = dict(given)
        for key, (low, high) in _SIZE_RANGES.items():
            if key in parsed:
                parsed[key] = values.size(parsed[key], low, high, key)
        for key, (low, high) in {
            "tiers": (2, 3),
            "degraded_links": (0, MAX_PORTS),
            "paths": (1, 4096),
        }.items():
            if key in parsed:
                parsed[key] = values.whole(parsed[key], low, high, key)
        return cls(**parsed)

    def __post_init__(self) -> None:
        values.number(self.link_gbps, *GBPS_RANGE, "link_gbps")
        values.number(self.hop_latency_us, *LATENCY_RANGE_US, "hop_latency_us")
        values.number(self.time_limit_us, 1, MAX_TIME_US, "time_limit_us")
        if self.target_delay_us is not None:
            values.number(self.target_delay_us, 0.001, 100_000, "target_delay_us")
        if not isinstance(self.trimming, bool):
            raise EngineError(f"trimming must be true or false, not {self.trimming!r}", ("trimming",))
        if self.paths & (self.paths - 1):
            raise EngineError(f"paths must be a power of two, not {self.paths}", ("paths",))
