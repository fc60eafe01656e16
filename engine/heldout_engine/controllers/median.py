"""NSCC steered by the median of recent delays, after MNSCC (Gerstein, Silberstein and Keslassy)."""

from typing import Any

import numpy as np

from heldout_engine.base.errors import EngineError
from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Floats
from heldout_engine.controllers.base import Acks
from heldout_engine.controllers.nscc import Nscc

MAX_HISTORY = 1024


class Mnscc(Nscc):
    """The median spans as many ACKs as half the window has packets, up to `history`."""

    history = 4

    def state(self) -> dict[str, Any]:
        if self.history not in range(1, MAX_HISTORY + 1):
            raise EngineError(
                f"history must be a whole number between 1 and {MAX_HISTORY}, not {self.history}"
            )
        # Newest first. Single precision halves the cost of sorting, and resolves a delay to a ten-millionth.
        return super().state() | {"delays": np.zeros(self.history, np.float32), "samples": 0}

    def delay_signal(self, flows: Flows, acks: Acks) -> Floats:
        delays, acked = flows.delays, ~acks.nack
        rows = slice(None) if acked.all() else acked
        delays[rows, 1:] = delays[rows, :-1]
        delays[rows, 0] = acks.delay_us[rows]
        flows.samples += acked

        half_window = (flows.window / (2 * self.network.packet_size)).astype(np.int64)
        span = np.maximum(np.minimum(np.minimum(half_window, flows.samples), self.history), 1)
        widest = span.max()
        recent = np.where(np.arange(widest) < span[:, None], delays[:, :widest], np.float32(np.inf))
        recent.sort(axis=1)
        first, ordered = np.arange(0, recent.size, widest), recent.ravel()
        middle: Floats = ordered[first + ((span - 1) >> 1)].astype(float) + ordered[first + (span >> 1)]
        return middle * 0.5 * acked


class WideMedian(Mnscc):
    history = 128
