"""The interface between the engine and a congestion controller."""

from dataclasses import dataclass
from typing import Any

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats
from heldout_engine.model.network import Network


@dataclass(slots=True)
class Acks:
    """One ACK or NACK for each of the flows at hand. Read only; times are µs and sizes bytes."""

    time_us: Floats
    new_bytes: Floats  # newly acknowledged; 0 for a NACK
    lost_bytes: Floats  # the size of the trimmed packet; 0 for an ACK
    nack: Bools
    marked: Bools  # False for a NACK
    delay_us: Floats  # RTT less base RTT; the average delay where the packet cannot be timed; 0 for a NACK
    base_rtt_us: Floats
    max_window: Floats
    average_delay_us: Floats
    in_flight: Floats  # without the bytes that this ACK or NACK settles


class Controller:
    """Turns each flow's ACKs and NACKs into its window.

    A public class attribute that holds a number is a parameter, which a hypothesis file may set. Anything
    that changes belongs in `flows`, never in `self`: one controller serves the flows of many runs at once.
    """

    def __init__(self, network: Network) -> None:
        self.network = network

    def state(self) -> dict[str, Any]:
        """The name and first value of what each flow remembers: a float, a bool, an int or a 1-D array."""
        return {}

    def update(self, flows: Flows, acks: Acks) -> None:
        """Apply one ACK or NACK to each flow. The engine then holds the window between its bounds."""
        raise NotImplementedError("a controller must define update(self, flows, acks)")
