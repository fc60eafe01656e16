"""The FIFO queues of all ports of one hop, settled a whole step at a time.

A port serves its packets in the order of their arrival, so

    leave[i] = max(arrive[i], leave[i-1]) + service[i]

That looks like a loop, but is a running sum and a running maximum. Let `work` be the running sum of the
service times. If the port never idled, packet i would leave at work[i]; it leaves later by all the time that
the port has idled, which is the largest `arrive - work before it` so far:

    arrive          0   1   9
    service         3   3   3
    work            3   6   9
    idle so far     0   0   3      running maximum of 0-0, 1-3, 9-6
    leave           3   6  12

One such scan serves all ports. Each gets its own part of one long *timeline*: a packet's place on it is
`port << PORT_SHIFT` plus its time. Sorted along that line, the arrivals of all ports look like those of a
single queue, which has run empty long before the next port's first packet comes.

The scan takes queues for endless. The few ports where it finds too long a wait are then done again, packet by
packet, and refuse what does not fit; by a coin's toss, the newest queued packet is lost in its place.
switches.py trims or drops the losers. Last, the packets that leave are ECN-marked by the queue behind them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import gather, group_starts, offsets, places_in_groups, sort_stably, where
from heldout_engine.base.draws import below, draw
from heldout_engine.base.errors import EngineError
from heldout_engine.base.probes import Probe, QueueLog
from heldout_engine.base.units import MTU, Bools, Floats, Ints, Keys
from heldout_engine.fabric.links import Hop
from heldout_engine.model.network import Network
from heldout_engine.state.packets import MARKED, ROW, Packets

PORT_SHIFT = 46  # a port's part of the timeline is 70 s long
TIME_MASK = (1 << PORT_SHIFT) - 1
COST_BITS = 16  # a port's cost is its picoseconds per byte, in fixed point
MAX_STRETCH = 2  # the most that ACKs and NACKs can slow a port's service of data

_NO_ROWS = np.empty(0, np.int64)


@dataclass(slots=True)
class _Line:
    """A step's packets in the order of the timeline. A *row* is a place in this order."""

    index: Ints  # into the step's packets
    arrive: Ints  # on the timeline
    size: Ints
    service: Ints
    leave: Ints  # on the timeline


class Queues:
    """One hop's ports, with the packets that wait in them or are on their way to them. Times are ps."""

    def __init__(
        self,
        hop: Hop,
        network: Network,
        keys: Keys,
        marking: bool = True,
        slowest_rate: float = 1,
        probes: Sequence[Probe] = (),
    ) -> None:
        """`keys` has each flow's key for its random draws at this hop.

        `slowest_rate` is the least share of a port's rate that a fault leaves.
        """
        self.hop, self._keys, self._marking, self._probes = hop, keys, marking, probes
        self._normal_cost = np.ceil(hop.byte_time * 2**COST_BITS)
        self._cost = self._normal_cost.astype(np.int64)  # in the current step
        self._capacity = hop.queue_packets.astype(np.int64)
        # The 2 ps cover the rounding of costs.
        self._longest_service = int(hop.byte_time.max() * MTU * MAX_STRETCH / slowest_rate) + 2
        if self._longest_service * int(self._capacity.max()) > TIME_MASK // 2:
            raise EngineError("the slowed link would take many seconds to drain its queue", ("link_faults",))
        self._shortest_drain = int(self._drain_time(np.arange(len(hop.share))).min())
        # A degraded link has only its `share` of the rate, the buffer and these thresholds.
        self._ecn_low = network.ecn_low * hop.share
        ecn_range = network.ecn_high * hop.share - self._ecn_low
        self._ecn_range = ecn_range if ecn_range.any() else None
        self._marking_depth = int(self._ecn_low.min()) // MTU + 1  # fewer packets behind one never mark it
        self._queued = Packets.none()  # in queue order; the time of a port's first is when its service began
        self._arriving: list[Packets] = []

    @property
    def empty(self) -> bool:
        return not (self._arriving or self._queued)

    def add(self, packets: Packets) -> None:
        """Take packets that are timed at their arrival, in this step or a later one."""
        if packets:
            self._arriving.append(packets)

    def settle(self, start: int, end: int, stretch: Floats) -> tuple[Packets, Packets, Packets]:
        """Serve the time from `start` to `end`, with each port's service times multiplied by its `stretch`.

        Returns the packets that leave, timed at their next stop; those that a full queue refused or pushed
        out, timed at that moment; and those that turn downward instead of taking this hop, because their
        receiver lies below this switch.
        """
        self._set_cost(stretch, start)
        were_queued = len(self._queued)
        packets, due, turning = self._collect(end)

        # Times on the line count from here, so that even a packet in service has a positive one.
        origin = start - self._longest_service
        line = self._line_up(packets, due, origin, end)
        refused = self._refuse_overflow(line, were_queued)
        leave = line.leave & TIME_MASK
        going = leave < end - origin
        staying = ~going
        lost = Packets.none()
        if refused.size:
            self._trade_places(packets, line, refused)
            lost = Packets(
                (line.arrive[refused] & TIME_MASK) + origin, packets.rows.take(line.index[refused])
            )
            going[refused] = staying[refused] = False
            line.size[refused] = 0  # they wait behind nobody, and so cause no mark
        marked = self._mark(packets, line, going) if self._marking else _NO_ROWS
        if self._probes:
            self._report(line, origin, start, end, marked, refused)

        # What stays is lined up anew in the next step, ahead of all arrivals, at that step's cost. A
        # packet whose service has not begun gets the time `end - 1`, which sorts it behind the one in
        # service and before any arrival.
        stay, go = where(staying), where(going)
        begun = gather(leave, stay)
        begun -= gather(line.service, stay)
        begun += origin
        self._queued = Packets(begun, gather(packets.rows, gather(line.index, stay)))
        np.minimum(begun, end - 1, out=begun)
        onward = gather(leave, go)
        onward += origin + self.hop.delay
        return Packets(onward, gather(packets.rows, gather(line.index, go))), lost, turning

    def _set_cost(self, stretch: Floats, start: int) -> None:
        self._cost = (self._normal_cost * stretch).astype(np.int64)
        if self._queued:
            # A port that has just become faster must not move a departure into time that is already settled.
            serving = where(self._queued.time < start - 1)
            rows = gather(self._queued.rows, serving).view(ROW)
            service = self._cost.take(rows[self.hop.name]) * rows["size"] >> COST_BITS
            self._queued.time[serving] = np.maximum(self._queued.time[serving], start - service)

    def _collect(self, end: int) -> tuple[Packets, Ints, Packets]:
        """All packets at hand, the queued ones first; those of them due before `end`; those that turn."""
        packets, turning = Packets.join([self._queued, *self._arriving]), Packets.none()
        due = packets.time < end
        later = ~due
        if self.hop.upward:
            turns = where((packets["flags"] & self.hop.skipped_by) != 0)
            due[turns] = later[turns] = False
            turning = packets.take(turns)
        self._arriving = []
        self.add(packets.take(where(later)))
        return packets, where(due), turning

    def _line_up(self, packets: Packets, due: Ints, origin: int, end: int) -> _Line:
        """Sort the due packets along the timeline, and scan them as if no queue had a limit."""
        # A sort key packs port and time tightly, to leave `sort_stably` room.
        time_bits = (end - origin).bit_length()
        key = packets[self.hop.name].astype(np.int64)
        key <<= time_bits
        key += packets.time
        key -= origin
        arrive, index = sort_stably(key, time_bits + len(self._cost).bit_length(), due)
        port, size = arrive >> time_bits, gather(packets["size"].astype(np.int64), index)
        service = gather(self._cost, port)
        service *= size
        service >>= COST_BITS
        port *= (1 << PORT_SHIFT) - (1 << time_bits)  # moves the port from its place in the key to PORT_SHIFT
        arrive += port

        work = service.cumsum()
        idle = arrive - work
        idle += service
        np.maximum.accumulate(idle, out=idle)
        work += idle
        return _Line(index, arrive, size, service, leave=work)

    def _drain_time(self, port: Ints) -> Ints:
        """Of a full queue. A packet fits if it would leave within this time.

        Time stands in for bytes, since the scan gives times, and a port's cost is fixed within a step.
        """
        time: Ints = self._capacity[port] * (self._cost[port] * MTU >> COST_BITS)
        return time

    def _refuse_overflow(self, line: _Line, were_queued: int) -> Ints:
        """Return the rows that find their queue full, and let those behind them leave earlier.

        Each refusal changes what the next arrival finds, so this is a loop, which takes all ports at once.
        """
        suspects = where(line.leave - line.arrive > self._shortest_drain)
        if not suspects.size:
            return suspects
        suspects = suspects[line.index[suspects] >= were_queued]  # only arrivals can be refused
        # Do each such port again, from its first suspect to its last packet.
        first = suspects[group_starts(line.arrive[suspects] >> PORT_SHIFT)]
        counts = line.arrive.searchsorted(line.arrive[first] | TIME_MASK) - first
        port, place = places_in_groups(counts)
        rows, bounds = first[port] + place, offsets(counts)
        arrive, service = line.arrive[rows], line.service[rows]
        latest_start = arrive + self._drain_time(arrive >> PORT_SHIFT) - service  # if it is to fit
        # A full queue refuses many arrivals on end. A search in this running maximum jumps over them.
        latest_so_far = np.maximum.accumulate(latest_start)

        leave = np.zeros_like(arrive)  # stays 0 for a refused packet
        # Per port: the packet at hand, the end of its packets, and when those accepted so far will be gone.
        here, end, drained = bounds[:-1], bounds[1:], line.leave[first] - line.service[first]
        while here.size:
            fits = drained <= latest_start[here]
            np.putmask(drained, fits, np.maximum(drained, arrive[here]) + service[here])
            leave[here] = drained * fits
            here = np.maximum(here + 1, latest_so_far.searchsorted(drained))
            going = where(here < end)
            if len(going) < len(here):
                here, end, drained = here[going], end[going], drained[going]
        line.leave[rows] = leave
        return rows.compress(leave == 0)

    def _trade_places(self, packets: Packets, line: _Line, refused: Ints) -> None:
        """By a coin's toss, a refused packet takes the place of the newest queued one, which is lost instead.

        The coin is htsim's rule. Say Q is the newest, and a, b and c are refused one after another. If a
        and c win their tosses, a pushes Q out, b is lost, and c pushes a out. Only `line.index` changes: the
        times belong to the places.
        """
        opens_a_series = group_starts(refused - np.arange(len(refused)))
        newest = np.maximum.accumulate(refused * opens_a_series) - 1
        wins = below(self._luck(packets, line.index[refused]), 2) == 1
        # Only packets of one size can trade places without moving every departure behind them.
        wins &= line.size[newest] == line.size[refused]
        wins &= line.leave[newest] - line.service[newest] > line.arrive[refused]  # not yet in service
        winners, newest = refused[wins], newest[wins]
        if winners.size:
            first_for_place = group_starts(newest)
            last_for_place = np.concatenate([first_for_place[1:], [True]])
            previous_winner = np.concatenate([winners[:1], winners[:-1]])
            pushed_out = line.index[np.where(first_for_place, newest, previous_winner)]
            line.index[newest[last_for_place]] = line.index[winners[last_for_place]]
            line.index[winners] = pushed_out

    def _mark(self, packets: Packets, line: _Line, going: Bools) -> Ints:
        """Mark by the bytes queued behind a packet as it leaves. Returns the marked rows."""
        # Most packets have too few behind them to matter: the one `depth` rows back arrives after they leave.
        depth = self._marking_depth
        rows = where((line.arrive[depth:] < line.leave[:-depth]) & going[:-depth])
        if not rows.size:
            return rows
        leave, total = gather(line.leave, rows), line.size.cumsum()
        behind = gather(total, line.arrive.searchsorted(leave) - 1) - gather(total, rows)
        port = leave >> PORT_SHIFT
        threshold = gather(self._ecn_low, port)
        if self._ecn_range is not None:
            # A threshold drawn anew for each packet gives odds that rise evenly from ecn_low to ecn_high.
            luck = self._luck(packets, gather(line.index, rows)).view(np.int64) & 0xFFFFFF
            threshold += luck / 2**24 * gather(self._ecn_range, port)
        rows = rows[where(behind > threshold)]
        packets["flags"][line.index[rows]] |= MARKED
        return rows

    def _luck(self, packets: Packets, index: Ints) -> Keys:
        """Random bits of these very transmissions at this hop. The coin reads high bits, marks low ones."""
        rows = gather(packets.rows, index).view(ROW)
        return draw(self._keys.take(rows["flow"]), rows["sent"])

    def _report(self, line: _Line, origin: int, start: int, end: int, marked: Ints, refused: Ints) -> None:
        is_marked, is_refused = np.zeros((2, len(line.index)), bool)
        is_marked[marked] = is_refused[refused] = True
        arrive, leave = (line.arrive & TIME_MASK) + origin, (line.leave & TIME_MASK) + origin
        port = line.arrive >> PORT_SHIFT
        for probe in self._probes:
            probe.on_queues(
                QueueLog(self.hop.name, start, end, port, arrive, leave, line.size, is_marked, is_refused)
            )
