"""Several of NSCC's built-in variants as one controller, for speed alone.

A call of a controller costs about the same for one flow as for hundreds, and a step needs dozens of calls.
Where the arms of a batch run different variants, one call can serve them all if the variants' differences
are part of each flow's state. Every flow gets the very windows that its own variant would give it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.base.units import Bools, Floats, Ints
from heldout_engine.controllers.base import Acks, Controller
from heldout_engine.controllers.mark_cut import GatedCut, MarkCut
from heldout_engine.controllers.median import Mnscc, WideMedian
from heldout_engine.controllers.nscc import Nscc
from heldout_engine.model.network import Network

_VARIANTS = (Nscc, Mnscc, WideMedian, MarkCut, GatedCut)


def can_blend(kind: type[Controller]) -> bool:
    """`kind` is a chosen class: one of the variants under a subclass that holds its parameters."""
    return kind.__base__ in _VARIANTS and getattr(kind, "gamma", None) == Nscc.gamma


class Blend(MarkCut):
    def __init__(self, network: Network, kinds: Sequence[type[Controller]]) -> None:
        self.history = max(getattr(kind, "history", 1) for kind in kinds)
        self._any_cuts = any(issubclass(kind, MarkCut) for kind in kinds)
        super().__init__(network)

    def state_of(self, kind: type[Controller]) -> dict[str, Any]:
        """The first state of a flow that follows this variant."""
        state = (MarkCut if self._any_cuts else Mnscc).state(self)
        state["history"] = getattr(kind, "history", 0)  # 0 for no median at all
        if self._any_cuts:
            state["threshold"] = float(getattr(kind, "threshold", np.inf))  # no share is above infinity
            state["gate"] = float(self.network.target_delay_us if issubclass(kind, GatedCut) else -np.inf)
            state["decreases"] = not issubclass(kind, MarkCut)
        return state

    def delay_signal(self, flows: Flows, acks: Acks) -> Floats:
        median = self.median_delay(flows, acks, np.minimum(self.half_window(flows), flows.history))
        np.putmask(median, ~flows.history.astype(bool), acks.delay_us)
        return median

    def react(self, flows: Flows, acks: Acks, delay: Floats) -> None:
        (MarkCut if self._any_cuts else Nscc).react(self, flows, acks, delay)

    def cuts(self, flows: Flows, rows: Ints, share: Floats, delay: Floats) -> Bools:
        cutting: Bools = (share > flows.threshold[rows]) & (delay >= flows.gate[rows])
        return cutting

    def decrease(self, flows: Flows, acks: Acks, where: Bools) -> None:
        Nscc.decrease(self, flows, acks, where & flows.decreases if self._any_cuts else where)
