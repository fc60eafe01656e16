"""Spraying that ignores feedback."""

from heldout_engine.balancers.base import Balancer, Picks, Reports
from heldout_engine.base.units import Ints


class Oblivious(Balancer):
    def choose(self, picks: Picks, reports: Reports) -> Ints:
        return self.in_turn(picks.flows[picks.lane], self.advance(picks))
