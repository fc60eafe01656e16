"""The settings of a simulation: every parameter but the traffic, the topology and the users' code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from heldout_engine.base import values
from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import GBPS_RANGE, LATENCY_RANGE_US, MAX_PORTS, MAX_TIME_US, MTU, QUEUE_RANGE
from heldout_engine.model.link_faults import LinkFault, parse_link_faults

# Rises whenever a change moves any result. Every earlier model can still be asked for.
MODEL_VERSION = 2

MAX_PATHS = 65_536
_MAX_BYTES = QUEUE_RANGE[1]

# For each numeric setting: how it is read, and its lowest and highest value.
_NUMBERS: dict[str, tuple[Callable[..., float], float, float]] = {
    "link_gbps": (values.number, *GBPS_RANGE),
    "hop_latency_us": (values.number, *LATENCY_RANGE_US),
    "tiers": (values.whole, 2, 3),
    "queue": (values.size, *QUEUE_RANGE),
    "ecn_low": (values.size, 0, _MAX_BYTES),
    "ecn_high": (values.size, 0, _MAX_BYTES),
    "initial_window": (values.size, MTU, _MAX_BYTES),
    "ack_bytes": (values.size, 0, _MAX_BYTES),
    "target_delay_us": (values.number, 0.001, 100_000),
    "timeout_us": (values.number, 0.001, MAX_TIME_US),
    "degraded_links": (values.whole, 0, MAX_PORTS),
    "paths": (values.whole, 1, MAX_PATHS),
    "time_limit_us": (values.number, 1, MAX_TIME_US),
}


@dataclass(frozen=True)
class Settings:
    """Sizes are bytes. None stands for a value that `Network.derive` takes from the round-trip time."""

    link_gbps: float = 100
    hop_latency_us: float = 1
    tiers: int = 3
    queue: int | None = None
    ecn_low: int | None = None
    ecn_high: int | None = None
    initial_window: int | None = None
    trimming: bool = True
    target_delay_us: float | None = None
    timeout_us: float | None = None
    control: str = "sender"  # who paces a flow: its sender's window, its receiver's credits, or both
    ack_bytes: int = 16_384  # a receiver answers at the latest when it has left so much unacknowledged
    degraded_links: int = 0
    link_faults: tuple[LinkFault, ...] = ()
    paths: int = 64
    time_limit_us: float = 1_000_000
    model_version: int = MODEL_VERSION  # no parameter: a frozen round asks for the one it was frozen with

    @classmethod
    def parse(cls, parameters: Mapping[str, Any], model_version: int = MODEL_VERSION) -> Self:
        """Check the settings among a run's parameters, in which sizes may carry a unit."""
        given = {key: parameters[key] for key in SETTINGS if key in parameters}
        # Null has always been a way to write this one default.
        if given.get("target_delay_us", 0) is None:
            del given["target_delay_us"]
        for key, (read, low, high) in _NUMBERS.items():
            if key in given:
                given[key] = read(given[key], low, high, key)
        if "link_faults" in given:
            given["link_faults"] = parse_link_faults(given["link_faults"])
        return cls(**given, model_version=model_version)

    def __post_init__(self) -> None:
        values.choice(self.control, ("sender", "receiver", "both"), "control")
        if not isinstance(self.trimming, bool):
            raise EngineError(f"trimming must be true or false, not {self.trimming!r}", ("trimming",))
        if self.paths & (self.paths - 1):
            raise EngineError(f"paths must be a power of two, not {self.paths}", ("paths",))
        if not 1 <= self.model_version <= MODEL_VERSION:
            raise EngineError(f"this engine has no model {self.model_version}; upgrade heldout")


SETTINGS = tuple(field.name for field in fields(Settings) if field.name != "model_version")
