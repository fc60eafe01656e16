"""The packets that wait to be sent again, lowest sequence number first.

The order matters: a packet that is lost again goes again before the others, and a third copy cannot be timed.
"""

import numpy as np

from heldout_engine.base.arrays import group_starts, offsets, places_in_groups, where
from heldout_engine.base.units import MTU, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import Packets


class Resends:
    """A ring of sequence numbers per flow. A short packet needs no entry: it is known by its size."""

    def __init__(self, batch: Batch, table: PacketTable) -> None:
        self._table = table
        self._room = batch.most_outstanding
        self._first = offsets(self._room)
        self._seq = np.zeros(self._first[-1], np.int32)
        # Per slot, the first send of this step that may carry it.
        self._not_before = np.zeros(self._first[-1], np.int32)
        self._delayed = np.empty(0, np.int64)  # the slots where that is not 0
        self._head = np.zeros(batch.flows, np.int64)
        self.waiting = np.zeros(batch.flows, np.int64)

    def _slot(self, flow: Ints, place: Ints) -> Ints:
        slot: Ints = self._first[flow] + (self._head[flow] + place) % self._room[flow]
        return slot

    def _line(self, flows: Ints) -> tuple[Ints, Ints]:
        """The flow and slot of everything that these flows have waiting."""
        group, place = places_in_groups(self.waiting[flows])
        return flows[group], self._slot(flows[group], place)

    def add(self, packets: Packets, not_before: Ints | None = None) -> None:
        """Give up on these transmissions, which are sorted by flow."""
        self._table.copy[self._table.find(packets)] = packets["copy"] % 255 + 1
        full = where(packets["size"] == MTU)
        flow = packets.flow[full]
        slots = self._append(flow, packets["seq"][full])
        # Only the numbers move. When a send may be a retransmission stays as the NACKs came.
        flow, line = self._line(flow[group_starts(flow)])
        self._seq[line] = np.sort((flow << 32) | self._seq[line]) & 0xFFFFFFFF
        if not_before is not None:
            self._delayed, self._not_before[slots] = slots, not_before[full]

    def _append(self, flow: Ints, seq: Ints) -> Ints:
        slots = self._slot(flow, self.waiting[flow] + np.arange(len(flow)) - flow.searchsorted(flow))
        self._seq[slots] = seq
        np.add.at(self.waiting, flow, 1)
        return slots

    def withdraw(self, flows: Ints) -> Ints:
        """Take out what timed out but has been acknowledged since. Returns each such packet's flow."""
        flow, line = self._line(flows)
        seq = self._seq[line].astype(np.int64)
        settled = self._table.acknowledged(flow, self._table.place(flow, seq))
        if np.count_nonzero(settled):
            self.waiting[flows] = 0
            self._append(flow[~settled], seq[~settled])
        return flow[settled]

    def serve(self, flows: Ints, bounds: Ints) -> tuple[Ints, Ints]:
        """Give each lane's earliest possible sends to its waiting packets. Returns the sends and seqs."""
        lane, place = places_in_groups(np.minimum(self.waiting[flows], bounds[1:] - bounds[:-1]))
        flow = flows[lane]
        slots = self._slot(flow, place)
        # send[i] = max(earliest[i], send[i-1] + 1) within a lane, unrolled as for a FIFO queue.
        shift = (lane << 32) - place
        send = np.maximum.accumulate(np.maximum(self._not_before[slots], bounds[lane]) + shift) - shift
        served = where(send < bounds[lane + 1])
        np.add.at(self._head, flow[served], 1)
        np.subtract.at(self.waiting, flow[served], 1)
        self._not_before[self._delayed] = 0
        return send[served], self._seq[slots[served]].astype(np.int64)
