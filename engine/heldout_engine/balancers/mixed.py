"""Recycles the values of unmarked ACKs, and falls back on the bitmap."""

from dataclasses import replace
from typing import TYPE_CHECKING

from heldout_engine.balancers.base import PathFeedback, Picks
from heldout_engine.balancers.bitmap import Bitmap
from heldout_engine.balancers.recycler import NONE_LEFT, Recycler
from heldout_engine.base.arrays import offsets, where
from heldout_engine.base.units import Ints

if TYPE_CHECKING:
    from heldout_engine.state.batch import Batch


class Mixed(Bitmap):
    def __init__(self, batch: "Batch") -> None:
        super().__init__(batch)
        # Each send uses a value up, so no more can pile up than were ever in flight at once.
        self._recycler = Recycler(batch.flows, 1 << int(batch.most_outstanding.max()).bit_length())

    def choose(self, picks: Picks, reports: PathFeedback) -> Ints:
        chosen = self._recycler.recycle(picks, reports)
        unserved = chosen == NONE_LEFT
        rest, before = where(unserved), offsets(unserved)
        chosen[rest] = super().choose(
            replace(picks, lane=picks.lane[rest], bounds=before[picks.bounds]),
            replace(reports, next_pick=before[reports.next_pick]),
        )
        return chosen
