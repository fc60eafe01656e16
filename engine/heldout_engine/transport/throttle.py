"""Slows the pacers of an oversubscribed fabric, where no sender has a window that would.

A pacer guards only its own link. Behind too few uplinks, flows that each get a link's worth of credit would
have most of their packets trimmed. So about every one and a half network RTTs, each host reviews what has
arrived since last time, and sets the *rate* of its pacer, as a share of the full one:

- It takes off the share of packets that were trimmed before the last hop.
- If the average share of marked packets is above 0.3, it multiplies by 1 less half the excess.
- If neither happened, it adds 0.01. Without any mark, that doubles with each review since the last cut.
"""

import math

import numpy as np

from heldout_engine.base.arrays import any_true, where
from heldout_engine.base.draws import Purpose, below, draw
from heldout_engine.base.units import MICROSECOND, NEVER, Floats, Ints
from heldout_engine.state.batch import Batch
from heldout_engine.state.packets import LAST_HOP, MARKED, TRIMMED, Packets

_TARGET_MARKS = 0.3
_CUT, _RAISE = 0.5, 0.01
_MOST_DOUBLINGS = 7  # enough to reach the full rate at once
_WEIGHT = 0.5  # of the latest review in the average
_ODDS = 2**20
_UNMARKED, _MARKED, _TRIMMED_LAST, _TRIMMED_BEFORE = range(4)


def oversubscription(batch: Batch) -> float:
    """The hosts' capacity over that of the top tier."""
    return math.prod(batch.topology.oversubscription(tier) for tier in range(len(batch.topology.tiers) - 1))


class Throttle:
    """Arrays have one entry per host. One at the full rate that receives nothing rests from its reviews."""

    def __init__(self, batch: Batch) -> None:
        self._host = batch.destination
        self._interval = 1.5 * batch.network.rtt_us * MICROSECOND
        self._lowest_rate = max(0.9 / oversubscription(batch), 0.01)
        self._keys = np.zeros(batch.hosts, np.uint64)  # each host's is that of one of its flows
        self._keys[batch.destination] = draw(batch.keys(Purpose.PULL), 0)
        self.rate: Floats = np.ones(batch.hosts)
        self._marks = np.zeros(batch.hosts)  # the average share
        self._raises = np.zeros(batch.hosts, np.int64)  # since the last cut
        self._arrived = np.zeros((batch.hosts, 4), np.int64)  # since the last review; axes: host, fate
        self._review_at = np.full(batch.hosts, NEVER)  # ps

    @property
    def idle(self) -> bool:
        return not any_true(self._review_at != NEVER)

    def watch(self, arrivals: Packets, end: int) -> None:
        """Count a step's arrivals, and hold the reviews that are due before its `end`."""
        host, flags = self._host[arrivals.flow], arrivals["flags"].copy()
        trimmed = np.where(flags & LAST_HOP, _TRIMMED_LAST, _TRIMMED_BEFORE)
        fate = np.where(flags & TRIMMED, trimmed, np.where(flags & MARKED, _MARKED, _UNMARKED))
        self._arrived += np.bincount(4 * host + fate, minlength=self._arrived.size).reshape(-1, 4)

        # Hosts that wake together must not review together, so the first interval is any part of a whole one.
        waking = host.compress(self._review_at[host] == NEVER)
        self._review_at[waking] = end + self._interval * self._luck(waking, end)
        due = where(self._review_at < end)
        if due.size:
            self._review(due)

    def _review(self, hosts: Ints) -> None:
        arrived, rate, raises = self._arrived[hosts], self.rate[hosts], self._raises[hosts]
        marked, trimmed, total = arrived[:, _MARKED], arrived[:, _TRIMMED_BEFORE], arrived.sum(axis=1)
        marks = self._marks[hosts] * (1 - _WEIGHT) + _WEIGHT * marked / np.maximum(
            marked + arrived[:, _UNMARKED], 1
        )

        rate -= trimmed / np.maximum(total, 1)
        rate *= 1 - _CUT * np.maximum(marks - _TARGET_MARKS, 0)
        rising = (trimmed == 0) & (marks <= _TARGET_MARKS)
        rate += rising * _RAISE * 2.0 ** np.where(marked, 0, np.minimum(raises, _MOST_DOUBLINGS))
        self.rate[hosts] = np.clip(rate, self._lowest_rate, 1)

        resting, time = (total == 0) & (rate >= 1), self._review_at[hosts]
        self._marks[hosts], self._raises[hosts], self._arrived[hosts] = (
            marks * ~resting,
            (raises + 1) * rising,
            0,
        )
        interval = self._interval * (0.75 + self._luck(hosts, time) / 2)
        self._review_at[hosts] = np.where(resting, NEVER, time + interval.astype(np.int64))

    def _luck(self, hosts: Ints, time: Ints | int) -> Floats:
        """From 0 up to 1."""
        return below(draw(self._keys[hosts], time), _ODDS) / _ODDS
