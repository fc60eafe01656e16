"""Spraying that ignores feedback."""

from heldout_engine.balancers.base import Balancer, PathFeedback, Picks
from heldout_engine.base.units import Ints


class Oblivious(Balancer):
    def choose(self, picks: Picks, reports: PathFeedback) -> Ints:
        return self.in_turn(picks.flows[picks.lane], self.advance(picks))
