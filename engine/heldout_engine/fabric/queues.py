"""The FIFO queues of one hop, all settled by a single scan.

Each port gets its own stretch of one long timeline, `port << PORT_SHIFT` plus the time. Sorted along that
line, the arrivals of all ports look like those of one queue that runs empty between ports.
"""

from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import group_starts, offsets, places_in_groups, sort_stably, where
from heldout_engine.base.draws import below, draw
from heldout_engine.base.units import MTU, Bools, Floats, Ints, Keys
from heldout_engine.fabric.links import Hop
from heldout_engine.model.network import Network
from heldout_engine.state.packets import MARKED, ROW, Packets

PORT_SHIFT = 46
TIME_MASK = (1 << PORT_SHIFT) - 1
COST_BITS = 16  # a port's cost is its picoseconds per byte, in fixed point
MAX_STRETCH = 2


@dataclass(slots=True)
class _Line:
    """A step's packets in the order of the timeline."""

    index: Ints  # into the step's packets
    arrive: Ints
    size: Ints
    service: Ints
    leave: Ints


class Queues:
    def __init__(self, hop: Hop, network: Network, keys: Keys, bypass: int) -> None:
        """Packets with the flag `bypass` turn downward before this hop."""
        self.hop, self._keys, self._bypass = hop, keys, bypass
        self._unstretched = np.ceil(hop.byte_time * 2**COST_BITS)
        self._cost = self._unstretched.astype(np.int64)
        self._longest_service = int(hop.byte_time.max() * MTU * MAX_STRETCH) + 2
        self._capacity = hop.queue_packets.astype(np.int64)
        self._shortest_drain = int(self._drain_time(np.arange(len(hop.share))).min())
        self._ecn_low, self._ecn_high = network.ecn_low * hop.share, network.ecn_high * hop.share
        self._marking_depth = int(self._ecn_low.min()) // MTU + 1
        self._queued = Packets.none()  # in queue order; the time of a port's first is when its service began
        self._arriving: list[Packets] = []

    @property
    def empty(self) -> bool:
        return not (self._queued or self._arriving)

    def add(self, packets: Packets) -> None:
        if packets:
            self._arriving.append(packets)

    def settle(self, start: int, end: int, stretch: Floats) -> tuple[Packets, Packets, Packets]:
        """Serve the time from `start` to `end`, with each port's service slowed by its `stretch`.

        Returns the packets that leave, timed at their next stop; those that found the queue full, timed at
        that moment; and those that bypass this hop.
        """
        lost = passing = Packets.none()
        if self.empty:
            return lost, lost, passing
        self._cost = (self._unstretched * stretch).astype(np.int64)
        if self._queued:
            # A stretch that has just ended must not move a departure into time that is already settled.
            service = self._cost[self._queued[self.hop.name]] * self._queued["size"] >> COST_BITS
            np.maximum(self._queued.time, start - service, out=self._queued.time)
        packets, were_queued = Packets.join([self._queued, *self._arriving]), len(self._queued)
        due = packets.time < end
        later = ~due
        if self._bypass:
            passes = where((packets["flags"] & self._bypass) != 0)
            due[passes] = later[passes] = False
            passing = packets.take(passes)
        self._arriving = []
        self.add(packets.take(where(later)))

        origin = start - self._longest_service
        line = self._line_up(packets, where(due), origin, end)
        full = where(line.leave - line.arrive > self._shortest_drain)
        refused = self._overflow(line, full, were_queued) if full.size else full
        leave = (line.leave & TIME_MASK) + origin
        going, staying = leave < end, leave >= end
        if refused.size:
            self._evict(packets, line, refused)
            lost = Packets(
                (line.arrive[refused] & TIME_MASK) + origin, packets.rows.take(line.index[refused])
            )
            going[refused] = staying[refused] = False
            line.size[refused] = 0
        self._mark(packets, line, going)

        stay, go = where(staying), where(going)
        begun = np.minimum(leave[stay] - line.service[stay], end - 1)
        self._queued = Packets(begun, packets.rows.take(line.index[stay]))
        return Packets(leave[go] + self.hop.delay, packets.rows.take(line.index[go])), lost, passing

    def _line_up(self, packets: Packets, due: Ints, origin: int, end: int) -> _Line:
        """leave[i] = max(arrive[i], leave[i-1]) + service[i], unrolled into a sum and a running maximum."""
        time_bits = (end - origin).bit_length()
        key = packets[self.hop.name].astype(np.int64)
        key <<= time_bits
        key += packets.time
        key = key[due]
        key -= origin
        arrive, order = sort_stably(key, time_bits + len(self._cost).bit_length())
        index, port = due[order], arrive >> time_bits
        size = packets["size"].copy()[index].astype(np.int64)
        service = self._cost[port]
        service *= size
        service >>= COST_BITS
        port *= (1 << PORT_SHIFT) - (1 << time_bits)
        arrive += port
        work = service.cumsum()
        leave = arrive - work
        leave += service
        np.maximum.accumulate(leave, out=leave)
        leave += work
        return _Line(index, arrive, size, service, leave)

    def _drain_time(self, port: Ints) -> Ints:
        """Of a full queue. A packet fits if it would leave within this time."""
        time: Ints = self._capacity[port] * (self._cost[port] * MTU >> COST_BITS)
        return time

    def _overflow(self, line: _Line, full: Ints, were_queued: int) -> Ints:
        """Retime the ports that may have overflowed, all at once, and return the arrivals that do not fit."""
        full = full[line.index[full] >= were_queued]
        first = full[group_starts(line.arrive[full] >> PORT_SHIFT)]
        counts = line.arrive.searchsorted(line.arrive[first] | TIME_MASK) - first
        port, place = places_in_groups(counts)
        rows, bounds = first[port] + place, offsets(counts)
        arrive, service = line.arrive[rows], line.service[rows]
        latest_start = arrive + self._drain_time(arrive >> PORT_SHIFT) - service
        # A full queue refuses long rows of arrivals. A search in this running maximum jumps over them.
        latest_so_far = np.maximum.accumulate(latest_start)

        leave = np.zeros_like(arrive)
        here, end, drained = bounds[:-1], bounds[1:], line.leave[first] - line.service[first]
        while here.size:
            fits = drained <= latest_start[here]
            np.putmask(drained, fits, np.maximum(drained, arrive[here]) + service[here])
            leave[here] = drained * fits
            here = np.maximum(here + 1, latest_so_far.searchsorted(drained))
            going = where(here < end)
            here, end, drained = here[going], end[going], drained[going]
        line.leave[rows] = leave
        return rows.compress(leave == 0)

    def _evict(self, packets: Packets, line: _Line, refused: Ints) -> None:
        """Half of the refused packets take the place of the newest queued one, which is then the one lost."""
        in_a_row = group_starts(refused - np.arange(len(refused)))
        newest = np.maximum.accumulate(refused * in_a_row) - 1
        # Only packets of one size can trade places without moving every departure behind them.
        trades = (line.size[newest] == line.size[refused]) & (
            below(self._luck(packets, line.index[refused]), 2) == 1
        )
        trades &= line.leave[newest] - line.service[newest] > line.arrive[refused]
        refused, newest = refused[trades], newest[trades]
        if refused.size:
            opens = group_starts(newest)
            closes = np.roll(opens, -1)
            victims = line.index[np.where(opens, newest, np.roll(refused, 1))]
            line.index[newest[closes]] = line.index[refused[closes]]
            line.index[refused] = victims

    def _mark(self, packets: Packets, line: _Line, going: Bools) -> None:
        """Mark by the bytes queued behind a packet as it leaves."""
        depth = self._marking_depth
        # Too few packets behind most of them to matter: that takes one shifted comparison to see.
        rows = where((line.arrive[depth:] < line.leave[:-depth]) & going[:-depth])
        if not rows.size:
            return
        leave, total = line.leave[rows], line.size.cumsum()
        behind = total[line.arrive.searchsorted(leave) - 1] - total[rows]
        port, index = leave >> PORT_SHIFT, line.index[rows]
        low, high = self._ecn_low[port], self._ecn_high[port]
        marked = behind > high
        unsure = where(~marked)
        if unsure.size:
            odds = (self._luck(packets, index[unsure]) & np.uint64(0xFFFFFF)) / 2**24
            marked[unsure] = behind[unsure] > low[unsure] + odds * (high[unsure] - low[unsure])
        packets["flags"][index[marked]] |= MARKED

    def _luck(self, packets: Packets, index: Ints) -> Keys:
        """Random bits of these very transmissions at this hop."""
        rows = packets.rows.take(index).view(ROW)
        return draw(self._keys.take(rows["flow"]), rows["sent"])
