"""Recycles the values of unmarked ACKs, and falls back on the bitmap."""

from dataclasses import replace

import numpy as np

from heldout_engine.balancers.bitmap import Bitmap
from heldout_engine.balancers.recycler import NONE_LEFT, Recycler
from heldout_engine.balancers.step import PathFeedback, Picks
from heldout_engine.base.arrays import offsets, where
from heldout_engine.base.units import Ints, Keys


class Mixed(Bitmap):
    def __init__(self, paths: int, keys: Keys, most_outstanding: Ints) -> None:
        super().__init__(paths, keys, most_outstanding)
        # Each send uses a value up, so no more can pile up than were ever in flight at once.
        # The depth is the next power of two.
        self._recycler = Recycler(1 << np.frexp(most_outstanding)[1].astype(np.int64))

    def choose(self, picks: Picks, feedback: PathFeedback) -> Ints:
        chosen = self._recycler.recycle(picks, feedback)
        unserved = chosen == NONE_LEFT
        rest, before = where(unserved), offsets(unserved)
        chosen[rest] = super().choose(
            replace(picks, owner=picks.owner[rest], bounds=before[picks.bounds]),
            replace(feedback, next_pick=before[feedback.next_pick]),
        )
        return chosen
