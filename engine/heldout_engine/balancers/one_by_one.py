"""Runs a user's `Balancer`, which takes one event per flow, on a whole step's packets and feedback.

Each flow's picks and feedback are numbered together in time order. The loop then goes over those numbers:
every flow's first event, then every second one, and so on. Each pass makes at most two calls, `update` for
the flows whose event is feedback and `pick` for the others.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from heldout_engine.balancers.base import Balancer, NextPackets, PathAcks, PathTimeouts
from heldout_engine.balancers.step import PathFeedback, Picks, StepBalancer
from heldout_engine.base.draws import draw
from heldout_engine.base.errors import EngineError
from heldout_engine.base.flow_state import Flows, FlowState, first_state
from heldout_engine.base.parts import Choice
from heldout_engine.base.units import MICROSECOND, Array, Ints, Keys
from heldout_engine.model.network import Network

Facts = TypeVar("Facts")
Answer = TypeVar("Answer")


def start_balancer(
    choice: Choice[Balancer], network: Network, paths: int
) -> tuple[Balancer, dict[str, Array]]:
    """The user's balancer, and the first state of one flow."""
    with choice.blamed():
        balancer = choice.kind(network, paths)
        return balancer, first_state(balancer.state())


class OneByOne(StepBalancer):
    def __init__(self, choice: Choice[Balancer], network: Network, paths: int, keys: Keys) -> None:
        super().__init__(paths, keys, np.zeros(len(keys), np.int64))
        self._choice = choice
        self._balancer, first = start_balancer(choice, network, paths)
        self._state = FlowState(first, len(keys), guarded=True)

    def choose(self, picks: Picks, feedback: PathFeedback) -> Ints:
        picking, hearing = picks.flows[picks.owner], picks.flows[feedback.owner]
        number = self.advance(picks)
        random = (draw(self.keys[picking], number) >> np.uint64(11)) / 2**53
        packets: list[Array] = [picks.time / MICROSECOND, number, random]
        times = feedback.time / MICROSECOND, (feedback.time - feedback.sent) / MICROSECOND
        last_hop = feedback.nack & ~feedback.trimmed
        acks = [
            times[0],
            feedback.entropy.astype(np.int64),
            times[1],
            feedback.marked,
            feedback.nack,
            last_hop,
        ]

        pick_rank, feedback_rank = _ranks(picks, feedback)
        passes = max(pick_rank.max(initial=-1), feedback_rank.max(initial=-1)) + 1
        chosen = np.empty(len(picking), np.int64)
        with self._choice.blamed():
            for heard, sent in zip(_by_rank(feedback_rank, passes), _by_rank(pick_rank, passes), strict=True):
                if heard.size:
                    self._call(self._balancer.update, hearing[heard], PathAcks(*(x[heard] for x in acks)))
                if sent.size:
                    facts = NextPackets(*(x[sent] for x in packets))
                    chosen[sent] = self._checked(
                        self._call(self._balancer.pick, picking[sent], facts), len(sent)
                    )
        return chosen

    def time_out(self, flow: Ints, entropy: Array, now: int) -> None:
        rank = np.arange(len(flow)) - flow.searchsorted(flow)
        with self._choice.blamed():
            for lost in _by_rank(rank, rank.max() + 1):
                facts = PathTimeouts(np.full(len(lost), now / MICROSECOND), entropy[lost].astype(np.int64))
                self._call(self._balancer.on_timeout, flow[lost], facts)

    def _call(self, method: Callable[[Flows, Facts], Answer], flows: Ints, facts: Facts) -> Answer:
        state = self._state.take(flows)
        answer = method(Flows(state), facts)
        self._state.put(flows, state)
        return answer

    def _checked(self, returned: object, count: int) -> Array:
        """What `pick` returned, if it is an entropy value for each flow, or one for all."""
        values, name = np.asarray(returned), f"{self._choice.name}: pick()"
        if values.dtype.kind not in "iuf" or values.shape not in ((), (count,)):
            found = f"{values.dtype} values in the shape {values.shape}" if values.ndim else repr(returned)
            raise EngineError(f"{name} must return a number for each of its {count} flows, not {found}")
        valid = (values >= 0) & (values < self.paths)
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        if not valid.all():
            raise EngineError(
                f"{name} must return whole numbers from 0 to {self.paths - 1}, not {values[~valid][0]}"
            )
        return values


def _ranks(picks: Picks, feedback: PathFeedback) -> tuple[Ints, Ints]:
    """Each pick's and each piece of feedback's place among all the events of its flow."""
    pick, piece = np.arange(len(picks.owner)), np.arange(len(feedback.owner))
    first_piece = feedback.owner.searchsorted(np.arange(len(picks.bounds)))
    first_event = picks.bounds + first_piece
    pieces_before = feedback.next_pick.searchsorted(pick, "right")
    return (
        pick + pieces_before - first_event[picks.owner],
        piece + feedback.next_pick - first_event[feedback.owner],
    )


def _by_rank(rank: Ints, ranks: int) -> Iterator[Ints]:
    """For each rank in turn, the places of its events."""
    order = np.argsort(rank, kind="stable")
    return (order[first:end] for first, end in pairwise(rank[order].searchsorted(np.arange(ranks + 1))))
