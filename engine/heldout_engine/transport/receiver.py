"""Receivers: which arrivals get an ACK, and for how many bytes."""

import numpy as np

from heldout_engine.base.arrays import group_bounds, where
from heldout_engine.base.units import MTU, Bools, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import ASKS, MARKED, REDUNDANT, Packets

# 16,384 unacknowledged bytes are four packets: the only short packet, the last, asks for its own ACK.
ACK_EVERY = 4


class Receivers:
    """Arrays have one entry per flow and count packets.

    Running counts and maxima within a flow are taken over all arrivals at once, with a
    large offset per flow to keep the flows apart.
    """

    def __init__(self, batch: Batch, table: PacketTable) -> None:
        self._table, self._packets = table, batch.packets
        self._received = np.zeros(batch.flows, np.int64)
        self._acked = np.zeros(batch.flows, np.int64)
        self._highest = np.zeros(batch.flows, np.int64)  # the highest sequence number so far, plus 1
        self._share_hosts = np.bincount(batch.destination).max() > 1
        self._asked = np.zeros(batch.flows, bool)  # for an ACK when the last gap closes

    def receive(self, packets: Packets) -> tuple[Packets, Ints]:
        """Returns the ACKs, timed as they are sent, and the places of those that complete a flow."""
        # Packets come sorted by host, which is enough unless hosts are shared or requests are among them.
        if self._share_hosts or self._table.any_timeouts:
            packets = packets.by_flow()
        flow, seq = packets.flow, packets["seq"].astype(np.int64)
        place = self._table.place(flow, seq)
        if self._table.any_timeouts:
            self._flag_duplicates(packets, place, where(self._table.timed_out[flow]))
        flags = packets["flags"].copy()
        fresh = (flags & REDUNDANT) == 0

        bounds = group_bounds(flow)
        first, last = bounds[:-1], bounds[1:] - 1
        flows, lengths = flow[first], bounds[1:] - first
        apart = (np.arange(len(flows)) << 32).repeat(lengths)
        count = fresh.astype(np.int64).cumsum()
        count += (self._received[flows] - count[first] + fresh[first]).repeat(lengths)
        self._received[flows] = count[last]
        kept = where(fresh) if self._table.any_timeouts else slice(None)
        self._table.arrival[place[kept]] = count[kept]

        forced = ((flags & (MARKED | ASKS | REDUNDANT)) != 0) | (count == 1)
        count += apart
        highest = seq + apart
        highest += 1
        highest[first] = np.maximum(highest[first], self._highest[flows] + apart[first])
        np.maximum.accumulate(highest, out=highest)
        self._highest[flows] = highest[last] - apart[last]
        asks = ((flags & ASKS) != 0) & fresh
        forced[self._close_gaps(flow, first, asks, fresh & (count == highest))] = True

        latest = count * forced
        latest[first] = np.maximum(latest[first], self._acked[flows] + apart[first])
        np.maximum.accumulate(latest, out=latest)
        answered = where(((count - latest) & (ACK_EVERY - 1)) == 0)
        return self._acknowledge(packets.take(answered), count[answered] & 0xFFFFFFFF, fresh[answered])

    def _flag_duplicates(self, packets: Packets, place: Ints, suspects: Ints) -> None:
        flags = packets["flags"]
        unseen = suspects[(self._table.arrival[place[suspects]] == 0) & ((flags[suspects] & REDUNDANT) == 0)]
        flags[suspects] |= REDUNDANT
        flags[unseen[np.unique(place[unseen], return_index=True)[1]]] ^= REDUNDANT

    def _close_gaps(self, flow: Ints, first: Ints, asks: Bools, gapless: Bools) -> Ints:
        """For each open request, the flow's next arrival that leaves no gap. Without one, it stays open."""
        asks[first] |= self._asked[flow[first]]
        self._asked[flow[first]] = False
        asking, closing = where(asks), where(gapless)
        if not closing.size:
            self._asked[flow[asking]] = True
            return closing
        closer = closing.take(closing.searchsorted(asking), mode="clip")
        found = (flow[closer] == flow[asking]) & (closer >= asking)
        self._asked[flow[asking[~found]]] = True
        return closer.compress(found)

    def _acknowledge(self, acks: Packets, count: Ints, fresh: Bools) -> tuple[Packets, Ints]:
        """Fill in the bytes since each flow's previous ACK."""
        flow = acks.flow
        bounds = group_bounds(flow)
        first, last = bounds[:-1], bounds[1:] - 1
        previous = np.empty_like(count)
        previous[1:] = count[:-1]
        previous[first] = self._acked[flow[first]]
        self._acked[flow[last]] = count[last]
        acks["size"] = (count - previous) * MTU - (MTU - acks["size"].astype(np.int64)) * fresh
        return acks, where(fresh & (count == self._packets[flow]))
