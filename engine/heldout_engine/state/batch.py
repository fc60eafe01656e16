"""Many runs as one simulation of disjoint fabrics: hosts and flows are numbered on from run to run."""

from collections.abc import Sequence

import numpy as np

from heldout_engine.base.arrays import offsets
from heldout_engine.base.draws import Purpose, draw, seed_key
from heldout_engine.base.units import MTU, Array, Keys
from heldout_engine.scenario import Scenario

ELEPHANT_PACKETS = 2**31 - 1


class Batch:
    """What never changes in a simulation. Arrays have one entry per flow."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int]) -> None:
        self.settings, self.topology, self.network = scenario.settings, scenario.topology, scenario.network
        self.matrices = [scenario.matrix(seed) for seed in seeds]
        self.runs = len(seeds)
        self.hosts = self.runs * self.topology.hosts
        counts = np.array([len(matrix) for matrix in self.matrices])
        self.run_bounds = offsets(counts)
        self.flows = int(self.run_bounds[-1])

        self.run = np.repeat(np.arange(self.runs), counts)
        self.source = self.column("source") + self.run * self.topology.hosts
        self.destination = self.column("destination") + self.run * self.topology.hosts
        self.elephant = self.column("elephant")
        self.packets = np.where(self.elephant, ELEPHANT_PACKETS, self.column("packets"))
        self.wire_bytes = np.where(self.elephant, ELEPHANT_PACKETS * MTU, self.column("wire_bytes"))

        # No flow ever has more packets unacknowledged than this.
        self.most_outstanding = np.minimum(self.packets, int(self.network.largest_window / MTU) + 1)

        run_keys = np.concatenate([seed_key(seed, Purpose.FLOW) for seed in seeds])
        self._keys = draw(run_keys[self.run], np.arange(self.flows) - self.run_bounds[self.run])

    def column(self, name: str) -> Array:
        return np.concatenate([getattr(matrix, name) for matrix in self.matrices])

    def keys(self, purpose: Purpose) -> Keys:
        """Each flow's key for draws of one purpose. It does not depend on the run's place in the batch."""
        return draw(self._keys, purpose)
