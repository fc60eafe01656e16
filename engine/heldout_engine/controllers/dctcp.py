"""The controller that uet-htsim calls DCTCP. It cuts at every mark, and keeps no average of them."""

import numpy as np

from heldout_engine.base.flow_state import Flows
from heldout_engine.controllers.base import Acks, Controller


class Dctcp(Controller):
    """Grow by a packet per round trip, and give up a third of every marked ACK's bytes."""

    def update(self, flows: Flows, acks: Acks) -> None:
        growth = acks.new_bytes * self.network.packet_size / flows.window
        # Whole bytes, as in htsim.
        flows.window += np.trunc(np.where(acks.marked, acks.new_bytes / -3, growth)) - acks.lost_bytes
