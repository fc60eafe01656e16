"""Receiver credits, against hand calculations and the same rules applied to one event at a time."""

import math
import random
from collections import deque

import numpy as np
import pytest

from heldout_engine.simulation import Simulation
from heldout_engine.state.batch import Batch
from heldout_engine.state.lines import Lines
from heldout_engine.state.packets import ASKS, LAST_HOP, MARKED, TRIMMED, Packets
from heldout_engine.transport.pacer import Pacers, Pulls
from heldout_engine.transport.throttle import Throttle
from support.scenarios import UNEVEN_TREE, flow_times, from_lines, from_pattern, packets_of

MTU, FULL, PULL = 4150, 4086, 16_384
MOST = 262_926  # 1.5 × 14.02272 µs × 12,500 B/µs
QUANTUM_PS = 20_686  # 256 B × 80 ps / 0.99


def test_lines_keep_their_order_as_the_pool_grows():
    luck, lines, models = random.Random(1), Lines(4), [deque() for _ in range(4)]
    for _ in range(200):
        pushed = sorted(luck.randrange(4) for _ in range(luck.randrange(7)))
        values = [luck.randrange(1000) for _ in pushed]
        lines.push(np.array(pushed, np.int64), np.array(values, np.int64))
        for line, value in zip(pushed, values, strict=True):
            models[line].append(value)
        popped = [line for line in range(4) if models[line] and luck.random() < 0.8]
        assert lines.pop(np.array(popped, np.int64)).tolist() == [models[line].popleft() for line in popped]
    assert lines.length.tolist() == [len(model) for model in models]


def one_hosts_pulls(arrivals):
    """From (time, flow, target, trimmed) in time order to (time, flow, amount)."""
    arrivals, wanting, spare, pulls, now = deque(arrivals), deque(), deque(), [], 0
    target, granted = [0] * 6, [0] * 6
    while arrivals or wanting or spare:
        if not (wanting or spare):
            now = max(now, arrivals[0][0])
        while arrivals and arrivals[0][0] <= now:
            _, flow, asked, trimmed = arrivals.popleft()
            if (asked > target[flow] or trimmed) and flow not in wanting:
                wanting.append(flow)
            target[flow] = max(target[flow], asked)
        if wanting:
            flow = wanting.popleft()
            amount = min(max(target[flow] - granted[flow], 0), PULL)
            (wanting if granted[flow] + amount < target[flow] else spare).append(flow)
        elif spare:
            flow, amount = spare.popleft(), PULL
            if granted[flow] + amount - target[flow] < MOST - MOST % 256:
                spare.append(flow)
        else:
            continue
        granted[flow] += amount
        pulls.append((now, flow, amount))
        now += (amount or 1024) // 256 * QUANTUM_PS
    return pulls


@pytest.mark.parametrize("seed", range(3))
def test_pacers(seed):
    luck, host = random.Random(seed), [0, 1, 0, 1, 0, 2]
    arrivals = [
        (time, luck.randrange(6), 256 * (time // 100_000 + luck.randrange(200)), luck.random() < 0.2)
        for time in sorted(luck.sample(range(200_000_000), 300))
    ]
    pacers, made = Pacers(from_pattern("permutation").network, 3, np.array(host)), []
    for end in range(4_000_000, 500_000_000, 4_000_000):
        due = [arrival for arrival in arrivals if end - 4_000_000 <= arrival[0] < end]
        luck.shuffle(due)
        time, flow, target, trimmed = np.array(due, np.int64).reshape(-1, 4).T
        made.append(pacers.pull(packets_of(time, flow=flow, size=MTU, flags=trimmed * TRIMMED), target, end))
    pulls = Pulls.join(made)

    expected = [
        pull for own in range(3) for pull in one_hosts_pulls(a for a in arrivals if host[a[1]] == own)
    ]
    assert pacers.idle
    assert sorted(zip(pulls.time, pulls.flow, pulls.amount, strict=True)) == sorted(expected)
    assert {0, PULL} < set(pulls.amount), "empty, full and partial pulls were all tried"


def one_nics_sends(events, backlog, packet_time):
    """From (time, flow, credit) in time order to (time, flow, target, asks). Flows start in their order."""
    flows = range(len(backlog))
    events, line, now, sends = deque(events), list(flows), 0, []
    credit, pulled, speculating = [MOST for _ in flows], [0 for _ in flows], [True for _ in flows]
    while True:
        while events and events[0][0] <= now:
            _, flow, amount = events.popleft()
            if speculating[flow]:
                speculating[flow], credit[flow] = False, min(credit[flow], 0)
            credit[flow], pulled[flow] = min(credit[flow] + amount, MOST), pulled[flow] + amount
        able = [flow for flow in line if credit[flow] > 0 and backlog[flow]]
        if not able:
            if not events:
                return sends
            now = events[0][0]
            continue
        flow = able[0]
        line.remove(flow)
        line.append(flow)
        credit[flow], backlog[flow] = credit[flow] - MTU, backlog[flow] - MTU
        wanted = min(backlog[flow], MOST) - credit[flow]
        if speculating[flow] and backlog[flow]:
            wanted = max(wanted, MTU)
        target = 256 * math.ceil((pulled[flow] + wanted // len(able)) / 256)
        sends.append((now, flow, target, credit[flow] <= 0 or not backlog[flow]))
        now += packet_time


@pytest.mark.parametrize(("flows", "pulls"), [(1, 25), (1, 120), (3, 60), (3, 300)])
def test_senders_spend_credit_and_ask_for_more(tmp_path, flows, pulls):
    luck, sizes = random.Random(pulls), [300, 20, 150][:flows]
    lines = [f"0->{flow + 1} start 0 size {size * FULL}" for flow, size in enumerate(sizes)]
    simulation = Simulation(from_lines(tmp_path, *lines, control="receiver"), [1])
    simulation.senders._control_traffic.update = lambda *_: None  # so that every packet takes the same time
    events = [
        (time, luck.randrange(flows), luck.choice([0, 512, PULL, PULL]))
        for time in sorted(luck.sample(range(6_000_000, 80_000_000), pulls))
    ]

    sends = []
    for start in range(0, 200_000_000, 4_000_000):
        due = [event for event in events if start <= event[0] < start + 4_000_000]
        time, flow, amount = np.array(due, np.int64).reshape(-1, 3).T
        arguments = Packets.none(), Pulls(flow, time, amount), start, start + 4_000_000
        sent = simulation.senders.send(np.arange(flows), *arguments)
        columns = sent["sent"], sent["flow"], simulation.table.target(sent), (sent["flags"] & ASKS) != 0
        sends += zip(*(column.tolist() for column in columns), strict=True)
    assert sorted(sends) == one_nics_sends(events, [size * MTU for size in sizes], 332_000)


@pytest.mark.parametrize("control", ["receiver", "both"])
def test_a_flow_within_its_first_credit_does_not_wait(tmp_path, control):
    _, finish = flow_times(from_lines(tmp_path, f"0->15 start 0 size {10 * FULL}", control=control))
    assert finish[0] == pytest.approx(9 * 0.332 + 14.02272, abs=1e-6)


@pytest.mark.parametrize("control", ["receiver", "both"])
def test_an_incast_keeps_the_link_busy_and_shares_it_evenly(control):
    scenario = from_pattern("incast", size=500 * FULL, options={"senders": 4}, control=control)
    _, finish = flow_times(scenario)
    # The queue from the first windows makes up for a pacer that is 1% slower than the link.
    assert 4 * 500 * 0.332 < finish.max() < 4 * 500 * 0.332 + 14.03
    assert finish.min() > 0.97 * finish.max()


def test_the_throttle_follows_trims_and_marks(tmp_path):
    (tmp_path / "t.topo").write_text(UNEVEN_TREE)  # oversubscribed 2 to 1
    scenario = from_lines(tmp_path, "15->0 start 0 size 1", topology="t.topo", control="receiver")
    throttle, rates = Throttle(Batch(scenario, [1])), []
    throttle.watch(packets_of([0], flow=[0]), 0)
    reviews = [
        [0] * 6 + [TRIMMED] * 2 + [TRIMMED | LAST_HOP],  # with the packet above, 2 in 10 count: 0.8
        [MARKED] * 4,  # the average is 0.5: times 0.9
        [0] * 4,  # 0.25: plus 0.01
        [0] * 4,  # plus 0.02
        [0] * 3 + [MARKED],  # plus 0.01
        [0] * 4,  # plus 0.08
        [TRIMMED] * 4,  # down to 0.9 / 2
    ]
    for flags in reviews:
        throttle.watch(packets_of([0] * len(flags), flags=flags), throttle._review_at[0] + 1)
        rates.append(throttle.rate[0])
    assert rates == pytest.approx([0.8, 0.72, 0.73, 0.75, 0.76, 0.84, 0.45])

    for end in range(0, 1_000_000_000, 10_000_000):
        throttle.watch(Packets.none(), end)
    assert throttle.idle and throttle.rate[0] == 1
