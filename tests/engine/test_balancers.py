"""The balancers against the same rules applied to one packet at a time."""

import random
from collections import deque

import numpy as np
import pytest

from heldout_engine.balancers import BALANCERS, PathFeedback, Picks
from heldout_engine.base.arrays import offsets


def picks_of(flows, owner, now=0):
    owner = np.array(owner, np.int64)
    return Picks(np.array(flows), owner, offsets(np.bincount(owner, minlength=len(flows))), now, owner * 0)


def feedback_of(owner, next_pick, entropy, marked, trimmed):
    owner, next_pick, entropy = (np.array(column, np.int64) for column in (owner, next_pick, entropy))
    marked, trimmed = np.array(marked, bool), np.array(trimmed, bool)
    return PathFeedback(owner, next_pick, entropy, marked, trimmed, trimmed, owner * 0, owner * 0)


def built_in(name, paths):
    return BALANCERS[name](paths, np.arange(16, dtype=np.uint64), np.full(16, 64))


class OneFlowsBalancer:
    """Takes only the order of the values from the engine, since that is drawn at random."""

    def __init__(self, name, in_turn):
        self.name, self.in_turn, self.counter = name, in_turn, 0
        self.good, self.penalty = deque(maxlen=8 if name == "reps" else None), [0] * 8

    def hear(self, entropy, marked, trimmed):
        self.penalty[entropy] = min(self.penalty[entropy] + (4 if trimmed else marked), 15)
        if not (marked or trimmed) and self.name != "bitmap":
            self.good.append(entropy)

    def pick(self):
        if self.good or self.name == "reps":
            return self.good.popleft() if self.good else None
        for tried in range(9):
            value, self.counter = self.in_turn(self.counter), self.counter + 1
            if not self.penalty[value]:
                break
            self.penalty[value] -= tried == 0
        return value


@pytest.mark.parametrize("name", ["reps", "bitmap", "mixed"])
@pytest.mark.parametrize("bad", [0.1, 0.7])
def test_balancers(name, bad):
    luck, flows = random.Random(1), np.array([2, 5, 9])
    balancer = built_in(name, 8)
    models = [
        OneFlowsBalancer(
            name, lambda count, flow=flow: balancer.in_turn(np.array([flow]), np.array([count]))[0]
        )
        for flow in flows
    ]
    for _ in range(40):
        expected, owners, heard = [], [], []
        for owner, model in enumerate(models):
            for kind in luck.choices(["pick", "hear"], luck.choice([(3, 1), (1, 2)]), k=luck.randrange(25)):
                if kind == "pick":
                    expected.append(model.pick())
                    owners.append(owner)
                else:
                    report = luck.randrange(8), luck.random() < bad, luck.random() < bad / 4
                    model.hear(*report)
                    heard.append((owner, len(owners), *report))
        chosen = balancer.choose(picks_of(flows, owners), feedback_of(*zip(*heard, strict=True)))
        assert [want if want is None else got for got, want in zip(chosen, expected, strict=True)] == expected


def test_oblivious_spraying_uses_every_value_once_per_cycle():
    balancer = built_in("oblivious", 64)
    cycles = balancer.choose(picks_of([3], [0] * 640), None).reshape(10, 64)
    assert (np.sort(cycles) == np.arange(64)).all()
    assert len(set(cycles[:, 0])) > 5


def test_reps_cycles_through_its_values_after_a_timeout_and_then_forgets_them():
    balancer = built_in("reps", 4096)

    def pick(count, now, good=()):
        nothing = np.zeros(len(good), int)
        reports = feedback_of(nothing, nothing, good, nothing, nothing)
        return balancer.choose(picks_of([0], [0] * count, now), reports).tolist()

    assert pick(3, 0, good=[11, 22, 33]) == [11, 22, 33]
    balancer.time_out(np.array([0]), np.array([5]), 0)
    assert pick(6, 9_000_000_000) == [11, 22, 33, 11, 22, 33]
    assert len(set(pick(16, 11_000_000_000, good=[44] * 8)) - {11, 22, 33, 44}) == 16
