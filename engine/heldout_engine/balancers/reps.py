"""REPS: recycled entropy packet spraying."""

from typing import TYPE_CHECKING

import numpy as np

from heldout_engine.balancers.base import Balancer, PathFeedback, Picks
from heldout_engine.balancers.recycler import NONE_LEFT, Recycler
from heldout_engine.base.arrays import where
from heldout_engine.base.draws import below, draw
from heldout_engine.base.units import MICROSECOND, NEVER, Ints

if TYPE_CHECKING:
    from heldout_engine.state.batch import Batch

KEPT = 8
FROZEN_FOR = 10_000 * MICROSECOND
EXPLORED = 16


class Reps(Balancer):
    def __init__(self, batch: "Batch") -> None:
        super().__init__(batch)
        self._recycler = Recycler(batch.flows, KEPT)
        self._thaws_at = np.full(batch.flows, NEVER)  # NEVER while not frozen
        self._explores_until = np.zeros(batch.flows, np.int64)  # a count of picks
        self._any_timeouts = False

    def time_out(self, flows: Ints, now: int) -> None:
        settled = (self._thaws_at[flows] == NEVER) & (self.counter[flows] >= self._explores_until[flows])
        self._thaws_at[flows[settled]] = now + FROZEN_FOR
        self._any_timeouts = True

    def choose(self, picks: Picks, reports: PathFeedback) -> Ints:
        if self._any_timeouts:
            self._thaw(picks.flows[self._thaws_at[picks.flows] < picks.now])
        chosen = self._recycler.recycle(picks, reports)
        flow, counter = picks.flows[picks.lane], self.advance(picks)
        if self._any_timeouts:
            kept = np.minimum(self._recycler.added[flow], KEPT)
            frozen = where((self._thaws_at[flow] != NEVER) & (kept > 0))
            chosen[frozen] = self._recycler.ring[
                self._recycler.slot(flow[frozen], counter[frozen] % kept[frozen])
            ]
            chosen[counter < self._explores_until[flow]] = NONE_LEFT
        rest = where(chosen == NONE_LEFT)
        chosen[rest] = below(draw(self.keys[flow[rest]], counter[rest]), self.paths)
        return chosen

    def _thaw(self, flows: Ints) -> None:
        self._thaws_at[flows] = NEVER
        self._recycler.added[flows] = self._recycler.used[flows] = 0
        self._explores_until[flows] = self.counter[flows] + EXPLORED
