"""The receivers' side of credit-based control: each host hands out the right to send to it.

Every packet tells its receiver the total credit that its sender would like to have had: its *target*. A
host's *pacer* grants credit in *pulls*, 64-byte packets that leave at just under the rate at which the
granted bytes can come in. It serves two lines, each in turn:

- The *wanting* line holds the flows whose target is above their grants. Each pull is at most what is wanted.
- The *spare* line is served only while the first is empty. A flow joins it when its target is met, and gets
  full pulls until it is a window ahead. Spare credit is what pays for a retransmission at a flow's end.

A flow joins the wanting line when its target rises, or when a trimmed packet or a request of its arrives. It
keeps its place in the spare line meanwhile, so it may come to stand there several times.

No flow can be left without credit. The pacer rests only when the flow is a window ahead of its target, so
the packet that uses up the last credit raises the target. If that packet is lost, the flow sends a request.

One host's pulls depend on each other, so the loop makes one pull for every host in each pass.
"""

from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import group_starts, where
from heldout_engine.base.units import HEADER, Bools, Ints, byte_time
from heldout_engine.model.network import WINDOW_BDPS, Network
from heldout_engine.state.lines import Lines
from heldout_engine.state.packets import TRIMMED, Packets, order_by
from heldout_engine.transport.throttle import Throttle

QUANTUM = 256  # bytes: targets and grants are multiples of this
PULL = 16_384  # bytes in a full pull
_EMPTY_PULL = 1024  # a pull that grants nothing takes the pacer as long as one of so many bytes
_RATE = 0.99  # of the link's


def most_credit(network: Network) -> int:
    """Bytes. A sender starts with so much credit, and never holds or asks for more."""
    return int(WINDOW_BDPS * network.bdp)


@dataclass(slots=True)
class Pulls:
    """Pulls under way. Each adds its own amount, so they may overtake each other."""

    flow: Ints
    time: Ints  # ps
    amount: Ints  # bytes of credit

    @staticmethod
    def join(parts: list["Pulls"]) -> "Pulls":
        tables = [np.array([part.flow, part.time, part.amount]) for part in parts]
        return Pulls(*np.concatenate([np.empty((3, 0), np.int64), *tables], axis=1))

    def __len__(self) -> int:
        return len(self.flow)

    def take(self, index: Ints) -> "Pulls":
        return Pulls(self.flow[index], self.time[index], self.amount[index])


@dataclass(slots=True)
class _Demands:
    """Arrivals that may put their flow in the wanting line, by host and in time order."""

    host: Ints
    time: Ints
    flow: Ints
    target: Ints
    insists: Bools  # it does so even without a higher target

    def take(self, index: Ints) -> "_Demands":
        return _Demands(
            self.host[index], self.time[index], self.flow[index], self.target[index], self.insists[index]
        )


class Pacers:
    """The pacers of all hosts. Host h's wanting line is number 2h, and its spare line 2h + 1."""

    def __init__(
        self, network: Network, hosts: int, destination: Ints, throttle: Throttle | None = None
    ) -> None:
        self._throttle = throttle
        self._host = destination
        self._quantum_time = int(QUANTUM * byte_time(network.link_gbps) / _RATE)  # ps
        self._most_ahead = most_credit(network) // QUANTUM * QUANTUM
        self._lines = Lines(2 * hosts)
        # Per host.
        self._free = np.zeros(hosts, np.int64)  # ps: when it can next send a pull
        # Per flow.
        self._target = np.zeros(len(destination), np.int64)  # the highest so far
        self._granted = np.zeros(len(destination), np.int64)  # in all
        self._wanting = np.zeros(len(destination), bool)  # it is in that line
        self._first_demand = np.zeros(len(destination), np.int64)  # scratch space of `_admit`

    @property
    def idle(self) -> bool:
        return not np.count_nonzero(self._lines.length) and (self._throttle is None or self._throttle.idle)

    def pull(self, arrivals: Packets, target: Ints, end: int) -> Pulls:
        """Take in all `arrivals` before `end`, each with its `target`. Returns the pulls sent before then."""
        demands, made = self._demands(arrivals, target), []
        wanting, spare = self._lines.length[::2], self._lines.length[1::2]
        while True:
            if len(demands.host):
                demands = self._admit(demands, (wanting + spare) == 0)
            hosts = where(((wanting + spare) > 0) & (self._free < end))
            if hosts.size:
                made.append(self._grant(hosts, wanting[hosts] == 0))
            elif not len(demands.host):
                break
        if self._throttle:
            self._throttle.watch(arrivals, end)
        return Pulls.join(made)

    def _demands(self, arrivals: Packets, target: Ints) -> _Demands:
        flow = arrivals.flow
        insists = ((arrivals["flags"] & TRIMMED) != 0) | (arrivals["size"] == HEADER)
        demands = _Demands(self._host[flow], arrivals.time, flow, target, insists)
        kept = where(insists | (target > self._target[flow]))
        return demands.take(kept[order_by(demands.host[kept], arrivals.time[kept])])

    def _admit(self, demands: _Demands, resting: Bools) -> _Demands:
        """Take in what arrives until each host's next pull, and return the rest.

        A `resting` host has empty lines, so its next pull is no sooner than its next arrival.
        """
        first = where(group_starts(demands.host) & resting[demands.host])
        host = demands.host[first]
        self._free[host] = np.maximum(self._free[host], demands.time[first])
        in_time = demands.time <= self._free[demands.host]
        due = where(in_time)
        if not due.size:
            return demands

        flow, target = demands.flow[due], demands.target[due]
        joining = flow.compress(((target > self._target[flow]) | demands.insists[due]) & ~self._wanting[flow])
        np.maximum.at(self._target, flow, target)
        if joining.size:
            # A flow joins at its first demand. Where a place is written twice, NumPy keeps the later value.
            places = np.arange(len(joining))
            self._first_demand[joining[::-1]] = places[::-1]
            joining = joining.compress(self._first_demand[joining] == places)
            self._wanting[joining] = True
            self._lines.push(2 * self._host[joining], joining)
        return demands.take(where(~in_time))

    def _grant(self, hosts: Ints, spare: Bools) -> Pulls:
        """One pull from each host, to the flow at the head of its wanting or else its `spare` line."""
        flow = self._lines.pop(2 * hosts + spare)
        wanted = self._target[flow] - self._granted[flow]
        amount = np.where(spare, PULL, np.minimum(np.maximum(wanted, 0), PULL))
        self._granted[flow] += amount
        wanted -= amount

        # A flow from the spare line is not in the wanting one, which is empty, so it wants nothing.
        wanting = self._wanting[flow] = wanted > 0
        staying = where(~spare | (wanted > -self._most_ahead))
        self._lines.push((2 * hosts + ~wanting)[staying], flow[staying])

        time = self._free[hosts]
        duration = np.where(amount, amount, _EMPTY_PULL) // QUANTUM * self._quantum_time
        self._free[hosts] = time + (duration / self._throttle.rate[hosts] if self._throttle else duration)
        return Pulls(flow, time, amount)
