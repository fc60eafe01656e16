"""NSCC steered by the median of recent delays, after MNSCC (Gerstein, Silberstein and Keslassy)."""

from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Floats, Ints
from heldout_engine.controllers.base import Acks
from heldout_engine.controllers.nscc import Nscc
from heldout_engine.controllers.recent_median import RecentMedian
from heldout_engine.model.network import Network


class Mnscc(Nscc):
    """The median spans as many ACKs as half the window has packets, up to `history`."""

    history = 4

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._delays = RecentMedian(self.history, "delay")
        self._two_packets = np.array(2.0 * network.packet_size)

    def state(self) -> dict[str, Any]:
        return super().state() | self._delays.state()

    def delay_signal(self, flows: Flows, acks: Acks) -> Floats:
        return self.median_delay(flows, acks, self.half_window(flows))

    def half_window(self, flows: Flows) -> Ints:
        """In packets."""
        packets: Ints = (flows.window / self._two_packets).astype(np.int64)
        return packets

    def median_delay(self, flows: Flows, acks: Acks, latest: Ints) -> Floats:
        """Of so many of the latest ACKs; 0 for a NACK."""
        median = self._delays.update(flows, acks.delay_us, ~acks.nack, latest)
        median[acks.nack] = 0
        return median


class WideMedian(Mnscc):
    history = 128
