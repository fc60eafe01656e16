"""The switches: passes packets through the queues of each hop in turn."""

from collections.abc import Sequence

from heldout_engine.base.draws import Purpose, draw
from heldout_engine.base.probes import Probe
from heldout_engine.fabric.control_traffic import ControlTraffic
from heldout_engine.fabric.links import Hop
from heldout_engine.fabric.queues import Queues
from heldout_engine.state.batch import Batch
from heldout_engine.state.packets import LAST_HOP, SAME_POD, SAME_RACK, TRIMMED, Packets

_BYPASS = {"rack_up": int(SAME_RACK), "pod_up": int(SAME_POD)}


class Fabric:
    """No packet returns to an earlier hop, so settling the hops in order settles any length of time."""

    def __init__(
        self, batch: Batch, hops: list[Hop], load: ControlTraffic, probes: Sequence[Probe] = ()
    ) -> None:
        keys = batch.keys(Purpose.QUEUE)
        self._header_keys = batch.keys(Purpose.HEADER)
        self._load, self._trimming = load, batch.settings.trimming
        self._hops = [
            Queues(hop, batch.network, draw(keys, place), _BYPASS.get(hop.name, 0))
            for place, hop in enumerate(hops[1:])
        ]

    @property
    def empty(self) -> bool:
        return all(queues.empty for queues in self._hops)

    def carry(self, packets: Packets, start: int, end: int) -> tuple[Packets, Packets]:
        """Returns whole packets and trimmed ones, both timed at their receivers."""
        trimmed = []
        for place, queues in enumerate(self._hops, start=1):
            queues.add(packets)
            packets, lost, passing = queues.settle(start, end, self._load.stretch(place))
            if passing:
                self._hops[-place].add(passing)
            if lost and self._trimming:
                luck = draw(self._header_keys[lost.flow], lost["sent"])
                lost.time += self._load.header_time(lost.flow, place, luck)
                lost["flags"] |= TRIMMED | LAST_HOP if place == len(self._hops) else TRIMMED
                trimmed.append(lost)
        return packets, Packets.join(trimmed)
