"""Lost packets: their timers, and the line of those that wait to be sent again."""

from collections import deque

import numpy as np

from .arrays import where
from .batch import Batch
from .ledger import Ledger
from .nic import Sends
from .packets import Packets
from .units import MICROSECOND, MTU, NEVER, Bools, Ints

# Nearly every packet is settled at this age, in network RTTs, so its timer is looked at only once.
_FIRST_LOOK = 2.5


class Recovery:
    def __init__(self, batch: Batch, ledger: Ledger, step: int) -> None:
        self._ledger = ledger
        # Timers fire at the step boundary nearest to their deadline.
        self._timeout = round(batch.network.timeout_us * MICROSECOND) - step // 2
        self._first_look = min(self._timeout, round(_FIRST_LOOK * batch.network.rtt_us * MICROSECOND))
        self._recent: deque[tuple[int, Packets]] = deque()  # each step's sends, by when to look at them
        self._overdue = Packets.none()  # timed at their deadline
        self._waiting = Packets.none()  # full-sized packets only: a short one is known by its size
        self.acked_bytes = np.zeros(batch.flows, np.int64)

    @property
    def next_timer(self) -> int:
        first_look = self._recent[0][0] if self._recent else NEVER
        return min(first_look, int(self._overdue.time.min(initial=NEVER)))

    def watch(self, packets: Packets, start: int) -> None:
        """Start the timers of packets sent in the step that begins at `start`."""
        self._recent.append((start + self._first_look, packets))

    def _acknowledged(self, flow: Ints, place: Ints) -> Bools:
        arrival = self._ledger.arrival[place].astype(np.int64)
        return (arrival > 0) & ((arrival - 1) * MTU < self.acked_bytes[flow])

    def in_flight(self, packets: Packets) -> Bools:
        """Which of these transmissions the sender still waits for."""
        flow = packets.flow
        place = self._ledger.place(flow, packets["seq"])
        return (self._ledger.copy[place] == packets["copy"]) & ~self._acknowledged(flow, place)

    def expired(self, now: int, finish: Ints) -> Packets:
        """The packets that time out now, by flow."""
        watched = [self._overdue]
        while self._recent and self._recent[0][0] <= now:
            watched.append(self._recent.popleft()[1])
        unsettled = Packets.join([part.take(where(self.in_flight(part))) for part in watched if part])
        unsettled = unsettled.take(where(finish[unsettled.flow] >= now))
        unsettled.time = unsettled["sent"] + self._timeout
        expired, self._overdue = unsettled.split(now + 1)
        return expired.by_flow()

    def is_waiting(self, flows: Ints) -> Bools:
        return np.isin(flows, self._waiting["flow"])

    def declare_lost(self, packets: Packets, not_before: Ints | int) -> None:
        """Queue packets again. `not_before` is the first of this step's sends that can carry each."""
        copy = packets["copy"] % 255 + 1
        self._ledger.copy[self._ledger.find(packets)] = copy
        lost = Packets(np.zeros(len(packets), np.int64) + not_before, packets.rows)
        self._waiting = Packets.join([self._waiting, lost.take(where(packets["size"] == MTU))])

    def withdraw_acknowledged(self, finish: Ints, now: int) -> Ints:
        """Take out of the line what timed out but has been acknowledged since. Returns each one's flow."""
        flow = self._waiting.flow
        settled = self._acknowledged(flow, self._ledger.find(self._waiting)) | (finish[flow] < now)
        self._waiting = self._waiting.take(where(~settled))
        return flow[settled]

    def resend(self, sends: Sends, flows: Ints) -> tuple[Ints, Ints]:
        """Give each flow's earliest possible sends to its waiting packets: returns those sends and their seq."""
        waiting = self._waiting.by_flow()
        lane, turn = flows.searchsorted(waiting.flow), np.arange(len(waiting))
        # send[i] = max(earliest[i], send[i-1] + 1) within a flow, unrolled as for a FIFO queue.
        shift = (lane << 32) - turn
        send = np.maximum.accumulate(np.maximum(waiting.time, sends.bounds[lane]) + shift) - shift
        served = send < sends.bounds[lane + 1]
        self._waiting = waiting.take(where(~served))
        self._waiting.time[:] = 0
        return send[served], waiting["seq"][served]

    @property
    def any_waiting(self) -> bool:
        return bool(self._waiting)
