"""Spraying that skips the entropy values with a penalty."""

import numpy as np

from heldout_engine.balancers.step import PathFeedback, Picks, StepBalancer
from heldout_engine.base.arrays import Ranks, sort_stably, where
from heldout_engine.base.units import Array, Ints, Keys

MARK_PENALTY = 1
TRIM_PENALTY = 4
MAX_PENALTY = 15
_SEARCHES = (4, 64, 1024, 65_536)


class Bitmap(StepBalancer):
    def __init__(self, paths: int, keys: Keys, most_outstanding: Ints) -> None:
        super().__init__(paths, keys, most_outstanding)
        self._penalty = np.zeros(len(keys) * self.paths, np.int8)  # flow by flow

    def time_out(self, flow: Ints, entropy: Array, now: int) -> None:
        # As in htsim, whose timer does not know the packet's entropy.
        self._penalty[flow * self.paths] = MAX_PENALTY

    def choose(self, picks: Picks, feedback: PathFeedback) -> Ints:
        bad = where(feedback.marked | feedback.trimmed)
        owner = feedback.owner[bad]
        # Each penalty counts from the rank of its flow's next pick.
        due, order = sort_stably(feedback.next_pick[bad] - picks.bounds[owner], len(picks.owner).bit_length())
        cell = (picks.flows[owner] * self.paths + feedback.entropy[bad])[order]
        amount = np.where(feedback.trimmed[bad[order]], TRIM_PENALTY, MARK_PENALTY)
        chosen, applied = np.empty(len(picks.owner), np.int64), 0
        if len(chosen):
            ranks = Ranks.of(picks.bounds[:-1], picks.bounds[1:] - picks.bounds[:-1])
            flows, ends = picks.flows[ranks.groups], due.searchsorted(np.arange(len(ranks.steps)), "right")
            for (rows, rank), end in zip(ranks.steps, ends.tolist(), strict=True):
                self._penalise(cell[applied:end], amount[applied:end])
                chosen[ranks.order[rank]], applied = self._pick(flows[rows]), end
        self._penalise(cell[applied:], amount[applied:])
        return chosen

    def _penalise(self, cell: Ints, amount: Ints) -> None:
        if cell.size:
            cell, same = np.unique(cell, return_inverse=True)
            self._penalty[cell] = np.minimum(self._penalty[cell] + np.bincount(same, amount), MAX_PENALTY)

    def _pick(self, flows: Ints) -> Ints:
        """One pick for each flow: the next value without a penalty, or any after a whole cycle of them."""
        counter, row = self.counter[flows], flows * self.paths
        value = self.in_turn(flows, counter)
        blocked = where(self._penalty[row + value] > 0)
        self._penalty[row[blocked] + value[blocked]] -= 1
        # Most searches end within a few values, so only the rest look further.
        tried = 0
        for limit in _SEARCHES:
            reach = min(limit, self.paths)
            if not blocked.size or reach == tried:
                break
            ahead = self.in_turn(
                flows[blocked, None], counter[blocked, None] + np.arange(1, reach - tried + 1)
            )
            clean = self._penalty[row[blocked, None] + ahead] == 0
            found = clean.any(axis=1)
            clean[:, -1] = True
            skipped = clean.argmax(axis=1)
            value[blocked] = ahead[np.arange(len(blocked)), skipped]
            counter[blocked] += skipped + 1
            blocked, tried = blocked[~found], reach
        self.counter[flows] = counter + 1
        return value
