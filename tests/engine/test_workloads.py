"""Poisson and generated traffic, slowdowns, and a study's own metrics."""

import numpy as np
import pytest
from scipy import stats

from heldout_engine import EngineError, Scenario, simulate
from heldout_engine.htsim_files.sizes_file import read_sizes
from support.scenarios import UNEVEN_TREE, from_lines

POISSON = {"pattern": "poisson", "hosts": 16, "load": 0.5, "duration_us": 100, "size": 10_000}
# A fifth of the flows have 1,000 B, then 30% are spread up to 5,000 B and half up to 105,000 B.
SIZES = "1000 0.2\n5000 0.5\n105000 1\n"
MEAN_SIZE = 0.2 * 1000 + 0.3 * 3000 + 0.5 * 55_000


def poisson(folder=None, settings=None, **options):
    traffic = {key: value for key, value in (POISSON | options).items() if value is not None}
    return Scenario.from_parameters({"traffic": traffic, **(settings or {})}, *filter(None, [folder]))


def test_poisson_offers_its_load_in_sizes_of_the_distribution(tmp_path):
    (tmp_path / "s").write_text(SIZES)
    matrix = poisson(tmp_path, {"link_gbps": 400}, size=None, sizes="s", duration_us=20_000).matrix(1)
    offered = 0.5 * 16 * 50_000 * 20_000  # 400 Gb/s are 50,000 B per µs
    assert len(matrix) == pytest.approx(offered / MEAN_SIZE, rel=0.006)
    assert matrix.size.sum() == pytest.approx(offered, rel=0.01)
    shares = [(matrix.size <= size).mean() for size in (999, 1000, 3000, 5000, 55_000, 105_000)]
    assert shares == pytest.approx([0, 0.2, 0.35, 0.5, 0.75, 1], abs=0.003)

    pairs = np.bincount(16 * matrix.source + matrix.destination, minlength=256).tolist()
    assert not any(pairs[::17])
    assert stats.chisquare([count for count in pairs if count]).pvalue > 0.001
    assert sum(map(bool, pairs)) == 16 * 15
    gaps = np.diff(matrix.start[matrix.source == 3]) / 1e6
    assert stats.kstest(gaps, "expon", (0, MEAN_SIZE / 25_000)).pvalue > 0.001


def test_the_count_of_flows_is_poisson_but_never_zero():
    scenario = poisson(duration_us=0.2)  # two flows on average
    counts = np.bincount([len(scenario.matrix(seed)) for seed in range(1500)])
    assert counts[0] == 0
    assert counts[1:5] / 1500 == pytest.approx(
        stats.poisson.pmf([1, 2, 3, 4], 2) / (1 - np.exp(-2)), abs=0.035
    )


def test_arms_share_their_flows_and_a_seed_is_the_same_in_any_batch():
    scenario, other = poisson(duration_us=20), poisson(duration_us=20, settings={"balancer": "reps"})
    assert np.array_equal(scenario.matrix(1).start, other.matrix(1).start)
    outcomes = simulate(scenario, [1, 2, 3])
    assert len({outcome.flows for outcome in outcomes}) == 3
    assert outcomes[1:2] == simulate(scenario, [2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"load": 60}, "load must lie between"),
        ({"load": None}, "needs 'load'"),
        ({"size": None}, "either 'size' or 'sizes"),
        ({"lod": 1}, "did you mean 'load'"),
        ({"duration_us": 2e6}, "below time_limit_us"),
        ({"duration_us": 9e5, "size": 100}, "900,000,000.00 flows on average"),
        ({"size": "1 GB"}, "0.01 flows on average"),
        ({"pattern": "poison"}, "did you mean 'poisson'"),
    ],
)
def test_impossible_poisson_traffic_is_refused(options, message):
    with pytest.raises(EngineError, match=message):
        poisson(**options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SIZES.replace("\n", "\r\n"),
        "# web search\nsize\tcdf\n\n" + SIZES.replace(" ", "\t"),
        '"size","cdf"\n"1000","0.2"\n5000,.5\n105000,1.0\n,\n',
        "1000;0,2\n5000;0,500\n105000;1",
        "1e3;20\n5e+03;50\n105000;100",
        "1000 20%\n5000 50%\n105000 100%",
    ],
)
def test_sizes_as_people_save_them(tmp_path, text):
    (tmp_path / "s").write_bytes(text.encode())
    sizes = read_sizes(tmp_path / "s", "s")
    assert sizes.mean == pytest.approx(MEAN_SIZE)
    assert sizes.quantiles(np.array([0.1, 0.35, 0.75])).tolist() == [1000, 3000, 55_000]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s:1: the file holds no line"),
        ("1,000 0.2\n5,000 1", "s:1: .* thousands.* found 3"),
        ("6 1 0.15\n13 1 1", "s:1: .* found 3: 6 1 0.15"),
        ("1000 0.2\n5000 0.5", "s:2: the last share must be 1 or 100"),
        ("1000 0.6\n5000 0.4\n9000 1", "s:2: .* cumulative"),
        ("0.2 1000\n1 5000", "s:1: the share, in the second column"),
        ("1000 0.2\n5KB 1", "s:2: the size"),
        ("0 0\n1.000 0.2\n5.000 0.5\n105.000 1", "s:2: .* thousands"),
    ],
)
def test_faulty_sizes_name_their_line(tmp_path, text, message):
    (tmp_path / "s").write_text(text)
    with pytest.raises(EngineError, match=message):
        read_sizes(tmp_path / "s", "s")


def generated(folder, answer, **parameters):
    (folder / "g.py").write_text(f"import numpy as np\ndef flows(seed, hosts, size):\n    return {answer}\n")
    traffic = {"generator": "g.py:flows", "hosts": 16, "size": 5000}
    return Scenario.from_parameters({"traffic": traffic, **parameters}, folder)


@pytest.mark.parametrize(
    "answer",
    [
        "dict(source=[1, 2], destination=hosts - 1, size=size, start_us=[0, seed / 2], elephant=[1, 0])",
        "[dict(source=1, destination=15, elephant=True), "
        "dict(source=2, destination=15, size=size, start_us=seed / 2)]",
    ],
)
def test_a_generator_makes_the_flows_from_the_seed(tmp_path, answer):
    scenario = generated(tmp_path, answer)
    matrix, (outcome,) = scenario.matrix(3), simulate(scenario, [3])
    assert (matrix.start.tolist(), matrix.elephant.tolist()) == ([0, 1_500_000], [True, False])
    assert [outcome.flow_table[name].tolist() for name in ("source", "size", "start_us")] == [
        [2],
        [5000],
        [1.5],
    ]
    assert (scenario.files, outcome.finished) == (("g.py",), 1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("1 / 0", "g.py:3: ZeroDivisionError"),
        ("[(0, 1, 5)]", "return a mapping with the columns"),
        ("[]", "at least one flow"),
        ("dict(source=0, destination=1)", "no column 'size'"),
        ("dict(source=0, destination=1, size=1, start=5)", "did you mean 'start_us'"),
        ("dict(source=[0, 2], destination=[1], size=1)", "one value per flow"),
        ("dict(source=[0, 1], destination=1, size=1)", "flow 1 goes from host 1 to itself"),
        (
            "dict(source=0, destination=hosts, size=1)",
            "destination must be a whole number from 0 to 15, not 16",
        ),
        ("dict(source=0, destination=1, size=[5, 2.5])", "flow 1: size must be a whole number"),
        ("dict(source=0, destination=1, size=1, start_us=np.nan)", "start_us must lie between"),
        ("dict(source=0, destination=1, size=1, elephant=True)", "not an elephant"),
        ("dict(source=0, destination=1, size=np.broadcast_to(1.0, 3_000_000))", "the limit is 2,100,000"),
    ],
)
def test_a_faulty_generator_is_named(tmp_path, answer, message):
    with pytest.raises(EngineError, match=message) as refusal:
        generated(tmp_path, answer)
    assert refusal.value.key == ("traffic", "generator") and str(refusal.value).startswith("g.py")


@pytest.mark.parametrize("settings", [{}, {"link_gbps": 400, "hop_latency_us": 0.5}, {"topology": "t.topo"}])
def test_a_flow_that_is_alone_has_a_slowdown_of_one(tmp_path, settings):
    """The engine's own lone flows are the reference; longer ones may be unlucky in their paths."""
    (tmp_path / "t.topo").write_text(UNEVEN_TREE)
    flows = [(host, size) for host in (1, 3, 7, 15) for size in (1, 4086, 6000, 40_860, 100_000)]
    lines = [f"0->{host} size {size} start {100.5 * index}" for index, (host, size) in enumerate(flows)]
    (outcome,) = simulate(from_lines(tmp_path, *lines, **settings), [1])
    slowdown = outcome.flow_table["slowdown"].reshape(4, 5)
    assert slowdown[:, :2] == pytest.approx(1, abs=1e-5)
    assert slowdown.min() > 0.9999 and slowdown.max() < 1.05


def test_slowdowns_by_hand(tmp_path):
    """Two packets meet at a switch, and one waits 0.332 µs. Alone it takes 4 + 2 * (0.332 + 0.00512)."""
    (outcome,) = simulate(
        from_lines(tmp_path, "1->0 start 0 size 4086", "2->0 start 0 size 4086", hosts=54), [1]
    )
    waiting = (4.67424 + 0.332) / 4.67424
    assert outcome.flow_table["slowdown"] == pytest.approx([1, waiting], abs=1e-3)
    assert outcome.mean_slowdown == pytest.approx((1 + waiting) / 2, abs=1e-3)
    assert outcome.p99_slowdown == pytest.approx(0.01 + 0.99 * waiting, abs=1e-3)


def measured(folder, answer, **parameters):
    (folder / "m.py").write_text(f"import numpy as np\ndef measure(flows):\n    return {answer}\n")
    lines = "1->0 start 0 size 10", "2->3 start 20 size 30"
    return simulate(from_lines(folder, *lines, flow_metrics="m.py:measure", **parameters), [1])[0]


def test_own_metrics_are_numbers_or_none(tmp_path):
    answer = (
        "dict(bytes=flows.pop('size').sum(), yes=np.True_, nan=np.nan, masked=np.ma.array(1.0, mask=True))"
    )
    outcome = measured(tmp_path, answer)
    assert outcome.own_metrics == {"bytes": 40, "yes": 1, "nan": None, "masked": None}
    assert outcome.flow_table["size"].tolist() == [10, 30]


def test_an_unfinished_run_has_its_flows_but_no_figures(tmp_path):
    outcome = measured(tmp_path, "dict(one=1)", time_limit_us=21)
    assert (outcome.finished, outcome.mean_slowdown, outcome.own_metrics) == (1, None, {"one": None})
    assert np.isnan(outcome.flow_table["fct_us"]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("1.5", "m.py: return a mapping"),
        ("dict(p99_fct=1)", "'p99_fct' cannot name a metric"),
        ("dict(x=flows['fct_us'])", "'x' must be a single number"),
        ("dict(x='1')", "'x' must be a single number"),
        ("flows['fct']", "m.py:3: KeyError"),
    ],
)
def test_faulty_own_metrics_are_named(tmp_path, answer, message):
    with pytest.raises(EngineError, match=message):
        measured(tmp_path, answer)
