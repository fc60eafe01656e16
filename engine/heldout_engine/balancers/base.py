"""The interface between the engine and a user's load balancer."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints
from heldout_engine.model.network import Network


@dataclass(slots=True)
class NextPackets:
    """One packet that is about to be sent, for each of the flows at hand.

    Attributes:
        time_us: When it leaves its sender.
        number: How many packets its flow has sent before it, retransmissions included.
        random: A draw from 0 up to but not including 1, which depends only on the seed, flow and `number`.
    """

    time_us: Floats
    number: Ints
    random: Floats


@dataclass(slots=True)
class PathAcks:
    """One ACK or NACK for each of the flows at hand.

    Attributes:
        time_us: When it reached the sender.
        entropy: The value that the packet which it answers had.
        rtt_us: The time since that packet was sent.
        marked: That packet was ECN-marked.
        nack: That packet was trimmed.
        last_hop: It was trimmed at the port to its receiver, which all paths share.
    """

    time_us: Floats
    entropy: Ints
    rtt_us: Floats
    marked: Bools
    nack: Bools
    last_hop: Bools


@dataclass(slots=True)
class PathTimeouts:
    """One packet whose timer ran out, for each of the flows at hand.

    Attributes:
        time_us: When the timer fired.
        entropy: The value that the packet had.
    """

    time_us: Floats
    entropy: Ints


class Balancer:
    """Gives each packet an entropy value, which the switches hash into a path.

    Each method gets many flows at once and one event for each, and every flow sees its events in order. A
    public class attribute that holds a number is a parameter, which a hypothesis file may set. Anything that
    changes belongs in `flows`, never in `self`: one balancer serves the flows of many runs at once.

    Attributes:
        network: The figures that every sender knows in advance.
        paths: The number of entropy values.

    Example:
        class Spray(Balancer):
            def pick(self, flows, packets):
                return (packets.random * self.paths).astype(int)
    """

    def __init__(self, network: Network, paths: int) -> None:
        self.network, self.paths = network, paths

    def state(self) -> dict[str, Any]:
        """The name and first value of what each flow remembers: a float, a bool, an int or a 1-D array."""
        return {}

    def pick(self, flows: Flows, packets: NextPackets) -> ArrayLike:
        """Return each packet's entropy value: a whole number from 0 to `paths` - 1.

        Any other value stops the run with an `EngineError`.
        """
        raise NotImplementedError("a balancer must define pick(self, flows, packets)")

    def update(self, flows: Flows, acks: PathAcks) -> None:
        """Take in one ACK or NACK for each flow. By default, ignore it."""

    def on_timeout(self, flows: Flows, timeouts: PathTimeouts) -> None:
        """Take in one packet's timeout for each flow. By default, ignore it."""
