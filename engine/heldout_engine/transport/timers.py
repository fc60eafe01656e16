"""Retransmission timers.

Every packet has a timer, and nearly all are cancelled by an ACK. So nothing is done to cancel one. Each
step's packets are put aside and looked at once, when they should long have been answered. Only the few that
are still in flight then are watched until their deadline.
"""

from collections import deque

from heldout_engine.base.arrays import where
from heldout_engine.base.units import MICROSECOND, NEVER, Ints
from heldout_engine.model.network import Network
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import Packets

_FIRST_LOOK = 2.5  # network RTTs after the send


class Timers:
    """The timers of all flows. Times are ps."""

    def __init__(self, network: Network, table: PacketTable, step: int) -> None:
        self._table = table
        self.timeout = round(network.timeout_us * MICROSECOND)
        # Timers fire at the step boundary nearest to their deadline, which is the first one after this time.
        self._due_after = self.timeout - step // 2
        self._first_look = min(self._due_after, round(_FIRST_LOOK * network.rtt_us * MICROSECOND))
        self._recent: deque[tuple[int, Packets]] = deque()  # each step's sends, and when to look at them
        self._overdue = Packets.none()  # timed at when they are due

    @property
    def next_timer(self) -> int:
        """When `expired` next has anything to do."""
        first_look = self._recent[0][0] if self._recent else NEVER
        return min(first_look, int(self._overdue.time.min(initial=NEVER)))

    def watch(self, packets: Packets, start: int) -> None:
        """Start the timers of packets sent in the step that begins at `start`."""
        if packets:
            self._recent.append((start + self._first_look, packets))

    def expired(self, now: int, finish: Ints) -> Packets:
        """The packets that time out now, by flow. Flows whose `finish` is past have none."""
        watched = [self._overdue]
        while self._recent and self._recent[0][0] <= now:
            watched.append(self._recent.popleft()[1])
        unsettled = Packets.join([part.take(where(self._table.in_flight(part))) for part in watched if part])
        if not unsettled:
            self._overdue = unsettled
            return unsettled
        unsettled.time = unsettled["sent"] + self._due_after
        expired, self._overdue = unsettled.take(where(finish[unsettled.flow] >= now)).split(now + 1)
        return expired.by_flow()
