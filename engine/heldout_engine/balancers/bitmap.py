"""Spraying that skips the entropy values with a penalty."""

from itertools import pairwise

import numpy as np

from heldout_engine.balancers.step import PathFeedback, Picks, StepBalancer
from heldout_engine.base.arrays import Ranks, group_starts, sort_stably, where
from heldout_engine.base.units import Array, Ints, Keys

MARK_PENALTY = 1
TRIM_PENALTY = 4
MAX_PENALTY = 15
_SEARCHES = (4, 64, 1024, 65_536)


class Bitmap(StepBalancer):
    def __init__(self, paths: int, keys: Keys, most_outstanding: Ints) -> None:
        super().__init__(paths, keys, most_outstanding)
        self._penalty = np.zeros(len(keys) * self.paths, np.int8)  # a *cell* per flow and value
        self._penalised = np.zeros(len(keys), bool)  # per flow: ever

    def time_out(self, flow: Ints, entropy: Array, now: int) -> None:
        # As in htsim, whose timer does not know the packet's entropy.
        self._penalty[flow * self.paths] = MAX_PENALTY
        self._penalised[flow] = True

    def choose(self, picks: Picks, feedback: PathFeedback) -> Ints:
        bad = where(feedback.marked | feedback.trimmed)
        owner = feedback.owner[bad]
        flow = picks.flows[owner]
        self._penalised[flow] = True
        counts, careful = picks.bounds[1:] - picks.bounds[:-1], self._penalised[picks.flows]
        chosen = np.empty(len(picks.owner), np.int64)

        # A flow that has never had a penalty skips nothing, so all its picks can be made at once.
        quick = where(~careful[picks.owner])
        if quick.size:
            own = picks.owner[quick]
            counter = self.counter[picks.flows]
            chosen[quick] = self.in_turn(picks.flows[own], quick + (counter - picks.bounds[:-1])[own])
            self.counter[picks.flows] = counter + counts * ~careful
            counts *= careful

        # The others go rank by rank: every flow's first pick, then every second one, and so on.
        amount = np.where(feedback.trimmed[bad], TRIM_PENALTY, MARK_PENALTY)
        rank = feedback.next_pick[bad] - picks.bounds[owner]
        penalties = self._by_rank(
            rank, flow * self.paths + feedback.entropy[bad], amount, int(counts.max(initial=0))
        )
        if len(penalties) > 1:
            ranks = Ranks.of(picks.bounds[:-1], counts)
            flows = picks.flows[ranks.groups]
            for (rows, places), due in zip(ranks.steps, penalties, strict=False):
                self._penalise(*due)
                chosen[ranks.order[places]] = self._pick(flows[rows])
        self._penalise(*penalties[-1])
        return chosen

    def _by_rank(self, rank: Ints, cell: Ints, amount: Ints, ranks: int) -> list[tuple[Ints, Ints]]:
        """The cells and summed penalties that come just before each of the `ranks`, and after the last."""
        if not cell.size:
            return [(cell, amount)] * (ranks + 1)
        bits = len(self._penalty).bit_length()
        key, order = sort_stably((rank << bits) | cell, bits + ranks.bit_length())
        first = where(group_starts(key))
        key, amount = key[first], np.add.reduceat(amount[order], first)
        cuts, cell = key.searchsorted(np.arange(ranks + 2) << bits).tolist(), key & ((1 << bits) - 1)
        return [(cell[start:end], amount[start:end]) for start, end in pairwise(cuts)]

    def _penalise(self, cell: Ints, amount: Ints) -> None:
        if cell.size:
            self._penalty[cell] = np.minimum(self._penalty[cell] + amount, MAX_PENALTY)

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
