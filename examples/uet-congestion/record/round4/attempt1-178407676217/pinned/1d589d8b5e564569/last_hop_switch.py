"""The controller of round 4: the gated cut under cross traffic, and MNSCC in an incast."""

import numpy as np

from heldout import Nscc, RecentMedian


class LastHopSwitch(Nscc):
    """Start as `gated-cut`, and turn into `mnscc` for good at the first trim in front of the receiver.

    Such a trim means that senders are sharing the receiver's link, which no choice of path can avoid.
    """

    threshold = 0.5  # the marked share above which the window is cut
    history = 128  # ACKs in the median, as in gated-cut
    incast_history = 4  # and as in mnscc

    def __init__(self, network):
        super().__init__(network)
        self.delays = RecentMedian(self.history, "delay")

    def state(self):
        own = {"incast": False, "round_start": np.inf, "round_bytes": 0.0, "marked_bytes": 0.0}
        return super().state() | self.delays.state() | own

    def delay_signal(self, flows, acks):
        half_window = (flows.window / (2 * self.network.packet_size)).astype(int)
        span = np.where(flows.incast, np.minimum(half_window, self.incast_history), half_window)
        return self.delays.update(flows, acks.delay_us, ~acks.nack, span) * ~acks.nack

    def update(self, flows, acks):
        flows.incast |= acks.last_hop
        delay = self.delay_signal(flows, acks)
        self.cut_by_marked_share(flows, acks, delay)
        self.react(flows, acks, delay)

    def decrease(self, flows, acks, where):
        super().decrease(flows, acks, where & flows.incast)

    def cut_by_marked_share(self, flows, acks, delay):
        packet = self.network.packet_size
        flows.round_start = np.minimum(flows.round_start, acks.time_us)
        flows.round_bytes += acks.new_bytes
        flows.marked_bytes += np.minimum(acks.new_bytes, packet) * acks.marked

        over = (acks.time_us - flows.round_start >= acks.base_rtt_us + delay) & ~acks.nack
        share = flows.marked_bytes / np.maximum(flows.round_bytes, 1)
        cutting = over & ~flows.incast & (share > self.threshold) & (delay >= self.network.target_delay_us)
        flows.window = np.where(cutting, np.maximum(flows.window * (1 - share / 2), packet), flows.window)
        self.end_fast_increase(flows, cutting)

        flows.round_bytes[over] = flows.marked_bytes[over] = 0
        flows.round_start[over] = acks.time_us[over]
