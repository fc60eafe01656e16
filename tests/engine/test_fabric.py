"""Link faults, traces, what controllers are told, and batches of several scenarios.

At the default 100 Gb/s a full packet takes 0.332 µs on a link, and each link adds 1 µs.
"""

import statistics
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from heldout_engine import Acks, Controller, EngineError, Flows, simulate
from heldout_engine.base import arrays
from heldout_engine.controllers import RecentMedian
from heldout_engine.simulation import Simulation
from heldout_engine.state.batch import sharing_key
from heldout_engine.tracing import rows, simulate_traced
from support.scenarios import from_lines, from_pattern

MSS, MTU = 4086, 4150


def both_uplinks(tier, switch, **fault):
    return [{"tier": tier, "switch": switch, "uplink": uplink, **fault} for uplink in (0, 1)]


def per_port(queues, column):
    totals = Counter()
    for port, figure in zip(queues["port"], queues[column], strict=True):
        totals[port] += int(figure)
    return +totals


def run_with(kind, scenario):
    return simulate(replace(scenario, controller=replace(scenario.controller, kind=kind)), [1])[0]


@pytest.mark.parametrize(
    ("faults", "slowed_links"),
    [
        (both_uplinks("tor", 0, rate=0.1), 1),
        (both_uplinks("tor", 7, rate=0.1), 1),  # on the way down
        (both_uplinks("agg", 6, rate=0.1) + both_uplinks("agg", 7, rate=0.1), 1),
        (both_uplinks("tor", 0, rate=0.1) + both_uplinks("tor", 7, rate=0.1), 2),
        (both_uplinks("tor", 3, rate=0.1), 0),
        (both_uplinks("tor", 0, rate=0.1, from_us=8), 0),
    ],
)
def test_a_slow_link_takes_longer_over_a_packet(tmp_path, faults, slowed_links):
    line = f"0->15 start 0 size {MSS}"
    sound, slow = (simulate(from_lines(tmp_path, line, link_faults=given), [1])[0] for given in ([], faults))
    assert slow.max_fct - sound.max_fct == pytest.approx(slowed_links * 9 * 0.332, abs=0.01)


@pytest.mark.parametrize(("until_us", "timeouts"), [(1.664, 0), (1.665, 1), (90, 3)])
def test_a_dead_link_loses_what_leaves_while_it_is_dead(tmp_path, until_us, timeouts):
    # The packet leaves the rack at 2 * 0.332 + 1 µs, and again 40 µs after each loss.
    faults = both_uplinks("tor", 0, rate=0, until_us=until_us)
    scenario = from_lines(tmp_path, f"0->15 start 0 size {MSS}", link_faults=faults, timeout_us=40)
    (run,) = simulate_traced(scenario, [1], queues=True)
    assert run.outcome.retransmissions == run.queues["drops"].sum() == timeouts
    assert run.outcome.max_fct == pytest.approx(14.02 + 40 * timeouts, abs=0.2)


def test_a_dead_link_spares_flows_that_turn_below_it_and_sends_no_nack(tmp_path):
    lines = [f"{source}->{to} start 0 size 200000" for source, to in ((2, 3), (0, 2), (1, 8), (0, 9))]
    faults = both_uplinks("tor", 1, rate=0) + both_uplinks("tor", 4, rate=0)
    scenario = from_lines(tmp_path, *lines, link_faults=faults, queue=2 * MTU, paths=1, time_limit_us=60)
    (run,) = simulate_traced(scenario, [1], queues=True, flows=range(4))
    assert run.outcome.finished == 1
    assert run.queues["trims"].sum() > 0
    assert not run.flows["nack"].any()


def test_a_lossy_link_loses_its_share(tmp_path):
    faults = both_uplinks("tor", 0, loss=0.1)
    scenario = from_lines(tmp_path, f"0->2 start 0 size {2000 * MSS}", link_faults=faults, timeout_us=30)
    (run,) = simulate_traced(scenario, [1], queues=True)
    drops, sent = per_port(run.queues, "drops"), 2000 + run.outcome.retransmissions
    assert set(drops) == {"tor0-up0", "tor0-up1"}
    assert drops.total() / sent == pytest.approx(0.1, abs=3 * (0.09 / sent) ** 0.5)


def test_a_queues_depth_over_time(tmp_path):
    # Two hosts' three packets each reach the port to host 0 in pairs, at 1.332, 1.664 and 1.996 µs, and leave
    # singly from 1.664 on: 2, 3 and 4 packets, then 3 from 2.328, 2 from 2.66 and 1 from 2.992 to 3.324.
    lines = [f"{host}->0 start 0 size {3 * MSS}" for host in (1, 2)]
    scenario = from_lines(tmp_path, *lines, hosts=54, ecn_low=2 * MTU, ecn_high=2 * MTU)
    (run,) = simulate_traced(scenario, [1], queues=True, interval_us=0.5)
    assert set(run.queues["port"]) == {"host0-down"}
    assert run.queues["time_us"].tolist() == [1, 1.5, 2, 2.5, 3]
    assert (run.queues["depth_bytes"] / MTU).tolist() == [2, 4, 4, 3, 1]
    assert run.queues["marks"].tolist() == [0, 0, 1, 0, 0]


def test_traces_count_what_the_senders_hear_and_change_nothing():
    scenario = from_pattern("incast", options={"senders": 6}, queue=20 * MTU)
    (run,) = simulate_traced(scenario, [2], queues=True, flows=range(6))
    assert run.outcome == simulate(scenario, [2])[0]
    assert run.queues["trims"].sum() == run.flows["nack"].sum() == run.outcome.retransmissions > 0
    assert run.queues["marks"].sum() >= run.flows["marked"].sum() > 0
    assert run.queues["depth_bytes"].max() in range(19 * MTU, 21 * MTU)


@pytest.mark.parametrize("wanted", [{"queues": True}, {"flows": range(16)}])
def test_traces_keep_to_their_limit(monkeypatch, wanted):
    monkeypatch.setattr(rows, "MAX_ROWS", 100)
    with pytest.raises(EngineError, match="more than 100 rows"):
        simulate_traced(from_pattern("permutation"), [1], **wanted)


def test_a_controller_hears_of_hops_packets_and_gaps(tmp_path):
    heard = []

    class Listener(Controller):
        def update(self, flows, acks):
            heard.extend(zip(acks.hops.tolist(), acks.packets.tolist(), acks.missing.tolist(), strict=True))

    # The last flow's second and third packets leave their rack at 1.996 and 2.328 µs, and are lost.
    lines = ["0->1 start 0 size 100", f"4->6 start 0 size {6 * MSS}", f"8->15 start 0 size {4 * MSS}"]
    faults = both_uplinks("tor", 4, rate=0, from_us=1.9, until_us=2.4)
    run_with(Listener, from_lines(tmp_path, *lines, link_faults=faults, time_limit_us=30))
    assert sorted(heard) == [(1, 1, 0), (3, 1, 0), (3, 1, 0), (3, 4, 0), (5, 1, 0), (5, 1, 2)]


@pytest.mark.parametrize(("dead_us", "timed"), [(20, True), (60, False)])
def test_a_controller_knows_that_a_third_copy_cannot_be_timed(tmp_path, dead_us, timed):
    heard = []

    class Listener(Controller):
        def update(self, flows, acks):
            heard.extend(acks.timed.tolist())

    settings = {"link_faults": both_uplinks("tor", 0, rate=0, until_us=dead_us), "timeout_us": 40}
    run_with(Listener, from_lines(tmp_path, "0->15 start 0 size 100", **settings))
    assert heard == [timed]


def test_a_controller_answers_timeouts(tmp_path):
    heard = []

    class Halving(Controller):
        def update(self, flows, acks):
            heard.append(flows.window[0])

        def on_timeout(self, flows, timeouts):
            heard.append((timeouts.time_us[0], timeouts.lost_bytes[0]))
            flows.window /= 2

    settings = {"link_faults": both_uplinks("tor", 0, rate=0, until_us=20), "timeout_us": 40}
    run_with(
        Halving, from_lines(tmp_path, f"0->15 start 0 size {2 * MSS}", initial_window=50_000, **settings)
    )
    assert heard[:2] == [(40, 2 * MTU), 25_000]


def test_dctcp_by_hand():
    scenario = from_pattern("permutation", controller="dctcp")
    flows = Flows({"window": np.full(3, 100_000.0)})
    new, lost = np.array([[4 * MTU, MTU, 0], [0, 0, MTU]], float)
    acks = Acks(new, new, lost, lost > 0, np.array([False, True, False]), *[new] * 5)
    scenario.controller.create(scenario.network)[0].update(flows, acks)
    assert flows.window.tolist() == [100_688, 98_617, 95_850]


@pytest.mark.parametrize("history", [1, 4, 7])
def test_the_recent_median(history):
    luck, median, kept = np.random.default_rng(history), RecentMedian(history), [[] for _ in range(5)]
    flows = Flows({name: np.array([first] * 5) for name, first in median.state().items()})
    for turn in range(40):
        values, counts, latest = luck.integers(-9, 99, 5) / 4, luck.random(5) < 0.7, luck.integers(0, 9, 5)
        for row in counts.nonzero()[0]:
            kept[row].append(values[row])
        taken = np.clip(latest, 1, history) if turn % 2 else [history] * 5
        expected = [statistics.median(own[-n:] or [0]) for own, n in zip(kept, taken, strict=True)]
        assert median.update(flows, values, counts, latest if turn % 2 else None).tolist() == expected


def test_a_run_is_the_same_in_a_batch_of_other_scenarios(tmp_path):
    failure = "failure switch_type AGG switch_id 0 link_id 1"
    faults = both_uplinks("tor", 2, rate=0.3, loss=0.05, from_us=3, until_us=30)
    scenarios = [
        from_pattern("incast", options={"senders": 5}),
        from_pattern("permutation", controller="mnscc", degraded_links=2, options={"elephants": 4}),
        from_pattern("incast", controller={"name": "mark-cut", "threshold": 0.2}, options={"senders": 7}),
        from_pattern("incast", controller={"name": "nscc", "gamma": 0.3}, options={"senders": 7}),
        from_pattern("permutation", controller="dctcp", link_faults=faults),
        from_pattern("all-to-all", size="20 KB", options={"ranks": 4, "parallel": 2}),
        from_lines(tmp_path, "0->15 start 50 size 200000", "1->9 start 0 size 200000", failure),
    ]
    seeds = range(len(scenarios))
    together = Simulation(scenarios, seeds)
    together.run()
    assert together.outcomes() == [
        simulate(each, [seed])[0] for each, seed in zip(scenarios, seeds, strict=True)
    ]


@pytest.mark.parametrize("names", [("nscc", "mnscc", "wide-median"), ("gated-cut", "nscc", "mark-cut")])
def test_variants_of_nscc_keep_their_results_when_one_controller_serves_them(names):
    settings = {"size": "500 KB", "options": {"senders": 3}, "target_delay_us": 8, "queue": 25 * MTU}
    scenarios = [
        from_pattern("incast", controller=name, ecn_low=0, ecn_high=MTU, **settings) for name in names
    ]
    alone = [simulate(scenario, [1])[0] for scenario in scenarios]
    assert len({outcome.mean_fct for outcome in alone}) == 3
    assert simulate(scenarios, [1, 1, 1]) == alone


def test_under_credits_only_a_trim_before_the_last_hop_shrinks_nsccs_window():
    scenario = from_pattern("permutation", control="both")
    controller, first = scenario.controller.create(scenario.network)
    flows = Flows({name: np.array([value] * 2) for name, value in first.items()})
    zero, nack, last_hop = np.zeros(2), np.ones(2, bool), np.array([True, False])
    controller.update(
        flows, Acks(zero, zero, zero + MTU, nack, ~nack, *[zero] * 5, lambda _: last_hop, slice(2))
    )
    assert (first["window"] - flows.window).tolist() == [0, MTU]


def test_scenarios_with_other_steps_or_queues_do_not_share(tmp_path):
    triggered = [
        "0->1 start 0 size 100 recv_done_trigger 1",
        "1->2 trigger 1 size 100",
        "trigger id 1 oneshot",
    ]
    plain = from_pattern("permutation")
    for other in (from_lines(tmp_path, *triggered), from_pattern("permutation", queue="90 KB")):
        assert sharing_key(other) != sharing_key(plain)
        with pytest.raises(ValueError, match="cannot share"):
            Simulation([plain, other], [1, 2])


@pytest.mark.parametrize("bits", [3, 20, 45])
@pytest.mark.parametrize("by_radix", [False, True])
def test_both_sorts_give_the_stable_order(monkeypatch, bits, by_radix):
    monkeypatch.setattr(arrays, "_radix_is_quicker", lambda: by_radix)
    luck = np.random.default_rng(bits)
    # Many are equal, and many differ only in the low bits that the radix passes leave out.
    keys = (luck.choice(luck.integers(2**bits, size=300), 5000) ^ luck.integers(4, size=5000)).tolist()
    ordered, order = arrays.sort_stably(np.array(keys), bits)
    assert order.tolist() == sorted(range(5000), key=keys.__getitem__)
    assert ordered.tolist() == sorted(keys)
