"""Receivers and resends against the same rules applied to one packet at a time."""

import random

import numpy as np
import pytest

from heldout_engine.state.batch import Batch
from heldout_engine.state.packet_table import PacketTable
from heldout_engine.state.packets import ASKS, MARKED
from heldout_engine.transport.receiver import Receivers
from heldout_engine.transport.resends import Resends
from support.scenarios import from_lines, from_pattern, packets_of

MTU = 4150


@pytest.mark.parametrize(("seed", "ack_bytes"), list(enumerate([16384, 16384, 16384, 0, 9000, 70_000])))
def test_receivers(tmp_path, seed, ack_bytes):
    luck = random.Random(seed)
    batch = Batch(
        from_lines(
            tmp_path, *(f"{host}->0 start 0 size {60 * 4086 - 500}" for host in (1, 2)), ack_bytes=ack_bytes
        ),
        [1],
    )
    table = PacketTable(batch)
    table.note_timeouts(np.arange(2))
    receivers = Receivers(batch, table)
    arrivals = [(flow, seq) for flow in (0, 1) for seq in [*range(60), *luck.sample(range(60), 5)]]
    arrivals.sort(key=lambda arrival: arrival[1] + luck.uniform(0, 3))

    seen, unacked, asked, expected, rows = [set(), set()], [0, 0], [False, False], [], []
    for time, (flow, seq) in enumerate(arrivals):
        size, marked, asks = MTU - 500 * (seq == 59), luck.random() < 0.1, seq == 59 or luck.random() < 0.1
        rows.append((time, flow, seq, size, MARKED * marked | ASKS * asks))
        answer = marked or asks or not seen[flow] or seq in seen[flow]
        if seq not in seen[flow]:
            seen[flow].add(seq)
            unacked[flow] += size
            asked[flow] |= asks
            if asked[flow] and seen[flow] == set(range(len(seen[flow]))):
                answer, asked[flow] = True, False
        if answer or unacked[flow] >= ack_bytes:
            expected.append((time, flow, unacked[flow], max(seen[flow]) + 1 - len(seen[flow])))
            unacked[flow] = 0

    acks = []
    for first in range(0, len(rows), 13):
        time, flow, seq, size, flags = zip(*rows[first : first + 13], strict=True)
        answers, _ = receivers.receive(packets_of(time, flow=flow, seq=seq, size=size, flags=flags))
        acks += zip(answers.time, answers["flow"], answers["settles"], answers["missing"], strict=True)
    assert sorted(acks) == expected


def test_the_lowest_lost_packet_goes_first_once_a_nack_has_come():
    batch = Batch(from_pattern("permutation"), [1])
    resends, flows = Resends(batch.most_outstanding, PacketTable(batch)), np.array([4])
    resends.add(packets_of([0, 0], flow=[4, 4], seq=[9, 7], size=[MTU, MTU]), not_before=np.array([2, 3]))
    assert [part.tolist() for part in resends.serve(flows, np.array([0, 3]))] == [[2], [7]]
    resends.add(packets_of([0], flow=[4], seq=[7], size=[MTU], copy=[1]), not_before=np.array([0]))
    assert [part.tolist() for part in resends.serve(flows, np.array([0, 5]))] == [[0, 1], [7, 9]]
