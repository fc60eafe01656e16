"""Cases and curves in reports, tables and pilots."""

import csv
import io
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from heldout_prereg.plan.seeds import design_plan
from heldout_prereg.spec.cases import Choice
from heldout_reports import RENDERERS, TABLES, criterion_sentence, csv_text, pilot_table, render
from heldout_reports.charts.changes import Frame
from heldout_reports.charts.panels import Setting, settings_chart
from heldout_reports.model.scale import Scale
from heldout_validation.judging import assess_pilot
from support.report_inputs import cases_input, curves_input, gain_by_load, with_facts
from support.report_reading import json_of, markdown_of, printed, summary_of, tables


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return cases_input(tmp_path_factory.mktemp("cases"))


def paths(svg, style):
    found = ElementTree.fromstring(svg).iterfind(f".//{{*}}path[@class='{style}']")
    return [
        [(float(x), float(y)) for x, y in re.findall(r"([\d.]+)[ ,]([\d.]+)(?:h| |$)", p.get("d"))]
        for p in found
    ]


def test_each_pass_says_what_it_covers(report):
    summary = summary_of(report)
    assert "The PASS of H1 covers new cases from these ranges" in summary
    assert "The PASS of H2 covers items like these" in summary
    assert "The PASS of H3 covers new seeds of these fixed scenarios" in summary
    assert "H4 covers" not in summary  # which failed
    for form in RENDERERS:
        assert "An author can read the pool" in next(iter(render(report, form).values()))
    assert json_of(report)["drawn"]["anywhere"]["load"] == "uniform 0.2 to 0.9"


def test_what_is_drawn_is_listed_once_and_whole(report):
    assert str(Choice((0, 0, 0, 0.10001, 0.10002, [1, 2], "a", "b", "c"))) == (
        "one of 0 (weight 3), 0.10001, 0.10002, [1, 2], a, b and c"
    )
    rows = [row["Parameters"] for row in tables(markdown_of(report))[1]]
    assert rows[1:4] == [
        "load: uniform 0.2 to 0.9",
        "size: log-uniform 1,000 to 1,000,000",
        "discipline: one of fifo and sharing",
    ]


def test_a_share_of_cases_is_said_in_cases(report):
    round = report.current.attempt.registration.spec
    assert "in more than nine cases of ten" in criterion_sentence(round, round.hypotheses[3])
    assert "% of cases, in anywhere (90% interval" in summary_of(report)


def test_a_pools_unit_is_an_item_and_a_ranges_a_case(report):
    counted = [list(table[0])[-2] for table in tables(markdown_of(report)) if "Wins/ties/losses" in table[0]]
    assert counted == ["Cases", "Items", "Seeds", "Cases"]
    assert "Each seed picks one case, in anywhere and questions." in summary_of(report)


def test_a_page_does_not_carry_a_huge_table(tmp_path, monkeypatch):
    report = cases_input(tmp_path, 100)
    assert "text/csv" in render(report, "html")["REPORT3.html"]
    monkeypatch.setattr("heldout_reports.sections.pairs.MOST_PAIRS_EMBEDDED", 100)
    page = render(report, "html")["REPORT3.html"]
    assert "text/csv" not in page and "heldout export round3.yaml --table pairs" in page
    assert "record/round3/report/pairs.csv" in render(report, "md")


def test_the_worst_cases_are_those_of_the_highest_load(report):
    cases = {run.seed: run.case for run in report.current.attempt.plan if run.scenario == "anywhere"}
    highest = sorted(cases, key=lambda seed: -cases[seed].settings["load"])[:5]
    worst = next(table for table in tables(markdown_of(report)) if "Case" in table[0])
    assert [(int(row["Seed"]), row["Case"]) for row in worst] == [
        (seed, str(cases[seed])) for seed in highest
    ]


def test_the_change_is_plotted_against_each_setting(report):
    svg = render(report, "md")["record/round3/report/cases-1.svg"]
    assert all(f">{title}<" in svg for title in ("load", "size (log scale)", "discipline", "fifo", "10,000"))
    by_load, _, by_discipline = paths(svg, "first-line")
    (x0, y0), (x1, y1) = by_load[0], by_load[-1]
    assert y1 < y0  # the change grows with the load, along a straight line
    assert all(abs(y0 + (y1 - y0) * (x - x0) / (x1 - x0) - y) < 3 for x, y in by_load)
    assert len({x for x, _ in by_discipline}) == 2


def test_export_has_the_drawn_values_as_columns(report):
    runs = [row for row in TABLES["runs"](report.current) if row["scenario"] == "anywhere"]
    assert all(
        row["cost"] == pytest.approx(100 * (gain_by_load(row["load"]) if row["arm"] == "new" else 1))
        for row in runs
    )
    assert {row["discipline"] for row in runs} == {"fifo", "sharing"}
    pairs = TABLES["pairs"](report.current)
    assert pairs[0]["change"] == pytest.approx(100 * (gain_by_load(pairs[0]["load"]) - 1))
    assert next(row["item"] for row in pairs if row["scenario"] == "questions").startswith("test.jsonl:")
    assert len({tuple(row) for row in pairs}) == 1


def test_a_pilot_lists_its_worst_cases(tmp_path):
    attempt = cases_input(tmp_path, plan_of=design_plan).current.attempt
    round = attempt.registration.spec
    lines = printed(pilot_table(round, assess_pilot(round, attempt.plan, attempt.results)))
    worst = max(
        (run for run in attempt.plan if run.scenario == "anywhere"), key=lambda run: run.case.settings["load"]
    )
    first = lines[lines.index("Worst cases Seed Change Settings") + 1]
    assert first.startswith(f"anywhere {worst.seed} ") and first.endswith(str(worst.case))


def test_a_curve_shows_each_arms_mean_and_spread():
    # The old arm's runs give 9, 10 and 11 times the step; the last one of the new arm ends early.
    report = curves_input(
        lambda arm, place: [step * (9 + place) if arm == "old" else 5.0 for step in (1, 2, 3)][
            : 2 if (arm, place) == ("new", 2) else 3
        ]
    )
    svg = ElementTree.fromstring(render(report, "md")["record/round3/report/curves-1.svg"])
    band, mean, _, flat = (
        [float(y) for y in re.findall(r",([\d.]+)", path.get("d"))][1:] for path in svg.iterfind(".//{*}path")
    )
    pixels = (mean[0] - mean[1]) / 10
    assert [(mean[0] - y) / pixels + 10 for y in band] == pytest.approx([9, 18, 27, 33, 22, 11], abs=0.1)
    assert [(mean[0] - y) / pixels + 10 for y in flat[:3]] == pytest.approx([5, 5, 5], abs=0.1)


def test_export_gives_a_curve_as_a_list_and_in_csv_as_json():
    rows = TABLES["runs"](curves_input(lambda arm, place: (1.5, None)).current)
    assert rows[0]["loss"] == [1.5, None]
    assert next(csv.DictReader(io.StringIO(csv_text(rows))))["loss"] == "[1.5, null]"


def test_a_curve_that_spans_decades_gets_a_log_scale():
    svg = render(curves_input(lambda arm, place: [10, 0.1, 0.001]), "md")["record/round3/report/curves-1.svg"]
    line = ElementTree.fromstring(svg).findall(".//{*}path")[1].get("d")
    first, second, third = [float(y) for y in re.findall(r",([\d.]+)", line)][1:4]
    assert third - second == pytest.approx(second - first, abs=0.2)
    assert all(text in svg for text in ("on a log scale", ">0.001<", ">10<", ">step"))


def test_long_options_are_numbered_and_a_long_title_is_wrapped():
    frame = Frame("a long title " * 7, "", Scale("change", True, "", (None, None)), None)
    svg = settings_chart(frame, [Setting("layers", [(0, 1), (1, 2)], [str([0] * 9), str([0] * 4 + [1] * 5)])])
    assert all(f">{text}<" in svg for text in ("#1", "#2", "layers, as listed"))
    lines = [text.text for text in ElementTree.fromstring(svg).iterfind("{*}text[@class='bold wide']")]
    assert " ".join(lines) == frame.title.strip()


@pytest.mark.parametrize("curve", [[], [None], [1.0], [1e308, None, -1e308], [1e308, 5e-324]])
def test_an_odd_curve_is_no_trouble(curve):
    files = render(curves_input(lambda arm, place: curve), "md")
    assert ("record/round3/report/curves-1.svg" in files) == any(map(math.isfinite, filter(None, curve)))
    assert not re.search(r"\b(nan|inf)\b", "".join(files.values()))


def test_export_gives_the_folder_of_a_runs_kept_files():
    entry = curves_input(lambda arm, place: [1.0]).current
    kept = dict.fromkeys(["heldout-outputs/r0/stdout.txt", "heldout-outputs/r0/logs/a.pt"], "0" * 64)
    results = {**entry.attempt.results, "r0": replace(entry.attempt.results["r0"], outputs=kept)}
    first, second, *_ = TABLES["runs"](with_facts(entry, results=results))
    assert (first["outputs"], second["outputs"]) == ("heldout-outputs/r0", None)
