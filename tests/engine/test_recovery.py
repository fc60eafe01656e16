"""Loss recovery on links that lose packets without a word, and the ACKs that it rests on."""

import numpy as np
import pytest

from heldout_engine import Scenario, simulate, trace
from heldout_engine.simulation import Simulation
from support.scenarios import flow_times, from_lines, from_pattern

FULL, RTT = 4086, 14.02272
CONTROLS = ["sender", "receiver", "both"]


def both_uplinks(**fault):
    return [{"tier": "tor", "switch": 0, "uplink": uplink, **fault} for uplink in (0, 1)]


@pytest.mark.parametrize("control", CONTROLS)
def test_a_packet_is_resent_after_each_timeout_until_its_link_is_back(tmp_path, control):
    settings = {"link_faults": both_uplinks(rate=0, until_us=100), "timeout_us": 40, "control": control}
    (outcome,) = simulate(from_lines(tmp_path, f"0->15 start 0 size {FULL}", **settings), [1])
    assert outcome.retransmissions == 3
    assert outcome.max_fct == pytest.approx(120 + RTT, abs=1e-6)


@pytest.mark.parametrize("control", CONTROLS)
@pytest.mark.parametrize(
    "fault", [{"rate": 0, "from_us": 3, "until_us": 70}, {"loss": 0.3}], ids=["dead", "lossy"]
)
def test_every_byte_gets_through_and_counts_once(control, fault):
    settings = {"link_faults": both_uplinks(**fault), "timeout_us": 20, "time_limit_us": 10_000}
    scenarios = [
        from_pattern(pattern, size="100 KB", options=options, balancer=balancer, control=control, **settings)
        for pattern, options, balancer in [
            ("permutation", {}, "reps"),
            ("incast", {"senders": 8}, "mixed"),
            ("permutation", {"elephants": 2}, "bitmap"),
        ]
    ]
    simulation = Simulation(scenarios, [1, 2, 3])
    simulation.run()
    outcomes, measured = simulation.outcomes(), ~simulation.batch.elephant
    assert [run.finished == run.flows and run.retransmissions > 0 for run in outcomes] == [True] * 3
    assert np.array_equal(simulation.table.acked_bytes[measured], simulation.batch.wire_bytes[measured])
    assert simulate(scenarios[0], [1]) == outcomes[:1]


def test_a_flow_whose_every_path_is_dead_stops_at_the_time_limit(tmp_path):
    settings = {"link_faults": both_uplinks(rate=0), "timeout_us": 100, "time_limit_us": 950}
    (outcome,) = simulate(from_lines(tmp_path, f"0->15 start 0 size {FULL}", **settings), [1])
    assert (outcome.finished, outcome.retransmissions) == (0, 9)


@pytest.mark.parametrize(
    ("ack_bytes", "packets"),
    [
        (0, [1] * 30),
        (4150, [1] * 30),
        (4151, [1, *[2] * 14, 1]),
        (12_000, [1, *[3] * 9, 2]),
        (100_000, [1, 25, 4]),
    ],
)
def test_ack_bytes_sets_how_many_packets_an_ack_covers(tmp_path, ack_bytes, packets):
    scenario = from_lines(tmp_path, f"0->15 start 0 size {30 * FULL}", ack_bytes=ack_bytes)
    assert (trace(scenario, 1, 0).new_bytes / 4150).tolist() == packets


def test_an_ack_threshold_above_the_window_stalls_nothing(tmp_path):
    _, finish = flow_times(from_lines(tmp_path, f"0->15 start 0 size {200 * FULL}", ack_bytes="10 MB"))
    assert finish[0] < 200 * 0.332 + 4 * RTT


def test_stepping_by_hand_gives_the_same_run_and_skips_idle_time(tmp_path):
    scenario = from_lines(tmp_path, f"0->1 start 0 size {FULL}", f"0->1 start 1001 size {FULL}")
    simulation, times = Simulation(scenario, [1]), []
    while not simulation.done:
        times.append(simulation.now / 1e6)
        simulation.step()
    assert times[:2] == [0, 4] and 1000 in times and len(times) < 12
    assert simulation.outcomes() == simulate(scenario, [1])


@pytest.mark.parametrize(("model", "leaves_at"), [(1, 40), (2, 41)])
def test_a_request_leaves_at_its_deadline_from_model_2_on(tmp_path, model, leaves_at):
    # Two packets fill the window and are lost. Their timeout, at 41 µs, leaves room for only one.
    (tmp_path / "m.cm").write_text(f"Nodes 16\nConnections 1\n0->15 start 0 size {2 * FULL}\n")
    settings = {"link_faults": both_uplinks(rate=0, until_us=10), "timeout_us": 41, "initial_window": 8300}
    scenario = Scenario.from_parameters({"traffic": {"matrix": "m.cm"}, **settings}, tmp_path, model)
    acks = trace(scenario, 1, 0)
    assert acks.new_bytes[0] == 0
    assert acks.time_us[0] == pytest.approx(leaves_at + 12 * 1.00512, abs=0.1)
