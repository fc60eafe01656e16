"""Runs the controller over a step's ACKs and NACKs, rank by rank, with the sends that each one allows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from heldout_engine.base.arrays import Ranks, group_bounds, where
from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import MICROSECOND, MTU, Array, Bools, Floats, Ints
from heldout_engine.controllers import Acks, ControllerChoice, Flows
from heldout_engine.model.network import WINDOW_BDPS
from heldout_engine.state.batch import Batch
from heldout_engine.transport.nic import PACKET, ActiveFlows, Spans

DELAY_WEIGHT = 0.0125


@dataclass(slots=True)
class AckEvents:
    """A step's ACKs and NACKs, lane by lane and in time order."""

    flow: Ints
    span: Ints  # the span that each one opens
    size: Ints  # bytes that it takes out of flight
    rtt: Ints  # ps
    timed: Bools  # the RTT is that of a known transmission
    nack: Bools
    marked: Bools


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Windows:
    """Each flow's window, the controller's other state, and the delay figures that all controllers share."""

    def __init__(self, batch: Batch, choice: ControllerChoice) -> None:
        self._choice, self._network = choice, batch.network
        self._controller, first = choice.create(batch.network)
        self._state = {name: np.repeat(value[None], batch.flows, axis=0) for name, value in first.items()}
        self.window: Floats = self._state["window"]
        self.base_rtt = np.full(batch.flows, round(batch.network.rtt_us * MICROSECOND))
        self._average_delay = np.zeros(batch.flows)
        # Called after each step, with each event's delay and maximum window.
        self.observer: Callable[[AckEvents, Spans, Floats, Floats], None] | None = None

    def apply(self, events: AckEvents, spans: Spans, lanes: ActiveFlows, flows: Ints) -> None:
        """Fill in the window and the burst of each event's span."""
        ranks = Ranks.of(spans.bounds[:-1] - np.arange(len(flows)), spans.bounds[1:] - spans.bounds[:-1] - 1)
        order, flows, lanes = ranks.order, flows[ranks.groups], lanes[ranks.groups]
        span, nack, marked = events.span[order], events.nack[order], events.marked[order]
        start, until, size = spans.start[span], spans.until[span], events.size[order].astype(float)
        time, lost = start / MICROSECOND, size * nack
        new = size - lost

        base = self._lower_base_rtt(events)[order]
        untimed = ~events.timed[order]
        delay = (events.rtt[order] - base) / MICROSECOND
        base_us = base / MICROSECOND
        ceiling = np.maximum(base_us * (WINDOW_BDPS * self._network.bytes_per_us), MTU)
        sample = delay.copy()
        unexplained = where((delay > self._network.target_delay_us) & ~marked)
        sample[unexplained] = 0.25 * base_us[unexplained]
        trimmed = where(nack)
        sample[trimmed], delay[trimmed] = self._network.rtt_us, 0
        weight = DELAY_WEIGHT * ~untimed
        sample *= weight
        memory = 1 - weight

        state = {name: column.take(flows, axis=0) for name, column in self._state.items()}
        averages = self._average_delay[flows]
        window, begin, sent = np.empty((3, len(order)))
        shown = [_read_only(column) for column in (time, new, lost, nack, marked, delay, base_us, ceiling)]
        shown_flows, present = (_read_only(averages), _read_only(lanes.in_flight)), None
        with self._choice.blamed():
            for rows, rank in ranks.steps:
                if rows != present:
                    present, here, average = rows, lanes[rows], averages[rows]
                    current = Flows({name: column[rows] for name, column in state.items()})
                    of_flows = [column[rows] for column in shown_flows]
                average *= memory[rank]
                average += sample[rank]
                np.putmask(delay[rank], untimed[rank], average)
                here.in_flight -= size[rank]
                here.backlog += lost[rank]
                acks = Acks(*[column[rank] for column in shown], *of_flows)
                self._controller.update(current, acks)
                np.maximum(current.window, PACKET, out=current.window)
                window[rank] = np.minimum(current.window, ceiling[rank], out=current.window)
                begin[rank], sent[rank] = here.burst(current.window, start[rank], until[rank])
        if np.isnan(window.sum()):
            raise EngineError(f"{self._choice.kind.__name__} set a window to NaN", ("controller",))

        for name, column in state.items():
            self._state[name][flows] = column
        self._average_delay[flows] = averages
        spans.window[span], spans.begin[span], spans.sent[span] = window, begin, sent
        if self.observer:
            by_lane = np.argsort(order)
            self.observer(events, spans, delay[by_lane], ceiling[by_lane])

    def _lower_base_rtt(self, events: AckEvents) -> Ints:
        """The base RTT after each event: a running minimum within the flow."""
        base = self.base_rtt[events.flow]
        lower = where(events.timed & (events.rtt < base))
        if lower.size:
            base[lower] = events.rtt[lower]
            apart = events.flow << 36  # 69 ms: beyond the longest network RTT
            base = np.minimum.accumulate(base - apart) + apart
            last = group_bounds(events.flow)[1:] - 1
            self.base_rtt[events.flow[last]] = base[last]
        return base
