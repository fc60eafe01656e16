"""The switches: passes packets through the queues of each hop in turn."""

from collections.abc import Sequence

from heldout_engine.base.arrays import where
from heldout_engine.base.draws import Purpose, draw
from heldout_engine.base.probes import DropLog, Probe
from heldout_engine.fabric.control_traffic import ControlTraffic
from heldout_engine.fabric.faults import Faults
from heldout_engine.fabric.links import Hop
from heldout_engine.fabric.queues import Queues
from heldout_engine.state.batch import Batch
from heldout_engine.state.packets import LAST_HOP, TRIMMED, Packets


class Fabric:
    """No packet returns to an earlier hop, so settling the hops in order settles any length of time.

    A hop's *place* counts along the longest path: 0 is the host's own link, and 1 the first switch queue.
    """

    def __init__(
        self, batch: Batch, hops: list[Hop], control: ControlTraffic, probes: Sequence[Probe] = ()
    ) -> None:
        self._control, self._trimming = control, batch.settings.trimming
        self._probes = [probe for probe in probes if probe.wants_queues]
        self._header_keys, keys = batch.keys(Purpose.HEADER), batch.keys(Purpose.QUEUE)
        self._faults = {place: found for place, hop in enumerate(hops) if (found := Faults.of(batch, hop))}
        self._queues = [
            Queues(
                hop,
                batch.network,
                draw(keys, place - 1),
                # Where receivers hand out credit, the queue in front of them is theirs to control.
                marking=hop is not hops[-1] or batch.settings.control == "sender",
                slowest_rate=self._faults[place].slowest_rate if place in self._faults else 1,
                probes=self._probes,
            )
            for place, hop in enumerate(hops[1:], start=1)
        ]

    @property
    def empty(self) -> bool:
        return all(queues.empty for queues in self._queues)

    def carry(self, packets: Packets, start: int, end: int) -> tuple[Packets, Packets]:
        """Returns whole packets and trimmed ones, both timed at their receivers."""
        trimmed = []
        for place, queues in enumerate(self._queues, start=1):
            queues.add(packets)
            if queues.empty:
                continue
            stretch, faults = self._control.stretch(place), self._faults.get(place)
            if faults:
                stretch /= faults.rates(start, end)
            packets, refused, turning = queues.settle(start, end, stretch)
            # A packet that need not go up joins the hop that mirrors this one on the way down.
            self._queues[-place].add(turning)
            if faults:
                packets = self._survivors(packets, faults, queues.hop)
            if refused and self._trimming:
                trimmed.append(self._trim(refused, place))
        return packets, Packets.join(trimmed)

    def _survivors(self, packets: Packets, faults: Faults, hop: Hop) -> Packets:
        left_at = packets.time - hop.delay
        lost = faults.loses(packets, left_at)
        for probe in self._probes:
            probe.on_drops(DropLog(hop.name, packets[hop.name][lost].astype(int), left_at[lost]))
        return packets.take(where(~lost))

    def _trim(self, packets: Packets, place: int) -> Packets:
        """Send on the headers of packets that a full queue refused. They wait in no further queue."""
        for ahead, faults in self._faults.items():
            if ahead >= place:
                packets = packets.take(where(~faults.loses(packets, packets.time)))
        flow = packets.flow
        packets.time += self._control.header_time(flow, place, draw(self._header_keys[flow], packets["sent"]))
        packets["flags"] |= TRIMMED | LAST_HOP if place == len(self._queues) else TRIMMED
        return packets
