"""The interface of a load balancer, which gives each packet its entropy value."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from heldout_engine.base.draws import Purpose, draw
from heldout_engine.base.units import Array, Bools, Ints

if TYPE_CHECKING:
    from heldout_engine.state.batch import Batch


@dataclass(slots=True)
class Picks:
    """A step's packets, lane by lane and in time order. A lane is a flow that is active in it."""

    flows: Ints  # per lane
    lane: Ints  # per packet
    bounds: Ints  # each lane's first packet
    now: int  # ps


@dataclass(slots=True)
class PathFeedback:
    """What a step's ACKs and NACKs say about entropy values, lane by lane and in time order."""

    lane: Ints
    next_pick: Ints  # the number of picks, of all lanes, that precede it
    entropy: Array
    marked: Bools
    trimmed: Bools


class Balancer:
    def __init__(self, batch: "Batch") -> None:
        self.paths = batch.settings.paths
        self.keys = batch.keys(Purpose.ENTROPY)
        self.counter = np.zeros(batch.flows, np.int64)

    def choose(self, picks: Picks, reports: PathFeedback) -> Ints:
        raise NotImplementedError

    def time_out(self, flows: Ints, now: int) -> None:
        """These flows have just had a timeout."""

    def advance(self, picks: Picks) -> Ints:
        """Each pick's number within its flow."""
        before = self.counter[picks.flows]
        self.counter[picks.flows] = before + picks.bounds[1:] - picks.bounds[:-1]
        return np.arange(len(picks.lane)) + (before - picks.bounds[:-1])[picks.lane]

    def in_turn(self, flow: Ints, counter: Ints) -> Ints:
        """Every value once per cycle: the counter XOR a mask that is drawn anew each cycle."""
        mask = draw(self.keys[flow], counter >> (self.paths.bit_length() - 1)).view(np.int64)
        return (counter ^ mask) & (self.paths - 1)
