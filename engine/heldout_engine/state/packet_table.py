"""What is known of every packet: whether it has arrived, and which of its copies is the current one."""

import numpy as np

from heldout_engine.base.arrays import offsets, where
from heldout_engine.base.units import MTU, Bools, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packets import Packets

_FIRST_ELEPHANT_ROOM = 1024


class PacketTable:
    """Flows lie one after another in each array. Elephants have no end, so they move as they grow."""

    def __init__(self, batch: Batch) -> None:
        self._growing = batch.elephant
        self._room = np.where(batch.elephant, _FIRST_ELEPHANT_ROOM, batch.packets)
        bounds = offsets(self._room)
        self._first = bounds[:-1]
        # n if it was the nth of its flow to arrive, else 0. An ACK for n packets covers it, gaps or not.
        self.arrival = np.zeros(bounds[-1], np.int32)
        self.copy = np.zeros(bounds[-1], np.uint8)
        self.acked_bytes = np.zeros(batch.flows, np.int64)  # per flow, as its sender knows
        # Only a timeout resends what was not lost, so other flows skip the search for duplicates.
        self.timed_out = np.zeros(batch.flows, bool)
        self.any_timeouts = False

    def place(self, flow: Ints, seq: Ints) -> Ints:
        return self._first[flow] + seq

    def find(self, packets: Packets) -> Ints:
        return self.place(packets.flow, packets["seq"])

    def acknowledged(self, flow: Ints, place: Ints) -> Bools:
        """Whether an ACK that covers the packet has reached its sender."""
        arrival = self.arrival[place].astype(np.int64)
        covered: Bools = (arrival - 1) * MTU < self.acked_bytes[flow]
        return covered & (arrival > 0)

    def in_flight(self, packets: Packets) -> Bools:
        """Which of these transmissions their senders still wait for."""
        flow = packets.flow
        place = self.place(flow, packets["seq"])
        current: Bools = self.copy[place] == packets["copy"]
        return current & ~self.acknowledged(flow, place)

    def make_room(self, flows: Ints, packets: Ints) -> None:
        """Make sure that each flow has room for so many packets."""
        if not np.count_nonzero(packets > self._room[flows]):
            return
        # Those that are merely near their limit move too, so that the arrays are copied only a few times.
        moving = where((2 * packets > self._room[flows]) & self._growing[flows])
        flows, room = flows[moving], 4 * packets[moving]
        first = len(self.arrival) + offsets(room)
        self.arrival, self.copy = (np.pad(column, (0, room.sum())) for column in (self.arrival, self.copy))
        for old, size, new in zip(self._first[flows], self._room[flows], first, strict=False):
            for column in (self.arrival, self.copy):
                column[new : new + size] = column[old : old + size]
        self._first[flows], self._room[flows] = first[:-1], room
