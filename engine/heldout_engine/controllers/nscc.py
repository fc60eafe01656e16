"""NSCC, Ultra Ethernet's sender-based congestion control."""

from typing import Any

import numpy as np

from ..network import Network
from ..units import Bools, Floats
from .base import Acks, Controller, Flows

# NSCC's gains are stated for 100 Gb/s and 12 µs, and scale with the network.
REFERENCE_BDP = 150_000
REFERENCE_RTT_US = 12
IDLE_DELAY_US = 1


class Nscc(Controller):
    """Variants override `delay_signal` or `decrease`."""

    gamma = 0.8  # the depth of a multiplicative decrease

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        scale = network.bdp / REFERENCE_BDP
        self._proportional_gain = 4 * network.payload_size * scale / REFERENCE_RTT_US
        self._fair_gain = 5 * network.payload_size * scale
        self._fast_gain = 0.25 * scale
        self._eta = 0.15 * network.payload_size * scale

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
        congested = acks.marked | acks.nack
        heeded = ~self._quick_adapt(flows, acks, delay, congested)
        late = delay >= self.network.target_delay_us
        self._increase(flows, acks, delay, late, heeded & ~congested)
        self.decrease(flows, acks, heeded & acks.marked & late)
        flows.window -= acks.lost_bytes * heeded
        self._adjust(flows, acks, heeded & ~acks.nack)

    def _quick_adapt(self, flows: Flows, acks: Acks, delay: Floats, congested: Bools) -> Bools:
        """Drop a starved flow's window to what it achieved. Returns where the feedback does no more."""
        flows.period_bytes += acks.new_bytes
        flows.stale_bytes -= acks.new_bytes + acks.lost_bytes
        flows.nacked |= acks.nack
        spent: Bools = congested & (flows.stale_bytes > 0)
        closing = ((acks.time_us > flows.period_end) & ~spent).nonzero()[0]
        if closing.size:
            target = self.network.target_delay_us
            alarmed = flows.nacked[closing] | (delay[closing] > 4 * target)
            starved = flows.period_bytes[closing] < acks.max_window[closing] / 8
            adapting = closing[alarmed & starved & (flows.period_end[closing] > 0)]
            if adapting.size:
                flows.window[adapting] = np.maximum(flows.period_bytes[adapting], self.network.packet_size)
                flows.stale_bytes[adapting] = acks.in_flight[adapting] + acks.lost_bytes[adapting]
                flows.nacked[adapting] = False
                spent[adapting] = True
            flows.period_bytes[closing] = 0
            flows.period_end[closing] = acks.time_us[closing] + acks.base_rtt_us[closing] + target
        flows.credit_bytes += acks.new_bytes
        if np.count_nonzero(spent):
            flows.credit[spent] = flows.credit_bytes[spent] = 0
        return spent

    def _increase(self, flows: Flows, acks: Acks, delay: Floats, late: Bools, unmarked: Bools) -> None:
        early = unmarked & ~late
        idle = early & (delay < IDLE_DELAY_US)
        unbroken = idle | ~early
        flows.idle_bytes += acks.new_bytes * idle
        flows.idle_bytes *= unbroken
        fast = idle & (flows.fast | (flows.idle_bytes > flows.window))
        flows.fast &= unbroken
        if np.count_nonzero(fast):
            flows.fast |= fast
            grown = flows.window + self._fast_gain * acks.new_bytes
            np.putmask(flows.window, fast, np.minimum(grown, acks.max_window))
        gain = self._proportional_gain * (self.network.target_delay_us - delay)
        np.putmask(gain, late, self._fair_gain)
        flows.credit += gain * acks.new_bytes * (unmarked ^ fast)

    def decrease(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Answer marked ACKs whose delay is at or above target."""
        rows = where.nonzero()[0]
        if not rows.size:
            return
        self.end_fast_increase(flows, rows)
        target = self.network.target_delay_us
        rested = acks.time_us[rows] - flows.decreased_at[rows] > acks.base_rtt_us[rows]
        rows = rows[rested & (acks.average_delay_us[rows] > target)]
        if rows.size:
            average = acks.average_delay_us[rows]
            cut = flows.window[rows] * np.maximum(1 - self.gamma * (average - target) / average, 0.5)
            flows.window[rows] = np.maximum(cut, self.network.packet_size)
            flows.decreased_at[rows] = acks.time_us[rows]

    @staticmethod
    def end_fast_increase(flows: Flows, rows: Any) -> None:
        flows.fast[rows] = False
        flows.idle_bytes[rows] = 0

    def _adjust(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Pay out the credit every 8 packets, and add η once per network RTT."""
        timed = acks.time_us > flows.eta_due
        rows = (where & (timed | (flows.credit_bytes > 8 * self.network.packet_size))).nonzero()[0]
        if rows.size:
            window, timed = flows.window[rows], timed[rows]
            flows.window[rows] = window + flows.credit[rows] / window + self._eta * timed
            flows.credit[rows] = flows.credit_bytes[rows] = 0
            rows = rows[timed]
            flows.eta_due[rows] = acks.time_us[rows] + self.network.rtt_us
