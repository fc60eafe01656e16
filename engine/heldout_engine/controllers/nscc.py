"""NSCC, Ultra Ethernet's sender-based congestion control."""

from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints
from heldout_engine.controllers.base import Acks, Controller
from heldout_engine.model.network import Network

# NSCC's gains are stated for 100 Gb/s and 12 µs, and scale with the network.
REFERENCE_BDP = 150_000
REFERENCE_RTT_US = 12
IDLE_DELAY_US = np.array(1.0)
_ZERO = np.array(0.0)


class Nscc(Controller):
    """Variants override `delay_signal` or `decrease`."""

    gamma = 0.8  # the depth of a multiplicative decrease

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        scale = network.bdp / REFERENCE_BDP
        # As arrays, which NumPy need not convert on every call.
        self._target = np.array(network.target_delay_us, float)
        self._proportional_gain = np.array(4 * network.payload_size * scale / REFERENCE_RTT_US)
        self._fair_gain = np.array(5 * network.payload_size * scale)
        self._fast_gain = np.array(0.25 * scale)
        self._eta = np.array(0.15 * network.payload_size * scale)
        self._adjust_bytes = np.array(8.0 * network.packet_size)

    def state(self) -> dict[str, Any]:
        return {
            "credit": 0.0,  # growth that waits for the next adjustment, in bytes²
            "credit_bytes": 0.0,  # acknowledged since the last adjustment
            "eta_due": self.network.rtt_us,
            "fast": False,  # in fast increase
            "idle_bytes": 0.0,  # acknowledged in a row without delay
            "decreased_at": 0.0,
            "period_end": 0.0,  # of quick adapt; 0 until the first period opens
            "period_bytes": 0.0,
            "nacked": False,  # since the last quick adapt
            "stale_bytes": 0.0,  # sent before the last quick adapt and not yet settled
        }

    def update(self, flows: Flows, acks: Acks) -> None:
        self.react(flows, acks, self.delay_signal(flows, acks))

    def delay_signal(self, flows: Flows, acks: Acks) -> Floats:
        """The delay that is held against the target."""
        return acks.delay_us

    def react(self, flows: Flows, acks: Acks, delay: Floats) -> None:
        late = delay >= self._target
        nacks = np.count_nonzero(acks.nack)
        if nacks:
            flows.nacked |= acks.nack
            flows.stale_bytes -= acks.lost_bytes
        heeded = ~self._quick_adapt(flows, acks, delay)
        if nacks:
            flows.window -= acks.lost_bytes * heeded
            heeded &= ~acks.nack
        marked = heeded & acks.marked
        unmarked = heeded ^ marked
        if np.count_nonzero(unmarked):
            self._increase(flows, acks, delay, late, unmarked)
        self.decrease(flows, acks, marked & late)
        self._adjust(flows, acks, heeded)

    def _quick_adapt(self, flows: Flows, acks: Acks, delay: Floats) -> Bools:
        """Drop a starved flow's window to what it achieved. Returns where the feedback does no more."""
        flows.period_bytes += acks.new_bytes
        flows.stale_bytes -= acks.new_bytes
        spent: Bools = (acks.marked | acks.nack) & (flows.stale_bytes > _ZERO)
        closing = ((acks.time_us > flows.period_end) & ~spent).nonzero()[0]
        if closing.size:
            starved = closing[flows.period_bytes[closing] < acks.max_window[closing] / 8]
            alarmed = flows.nacked[starved] | (delay[starved] > 4 * self.network.target_delay_us)
            adapting = starved[alarmed & (flows.period_end[starved] > _ZERO)]
            if adapting.size:
                flows.window[adapting] = np.maximum(flows.period_bytes[adapting], self.network.packet_size)
                flows.stale_bytes[adapting] = acks.in_flight[adapting] + acks.lost_bytes[adapting]
                flows.nacked[adapting] = False
                spent[adapting] = True
            flows.period_bytes[closing] = 0
            flows.period_end[closing] = acks.time_us[closing] + acks.base_rtt_us[closing] + self._target
        flows.credit_bytes += acks.new_bytes
        if np.count_nonzero(spent):
            flows.credit[spent] = flows.credit_bytes[spent] = 0
        return spent

    def _increase(self, flows: Flows, acks: Acks, delay: Floats, late: Bools, unmarked: Bools) -> None:
        early = unmarked & ~late
        idle = early & (delay < IDLE_DELAY_US)
        self.end_fast_increase(flows, (early ^ idle).nonzero()[0])
        rows = idle.nonzero()[0]
        if rows.size:
            idle_bytes = flows.idle_bytes[rows] = flows.idle_bytes[rows] + acks.new_bytes[rows]
            rows = rows[flows.fast[rows] | (idle_bytes > flows.window[rows])]
        if rows.size:
            flows.fast[rows], unmarked[rows] = True, False
            grown = flows.window[rows] + self._fast_gain * acks.new_bytes[rows]
            flows.window[rows] = np.minimum(grown, acks.max_window[rows])
        gain = self._proportional_gain * (self._target - delay)
        np.putmask(gain, late, self._fair_gain)
        flows.credit += gain * acks.new_bytes * unmarked

    def decrease(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Answer marked ACKs whose delay is at or above target."""
        rows = where.nonzero()[0]
        if not rows.size:
            return
        self.end_fast_increase(flows, rows)
        target = self._target
        rested = acks.time_us[rows] - flows.decreased_at[rows] > acks.base_rtt_us[rows]
        rows = rows[rested & (acks.average_delay_us[rows] > target)]
        if rows.size:
            average = acks.average_delay_us[rows]
            cut = flows.window[rows] * np.maximum(1 - self.gamma * (average - target) / average, 0.5)
            flows.window[rows] = np.maximum(cut, self.network.packet_size)
            flows.decreased_at[rows] = acks.time_us[rows]

    @staticmethod
    def end_fast_increase(flows: Flows, rows: Ints) -> None:
        flows.fast[rows] = False
        flows.idle_bytes[rows] = 0

    def _adjust(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Pay out the credit every 8 packets, and add η once per network RTT."""
        timed = acks.time_us > flows.eta_due
        rows = (where & (timed | (flows.credit_bytes > self._adjust_bytes))).nonzero()[0]
        if rows.size:
            window, timed = flows.window[rows], timed[rows]
            flows.window[rows] = window + flows.credit[rows] / window + self._eta * timed
            flows.credit[rows] = flows.credit_bytes[rows] = 0
            rows = rows[timed]
            flows.eta_due[rows] = acks.time_us[rows] + self.network.rtt_us
