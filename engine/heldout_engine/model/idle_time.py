"""How long a flow would take alone on the idle fabric, which is what its slowdown is measured against."""

import numpy as np

from heldout_engine.base.units import HEADER, MTU, Floats, Ints, byte_time
from heldout_engine.model.matrix import Matrix
from heldout_engine.model.topology import Topology


def idle_times(matrix: Matrix, topology: Topology, link_gbps: float) -> Floats:
    """Picoseconds from each flow's start to its last ACK, at full rate over healthy, empty links.

    No controller, window or fault enters it, so all arms of a scenario are held against the same time.
    """
    tiers = topology.tiers
    # The highest tier that each flow reaches. Its path has two links below each tier up to that one.
    top = (matrix.source // topology.rack_size != matrix.destination // topology.rack_size).astype(np.int64)
    top += matrix.source // topology.pod_size != matrix.destination // topology.pod_size
    switches = np.array([tier.switch_latency for tier in tiers])
    latency = (2 * np.cumsum(switches + [tier.link_latency for tier in tiers]) - switches)[top]
    path_byte_time = 2 * np.cumsum([byte_time(tier.gbps) for tier in tiers])[top]

    # A flow is sprayed over all uplinks of its rack and pod, so only their sum can hold it back.
    links = (1, tiers[0].uplinks, topology.pod_switches * tiers[1].uplinks)
    capacities = [min(link_gbps, count * tier.gbps) for count, tier in zip(links, tiers, strict=False)]
    pace = np.maximum.accumulate([byte_time(gbps) for gbps in capacities])[top]

    arrival = _last_arrival(matrix.wire_bytes, path_byte_time, pace, byte_time(tiers[0].gbps))
    time: Floats = arrival + HEADER * path_byte_time + 2 * latency
    return time


def _last_arrival(wire_bytes: Ints, path_byte_time: Floats, pace: Floats, last_link: float) -> Floats:
    """When the last byte has crossed the last link, latencies aside.

    The first packet is stored and forwarded by every switch, and the others follow it at the flow's pace. A
    short last packet is forwarded sooner, so on a path of its own it may reach the last link ahead of them.
    """
    first, short = np.minimum(wire_bytes, MTU), wire_bytes % MTU
    first_arrives = first * path_byte_time
    head_start = (first - short) * (path_byte_time - last_link) - (wire_bytes - short) * pace
    saved = np.clip(head_start, 0, short * pace)
    arrival: Floats = first_arrives + (wire_bytes - first) * pace - saved
    return arrival
