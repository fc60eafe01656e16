"""NSCC steered by the median of recent delays, after MNSCC (Gerstein, Silberstein and Keslassy)."""

from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Floats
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
        acked, half_window = ~acks.nack, (flows.window / self._two_packets).astype(np.int64)
        return self._delays.update(flows, acks.delay_us, acked, half_window) * acked


class WideMedian(Mnscc):
    history = 128
