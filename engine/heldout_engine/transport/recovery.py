"""Loss recovery: which packets must be sent again.

A sender learns of a loss in one of two ways. A switch trims the packet, and the receiver answers the header
with a NACK. Or the packet vanishes, and its timer runs out. Either way the sender gives up on that copy, and
the packet waits for the flow's next send.

A timer can also run out on a packet that is only slow. News of such a copy may come later, and must not be
counted twice: that is what the checks for `any_timeouts` here are for.
"""

from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import group_bounds, where
from heldout_engine.base.units import MICROSECOND, MTU, NEVER, Bools, Floats, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import REDUNDANT, TRIMMED, Packets
from heldout_engine.transport.resends import Resends
from heldout_engine.transport.timers import Timers


@dataclass(slots=True)
class Timeouts:
    """The packets whose timers ran out together. The arrays have one entry per flow that has any."""

    packets: Packets  # by flow
    flows: Ints
    lost: Floats  # bytes
    deadline: Ints  # ps: the earliest of its packets, which may lie up to half a step from the present
    had_waiting: Bools  # other lost packets were waiting already


def _most_unacknowledged(batch: Batch) -> Ints:
    """Packets, per flow. Where no window limits them, the timers do: none stays in flight for long."""
    if batch.settings.control != "receiver":
        return batch.most_outstanding
    return np.minimum(batch.packets, int(2 * batch.network.timeout_us * batch.network.bytes_per_us / MTU) + 2)


class LossRecovery:
    """Each flow's timers, and its packets that wait to be sent again."""

    def __init__(self, batch: Batch, table: PacketTable, step: int) -> None:
        self._table = table
        self.timers = Timers(batch.network, table, step)
        self.resends = Resends(_most_unacknowledged(batch), table)
        self._request_interval = batch.network.rtt_us * MICROSECOND
        self._last_request = np.full(batch.flows, -NEVER)  # per flow, ps

    def expire(self, now: int, finish: Ints) -> Timeouts | None:
        """Give up on the packets whose timers run out now. `finish` is each flow's end, in ps."""
        packets = self.timers.expired(now, finish)
        if not packets:
            return None
        first = group_bounds(packets["flow"])[:-1]
        flows, lost = packets.flow[first], np.add.reduceat(packets["size"].astype(float), first)
        deadline = np.minimum.reduceat(packets["sent"], first) + self.timers.timeout
        timeouts = Timeouts(packets, flows, lost, deadline, self.resends.waiting[flows] > 0)
        self._table.note_timeouts(flows)
        self.resends.add(packets)
        return timeouts

    def withdraw_acknowledged(self, flows: Ints) -> Ints:
        """Cancel the resends of packets that timed out but have been ACKed. Returns each one's flow."""
        if not self._table.any_timeouts:
            return flows[:0]
        return self.resends.withdraw(flows[self._table.has_timed_out(flows)])

    def allow_requests(self, flows: Ints, now: int) -> Ints:
        """Of flows that want to send a request, those that may: at most one per network RTT."""
        flows = flows.compress(now - self._last_request[flows] >= self._request_interval)
        self._last_request[flows] = now
        return flows

    def drop_stale_nacks(self, feedback: Packets, wanted: Bools) -> None:
        """Clear `wanted` for each NACK of a copy that the sender no longer waits for."""
        if self._table.any_timeouts:
            nacks = where((feedback["flags"] & TRIMMED) != 0)
            wanted[nacks] &= self._table.in_flight(feedback.take(nacks))

    def gives_rtt(self, feedback: Packets, nack: Bools) -> Bools:
        """Whether the sender knows which of its sends each ACK or NACK answers.

        An ACK only says whether its packet was a retransmission, so a third copy looks like a second.
        """
        known: Bools = nack | (((feedback["flags"] & REDUNDANT) == 0) & (feedback["copy"] <= 1))
        if self._table.any_timeouts:
            known &= self._table.is_current(feedback)
        return known
