"""Retransmission timers."""

from collections import deque

from heldout_engine.base.arrays import where
from heldout_engine.base.units import MICROSECOND, NEVER, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import Packets

# Nearly every packet is settled at this age, in network RTTs, so its timer is looked at only once.
_FIRST_LOOK = 2.5


class Timers:
    def __init__(self, batch: Batch, table: PacketTable, step: int) -> None:
        self._table = table
        # Timers fire at the step boundary nearest to their deadline.
        self._timeout = round(batch.network.timeout_us * MICROSECOND) - step // 2
        self._first_look = min(self._timeout, round(_FIRST_LOOK * batch.network.rtt_us * MICROSECOND))
        self._recent: deque[tuple[int, Packets]] = deque()  # each step's sends, by when to look at them
        self._overdue = Packets.none()  # timed at their deadline

    @property
    def next_timer(self) -> int:
        first_look = self._recent[0][0] if self._recent else NEVER
        return min(first_look, int(self._overdue.time.min(initial=NEVER)))

    def watch(self, packets: Packets, start: int) -> None:
        """Start the timers of packets sent in the step that begins at `start`."""
        self._recent.append((start + self._first_look, packets))

    def expired(self, now: int, finish: Ints) -> Packets:
        """The packets of unfinished flows that time out now, by flow."""
        watched = [self._overdue]
        while self._recent and self._recent[0][0] <= now:
            watched.append(self._recent.popleft()[1])
        unsettled = Packets.join([part.take(where(self._table.in_flight(part))) for part in watched if part])
        if unsettled:
            unsettled.time = unsettled["sent"] + self._timeout
            unsettled = unsettled.take(where(finish[unsettled.flow] >= now))
        expired, self._overdue = unsettled.split(now + 1)
        return expired.by_flow()
