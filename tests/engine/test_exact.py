"""Cases worked out by hand. At 100 Gb/s a byte takes 80 ps, a full packet 0.332 µs and an ACK 0.00512 µs."""

import pytest

from heldout_engine import simulate, trace
from support.scenarios import UNEVEN_TREE, flow_times, from_lines, from_pattern, tier, topology_text

PACKET, ACK, FULL = 0.332, 0.00512, 4086


def round_trip(links):
    return links * (2 + PACKET + ACK)


def exactly(value):
    return pytest.approx(value, abs=1e-6)


def test_derived_figures():
    network = from_pattern("permutation").network
    assert network.rtt_us == exactly(14.02272)
    assert (network.queue, network.ecn_low, network.ecn_high) == (43 * 4150, 9 * 4150, 35 * 4150)
    assert network.target_delay_us == exactly(0.75 * 14.02272)
    assert network.timeout_us == exactly(15 + 6 * 43 * PACKET)

    dropping = from_pattern("permutation", trimming=False).network
    assert (dropping.queue, dropping.target_delay_us) == (5 * 43 * 4150, exactly(14.02272))

    leaf_spine = from_pattern("permutation", hosts=32, tiers=2).network
    assert leaf_spine.rtt_us == exactly(9.34848)
    assert (leaf_spine.queue, leaf_spine.ecn_low, leaf_spine.ecn_high) == (29 * 4150, 6 * 4150, 24 * 4150)


@pytest.mark.parametrize(("destination", "links"), [(1, 2), (2, 4), (15, 6)])
@pytest.mark.parametrize("packets", [1, 2, 100])
def test_a_lone_flow_runs_at_line_rate(tmp_path, destination, links, packets):
    start, finish = flow_times(from_lines(tmp_path, f"0->{destination} start 2.5 size {packets * FULL}"))
    assert start[0] == 2.5
    assert finish[0] == exactly(2.5 + (packets - 1) * PACKET + round_trip(links))


def test_a_short_packet_takes_less_time(tmp_path):
    _, finish = flow_times(from_lines(tmp_path, "0->15 start 0 size 36"))
    assert finish[0] == exactly(6 * (2 + 100 * 80e-6 + ACK))


def test_a_window_of_one_packet_waits_for_each_ack(tmp_path):
    (tmp_path / "fixed.py").write_text(
        "from heldout_engine import Controller\n"
        "class Fixed(Controller):\n"
        "    def update(self, flows, acks): pass\n"
    )
    scenario = from_lines(
        tmp_path, f"0->15 start 0 size {5 * FULL}", initial_window=4150, controller="fixed.py:Fixed"
    )
    assert flow_times(scenario)[1][0] == pytest.approx(5 * round_trip(6), abs=0.01)


def test_two_packets_meet_at_the_last_hop(tmp_path):
    lines = [f"1->0 start 0 size {FULL}", f"2->0 start 0.1 size {FULL}"]
    _, finish = flow_times(from_lines(tmp_path, *lines, hosts=128))
    assert finish == exactly([round_trip(2), round_trip(2) + PACKET])


def test_a_nic_serves_its_flows_in_turn(tmp_path):
    lines = [f"0->{host} start 0 size {3 * FULL}" for host in (1, 2, 3)]
    _, finish = flow_times(from_lines(tmp_path, *lines, hosts=128))
    assert finish == exactly([slot * PACKET + round_trip(2) for slot in (6, 7, 8)])


def test_a_full_queue_trims_what_does_not_fit(tmp_path):
    lines = [f"{host}->0 start 0 size {FULL}" for host in (1, 2, 3)]
    (outcome,) = simulate(from_lines(tmp_path, *lines, hosts=128, queue=8300), [1])
    assert outcome.retransmissions == 1
    # The header goes on at once, and the second copy finds the queue empty.
    nacked = (PACKET + 1) + (ACK + 1) + 2 * (ACK + 1)
    assert outcome.max_fct == pytest.approx(nacked + round_trip(2), abs=PACKET / 2)


def test_without_trimming_the_timer_recovers_a_loss(tmp_path):
    lines = [f"{host}->0 start 0 size {FULL}" for host in (1, 2, 3)]
    (outcome,) = simulate(from_lines(tmp_path, *lines, hosts=128, queue=8300, trimming=False), [1])
    timeout = 15 + 6 * 2 * PACKET
    assert outcome.retransmissions == 1
    assert outcome.max_fct == pytest.approx(timeout + round_trip(2), abs=timeout / 16)


def test_a_packet_is_marked_by_what_is_behind_it_as_it_leaves(tmp_path):
    lines = [f"{host}->0 start {host / 100} size {FULL}" for host in (1, 2, 3)]
    scenario = from_lines(tmp_path, *lines, hosts=128, ecn_low=4150, ecn_high=4150)
    assert [trace(scenario, 1, flow).marked.tolist() for flow in range(3)] == [[True], [False], [False]]


def test_a_topology_file_sets_rates_and_latencies(tmp_path):
    (tmp_path / "t.topo").write_text(UNEVEN_TREE)
    _, finish = flow_times(from_lines(tmp_path, f"0->15 start 0 size {FULL}", topology="t.topo"))
    one_way = 2 * (1 + 2 + 3) + 2 * 0.1 + 2 * 0.2 + 0.3
    assert finish[0] == exactly(2 * one_way + (4 + 2 * 2) * (PACKET + ACK))


def test_a_topology_files_queue_size_holds(tmp_path):
    tiers = tier(4, Radix_Up=1, Queue_Down=8300), tier(2)
    (tmp_path / "t.topo").write_text(topology_text(*tiers, nodes=8, podsize=8))
    lines = [f"{host}->0 start 0 size {FULL}" for host in (1, 2, 3)]
    assert simulate(from_lines(tmp_path, *lines, hosts=8, topology="t.topo"), [1])[0].retransmissions == 1


def test_a_nic_slower_than_its_link_keeps_its_pace_while_the_fabric_runs_empty(tmp_path):
    tiers = tier(2, 400, 100, Radix_Up=1), tier(2, 400, 100)
    (tmp_path / "t.topo").write_text(topology_text(*tiers, nodes=4, podsize=4))
    scenario = from_lines(tmp_path, f"0->1 start 0 size {20 * FULL}", hosts=4, topology="t.topo", link_gbps=5)
    assert flow_times(scenario)[1][0] == exactly(19 * 20 * PACKET + 2 * (0.2 + (PACKET + ACK) / 4))


def test_degraded_links_slow_one_direction(tmp_path):
    lines = [f"15->0 start 0 size {FULL}", f"0->15 start 100 size {FULL}"]
    start, finish = flow_times(from_lines(tmp_path, *lines, degraded_links=4))
    assert finish - start == exactly([round_trip(6) + 3 * PACKET, round_trip(6) + 3 * ACK])


def test_a_degraded_spine_is_slow_both_ways(tmp_path):
    scenario = from_lines(tmp_path, f"0->7 start 0 size {FULL}", hosts=8, tiers=2, degraded_links=2)
    assert flow_times(scenario)[1][0] == exactly(round_trip(4) + 2 * 3 * (PACKET + ACK))


def test_failed_links_leave_one_path_to_share(tmp_path):
    failed = [
        f"failure switch_type AGG switch_id {switch} link_id {link}"
        for switch, link in ((0, 0), (0, 1), (1, 0))
    ]
    flows = [
        f"0->15 start 0 size {300 * FULL}",
        f"12->2 start 0 size {300 * FULL}",
        f"2->8 start 0 size {300 * FULL}",
    ]
    _, finish = flow_times(from_lines(tmp_path, *flows, *failed))
    assert max(finish[0], finish[2]) > 600 * PACKET
    assert finish[1] < 330 * PACKET + round_trip(6)


def test_triggers_start_flows_at_once(tmp_path):
    start, finish = flow_times(
        from_lines(
            tmp_path,
            f"0->1 start 0 size {FULL} send_done_trigger 1 recv_done_trigger 2",
            f"4->5 start 20 size {FULL} send_done_trigger 1 recv_done_trigger 3",
            f"8->9 trigger 1 size {FULL}",
            f"10->11 trigger 2 size {FULL} send_done_trigger 3",
            f"12->13 trigger 3 size {FULL}",
            f"14->15 trigger 3 size {FULL}",
            "trigger id 1 barrier count 2",
            "trigger id 2 oneshot",
            "trigger id 3 multishot",
        )
    )
    arrival, whole = 2 * (1 + PACKET), round_trip(2)
    assert start == exactly([0, 20, 20 + whole, arrival, arrival + whole, 20 + arrival])
    assert finish - start == exactly([whole] * 6)


def test_metrics(tmp_path):
    lines = [f"0->1 start 0 size {FULL}", f"4->6 start 0 size {FULL}", f"8->15 start 50 size {FULL}"]
    (outcome,) = simulate(from_lines(tmp_path, *lines), [1])
    assert (outcome.flows, outcome.finished) == (3, 3)
    assert outcome.mean_fct == outcome.median_fct == exactly(round_trip(4))
    assert outcome.p99_fct == exactly(round_trip(4 + 0.98 * 2))
    assert (outcome.max_fct, outcome.makespan) == exactly((round_trip(6), 50 + round_trip(6)))


def test_a_run_stops_at_the_time_limit(tmp_path):
    lines = [f"0->1 start 0 size {FULL}", "4->15 start 0 size 100000000"]
    (outcome,) = simulate(from_lines(tmp_path, *lines, time_limit_us=100), [1])
    assert (outcome.flows, outcome.finished, outcome.mean_fct, outcome.makespan) == (2, 1, None, None)


def test_idle_time_is_skipped(tmp_path):
    lines = [f"0->1 start 0 size {FULL}", f"0->1 start 90000000 size {FULL}"]
    start, finish = flow_times(from_lines(tmp_path, *lines, time_limit_us=100_000_000))
    assert finish - start == exactly([round_trip(2)] * 2)
