"""Senders: from a step's ACKs, NACKs and timeouts to the packets that it sends."""

import numpy as np

from heldout_engine.balancers import BALANCERS, PathFeedback, Picks
from heldout_engine.base.arrays import group_bounds, offsets, where
from heldout_engine.base.draws import Purpose, below, draw
from heldout_engine.base.units import HEADER, MICROSECOND, MTU, NEVER, Floats, Ints, byte_time
from heldout_engine.controllers import ControllerChoice
from heldout_engine.fabric.control_traffic import ControlTraffic
from heldout_engine.fabric.links import Hop
from heldout_engine.fabric.routing import Router
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import ASKS, LAST_HOP, MARKED, REDUNDANT, TRIMMED, Packets
from heldout_engine.state.schedule import Schedule
from heldout_engine.transport.nic import ActiveFlows, Sends, Spans, bytes_ahead, contested, expand, take_turns
from heldout_engine.transport.resends import Resends
from heldout_engine.transport.timers import Timers
from heldout_engine.transport.windows import AckEvents, Windows


class Senders:
    """Arrays have one entry per flow, except the NICs', which have one per host."""

    def __init__(
        self,
        batch: Batch,
        hops: list[Hop],
        choice: ControllerChoice,
        table: PacketTable,
        load: ControlTraffic,
        schedule: Schedule,
        step: int,
    ) -> None:
        self._batch, self._table, self._load, self._schedule = batch, table, load, schedule
        self._link = hops[0]
        self._router = Router(batch, hops)
        self._balancer = BALANCERS[batch.settings.balancer](batch)
        self.windows = Windows(batch, choice)
        self.timers = Timers(batch, table, step)
        self._resends = Resends(batch, table)

        self._packet_time = MTU * byte_time(min(batch.settings.link_gbps, self._link.gbps))
        self._nic_free = np.zeros(batch.hosts)
        self._in_flight = np.zeros(batch.flows)
        self._backlog = batch.wire_bytes.astype(float)
        self._next_seq = np.zeros(batch.flows, np.int64)
        self._last_served = np.zeros(batch.flows, np.int64)
        self._last_request = np.full(batch.flows, -NEVER)
        self._heard_at = np.full(batch.flows, -1)
        self._share_hosts = np.bincount(batch.source).max() > 1
        self._lane_of = np.zeros(batch.flows, np.int64)
        self._request_keys = batch.keys(Purpose.REQUEST)
        self._any_elephants = bool(batch.elephant.any())
        self.idle = True  # in the latest step, no flow heard anything or was ready to send
        self.retransmissions = np.zeros(batch.flows, np.int64)

    def time_out(self, flows: Ints, now: int) -> Packets:
        """Queue again what is overdue. Returns the requests of flows that have no room to resend it."""
        if self._table.any_timeouts:
            withdrawn = self._resends.withdraw(flows[self._table.timed_out[flows]])
            np.add.at(self._in_flight, withdrawn, MTU)
            np.subtract.at(self._backlog, withdrawn, MTU)
        expired = self.timers.expired(now, self._schedule.finish)
        if not expired:
            return expired
        first = group_bounds(expired["flow"])[:-1]
        flows, lost = expired.flow[first], np.add.reduceat(expired["size"].astype(float), first)
        self._table.timed_out[flows] = self._table.any_timeouts = True
        window = self.windows.window[flows] = np.maximum(self.windows.window[flows] - lost, MTU)
        self._in_flight[flows] -= lost
        self._backlog[flows] += lost
        rested = now - self._last_request[flows] >= self._batch.network.rtt_us * MICROSECOND
        stuck = flows[(window < self._in_flight[flows] + lost) & (self._resends.waiting[flows] == 0) & rested]
        self._resends.add(expired)
        self._balancer.time_out(flows, now)

        self._last_request[stuck] = now
        entropy = below(draw(self._request_keys[stuck], now), self._batch.settings.paths)
        requests = self._router.blank(stuck, now + self._load.request_time(stuck), entropy)
        requests["flags"], requests["size"], requests["sent"] = int(REDUNDANT), HEADER, now
        return requests

    def send(self, running: Ints, feedback: Packets, start: int, end: int) -> Packets:
        """Returns the packets that the `running` flows start in this step, timed at their first switch."""
        feedback = self._current(feedback, start)
        flows = self._lanes(running, feedback, start, end)
        self.idle = not flows.size
        events, spans = self._lay_out(flows, feedback, start, end)
        host = self._batch.source[flows]
        packet_time = np.ceil(self._packet_time * self._load.stretch(0)[host])
        lanes = ActiveFlows(self._nic_free[host], packet_time, self._in_flight[flows], self._backlog[flows])
        self._fill_spans(flows, events, spans, lanes)

        nacks = where(events.nack)
        nack_lane = spans.lane[events.span[nacks]]
        lost = np.bincount(nack_lane, events.size[nacks], len(flows)).astype(float)
        sends = expand(spans, lanes, self._share_nics(flows, events, spans, lanes, lost))
        settled = spans.settled[spans.bounds[1:] - 1]
        self._in_flight[flows] = lanes.in_flight + (sends.lane_bytes - settled)
        self._backlog[flows] = lanes.backlog + lost - sends.lane_bytes
        self._table.acked_bytes[flows] += settled - lost.astype(np.int64)
        self._occupy_nics(flows, sends, packet_time)
        answers = spans.bounds[1:] - spans.bounds[:-1] - 1
        self._load.update(flows, sends.lane_bytes, answers, np.bincount(nack_lane, minlength=len(flows)))

        next_send = sends.before_span[events.span]
        if nacks.size:
            self._resends.add(feedback.take(nacks), next_send[nacks])
        entropy = self._balancer.choose(
            Picks(flows, sends.lane, sends.bounds, start),
            _reports(feedback, spans.lane[events.span], next_send),
        )
        packets = self._build(flows, sends, entropy)
        if packets:
            self.timers.watch(packets, start)
        return packets

    def _current(self, feedback: Packets, start: int) -> Packets:
        """Sort feedback by flow. Drop what comes after a flow's end, or NACKs a copy that has timed out."""
        wanted = self._schedule.finish[feedback.flow] >= start
        if self._table.any_timeouts:
            nacks = where((feedback["flags"] & TRIMMED) != 0)
            wanted[nacks] &= self._table.in_flight(feedback.take(nacks))
        return (feedback if wanted.all() else feedback.take(where(wanted))).by_flow()

    def _lanes(self, running: Ints, feedback: Packets, start: int, end: int) -> Ints:
        """The flows that hear something in this step or may send in it. The others need no work."""
        self._heard_at[feedback["flow"]] = start
        hearing = self._heard_at[running] == start
        size = np.minimum(self._backlog[running], MTU)
        ready = (size > 0) & (self.windows.window[running] - self._in_flight[running] >= size)
        if self._share_hosts:
            # These stay ready until their turn, so one that is a step's bytes back in line gets none.
            waiting = where(ready & ~hearing & (self._schedule.start[running] <= start))
            flows = running[waiting]
            ahead = bytes_ahead(self._batch.source[flows], self._served(flows), size[waiting])
            ready[waiting] = ahead * (self._packet_time / MTU) <= end - start
        return running.compress(hearing | ready)

    def _served(self, flows: Ints) -> Ints:
        """When each flow last had its turn at the NIC, or joined the line."""
        return np.maximum(self._last_served[flows], self._schedule.start[flows])

    def _lay_out(self, flows: Ints, feedback: Packets, start: int, end: int) -> tuple[AckEvents, Spans]:
        flow, flags = feedback.flow, feedback["flags"].copy()
        self._lane_of[flows] = np.arange(len(flows))
        lane = self._lane_of[flow]
        span = np.arange(1, len(flow) + 1) + lane
        counts = np.bincount(lane, minlength=len(flows)) + 1
        bounds = offsets(counts)
        span_lane = np.arange(len(flows)).repeat(counts)

        nack = (flags & TRIMMED) != 0
        # The sender can tell a first copy from a second, but not a second from a third.
        timed = nack | (((flags & REDUNDANT) == 0) & (feedback["copy"] <= 1))
        if self._table.any_timeouts:
            timed &= self._table.copy[self._table.find(feedback)] == feedback["copy"]
        size, marked = feedback["size"].astype(np.int64), (flags & (MARKED | TRIMMED)) == MARKED
        events = AckEvents(flow, span, size, feedback.time - feedback["sent"], timed, nack, marked)

        opens, until, window, begin, sent = np.empty((5, len(span_lane)))
        opens[bounds[:-1]] = np.maximum(self._schedule.start[flows], start)
        opens[span] = feedback.time
        until[:-1] = opens[1:]
        until[bounds[1:] - 1] = end
        settled = np.zeros(len(span_lane), np.int64)
        settled[span] = size
        settled = settled.cumsum()
        settled -= settled[bounds[:-1]][span_lane]
        return events, Spans(bounds, span_lane, opens, until, window, settled, begin, sent)

    def _fill_spans(self, flows: Ints, events: AckEvents, spans: Spans, lanes: ActiveFlows) -> None:
        first, moving = spans.bounds[:-1], lanes.copy()
        window = spans.window[first] = self.windows.window[flows]
        spans.begin[first], spans.sent[first] = moving.burst(window, spans.start[first], spans.until[first])
        if len(events.flow):
            self.windows.apply(events, spans, moving, flows)

    def _share_nics(
        self, flows: Ints, events: AckEvents, spans: Spans, lanes: ActiveFlows, lost: Floats
    ) -> tuple[Ints, Ints] | None:
        """Redo the sends of hosts with more than one flow that has something to send."""
        host = self._batch.source[flows]
        sharing = contested(host, lanes.backlog + lost > 0)
        if not np.count_nonzero(sharing):
            return None
        requeued = np.zeros(len(spans.lane))
        requeued[events.span] = events.size * events.nack
        requeued = requeued.cumsum()
        backlog = requeued + (lanes.backlog - requeued[spans.bounds[:-1]])[spans.lane]
        return take_turns(spans, lanes, backlog, sharing, host, self._served(flows))

    def _occupy_nics(self, flows: Ints, sends: Sends, packet_time: Floats) -> None:
        lane = where(sends.lane_bytes > 0)
        last, flows = sends.bounds[lane + 1] - 1, flows[lane]
        time = self._last_served[flows] = sends.time[last]
        free = time + np.ceil(sends.size[last] * packet_time[lane] / MTU)
        np.maximum.at(self._nic_free, self._batch.source[flows], free)

    def _build(self, flows: Ints, sends: Sends, entropy: Ints) -> Packets:
        flow, total = flows[sends.lane], self._batch.packets[flows]
        if self._any_elephants:
            entropy[self._batch.elephant[flow]] = 0
        on_wire = np.ceil(sends.size * byte_time(self._link.gbps)).astype(np.int64)
        packets = self._router.routed(flow, sends.time + on_wire + self._link.delay, entropy)

        # New packets take the sequence numbers in turn, around the retransmissions.
        again, resent = self._resends.serve(flows, sends.bounds)
        new = np.ones(len(flow), np.int64)
        new[again] = 0
        number = offsets(new)
        before, next_seq = number[sends.bounds], self._next_seq[flows]
        seq = number[:-1] + (next_seq - before[:-1])[sends.lane]
        self._next_seq[flows] = reached = np.minimum(next_seq + before[1:] - before[:-1], total)
        if self._any_elephants:
            self._table.make_room(flows, reached)
        seq[again] = resent
        # The last packet asks for an ACK. If it is short, every short send is a copy of it.
        last_seq = (total - 1)[sends.lane]
        ends = where(seq >= last_seq)
        seq[ends] = last_seq[ends]

        special = np.concatenate([again, ends])
        packets["copy"][special] = self._table.copy[self._table.place(flow[special], seq[special])]
        self.retransmissions[flows] += sends.bounds[1:] - sends.bounds[:-1] - (reached - next_seq)
        sends.fills_window[special] = True
        packets["flags"] |= sends.fills_window * ASKS
        packets["sent"], packets["seq"], packets["size"] = sends.time, seq, sends.size
        return packets


def _reports(feedback: Packets, lane: Ints, next_send: Ints) -> PathFeedback:
    """A trim on the last hop says nothing about the path, so the balancer sees it as an ACK."""
    flags = feedback["flags"].copy()
    trimmed = (flags & (TRIMMED | LAST_HOP)) == TRIMMED
    return PathFeedback(lane, next_send, feedback["entropy"], (flags & MARKED) != 0, trimmed)
