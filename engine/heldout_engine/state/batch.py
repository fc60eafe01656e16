"""Many runs as one simulation of disjoint fabrics: hosts and flows are numbered on from run to run.

A step costs a fixed number of NumPy calls however many packets it moves, so runs that share their steps share
that cost. They need not be of one scenario: `sharing_key` says which may go together.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields, replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from heldout_engine.base.arrays import offsets
from heldout_engine.base.draws import Purpose, draw, seed_key
from heldout_engine.base.units import MTU, Array, Ints, Keys
from heldout_engine.model.matrix import NO_TRIGGER, Matrix
from heldout_engine.model.network import Network, SharedNetwork
from heldout_engine.scenario import Scenario

Value = TypeVar("Value")

ELEPHANT_PACKETS = 2**31 - 1
# The settings that are read run by run. All others must be the same throughout a batch.
_PER_RUN = {"degraded_links", "link_faults", "initial_window"}


def sharing_key(scenario: Scenario) -> Hashable:
    """Scenarios with equal keys can run in one batch, and each run's result stays the same bit for bit."""
    settings, traffic = scenario.settings, scenario.traffic
    common = tuple(getattr(settings, field.name) for field in fields(settings) if field.name not in _PER_RUN)
    # A trigger at a receiver, which only a matrix file can set, halves the length of a step.
    short_steps = isinstance(traffic, Matrix) and bool((traffic.fires_when_received != NO_TRIGGER).any())
    return common, scenario.topology, replace(scenario.network, initial_window=0), short_steps


class Batch:
    """What never changes in a simulation. Arrays have one entry per flow."""

    def __init__(
        self, scenario: Scenario | Sequence[Scenario], seeds: Sequence[int], one_network: bool = False
    ) -> None:
        """`scenario` is that of all seeds, or there is one for each. For `one_network`, see `network_of`."""
        self.scenarios = [scenario] * len(seeds) if isinstance(scenario, Scenario) else list(scenario)
        first, *others = {id(each): each for each in self.scenarios}.values()
        if len({sharing_key(each) for each in (first, *others)}) > 1:
            raise ValueError("these scenarios cannot share a batch")
        self.settings, self.topology, self.network = first.settings, first.topology, first.network
        alike = all(other.network == first.network for other in others)
        self._shared = SharedNetwork(first.network) if one_network and not alike else None
        self.matrices = [each.matrix(seed) for each, seed in zip(self.scenarios, seeds, strict=True)]
        self.runs = len(seeds)
        self.hosts = self.runs * self.topology.hosts
        counts = np.array([len(matrix) for matrix in self.matrices])
        self.run_bounds = offsets(counts)  # each run's first flow, and last of all the number of flows
        self.flows = int(self.run_bounds[-1])

        self.run = np.repeat(np.arange(self.runs), counts)
        self.source = self.column("source") + self.run * self.topology.hosts
        self.destination = self.column("destination") + self.run * self.topology.hosts
        self.elephant = self.column("elephant")
        self.packets = np.where(self.elephant, ELEPHANT_PACKETS, self.column("packets"))
        self.wire_bytes = np.where(self.elephant, ELEPHANT_PACKETS * MTU, self.column("wire_bytes"))

        # No flow ever has more packets unacknowledged than this.
        most = np.array([int(each.network.largest_window / MTU) + 1 for each in self.scenarios])
        self.most_outstanding: Ints = np.minimum(self.packets, most[self.run])

        run_keys = np.concatenate([seed_key(seed, Purpose.FLOW) for seed in seeds])
        self._keys = draw(run_keys[self.run], np.arange(self.flows) - self.run_bounds[self.run])

    def network_of(self, scenario: Scenario) -> Network:
        """What a run's controller or balancer is shown. One call can serve only runs that are shown the same.

        So with `one_network` all are, and code that reads where they differ raises `NeedsOwnNetwork`.
        """
        return self._shared or scenario.network

    def column(self, name: str) -> Array:
        """One array of the runs' matrices, end to end."""
        return np.concatenate([getattr(matrix, name) for matrix in self.matrices])

    def keys(self, purpose: Purpose) -> Keys:
        """Each flow's key for draws of one purpose. It does not depend on the run's place in the batch."""
        return draw(self._keys, purpose)

    def stretches(self, of: Callable[[Scenario], Value]) -> list[tuple[Value, slice]]:
        """For each row of runs whose scenarios give one value, such as a controller: it, and their flows."""
        found, first = [], 0
        for value, runs in groupby(self.scenarios, of):
            end = first + len(list(runs))
            found.append((value, slice(int(self.run_bounds[first]), int(self.run_bounds[end]))))
            first = end
        return found
