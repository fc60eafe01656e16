"""When a host's NIC starts each packet.

Within a step a flow with something to do is a *lane*, and its ACKs and NACKs cut its time into *spans* with a
fixed window. A lane's first span opens the step, so event e of lane i is followed by span e + i + 1.
"""

from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import (
    group_bounds,
    group_starts,
    offsets,
    places_in_groups,
    sort_stably,
    where,
)
from heldout_engine.base.units import MTU, Bools, Floats, Ints

# NumPy converts a Python number on every call, which doubles the cost of a call on a small array.
PACKET, _NOTHING = np.array(float(MTU)), np.array(0.0)


@dataclass(slots=True)
class ActiveFlows:
    """The sending state of some flows. Whole numbers of ps and bytes, held as floats beside the window."""

    free: Floats  # when the NIC can next start a packet
    packet_time: Floats
    in_flight: Floats
    backlog: Floats  # not yet sent, or waiting to be sent again

    def __getitem__(self, rows: slice | Ints) -> "ActiveFlows":
        return ActiveFlows(self.free[rows], self.packet_time[rows], self.in_flight[rows], self.backlog[rows])

    def copy(self) -> "ActiveFlows":
        return ActiveFlows(self.free.copy(), self.packet_time, self.in_flight.copy(), self.backlog.copy())

    def burst(self, window: Floats, start: Floats, until: Floats) -> tuple[Floats, Floats]:
        """Send back to back for one span, as if each lane had the NIC to itself. Returns start and bytes.

        A flow's only short packet is always the last of its backlog, so counting bytes is enough.
        """
        begin = np.maximum(self.free, start)
        room = window - self.in_flight
        fitting = np.floor(room / PACKET) * PACKET
        np.putmask(fitting, room >= self.backlog, self.backlog)
        sent = np.maximum(np.minimum(fitting, np.ceil((until - begin) / self.packet_time) * PACKET), _NOTHING)
        self.in_flight += sent
        self.backlog -= sent
        np.add(begin, np.ceil(sent * self.packet_time / PACKET), out=self.free)
        return begin, sent


@dataclass(slots=True)
class Spans:
    """Arrays have one entry per span, lane by lane, except `bounds`: each lane's first span."""

    bounds: Ints
    lane: Ints
    start: Floats
    until: Floats
    window: Floats
    settled: Ints  # bytes that the lane's events of this step have taken out of flight so far
    begin: Floats  # of the burst
    sent: Floats


@dataclass(slots=True)
class Sends:
    """The packets that start in a step, lane by lane and in time order."""

    lane: Ints
    time: Ints
    size: Ints
    fills_window: Bools
    bounds: Ints  # each lane's first send
    lane_bytes: Ints
    before_span: Ints  # the number of sends that precede each span


def expand(spans: Spans, lanes: ActiveFlows, turns: tuple[Ints, Ints] | None) -> Sends:
    """Cut bursts into packets. `turns` gives the span and time of each send on a shared NIC."""
    sent = spans.sent.astype(np.int64)
    counts = (sent + (MTU - 1)) // MTU
    before = offsets(counts)
    span, within = places_in_groups(counts)
    lane = spans.lane[span]
    time = spans.begin.astype(np.int64)[span] + within * lanes.packet_time.astype(np.int64)[lane]
    within *= MTU
    size = np.minimum(sent[span] - within, MTU)
    if turns is not None:
        turn_span, turn_time = turns
        time[before[turn_span] + np.arange(len(turn_span)) - turn_span.searchsorted(turn_span)] = turn_time

    total = offsets(sent)
    first_total = total[spans.bounds]
    in_flight = (lanes.in_flight.astype(np.int64) - first_total[:-1])[spans.lane] + total[:-1] - spans.settled
    room = (spans.window.astype(np.int64) - in_flight)[span] - within
    lane_bytes = first_total[1:] - first_total[:-1]
    return Sends(lane, time, size, room <= 2 * size, before[spans.bounds], lane_bytes, before)


def bytes_ahead(host: Ints, served: Ints, size: Floats) -> Floats:
    """For lanes in line at their NICs, the next packets' bytes of those whose turn comes first."""
    if not host.size:
        return size
    waited = served - served.min()
    bits = int(waited.max()).bit_length()
    key, order = sort_stably((host << bits) | waited, bits + int(host.max()).bit_length())
    before = size[order].cumsum() - size[order]
    ahead = np.empty_like(size)
    ahead[order] = before - np.maximum.accumulate(before * group_starts(key >> bits))
    return ahead


def contested(host: Ints, wanting: Bools) -> Bools:
    """The lanes that want a NIC which another lane wants too."""
    return wanting & (np.bincount(host, wanting)[host] > 1)


def take_turns(
    spans: Spans, lanes: ActiveFlows, backlog: Floats, sharing: Bools, host: Ints, served: Ints
) -> tuple[Ints, Ints]:
    """Serve lanes that share a NIC, one packet per host at a time, the longest unserved lane first.

    `backlog` is per span and `lanes` as at the start of the step. Rewrites these lanes' bursts in `spans`,
    and returns the span and time of each send, sorted by span.
    """
    span = where(sharing[spans.lane])
    span = span[np.argsort(host[spans.lane[span]], kind="stable")]
    spans.sent[span] = 0
    lane = spans.lane[span]
    room = (np.floor(spans.window[span]) - lanes.in_flight[lane]).astype(np.int64) + spans.settled[span]
    # One row per quantity, so that the spans which are over drop out in a single gather.
    table = np.stack([span, lane, host[lane], spans.start[span], spans.until[span], room, backlog[span]])
    live = table.astype(np.int64)
    origin = live[3].min()

    free = np.zeros(host.max() + 1, np.int64)
    free[host] = lanes.free
    packet_time, sent = lanes.packet_time.astype(np.int64), np.zeros(len(host), np.int64)
    turn = np.empty(len(host), np.int64)
    turn[np.argsort(served, kind="stable")] = np.arange(len(host))
    sends: list[Ints] = [np.empty((2, 0), np.int64)]
    while True:
        span, lane, nic, start, until, room, left = live
        time, gone = np.maximum(start, free[nic]), sent[lane]
        size = np.minimum(left - gone, MTU)
        able = where((time < until) & (size > 0) & (room - gone >= size))
        if not able.size:
            break
        if len(able) < len(time):
            live, time, size = live.take(able, axis=1), time[able], size[able]
            span, lane, nic = live[:3]
        claim = ((time - origin) << 24) + turn[lane]
        bounds = group_bounds(nic)
        best = np.minimum.reduceat(claim, bounds[:-1])
        winners = where(claim == np.repeat(best, bounds[1:] - bounds[:-1]))
        span, lane, time, size = span[winners], lane[winners], time[winners], size[winners]
        free[nic[winners]] = time - (-size * packet_time[lane] // MTU)
        sent[lane] += size
        turn[lane] = len(host) + len(sends)
        spans.sent[span] += size
        sends.append(np.stack([span, time]))
    made = np.concatenate(sends, axis=1)
    span, time = made[:, np.argsort(made[0], kind="stable")]
    return span, time
