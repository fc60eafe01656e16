"""How 64-byte packets and data get in each other's way.

ACKs, NACKs and trimmed packets pass all waiting data, so they need no queue. They wait only for the data
packet in service: half its time on average, on a link that is busy. In turn they take link time, which
stretches the service of data. Both effects follow, step by step, the load of each group of ports: a host's
link, or the links of one rack or one pod.
"""

import numpy as np

from heldout_engine.base.arrays import group_bounds
from heldout_engine.base.draws import below, draw
from heldout_engine.base.units import HEADER, MTU, Floats, Ints, Keys
from heldout_engine.fabric.links import Hop
from heldout_engine.fabric.queues import MAX_STRETCH
from heldout_engine.state.batch import Batch


class ControlTraffic:
    def __init__(self, batch: Batch, hops: list[Hop], step: int) -> None:
        # Group 0 stands for a hop that a path leaves out, and for the ports that no flow uses.
        firsts = np.cumsum([1] + [batch.hosts // hop.group_hosts for hop in hops])

        def path(source: Ints, destination: Ints) -> Ints:
            ends = [(source // hop.group_hosts, destination // hop.group_hosts) for hop in hops]
            groups = [
                (first + (up if hop.upward else down)) * (up != down)
                for hop, first, (up, down) in zip(hops, firsts, ends, strict=False)
            ]
            return np.stack(groups)

        there, back = path(batch.source, batch.destination), path(batch.destination, batch.source)
        in_use = np.zeros(firsts[-1], bool)
        in_use[0] = in_use[there] = in_use[back] = True
        number = (in_use.cumsum() - 1) * in_use
        self._there, self._back = number[there], number[back]  # axes: hop, flow
        self._port_groups = [
            np.repeat(number[firsts[place] : firsts[place + 1]], hop.group_ports)
            for place, hop in enumerate(hops)
        ]

        def per_group(values: list[Floats]) -> Floats:
            return np.concatenate([np.zeros(1), *values]).compress(in_use)

        byte_times = [hop.byte_time.reshape(-1, hop.group_ports) for hop in hops]
        self._share_per_byte = per_group([1 / (step / times).sum(axis=1) for times in byte_times])
        self._packet_time = per_group([times.mean(axis=1) * MTU for times in byte_times])
        self._unhindered = per_group(
            [times.mean(axis=1) * HEADER + hop.delay for hop, times in zip(hops, byte_times, strict=True)]
        )
        self._transit = self._unhindered.astype(np.int64)
        self._busy: Floats = np.zeros(len(self._transit))
        self._stretch: Floats = np.ones(len(self._transit))

    def update(self, flows: Ints, sent_bytes: Ints, answers: Ints, nacks: Ints) -> None:
        """Take in what these flows sent and got back in this step."""
        there, back = self._there.take(flows, axis=1), self._back.take(flows, axis=1)
        self._busy = np.minimum(self._share(there, sent_bytes), 1)
        self._transit = (self._unhindered + self._busy * self._packet_time / 2).astype(np.int64)
        control = self._share(back, answers * HEADER)
        if np.count_nonzero(nacks):
            control += self._share(there, nacks * HEADER)
        self._stretch = 1 / np.maximum(1 - control, 1 / MAX_STRETCH)

    def _share(self, groups: Ints, sizes: Ints) -> Floats:
        weights = np.empty(groups.shape)
        weights[:] = sizes
        total = np.bincount(groups.ravel(), weights.ravel(), len(self._transit))
        share: Floats = self._share_per_byte * total
        return share

    def stretch(self, hop: int) -> Floats:
        """Per port of a hop, the factor on its service time."""
        return self._stretch.take(self._port_groups[hop])

    def return_time(self, flow: Ints) -> Ints:
        """Picoseconds that each ACK or NACK takes to its sender. Quickest if they are grouped by flow."""
        bounds = group_bounds(flow)
        time: Ints = self._transit[self._back.take(flow[bounds[:-1]], axis=1)].sum(axis=0)
        return time.repeat(bounds[1:] - bounds[:-1])

    def request_time(self, flow: Ints) -> Ints:
        """Picoseconds that a 64-byte request takes to the receiver."""
        time: Ints = self._transit[self._there[:, flow]].sum(axis=0)
        return time

    def header_time(self, flow: Ints, hop: int, luck: Keys) -> Ints:
        """Picoseconds that a trimmed packet takes to the receiver, from the hop that trimmed it.

        Here the waits are drawn, not averaged: the luckiest of a flow's NACKs sets its base RTT.
        """
        groups = self._there[hop:, flow]
        busy = self._busy[groups]
        busy[0] = 1
        odds = below(draw(luck, np.arange(len(groups))[:, None]), 2**20) / 2**20
        left_to_serve = np.maximum(busy - odds, 0) / np.maximum(busy, 2**-20)
        waits = self._unhindered[groups] + left_to_serve * self._packet_time[groups]
        time: Ints = waits.astype(np.int64).sum(axis=0)
        return time
