"""NSCC, Ultra Ethernet's sender-based congestion control."""

from typing import Any

import numpy as np

from heldout_engine.base.arrays import any_true
from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints
from heldout_engine.controllers.base import Acks, Controller
from heldout_engine.model.network import Network

# NSCC's gains are stated for 100 Gb/s and 12 µs, and scale with the network.
REFERENCE_BDP = 150_000
REFERENCE_RTT_US = 12
IDLE_DELAY_US = np.array(1.0)
# Constants are arrays, since NumPy converts a Python number anew on every call.
_ZERO, _HALF, _ONE, _FALSE, _TRUE = map(np.array, (0.0, 0.5, 1.0, False, True))


class Nscc(Controller):
    """NSCC as uet-htsim implements it. A variant overrides `delay_signal` or `decrease`.

    Args:
        network: As for `Controller`. A variant that has state of its own adds it to `super().state()`.

    Example:
        >>> class Smoothed(Nscc):
        ...     def delay_signal(self, flows, acks):
        ...         return acks.average_delay_us
    """

    gamma = 0.8  # the depth of a multiplicative decrease

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        scale = network.bdp / REFERENCE_BDP
        self._target = np.array(network.target_delay_us, float)
        self._proportional_gain = np.array(4 * network.payload_size * scale / REFERENCE_RTT_US)
        self._fair_gain = np.array(5 * network.payload_size * scale)
        self._fast_gain = np.array(0.25 * scale)
        self._eta = np.array(0.15 * network.payload_size * scale)
        self._adjust_bytes = np.array(8.0 * network.packet_size)
        self._alarming_delay = np.array(4 * network.target_delay_us, float)
        self._least_window, self._eta_period = (
            np.array(network.packet_size, float),
            np.array(network.rtt_us, float),
        )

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
        """Answer each ACK or NACK, given its delay signal."""
        any_nacks = any_true(acks.nack)
        if any_nacks:
            flows.nacked |= acks.nack
            flows.stale_bytes -= acks.lost_bytes
        heeded = ~self._quick_adapt(flows, acks, delay, acks.marked | acks.nack if any_nacks else acks.marked)
        if any_nacks:
            # Where receivers hand out credit, a trim in front of one is theirs to answer.
            answered = heeded & ~acks.last_hop if self.network.receiver_credits else heeded
            flows.window -= acks.lost_bytes * answered
            heeded &= ~acks.nack
        late, marked = delay >= self._target, heeded & acks.marked
        unmarked = heeded ^ marked
        if any_true(unmarked):
            self._increase(flows, acks, delay, late, unmarked)
        self.decrease(flows, acks, marked & late)
        self._adjust(flows, acks, heeded)

    def _quick_adapt(self, flows: Flows, acks: Acks, delay: Floats, congested: Bools) -> Bools:
        """Drop a starved flow's window to what it achieved. Returns where the feedback does no more."""
        period_bytes, stale_bytes, credit_bytes = flows.period_bytes, flows.stale_bytes, flows.credit_bytes
        period_bytes += acks.new_bytes
        stale_bytes -= acks.new_bytes
        credit_bytes += acks.new_bytes
        spent: Bools = congested & (stale_bytes > _ZERO)
        over = acks.time_us > flows.period_end
        if any_true(over):
            self._close_periods(flows, acks, delay, (over & ~spent).nonzero()[0], spent)
        if any_true(spent):
            flows.credit[spent] = credit_bytes[spent] = _ZERO
        return spent

    def _close_periods(self, flows: Flows, acks: Acks, delay: Floats, rows: Ints, spent: Bools) -> None:
        alarmed = flows.nacked[rows] | (delay[rows] > self._alarming_delay)
        if any_true(alarmed):
            starved = flows.period_bytes[rows] < acks.max_window[rows] / 8
            adapting = rows[alarmed & starved & (flows.period_end[rows] > _ZERO)]
            flows.window[adapting] = np.maximum(flows.period_bytes[adapting], self._least_window)
            flows.stale_bytes[adapting] = acks.in_flight[adapting] + acks.lost_bytes[adapting]
            flows.nacked[adapting], spent[adapting] = _FALSE, _TRUE
        flows.period_bytes[rows] = _ZERO
        flows.period_end[rows] = acks.time_us[rows] + acks.base_rtt_us[rows] + self._target

    def _increase(self, flows: Flows, acks: Acks, delay: Floats, late: Bools, unmarked: Bools) -> None:
        """Unmarked ACKs earn credit or, after a window of them without delay, grow the window at once."""
        early = unmarked & ~late
        idle = early & (delay < IDLE_DELAY_US)
        delayed = early ^ idle
        if any_true(delayed):
            self.end_fast_increase(flows, delayed.nonzero()[0])
        rows = idle.nonzero()[0]
        if rows.size:
            idle_bytes = flows.idle_bytes[rows] = flows.idle_bytes[rows] + acks.new_bytes[rows]
            rows = rows[flows.fast[rows] | (idle_bytes > flows.window[rows])]
        if rows.size:
            flows.fast[rows], unmarked[rows] = _TRUE, _FALSE
            grown = flows.window[rows] + self._fast_gain * acks.new_bytes[rows]
            flows.window[rows] = np.minimum(grown, acks.max_window[rows])
        gain, credit = self._proportional_gain * (self._target - delay), flows.credit
        gain[late] = self._fair_gain
        gain[~unmarked] = _ZERO
        credit += gain * acks.new_bytes

    def decrease(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Answer the marked ACKs whose delay is at or above target, which `where` picks out."""
        rows = where.nonzero()[0]
        if not rows.size:
            return
        self.end_fast_increase(flows, rows)
        rested = acks.time_us[rows] - flows.decreased_at[rows] > acks.base_rtt_us[rows]
        if not any_true(rested):
            return
        target = self._target
        rows = rows[rested & (acks.average_delay_us[rows] > target)]
        if rows.size:
            average = acks.average_delay_us[rows]
            cut = flows.window[rows] * np.maximum(_ONE - self.gamma * (average - target) / average, _HALF)
            flows.window[rows] = np.maximum(cut, self._least_window)
            flows.decreased_at[rows] = acks.time_us[rows]

    @staticmethod
    def end_fast_increase(flows: Flows, rows: Ints) -> None:
        flows.fast[rows] = _FALSE
        flows.idle_bytes[rows] = _ZERO

    def _adjust(self, flows: Flows, acks: Acks, where: Bools) -> None:
        """Pay out the credit every 8 packets, and add η once per network RTT."""
        timed = acks.time_us > flows.eta_due
        rows = (where & (timed | (flows.credit_bytes > self._adjust_bytes))).nonzero()[0]
        if not rows.size:
            return
        window = flows.window[rows]
        flows.window[rows] = window + flows.credit[rows] / window
        flows.credit[rows] = flows.credit_bytes[rows] = _ZERO
        rows = rows[timed[rows]]
        if rows.size:
            flows.window[rows] = flows.window[rows] + self._eta
            flows.eta_due[rows] = acks.time_us[rows] + self._eta_period
