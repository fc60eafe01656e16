"""The packets inside the fabric, and the tickets that stand in for them there.

Every hop sorts its packets and passes them on, so whatever they carry is copied several times per hop. A
packet therefore leaves its row and its route in a slot here as it enters, and travels as that slot's number:
its *ticket*.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import gather, where
from heldout_engine.base.units import MTU, Array, Bools, Ints
from heldout_engine.state.packets import MARKED, OPAQUE, ROW, Packets

# Slots after a clearing out, for each packet then at hand: the fewest, and how many if it has to grow.
_LEAST_ROOM, _ROOM = 2, 3
_CACHE_LINE = 64  # bytes


@dataclass(slots=True)
class Tickets:
    """Any number of packets inside the fabric."""

    time: Ints  # ps: when each reaches its next stop
    ticket: Ints

    @staticmethod
    def join(parts: Sequence["Tickets"]) -> "Tickets":
        parts = [part for part in parts if part.time.size]
        if len(parts) < 2:
            return parts[0] if parts else NO_TICKETS
        return Tickets(np.concatenate([p.time for p in parts]), np.concatenate([p.ticket for p in parts]))

    def __len__(self) -> int:
        return len(self.time)

    def only(self, chosen: Bools) -> "Tickets":
        index = where(chosen)
        if len(index) == len(self.time):
            return self
        return Tickets(gather(self.time, index), gather(self.ticket, index)) if index.size else NO_TICKETS


NO_TICKETS = Tickets(np.empty(0, np.int64), np.empty(0, np.int64))


class Cargo:
    """Slots are handed out in order. When they run out, the packets that are still here move to the front."""

    def __init__(self) -> None:
        self._used = 0
        self._columns: dict[str, Array] = {"row": np.empty(0, OPAQUE), "size": np.empty(0, np.uint16)}
        self.least_size = MTU  # no packet here is smaller

    def lacks_room(self, coming: int) -> bool:
        return self._used + coming > len(self._columns["row"])

    def clear_out(self, in_use: Sequence[Tickets], coming: int) -> None:
        """Keep only the packets of these tickets, which are rewritten, and make room for those `coming`."""
        kept, self._used = Tickets.join(in_use).ticket, 0
        for tickets in in_use:
            tickets.ticket = self._next_slots(len(tickets))
        for name, column in self._columns.items():
            if len(column) < _LEAST_ROOM * (self._used + coming):
                self._columns[name] = np.empty(_ROOM * (self._used + coming), column.dtype)
            self._columns[name][: self._used] = gather(column, kept)
        self.least_size = int(self._columns["size"][: self._used].min(initial=MTU))

    def load(self, packets: Packets, route: dict[str, Array]) -> Tickets:
        """Take in packets with their `route`, as the router gives it."""
        slots = slice(self._used, self._used + len(packets))
        for name, values in (route | {"row": packets.rows, "size": packets["size"]}).items():
            if name not in self._columns:
                self._columns[name] = np.empty(len(self._columns["row"]), values.dtype)
            self._columns[name][slots] = values
        self.least_size = int(self._columns["size"][slots].min(initial=self.least_size))
        return Tickets(packets.time, self._next_slots(len(packets)))

    def _next_slots(self, count: int) -> Ints:
        self._used += count
        return np.arange(self._used - count, self._used)

    def look_up(self, column: str, ticket: Ints) -> Array:
        """These packets' "size", or a part of their route."""
        values = self._columns[column]
        if len(ticket) * _CACHE_LINE > self._used * values.itemsize:
            # Most of the column is about to be read, out of order. Reading it in order first brings it into
            # the processor's cache five times as fast.
            values[: self._used].view(np.uint8)[::_CACHE_LINE].max()
        return gather(values, ticket)

    def short(self, ticket: Ints) -> Ints:
        """The places of those that are below full size. Only a flow's last packet can be."""
        return where(self.look_up("size", ticket) < MTU) if self.least_size < MTU else NO_TICKETS.ticket

    def rows(self, ticket: Ints) -> Array:
        """A copy of these packets' rows, with the fields of ROW."""
        return self.look_up("row", ticket).view(ROW)

    def mark(self, ticket: Ints) -> None:
        self._columns["row"].view(ROW)["flags"][ticket] |= MARKED

    def unload(self, tickets: Tickets) -> Packets:
        return Packets(tickets.time, self.look_up("row", tickets.ticket))
