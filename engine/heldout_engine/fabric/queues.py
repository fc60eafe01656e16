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

The queues hold only each packet's time and ticket, and look up the rest in cargo.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import (
    any_true,
    gather,
    group_starts,
    offsets,
    places_in_groups,
    running_maximum,
    sort_stably,
    where,
)
from heldout_engine.base.draws import below, draw
from heldout_engine.base.errors import EngineError
from heldout_engine.base.probes import Probe, QueueLog
from heldout_engine.base.units import MTU, Bools, Floats, Ints, Keys
from heldout_engine.fabric.cargo import NO_TICKETS, Cargo, Tickets
from heldout_engine.fabric.links import Hop
from heldout_engine.model.network import Network

PORT_SHIFT = 46  # a port's part of the timeline is 70 s long
TIME_MASK = (1 << PORT_SHIFT) - 1
COST_BITS = 16  # a port's cost is its picoseconds per byte, in fixed point
MAX_STRETCH = 2  # the most that ACKs and NACKs can slow a port's service of data

_NO_ROWS = np.empty(0, np.int64)


@dataclass(slots=True)
class _Line:
    """A step's packets in the order of the timeline. A *row* is a place in this order."""

    ticket: Ints
    index: Ints  # its place before the sort
    arrive: Ints  # on the timeline
    service: Ints
    leave: Ints  # on the timeline
    short: Ints  # the rows of the few packets that are below full size

    def overlap(self, distance: int) -> Bools:
        """For each row but the last few: whether the one `distance` rows on arrives before it leaves."""
        return self.arrive[distance:] < self.leave[:-distance]


class Queues:
    """One hop's ports, with the packets that wait in them or are on their way to them. Times are ps."""

    def __init__(
        self,
        hop: Hop,
        network: Network,
        cargo: Cargo,
        keys: Keys,
        marking: bool = True,
        slowest_rate: float = 1,
        probes: Sequence[Probe] = (),
    ) -> None:
        """`keys` has each flow's key for its random draws at this hop.

        `slowest_rate` is the least share of a port's rate that a fault leaves.
        """
        self.hop, self._cargo, self._keys, self._marking, self._probes = hop, cargo, keys, marking, probes
        self._normal_cost = np.ceil(hop.byte_time * 2**COST_BITS)
        self._cost = self._normal_cost.astype(np.int64)  # in the current step
        self._capacity = hop.queue_packets.astype(np.int64)
        # The 2 ps cover the rounding of costs.
        self._longest_service = int(hop.byte_time.max() * MTU * MAX_STRETCH / slowest_rate) + 2
        if self._longest_service * int(self._capacity.max()) > TIME_MASK // 2:
            raise EngineError("the slowed link would take many seconds to drain its queue", ("link_faults",))
        self._least_cost, self._least_capacity = int(self._cost.min()), int(self._capacity.min())
        # A degraded link has only its `share` of the rate, the buffer and these thresholds.
        self._ecn_low = network.ecn_low * hop.share
        ecn_range = network.ecn_high * hop.share - self._ecn_low
        self._ecn_range = ecn_range if ecn_range.any() else None
        self._marking_depth = int(self._ecn_low.min()) // MTU + 1  # fewer packets behind one never mark it
        self._queued = NO_TICKETS  # in queue order; the time of a port's first is when its service began
        self._under_way = NO_TICKETS  # since an earlier step
        # Added in this step: those that arrive in it, and those that arrive later.
        self._due: list[Tickets] = []
        self._later: list[Tickets] = []

    @property
    def empty(self) -> bool:
        return not (self._due or self._later or self._queued or self._under_way)

    @property
    def held(self) -> tuple[Tickets, Tickets]:
        """All its packets, between two steps."""
        return self._queued, self._under_way

    def add(self, tickets: Tickets, chosen: Bools, end: int) -> None:
        """Take the `chosen` packets, which are timed at their arrival: before this step's `end`, or later."""
        if any_true(chosen):
            due = tickets.time < end
            due &= chosen
            self._due.append(tickets.only(due))
            self._later.append(tickets.only(chosen ^ due))

    def settle(self, start: int, end: int, stretch: Floats) -> tuple[Tickets, Bools, Tickets]:
        """Serve the time from `start` to `end`, with each port's service times multiplied by its `stretch`.

        Returns the step's packets, timed at their next stop; which of them have left; and those that a full
        queue refused or pushed out, timed at that moment.
        """
        self._cost = (self._normal_cost * stretch).astype(np.int64)
        self._keep_serving(start)
        were_queued = len(self._queued)

        # Times on the line count from here, so that even a packet in service has a positive one.
        origin = start - self._longest_service
        line = self._line_up(self._collect(end), origin, end)
        refused = self._refuse_overflow(line, were_queued)
        onward = line.leave & TIME_MASK
        onward += origin + self.hop.delay
        going = onward < end + self.hop.delay
        staying = ~going
        lost = NO_TICKETS
        if refused.size:
            self._trade_places(line, refused)
            lost = Tickets((line.arrive[refused] & TIME_MASK) + origin, line.ticket[refused])
            going[refused] = staying[refused] = False
        marked = self._mark(line, going, refused) if self._marking else _NO_ROWS
        if self._probes:
            self._report(line, origin, start, end, marked, refused)

        # What stays is lined up anew in the next step, ahead of all arrivals, at that step's cost. A
        # packet whose service has not begun gets the time `end - 1`, which sorts it behind the one in
        # service and before any arrival.
        stay = where(staying)
        begun = gather(onward, stay)
        begun -= gather(line.service, stay)
        begun -= self.hop.delay
        self._queued = Tickets(np.minimum(begun, end - 1, out=begun), gather(line.ticket, stay))
        return Tickets(onward, line.ticket), going, lost

    def _keep_serving(self, start: int) -> None:
        """A port that has just become faster must not move a departure into time that is already settled."""
        if self._queued:
            quickest = self._least_cost * self._cargo.least_size >> COST_BITS
            serving = where(self._queued.time < start - quickest)  # for long enough to be at risk
            earliest = start - self._service(gather(self._queued.ticket, serving))
            self._queued.time[serving] = np.maximum(gather(self._queued.time, serving), earliest)

    def _collect(self, end: int) -> Tickets:
        """The packets that are queued, and then those that arrive before `end`, as they were added."""
        arrived, later = self._under_way, NO_TICKETS
        if any_true(late := arrived.time >= end):
            arrived, later = arrived.only(~late), arrived.only(late)
        tickets = Tickets.join([self._queued, arrived, *self._due])
        self._under_way, self._due, self._later = Tickets.join([later, *self._later]), [], []
        return tickets

    def _service(self, ticket: Ints) -> Ints:
        cost = gather(self._cost, self._cargo.look_up(self.hop.name, ticket))
        service: Ints = cost * self._cargo.look_up("size", ticket) >> COST_BITS
        return service

    def _line_up(self, tickets: Tickets, origin: int, end: int) -> _Line:
        """Sort the packets along the timeline, and scan them as if no queue had a limit."""
        # A sort key packs port and time tightly, to leave `sort_stably` room.
        time_bits = (end - origin).bit_length()
        key = np.left_shift(self._cargo.look_up(self.hop.name, tickets.ticket), time_bits, dtype=np.int64)
        key += tickets.time
        key -= origin
        arrive, index = sort_stably(key, time_bits + len(self._cost).bit_length())
        ticket, port = gather(tickets.ticket, index), arrive >> time_bits
        service = gather(self._cost * MTU >> COST_BITS, port)
        if (short := self._cargo.short(ticket)).size:
            service[short] = self._service(ticket[short])
        port *= (1 << PORT_SHIFT) - (1 << time_bits)  # moves the port from its place in the key to PORT_SHIFT
        arrive += port

        work = offsets(service)  # before each packet, and last of all after the final one
        idle = np.subtract(arrive, work[:-1], out=port)
        running_maximum(idle, out=idle)
        idle += work[1:]
        return _Line(ticket, index, arrive, service, leave=idle, short=short)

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
        # Only an arrival can be refused, and only if as many packets as its queue holds are still there.
        suspects = where(line.overlap(self._least_capacity))
        if not suspects.size:
            return suspects
        suspects += self._least_capacity
        wait = line.leave[suspects] - line.arrive[suspects]
        too_long = wait > self._drain_time(line.arrive[suspects] >> PORT_SHIFT)
        suspects = suspects[too_long & (line.index[suspects] >= were_queued)]
        # Do each such port again, from its first suspect to its last packet.
        first = suspects[group_starts(line.arrive[suspects] >> PORT_SHIFT)]
        counts = line.arrive.searchsorted(line.arrive[first] | TIME_MASK) - first
        port, place = places_in_groups(counts)
        rows, bounds = first[port] + place, offsets(counts)
        arrive, service = line.arrive[rows], line.service[rows]
        latest_start = arrive + self._drain_time(arrive >> PORT_SHIFT) - service  # if it is to fit
        # A full queue refuses many arrivals on end. A search in this running maximum jumps over them.
        latest_so_far = running_maximum(latest_start)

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

    def _trade_places(self, line: _Line, refused: Ints) -> None:
        """By a coin's toss, a refused packet takes the place of the newest queued one, which is lost instead.

        The coin is htsim's rule. Say Q is the newest, and a, b and c are refused one after another. If a
        and c win their tosses, a pushes Q out, b is lost, and c pushes a out. Only `line.ticket` changes: the
        times belong to the places.
        """
        opens_a_series = group_starts(refused - np.arange(len(refused)))
        newest = running_maximum(refused * opens_a_series) - 1
        wins = below(self._luck(line.ticket[refused]), 2) == 1
        # Only packets of one size can trade places without moving every departure behind them.
        wins &= self._size(line, newest) == self._size(line, refused)
        wins &= line.leave[newest] - line.service[newest] > line.arrive[refused]  # not yet in service
        winners, newest = refused[wins], newest[wins]
        if winners.size:
            first_for_place = group_starts(newest)
            last_for_place = np.concatenate([first_for_place[1:], [True]])
            previous_winner = np.concatenate([winners[:1], winners[:-1]])
            pushed_out = line.ticket[np.where(first_for_place, newest, previous_winner)]
            line.ticket[newest[last_for_place]] = line.ticket[winners[last_for_place]]
            line.ticket[winners] = pushed_out

    def _mark(self, line: _Line, going: Bools, refused: Ints) -> Ints:
        """Mark by the bytes queued behind a packet as it leaves. Returns the marked rows."""
        # Most packets have too few behind them to matter.
        rows = where(line.overlap(self._marking_depth) & going[: -self._marking_depth])
        if not rows.size:
            return rows
        leave = gather(line.leave, rows)
        port = leave >> PORT_SHIFT
        threshold = gather(self._ecn_low, port)
        if self._ecn_range is not None:
            # A threshold drawn anew for each packet gives odds that rise evenly from ecn_low to ecn_high.
            luck = self._luck(gather(line.ticket, rows)).view(np.int64) & 0xFFFFFF
            threshold += luck / 2**24 * gather(self._ecn_range, port)
        # With full packets, the threshold is passed once row `needed` has come. With others, no sooner.
        needed = rows + threshold.astype(np.int64) // MTU + 1
        passing = where((line.arrive.take(needed, mode="clip") < leave) & (needed < len(line.arrive)))
        rows = gather(rows, passing)
        if line.short.size or refused.size:
            doubtful, behind = self._bytes_behind(line, rows, gather(needed, passing), refused)
            rows = np.delete(rows, doubtful[behind <= threshold[passing[doubtful]]])
        self._cargo.mark(gather(line.ticket, rows))
        return rows

    def _bytes_behind(self, line: _Line, rows: Ints, needed: Ints, refused: Ints) -> tuple[Ints, Ints]:
        """Which rows have a short or refused packet up to row `needed`, and the bytes behind each.

        As it leaves, that is a full packet for each later arrival, less what the few lesser ones lack.
        """
        lesser = np.sort(np.concatenate([line.short, refused, [len(line.arrive)]]))  # the last ends a search
        lesser = lesser[group_starts(lesser)]
        passed = lesser.searchsorted(rows, "right")
        doubtful = where(gather(lesser, passed) <= needed)
        rows = gather(rows, doubtful)
        lack = MTU - self._size(line, lesser[:-1])
        lack[lesser.searchsorted(refused)] = MTU
        lacking, end = offsets(lack), line.arrive.searchsorted(gather(line.leave, rows))
        lacking_behind = lacking[lesser.searchsorted(end)] - lacking[passed[doubtful]]
        return doubtful, (end - rows - 1) * MTU - lacking_behind

    def _size(self, line: _Line, rows: Ints | slice) -> Ints:
        return self._cargo.look_up("size", line.ticket[rows]).astype(np.int64)

    def _luck(self, ticket: Ints) -> Keys:
        """Random bits of these very transmissions at this hop. The coin reads high bits, marks low ones."""
        rows = self._cargo.rows(ticket)
        return draw(gather(self._keys, rows["flow"]), rows["sent"])

    def _report(self, line: _Line, origin: int, start: int, end: int, marked: Ints, refused: Ints) -> None:
        is_marked, is_refused = np.zeros((2, len(line.index)), bool)
        is_marked[marked] = is_refused[refused] = True
        arrive, leave = (line.arrive & TIME_MASK) + origin, (line.leave & TIME_MASK) + origin
        port, size = line.arrive >> PORT_SHIFT, self._size(line, slice(None))
        for probe in self._probes:
            probe.on_queues(
                QueueLog(self.hop.name, start, end, port, arrive, leave, size, is_marked, is_refused)
            )
