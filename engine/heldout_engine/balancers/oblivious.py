"""Spraying that ignores feedback."""

from ..units import Ints
from .base import Balancer, Picks, Reports


class Oblivious(Balancer):
    def choose(self, picks: Picks, reports: Reports) -> Ints:
        return self.in_turn(picks.flows[picks.lane], self.advance(picks))
