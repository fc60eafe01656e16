"""Runs the congestion controllers over one step's ACKs and NACKs.

A flow must see its feedback in order: each ACK moves the window, the new window lets some packets go, and
those count as in flight at the next ACK. That cannot be one array operation. But flows do not depend on each
other, so the loop goes over *ranks*: every flow's first ACK of the step, then every second one, and so on.

    flow A has ACKs a1 a2 a3, B has b1, and C has c1 c2
    rank 0: update([A, C, B], [a1, c1, b1])
    rank 1: update([A, C],    [a2, c2])
    rank 2: update([A],       [a3])

Six ACKs take three calls, and so would six thousand if no flow had more than three. The flows with the most
ACKs come first, so that those of a rank are a slice of the state, which the controller changes in place.

After each call comes a *burst*: what the new window allows until the flow's next ACK (see spans.py). It is
worked out as if the flow had its NIC to itself and needed no credit. Otherwise nic.py redoes it, without
calling the controller again, whose `in_flight` was then an estimate. Where the runs of a batch have different
controllers, each gets a loop of its own, except that neighbouring built-in variants of NSCC (Ultra Ethernet's
controller) share one: see controllers/blend.py.

The delay figures that all controllers share are kept here too. The *network RTT* is the round trip of the
longest path with empty queues. A flow's *base RTT* starts there, and falls to the least RTT that it has seen.
A *delay* is an RTT less the base RTT. Its average follows NSCC's rules, with htsim's constants, whichever
controller reads it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout_engine.base.arrays import Ranks, any_true, gather, group_bounds, running_maximum, where
from heldout_engine.base.flow_state import Flows
from heldout_engine.base.probes import AckLog, Probe
from heldout_engine.base.units import MICROSECOND, Array, Bools, Floats, Ints
from heldout_engine.controllers import Acks, Timeouts
from heldout_engine.controllers.control import Control, Stretch, controls_for
from heldout_engine.model.network import WINDOW_BDPS
from heldout_engine.state.batch import Batch
from heldout_engine.transport.gaps import Gaps, in_picoseconds
from heldout_engine.transport.spans import PACKET, ActiveFlows, Spans, note_last_send

DELAY_WEIGHT = 0.0125  # of each sample in the average delay
_RTT_BITS = 36  # 69 ms: beyond the longest network RTT


@dataclass(slots=True)
class AckEvents:
    """A step's ACKs and NACKs, flow by flow and in time order."""

    flow: Ints
    span: Ints  # that each one opens: the time until the flow's next, in which its window stays the same
    size: Ints  # bytes that it takes out of flight
    rtt: Ints  # ps
    timed: Bools  # the sender can tell which copy of the packet it answers, so the RTT counts
    nack: Bools
    marked: Bools
    missing: Array  # packets that the receiver lacked below its highest
    last_hop: Bools  # a NACK from the port to the receiver


@dataclass(slots=True)
class _Signals:
    """What is known of each ACK or NACK before any controller runs, in rank order."""

    span: Ints
    start: Floats  # of its span, in ps
    until: Floats
    size: Floats
    lost: Floats
    delay: Floats  # µs
    untimed: Bools  # the average will stand in for its delay
    ceiling: Floats  # the largest window allowed
    memory: Floats  # average delay = memory * average delay + sample
    sample: Floats
    shown: list[Array]  # read-only views for the first fields of `Acks`, in the order of those
    column: Callable[[str], Array]  # the other facts of `Acks`, by name


class Windows:
    """Each flow's window, its controller's other state, and its delay figures."""

    def __init__(self, batch: Batch, gaps: Gaps, probes: Sequence[Probe] = ()) -> None:
        self._batch, self._network, self._gaps = batch, batch.network, gaps
        self._probes = [probe for probe in probes if probe.wants_acks]
        # The controllers write to this array through views in their state.
        self.window = np.array([each.network.initial_window for each in batch.scenarios], float)[batch.run]
        self.base_rtt = np.full(batch.flows, round(batch.network.rtt_us * MICROSECOND))  # ps
        self._average_delay = np.zeros(batch.flows)  # µs
        found = batch.stretches(
            lambda run: (run.controller, batch.network if run.controller.plain else batch.network_of(run))
        )
        stretches = [Stretch(choice, network, flows) for (choice, network), flows in found]
        self._controls = controls_for(stretches, batch.settings, self.window, gaps.us)
        self.may_pace = any(control.may_pace for control in self._controls)
        self._bounds = np.array([*(control.flows.start for control in self._controls), batch.flows])

    def apply(self, events: AckEvents, spans: Spans, active: ActiveFlows, flows: Ints) -> None:
        """Fill in, for the span that each event opens, the window and the burst of packets that it allows.

        `flows` are the step's active ones in ascending order, and `active` their state before any event.
        That stays as it is: the loop works on a copy.
        """
        base_rtt = self._lower_base_rtt(events)
        # Each flow has one span more than it has events.
        first_event = spans.bounds - np.arange(len(spans.bounds))
        counts = first_event[1:] - first_event[:-1]
        for control, own in self._by_controller(flows):
            if first_event[own.start] == first_event[own.stop]:
                continue
            ranks = Ranks.of(first_event[own], counts[own])
            signals = self._signals(events, spans, base_rtt, ranks.order)
            hearing = ranks.groups + own.start
            self._run_ranks(control, ranks, signals, spans, active[hearing], flows[hearing])
            if self._probes:
                self._report(events, spans, signals, ranks.order)

    def time_out(self, flows: Ints, lost_bytes: Floats, now: int) -> None:
        """Tell the controllers that so many bytes of these flows, in ascending order, have timed out."""
        for control, own in self._by_controller(flows):
            rows, base_us = flows[own] - control.flows.start, self.base_rtt[flows[own]] / MICROSECOND
            state = control.state.take(rows)
            # Until its first ACK, a flow may keep an initial window that is above the usual ceiling.
            ceiling = np.maximum(self._ceiling(base_us), state["window"])
            facts = np.full(len(rows), now / MICROSECOND), lost_bytes[own], base_us
            with control.choice.blamed():
                control.controller.on_timeout(Flows(state), Timeouts(*map(_read_only, facts)))
            state["window"] = np.minimum(np.maximum(state["window"], PACKET), ceiling)
            control.refuse_nan(state["window"])
            if control.may_pace and np.count_nonzero(state["gap_us"]):
                control.refuse_nan(in_picoseconds(state["gap_us"]), "gap")
                self._gaps.used = True
            control.state.put(rows, state)

    def _by_controller(self, flows: Ints) -> list[tuple[Control, slice]]:
        """The controllers of these ascending flows, each with its part of them."""
        cuts = flows.searchsorted(self._bounds).tolist()
        parts = zip(self._controls, cuts, cuts[1:], strict=False)
        return [(control, slice(first, end)) for control, first, end in parts if first < end]

    def _ceiling(self, base_rtt_us: Floats) -> Floats:
        ceiling: Floats = np.maximum(base_rtt_us * (WINDOW_BDPS * self._network.bytes_per_us), PACKET)
        return ceiling

    def _lower_base_rtt(self, events: AckEvents) -> Ints:
        """The base RTT after each event: the least RTT of its flow so far."""
        base = gather(self.base_rtt, events.flow)
        lower = where(events.timed & (events.rtt < base))
        if lower.size:
            base[lower] = events.rtt[lower]
            # One running minimum serves all flows, if each is first moved far below the one before it.
            apart = events.flow << _RTT_BITS
            base = apart - running_maximum(apart - base)
            last = group_bounds(events.flow)[1:] - 1
            self.base_rtt[events.flow[last]] = base[last]
        return base

    def _signals(self, events: AckEvents, spans: Spans, base_rtt: Ints, order: Ints) -> _Signals:
        """Work out at once all that does not depend on a window, for the events listed in `order`."""
        span, size, rtt, base = (gather(of, order) for of in (events.span, events.size, events.rtt, base_rtt))
        nack, marked, timed = (gather(of, order) for of in (events.nack, events.marked, events.timed))
        start, size = gather(spans.start, span), size.astype(float)
        lost, delay, base_us = size * nack, (rtt - base) / MICROSECOND, base / MICROSECOND
        ceiling = self._ceiling(base_us)

        # NSCC's rules for the average. A long delay without a mark is put down to a single slow path, and
        # counts as a quarter of the base RTT. A NACK counts as one network RTT: the wait in a full queue
        # of the default size.
        sample = np.where((delay > self._network.target_delay_us) & ~marked, 0.25 * base_us, delay)
        trimmed = where(nack)
        sample[trimmed], delay[trimmed] = self._network.rtt_us, 0
        weight = DELAY_WEIGHT * timed
        sample *= weight

        shown = (start / MICROSECOND, size - lost, lost, nack, marked, delay, base_us, ceiling)
        return _Signals(
            *(span, start, gather(spans.until, span), size, lost, delay, ~timed, ceiling, 1 - weight, sample),
            shown=[_read_only(column) for column in shown],
            column=_once(lambda name: _read_only(self._fact(name, events)[order])),
        )

    def _fact(self, name: str, events: AckEvents) -> Array:
        """One of the facts of `Acks` that are worked out only on request."""
        if name == "missing":
            return events.missing.astype(np.int64) * ~events.nack
        if name == "last_hop":
            return events.last_hop
        if name == "timed":
            return events.timed & ~events.nack
        topology, flow = self._batch.topology, events.flow
        source, destination = self._batch.source[flow], self._batch.destination[flow]
        leaves_rack = source // topology.rack_size != destination // topology.rack_size
        leaves_pod = source // topology.pod_size != destination // topology.pod_size
        switches: Ints = 1 + 2 * leaves_rack + 2 * leaves_pod  # which is what `Acks.hops` counts
        return switches

    def _run_ranks(
        self,
        control: Control,
        ranks: Ranks,
        signals: _Signals,
        spans: Spans,
        active: ActiveFlows,
        flows: Ints,
    ) -> None:
        """The loop at the top of this file. `active` and `flows` are in the order of `ranks.groups`."""
        rows = flows - control.flows.start
        state, averages = control.state.take(rows), self._average_delay[flows]
        shown_averages, shown_in_flight = _read_only(averages), _read_only(active.in_flight)
        window, begin, sent = np.empty((3, len(signals.span)))
        any_untimed, any_lost = any_true(signals.untimed), np.count_nonzero(signals.lost)
        present = last_sent = None  # the latter is followed from the first rank that has a gap
        with control.choice.blamed():
            for taking_part, rank in ranks.steps:
                if taking_part != present:  # some flows have run out of events
                    present, here, average = taking_part, active[taking_part], averages[taking_part]
                    current = Flows({name: column[taking_part] for name, column in state.items()})
                    of_flows = shown_averages[taking_part], shown_in_flight[taking_part]

                # 1. Book the event.
                average *= signals.memory[rank]
                average += signals.sample[rank]
                if any_untimed:  # the controller sees this through the view in `shown`
                    np.putmask(signals.delay[rank], signals.untimed[rank], average)
                here.in_flight -= signals.size[rank]
                if any_lost:
                    here.backlog += signals.lost[rank]

                # 2. Let the controller answer it, and hold the window between its bounds.
                facts: list[Any] = [column[rank] for column in signals.shown]
                facts += *of_flows, signals.column, rank
                control.controller.update(current, Acks(*facts))
                np.maximum(current.window, PACKET, out=current.window)
                window[rank] = np.minimum(current.window, signals.ceiling[rank], out=current.window)

                # 3. Send what the new window and gap allow before the flow's next event.
                start, until = signals.start[rank], signals.until[rank]
                if last_sent is None and control.may_pace and np.count_nonzero(current.gap_us):
                    earlier = [
                        (part, begin[of], sent[of]) for part, of in ranks.steps if of.stop <= rank.start
                    ]
                    last_sent = self._last_sent(flows, active, spans, signals, earlier)
                    gap = np.zeros(len(signals.span))
                if last_sent is None:
                    begin[rank], sent[rank] = here.burst(current.window, start, until)
                else:
                    gap[rank] = in_picoseconds(current.gap_us)
                    pace = gap[rank], last_sent[taking_part]
                    begin[rank], sent[rank] = here.paced_burst(current.window, start, until, *pace)
        if last_sent is not None:
            control.refuse_nan(gap, "gap")
            self._gaps.used = True
            spans.gap = np.zeros(len(spans.owner)) if spans.gap is None else spans.gap
            spans.gap[signals.span] = gap
        control.refuse_nan(window)

        control.state.put(rows, state)
        self._average_delay[flows] = averages
        spans.window[signals.span], spans.begin[signals.span], spans.sent[signals.span] = window, begin, sent

    def _last_sent(
        self,
        flows: Ints,
        active: ActiveFlows,
        spans: Spans,
        signals: _Signals,
        earlier: list[tuple[slice, Floats, Floats]],
    ) -> Floats:
        """When each flow's latest packet started, after its first span and the unpaced `earlier` ranks."""
        last_sent, first = self._gaps.last_sent[flows].astype(float), signals.span[: len(flows)] - 1
        spacing = np.maximum(active.packet_time, self._gaps.of(flows))
        note_last_send(last_sent, spans.begin[first], spans.sent[first], spacing)
        for part, begin, sent in earlier:
            note_last_send(last_sent[part], begin, sent, active.packet_time[part])
        return last_sent

    def _report(self, events: AckEvents, spans: Spans, signals: _Signals, order: Ints) -> None:
        """Show the probes each event, flow by flow, with the windows of the spans before and after it."""
        by_flow = np.argsort(order)
        span = signals.span[by_flow]
        time, new, _, nack, marked, delay, _, ceiling = (column[by_flow] for column in signals.shown)
        windows = spans.window[span - 1], spans.window[span], ceiling
        flow, last_hop = events.flow[order[by_flow]], events.last_hop[order[by_flow]]
        gap_us = np.zeros(len(span)) if spans.gap is None else spans.gap[span] / MICROSECOND
        log = AckLog(flow, time, *windows, delay, marked, nack, new, last_hop, gap_us)
        for probe in self._probes:
            probe.on_acks(log)


def _once(make: Callable[[str], Array]) -> Callable[[str], Array]:
    """As `functools.cache`, which takes too long to set up in every step."""
    made: dict[str, Array] = {}
    return lambda name: made[name] if name in made else made.setdefault(name, make(name))


def _read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view
