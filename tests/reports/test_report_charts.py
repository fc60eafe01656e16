from xml.etree import ElementTree

import pytest

from heldout_reports import render
from heldout_reports.charts.svg import Axis
from support.report_inputs import hypothesis, listed, make_input, make_round, wide_input


def chart(report, name):
    return ElementTree.fromstring(render(report, "md")[f"record/round3/report/{name}.svg"])


def across(element, attribute="x"):
    return float(element.get(attribute).rstrip("%"))


def reader(svg):
    """Turns a position into a change, as a reader does: by the labels on the scale."""
    ticks = [t for t in svg.iterfind("{*}text") if t.get("class") == "soft small" and t.text.endswith("%")]
    (x0, v0), *_, (x1, v1) = [(across(t), float(t.text.rstrip("%").replace("−", "-"))) for t in ticks]
    return lambda x: pytest.approx(v0 + (x - x0) * (v1 - v0) / (x1 - x0), abs=0.1)


def test_bar_interval_and_margin_stand_where_the_scale_says():
    report = make_input(make_round(), listed(old=[100, 100, 101], new=[108, 110, 113]))
    judged = report.current.verdicts.hypotheses[0].scenarios[0]
    svg = chart(report, "change-1")
    value = reader(svg)
    for style, ends in [("hollow", (0, judged.estimate)), ("zone", (-2, 2))]:
        box = svg.find(f"{{*}}rect[@class='{style}']")
        assert (value(across(box)), value(across(box) + across(box, "width"))) == ends
    whisker = svg.find("{*}line[@class='stroke']")
    assert (value(across(whisker, "x1")), value(across(whisker, "x2"))) == judged.interval
    assert [value(across(line, "x1")) for line in svg.iterfind("{*}line[@class='stroke dashed']")] == [-2, 2]
    assert "+9.9% · FAIL" in svg.itertext()  # the cube root of 1.08 × 1.1 × 113/101 is 1.0995


def test_every_pair_is_a_dot_and_the_worst_is_named():
    round = make_round(hypothesis({"no_worse_than": "2%"}, better="higher"))
    report = make_input(round, listed(old=[100, 200, 400], new=[105, 180, 400]))
    svg = chart(report, "pairs-1")
    value = reader(svg)
    assert [value(across(dot, "cx")) for dot in svg.iterfind(".//{*}circle")] == [5, -10, 0]
    assert value(across(svg.find("{*}svg"))) == -10
    assert f"seed {report.current.attempt.registration.seeds['local'][1]}: −10.0%" in svg.itertext()
    assert "better →" in svg.itertext()


def test_a_huge_interval_ends_in_arrows_and_does_not_squash_the_bar():
    svg = chart(make_input(make_round(seeds=2), listed(old=[100, 101], new=[50, 220])), "change-1")
    assert len(svg.findall("{*}svg/{*}path")) == 2
    assert across(svg.find("{*}rect[@class='hollow']"), "width") > 10


def test_fifty_scenarios_are_split_into_figures_with_one_scale():
    files = render(wide_input(50, 3), "md")
    parts = [ElementTree.fromstring(svg) for name, svg in files.items() if "change-1" in name]
    names = [text for part in parts for text in part.itertext() if text.startswith("load-")]
    assert names == [f"load-{number}" for number in range(50)]
    assert len(parts) == 3
    assert len({part.find("{*}rect[@class='zone']").get("width") for part in parts}) == 1


@pytest.mark.parametrize("values", [[0.0], [5e-324], [1e-9, 3e-9], [-1.7e308, 1.7e308], [-40, 2], [999]])
def test_any_range_has_a_scale(values):
    axis = Axis.spanning([0, *values], 0, 100)
    assert 2 <= len(axis.ticks()) <= 7
    assert all(0 <= axis.position(value) <= 100 for value in values)
