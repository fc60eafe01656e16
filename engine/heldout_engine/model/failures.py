"""Failed uplinks of aggregation switches, which carry nothing in either direction."""

import numpy as np

from heldout_engine.base.errors import EngineError
from heldout_engine.base.units import Bools
from heldout_engine.model.matrix import Matrix
from heldout_engine.model.topology import Topology


def working_links(matrix: Matrix, topology: Topology) -> Bools:
    """Axes: pod, aggregation switch in the pod, uplink of the switch."""
    working = np.ones((topology.pods, topology.pod_switches, topology.tiers[1].uplinks), bool)
    for switch, link in matrix.failures:
        working[*divmod(switch, topology.pod_switches), link] = False
    return working


def check_failures(matrix: Matrix, topology: Topology) -> None:
    """Refuse links that do not exist, and failures that leave a flow no path."""
    switches, uplinks = topology.pods * topology.pod_switches, topology.tiers[1].uplinks
    for (switch, link), place in matrix.failures.items():
        if switch >= switches or link >= uplinks:
            raise EngineError(
                f"{place}: no such link; there are {switches} aggregation switches with {uplinks} uplinks "
                "each, numbered from 0"
            )
    if not matrix.failures:
        return
    cores: Bools = np.asarray(
        working_links(matrix, topology).reshape(topology.pods, -1, topology.tiers[2].bundle).any(axis=2)
    )
    connected = (cores @ cores.T) | np.eye(topology.pods, dtype=bool)
    cut = np.flatnonzero(
        ~connected[matrix.source // topology.pod_size, matrix.destination // topology.pod_size]
    )
    if cut.size:
        raise EngineError(
            f"{[*matrix.failures.values()][-1]}: the failed links leave no path from host "
            f"{matrix.source[cut[0]]} to host {matrix.destination[cut[0]]}"
        )
