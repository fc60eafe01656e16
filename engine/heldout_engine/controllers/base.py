"""The interface between the engine and a congestion controller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import MTU, Array, Bools, Floats, Ints
from heldout_engine.model.network import Network


def _unknown(fact: str) -> Array:
    raise AttributeError(f"only the engine's own ACKs know {fact!r}")


@dataclass(slots=True)
class Acks:
    """One ACK or NACK for each of the flows at hand, as read-only arrays. Times are µs and sizes bytes.

    Attributes:
        time_us: When it reached the sender.
        new_bytes: Newly acknowledged; 0 for a NACK.
        lost_bytes: The size of the trimmed packet; 0 for an ACK.
        nack: The packet was trimmed.
        marked: The packet was ECN-marked; False for a NACK.
        delay_us: RTT less base RTT; the average delay where the packet cannot be timed; 0 for a NACK.
        base_rtt_us: The flow's least RTT so far, starting from the network's.
        max_window: The engine holds the window at or below this.
        average_delay_us: An exponential average of the delays, this one included.
        in_flight: Without the bytes that this ACK or NACK settles.
    """

    time_us: Floats
    new_bytes: Floats
    lost_bytes: Floats
    nack: Bools
    marked: Bools
    delay_us: Floats
    base_rtt_us: Floats
    max_window: Floats
    average_delay_us: Floats
    in_flight: Floats
    # Few controllers want the other facts, so a whole step's column is worked out when one first asks.
    _column: Callable[[str], Array] = field(default=_unknown, repr=False, compare=False)
    _rows: slice | None = field(default=None, repr=False, compare=False)

    @property
    def packets(self) -> Ints:
        """How many packets it newly acknowledges; 0 for a NACK."""
        return np.ceil(self.new_bytes / MTU).astype(np.int64)

    @property
    def missing(self) -> Ints:
        """How many packets the receiver lacked below the highest one that it had; 0 for a NACK."""
        return self._column("missing")[self._rows]

    @property
    def timed(self) -> Bools:
        """It is an ACK whose `delay_us` is its own. That of a third or later copy cannot be told."""
        return self._column("timed")[self._rows]

    @property
    def hops(self) -> Ints:
        """The switches on the flow's way: 1 within a rack, 3 within a pod, and otherwise 5."""
        return self._column("hops")[self._rows]

    @property
    def last_hop(self) -> Bools:
        """It is a NACK of a packet that was trimmed at the port to its receiver."""
        return self._column("last_hop")[self._rows]


@dataclass(slots=True)
class Timeouts:
    """One timeout for each of the flows at hand, as read-only arrays.

    Attributes:
        time_us: When the timer fired.
        lost_bytes: The size of all the flow's packets that timed out at this moment.
        base_rtt_us: As in `Acks`.
    """

    time_us: Floats
    lost_bytes: Floats
    base_rtt_us: Floats


class Controller:
    """Turns each flow's ACKs, NACKs and timeouts into its window and gap. Subclass it, and define `update`.

    A public class attribute that holds a number is a parameter, which a hypothesis file may set. Anything
    that changes belongs in `flows`, never in `self`: one controller serves the flows of many runs at once.

    Args:
        network: What every sender knows in advance. It is kept as `self.network`.

    Example:
        >>> class Aimd(Controller):
        ...     def update(self, flows, acks):
        ...         flows.window += self.network.packet_size * acks.new_bytes / flows.window
        ...         flows.window -= acks.marked * acks.new_bytes / 2 + acks.lost_bytes
    """

    def __init__(self, network: Network) -> None:
        self.network = network

    def state(self) -> dict[str, Any]:
        """The name and first value of what each flow remembers: a float, a bool, an int or a 1-D array."""
        return {}

    def update(self, flows: Flows, acks: Acks) -> None:
        """Apply one ACK or NACK to each flow. The engine then holds the window between its bounds."""
        raise NotImplementedError("a controller must define update(self, flows, acks)")

    def on_timeout(self, flows: Flows, timeouts: Timeouts) -> None:
        """Apply one timeout to each flow. By default the lost bytes come off the window."""
        flows.window -= timeouts.lost_bytes
