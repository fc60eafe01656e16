"""Controllers that cut the window once per round trip, by the share of marked bytes."""

from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints
from heldout_engine.controllers.base import Acks
from heldout_engine.controllers.median import WideMedian


class MarkCut(WideMedian):
    threshold = 0.5  # the marked share above which the window is cut

    def state(self) -> dict[str, Any]:
        # The first round opens with the flow's first feedback.
        return super().state() | {"round_start": np.inf, "round_bytes": 0.0, "marked_bytes": 0.0}

    def react(self, flows: Flows, acks: Acks, delay: Floats) -> None:
        np.minimum(flows.round_start, acks.time_us, out=flows.round_start)
        flows.round_bytes += acks.new_bytes
        flows.marked_bytes += np.minimum(acks.new_bytes, self.network.packet_size) * acks.marked
        rows = ((acks.time_us - flows.round_start >= acks.base_rtt_us + delay) & ~acks.nack).nonzero()[0]
        if rows.size:
            share = flows.marked_bytes[rows] / np.maximum(flows.round_bytes[rows], 1)
            cutting = self.cuts(flows, rows, share, delay[rows])
            cut = flows.window[rows] * (1 - cutting * share / 2)
            flows.window[rows] = np.maximum(cut, self.network.packet_size)
            self.end_fast_increase(flows, rows[cutting])
            flows.round_bytes[rows] = flows.marked_bytes[rows] = 0
            flows.round_start[rows] = acks.time_us[rows]
        super().react(flows, acks, delay)

    def cuts(self, flows: Flows, rows: Ints, share: Floats, delay: Floats) -> Bools:
        """Which of these rows cut, as their round ends with this marked share and delay."""
        return share > self.threshold

    def decrease(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """The cut by marked share takes the place of NSCC's decrease."""


class GatedCut(MarkCut):
    def cuts(self, flows: Flows, rows: Ints, share: Floats, delay: Floats) -> Bools:
        return super().cuts(flows, rows, share, delay) & (delay >= self.network.target_delay_us)
