"""Reuse of the entropy values that came back unmarked."""

import numpy as np

from heldout_engine.balancers.step import PathFeedback, Picks
from heldout_engine.base.arrays import Ranks, offsets, where
from heldout_engine.base.units import Ints

NONE_LEFT = -1


class Recycler:
    """Per flow, a FIFO of its latest `depth` values (a power of two), as a ring with running counts."""

    def __init__(self, depth: Ints) -> None:
        self._depth, self._ring_size = depth, int(depth.max())
        self.ring = np.zeros(len(depth) * self._ring_size, np.uint16)  # flow by flow
        self.added = np.zeros(len(depth), np.int64)  # per flow: values so far
        self.used = np.zeros(len(depth), np.int64)  # per flow: values taken, or pushed out by newer ones

    def slot(self, flow: Ints, count: Ints) -> Ints:
        return flow * self._ring_size + (count & (self._ring_size - 1))

    def recycle(self, picks: Picks, feedback: PathFeedback) -> Ints:
        """For each pick the oldest unused value at its time, or NONE_LEFT."""
        good = where(~(feedback.marked | feedback.trimmed))
        owner, values = feedback.owner[good], feedback.entropy[good]
        bounds = offsets(np.bincount(owner, minlength=len(picks.flows)))
        # Adding `shift` turns a place among this step's values into the flow's running count.
        shift = self.added[picks.flows] - bounds[:-1]
        chosen = np.full(len(picks.owner), NONE_LEFT)
        # Only flows that have an unused value at some time in this step need be looked at.
        counts = (picks.bounds[1:] - picks.bounds[:-1]) * (shift + bounds[1:] > self.used[picks.flows])
        if np.count_nonzero(counts):
            offered = np.bincount(feedback.next_pick[good], minlength=len(chosen) + 1)[:-1].cumsum()
            pick, count = self._consume(picks, counts, offered + shift[picks.owner])
            own = picks.owner[pick]
            chosen[pick] = self.ring[self.slot(picks.flows[own], count)]
            place = count - shift[own]
            recent = where(place >= bounds[own])
            chosen[pick[recent]] = values[place[recent]]
        # Where a slot is written twice, NumPy keeps the later value.
        self.ring[self.slot(picks.flows[owner], np.arange(len(owner)) + shift[owner])] = values
        self.added[picks.flows] = shift + bounds[1:]
        return chosen

    def _consume(self, picks: Picks, counts: Ints, added: Ints) -> tuple[Ints, Ints]:
        """Given the values added before each pick: the picks that find one, and that one's running count.

        With depth 8, 3 used and 12 added, value 3 has been pushed out: the pick takes 4, and 5 are used.
        """
        ranks = Ranks.of(picks.bounds[:-1], counts)
        flows, added = picks.flows[ranks.groups], added[ranks.order]
        oldest = added - self._depth[picks.flows][picks.owner[ranks.order]]
        used, one = self.used[flows], np.ones(len(flows), np.int64)
        for rows, rank in ranks.steps:
            here, wanted = used[rows], oldest[rank]
            np.maximum(wanted, here, out=wanted)
            np.minimum(wanted + one[rows], added[rank], out=here)
        self.used[flows] = used
        found = where(oldest < added)
        return ranks.order[found], oldest[found]
