"""Turns a flow and an entropy value into the port taken at every hop.

A packet's whole path is written into it as it is sent. Nothing is rerouted later.
"""

import numpy as np

from heldout_engine.base.arrays import gather, where
from heldout_engine.base.draws import Purpose, draw
from heldout_engine.base.units import Ints, Keys
from heldout_engine.fabric.links import Hop
from heldout_engine.model.failures import working_links
from heldout_engine.state.batch import Batch
from heldout_engine.state.packets import OPAQUE, SAME_POD, SAME_RACK, Packets


class Router:
    """One hash stands for the switches' separate ones: each choice on the way reads its own 16 bits of it."""

    def __init__(self, batch: Batch, hops: list[Hop]) -> None:
        self._topology = topology = batch.topology
        self._keys = batch.keys(Purpose.ROUTE)
        self._pods = np.stack([batch.source, batch.destination]) // topology.pod_size
        self._working = None  # axes: pod of the batch, link to the core
        if any(matrix.failures for matrix in batch.matrices):
            working = [working_links(matrix, topology) for matrix in batch.matrices]
            self._working = np.stack(working).reshape(batch.runs * topology.pods, -1)

        # A flow's blank packet holds the first port of each group on its way; routing adds the choice.
        self._blanks = blanks = Packets(np.zeros(batch.flows, np.int64), np.zeros(batch.flows, OPAQUE))
        blanks["flow"] = np.arange(batch.flows)
        for hop in hops[1:]:
            host = batch.source if hop.upward else batch.destination
            blanks[hop.name] = host // hop.group_hosts * hop.group_ports
        for flag, size in ((SAME_RACK, topology.rack_size), (SAME_POD, topology.pod_size)):
            blanks["flags"] |= flag * (batch.source // size == batch.destination // size)

    def blank(self, flow: Ints, time: Ints, entropy: Ints) -> Packets:
        """Packets without a path, for those that pass no queue."""
        packets = Packets(time, gather(self._blanks.rows, flow))
        packets["entropy"] = entropy
        return packets

    def routed(self, flow: Ints, time: Ints, entropy: Ints) -> Packets:
        """Packets with their ports filled in. One flow's packets of equal entropy take the same path."""
        packets = self.blank(flow, time, entropy)
        bits = draw(gather(self._keys, flow), entropy)
        choices = self._choose(bits)
        if self._working is not None:
            self._avoid_failures(flow, bits, choices)
        for hop, choice in choices.items():
            port = packets[hop]
            port += choice.astype(np.uint16)
        return packets

    def _choose(self, bits: Keys) -> dict[str, Ints]:
        """Per hop that offers a choice, the port within its group."""
        tiers, signed = self._topology.tiers, bits.view(np.int64)

        def pick(field: int, options: int) -> Ints:
            return (((signed >> 16 * field) & 0xFFFF) * options) >> 16

        def way_down(link: Ints, field: int, bundle: int) -> Ints:
            """The way down is fixed by the way up, but for the link within a bundle."""
            return link if bundle == 1 else link - link % bundle + pick(field, bundle)

        uplink = pick(0, tiers[0].uplinks)
        choices = {"rack_up": uplink, "pod_down": way_down(uplink, 1, tiers[1].bundle)}
        if len(tiers) == 3:
            core_link = uplink // tiers[1].bundle * tiers[1].uplinks + pick(2, tiers[1].uplinks)
            choices |= {"pod_up": core_link, "core_down": way_down(core_link, 3, tiers[2].bundle)}
        return choices

    def _avoid_failures(self, flow: Ints, bits: Keys, choices: dict[str, Ints]) -> None:
        """Hash again until the path is whole, which spreads traffic evenly over the paths that remain."""
        assert self._working is not None
        source, destination = self._pods[:, flow]
        rows = where(source != destination)
        while True:
            up = self._working[source[rows], choices["pod_up"][rows]]
            rows = rows[~(up & self._working[destination[rows], choices["core_down"][rows]])]
            if not rows.size:
                return
            bits[rows] = draw(bits[rows], 1)
            for hop, choice in self._choose(bits[rows]).items():
                choices[hop][rows] = choice
