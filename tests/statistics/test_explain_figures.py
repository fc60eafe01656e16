"""The figures, sentences and chart of `explain`, on traces small enough to work out by hand."""

import csv
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from heldout_engine import FlowTrace, Outcome, Scenario, trace
from heldout_reports.formats.explain import flow_sentences, trace_files
from heldout_validation.explain import Subject, flow_figures
from support.judging import changed, hypothesis, study

PACKET = 4150


def traced(*entries, fct_us=40.0, max_window=1e6):
    """Entries are: time since the start, window before, window, delay, marked, nack, packets acknowledged."""
    time, before, window, delay, marked, nack, packets = np.array(entries, dtype=float).reshape(-1, 7).T
    return FlowTrace(
        flow=0,
        source=3,
        destination=7,
        size=519_000,
        start_us=100.0,
        fct_us=fct_us,
        target_delay_us=1.0,
        base_rtt_us=9.0,
        link_gbps=800,
        ecn_low=40_000,
        ecn_high=160_000,
        outcome=Outcome(1, 1, 1, 0),
        time_us=100 + time,
        window_before=before,
        window=window,
        max_window=np.full(len(time), max_window),
        delay_us=delay,
        marked=marked > 0,
        nack=nack > 0,
        new_bytes=packets * PACKET,
        last_hop=np.zeros(len(time), bool),
    )


# The ACKs' mean delay is 1, so a round trip takes 10.
EXAMPLE = traced(
    (10, 1000, 1000, 0.5, 0, 0, 4),
    (12, 1000, 800, 0.5, 1, 0, 3),
    (16, 800, 640, 2.0, 1, 0, 1),
    (25, 640, 576, 0.0, 1, 1, 0),
    (30, 576, 700, 1.5, 0, 0, 1),
    (39, 350, 350, 0.5, 1, 0, 1),
)


def test_figures_of_a_trace():
    flow = flow_figures(EXAMPLE)
    assert flow.marked_share == pytest.approx(3 / 10)  # packets; of the ACKs, 3 in 5 are marked
    assert flow.below_target_share == pytest.approx((2 + 9) / 29)
    assert (flow.round_trip_us, flow.nacks, flow.target_queue, flow.marking_delay_us) == (10, 1, 100_000, 0.4)
    cuts = flow.cuts
    assert (cuts.below_target, cuts.above_target, cuts.on_nack, cuts.on_timeout) == (1, 1, 1, 1)
    assert (cuts.count, cuts.round_trips, cuts.round_trips_cut) == (4, 4, 3)
    # Two cuts of 20% in one round trip, one of 10% on the NACK, and a timeout's half before the last ACK.
    assert (cuts.mean_share, cuts.largest_share) == pytest.approx(((0.36 + 0.1 + 0.5) / 3, 0.5))
    assert flow.marked.mean == pytest.approx([2 / 8, 1 / 2])


def test_sentences():
    text = " ".join(flow_sentences(flow_figures(EXAMPLE)))
    for part in (
        "of 519 KB from host 3 to host 7, took 40",
        "30% of its packets were marked",
        "below the target of 1 µs for 38% of the time",
        "4 cuts in 4 round trips of 10 µs, 1 per round trip: 1 on an ACK with a delay below target, "
        "1 on an ACK with a delay at or above target, 1 on a NACK and 1 on a timeout.",
        "took 32% of the window on average, and 50% at most",
        "begins at 40 KB of queue (0.4 µs) and is certain above 160 KB; the target is 100 KB, so marks begin",
    ):
        assert part in text


def test_a_window_that_follows_the_base_rtt_down_is_not_cut(tmp_path):
    (tmp_path / "lone.cm").write_text("Nodes 16\nConnections 1\n0->1 start 0 size 400000\n", encoding="utf-8")
    lone = trace(Scenario.from_parameters({"traffic": {"matrix": "lone.cm"}}, tmp_path), 1)
    assert (lone.window < lone.window_before).any()
    flow = flow_figures(lone)
    assert (flow.cuts.count, flow.marked_share, flow.below_target_share) == (0, 0, 1)


@pytest.mark.parametrize(("window", "cuts", "share"), [(1000, 0, 0), (750, 1, 0.25)])
def test_only_what_falls_below_the_largest_window_is_a_cut(window, cuts, share):
    found = flow_figures(traced((10, 4000, window, 0.5, 0, 0, 1), max_window=1000)).cuts
    assert (found.count, found.largest_share) == (cuts, pytest.approx(share))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("entries", [[], [(10, 9000, 4850, 0, 0, 1, 0)], [(10, 9000, 9000, 0, 0, 0, 1)]])
def test_a_flow_with_little_or_no_feedback(entries):
    flow = flow_figures(traced(*entries, fct_us=None))
    files = trace_files("x", "Title", [], {"new": flow, "old": flow})
    assert "did not finish" in files["x.md"]
    assert not re.search(r"\b(nan|inf)\b", "".join(files.values()))
    assert files["x.csv"].count("\n") == 1 + 2 * len(entries)


def test_a_long_trace_gives_a_small_chart_that_names_its_spike():
    steps = 200_000
    window = np.where(np.arange(steps) == 5, 900_000, 20_000)
    ones = np.ones(steps)
    flow = flow_figures(traced(*np.array([np.arange(steps), window, window, ones, ones, 0 * ones, ones]).T))
    chart = trace_files("x", "Title", [], {"new": flow})["x.svg"]
    assert len(chart) < 30_000 and "off the scale: up to 900" in chart


def test_names_stay_text():
    name = "=<script>*a*|{{x}}"
    files = trace_files("x", name, [name], {name: flow_figures(EXAMPLE)})
    assert name in "".join(ElementTree.fromstring(files["x.svg"]).itertext())
    assert MarkdownIt().render(files["x.md"]).count("=&lt;script&gt;*a*|{{x}}") == 3
    rows = list(csv.DictReader(io.StringIO(files["x.csv"])))
    assert (rows[3]["arm"], rows[3]["time_us"], rows[3]["nack"]) == (f"'{name}", "125.0", "1")


@pytest.mark.parametrize(
    ("arm", "better", "last", "other", "seed"),
    [
        ("new", "lower", 120.0, "old", 102),
        ("new", "higher", 120.0, "old", 101),
        ("old", "lower", 120.0, "new", 101),
        ("new", "lower", "missing", "old", 102),
        ("new", "lower", "error", "old", 104),
        ("old", "lower", "error", "new", 101),
        ("new", "lower", 0.0, "old", 104),
    ],
)
def test_the_worst_seed(arm, better, last, other, seed):
    arms = changed(-20, 9, 3, 0)
    arms["new"][-1] = last
    round, plan, results = study({"s": arms}, hypothesis({"within": "2%"}, better=better))
    subject = Subject.of(round, "s", arm, round.hypotheses)
    assert (subject.other, subject.worst_seed(round, plan, results)) == (other, seed)
    assert subject.worst_seed(round, plan, {}) is None


def test_the_first_hypothesis_that_fits_gives_the_baseline():
    arms = {arm: [1.0] for arm in ("old", "new", "third", "reference")}
    hypotheses = [
        hypothesis({"within": "2%"}, "elsewhere", scenarios=["b"]),
        hypothesis({"within": "2%"}, "other arm", candidate="third"),
        hypothesis({"within": "2%"}, "fits", baseline="third"),
        hypothesis({"within": "2%"}, "later"),
    ]
    round, _, _ = study({"a": arms, "b": arms}, *hypotheses)
    assert Subject.of(round, "a", "new", round.hypotheses).other == "third"
    assert Subject.of(round, "a", "reference", round.hypotheses).other == "old"


def test_trims_in_front_of_the_receiver_are_told_from_others():
    def sentence_and_trace(traffic, **settings):
        parameters = {"traffic": {"hosts": 16, "size": "400 KB", **traffic}, "queue": 30_000, **settings}
        flow = trace(Scenario.from_parameters(parameters), 1)
        return flow_sentences(flow_figures(flow))[1], flow

    # Senders in the receiver's own rack meet no other queue.
    sentence, flow = sentence_and_trace(
        {"pattern": "incast", "senders": 3, "placement": "local", "hosts": 128}
    )
    assert flow.nack.sum() > 1 and f"{flow.nack.sum()} NACKs, {flow.nack.sum()} from the port to" in sentence
    # In a permutation, a flow has that port to itself.
    sentence, flow = sentence_and_trace({"pattern": "permutation"}, paths=1)
    assert flow.nack.any() and not flow.last_hop.any() and "receiver" not in sentence
