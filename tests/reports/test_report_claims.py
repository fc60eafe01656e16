"""Each kind of claim, and each fact of the record, as the reports show it."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import jsonschema
import pytest

from heldout_prereg.public import Commitment
from heldout_prereg.record.views import Anchor, Draw
from heldout_reports import RENDERERS, render, report_schema
from support.report_inputs import (
    hypothesis,
    listed,
    make_attempt,
    make_input,
    make_round,
    noisy,
    one_arm,
    replication_of,
    with_facts,
)
from support.report_reading import (
    json_of,
    markdown_of,
    printed_verdicts,
    section_of,
    sections,
    summary_of,
    tables,
)

RESULTS = "Held-out results"
STEADY = listed(old=[100, 200, 300], new=[101, 202, 303])
OWN = {"runner": {"kind": "python"}}


def test_a_claim_about_one_arm():
    metrics = {"cost": {"label": "Mean cost", "unit": "ms"}}
    round = make_round(one_arm({"at_most": 30}), arms={"new": {}}, baseline=None, metrics=metrics, **OWN)
    report = make_input(round, listed(new=[10, 12, 14]))
    # The standard error is 2 / √3 = 1.155, and t with 2 degrees of freedom is 2.920 at 95%.
    assert (
        "Mean cost was 12.0 ms with new (90% interval: 8.6 to 15.4 ms; Monte Carlo standard error 1.2 ms). "
        "To pass, it had to be below 30 ms over the whole interval."
    ) in summary_of(report)
    markdown = markdown_of(report)
    (row,) = tables(markdown)[2]
    assert (row["Monte Carlo SE"], row["new (tested), ms"]) == ("1.2", "12.0 ± 2.0")
    assert not any(word in markdown for word in ("Wins", "baseline", "None", "very pair"))
    assert json_of(report)["hypotheses"][0]["criterion"]["limits"] == [None, 30]


def test_a_rate_comes_with_its_count():
    metrics = {"cost": {"type": "binary"}}
    round = make_round(
        one_arm({"at_least": 0.1}), arms={"new": {}}, baseline=None, metrics=metrics, seeds=8, **OWN
    )
    (row,) = tables(markdown_of(make_input(round, listed(new=[1] * 7 + [0]))))[2]
    assert row["new (tested)"] == "0.875 (7/8)"


def test_a_share_of_seeds():
    round = make_round(hypothesis({"no_worse_than": "5%", "share_of_seeds": "50%"}), seeds=10)
    report = make_input(round, lambda _, arm, place: 100 + place + (arm == "new") * (50 if place == 0 else 1))
    # R: binom.test(9, 10, conf.level = 0.9) gives 0.6058 to 0.9949.
    assert (
        "at most 5% higher with new than with old on 90.0% of seeds (90% interval: 60.6% to 99.5%). "
        "To pass, that share had to be above 50%"
    ) in summary_of(report)
    assert tables(markdown_of(report))[3][0]["Change"] == "+50.0%"  # the worst pair is still a change


def test_under_across_only_the_average_has_a_verdict(every_kind):
    average, *scenarios = tables(markdown_of(every_kind))[6]
    assert (average["Scenario"], average["Verdict"], average["Seeds"]) == ("Average", "PASS", "36")
    assert [row["Verdict"] for row in scenarios] == ["–"] * 3
    means = [float(row["new (candidate), ms"].split()[0]) for row in scenarios]
    assert float(average["new (candidate), ms"]) == pytest.approx(sum(means) / 3, abs=0.5)
    assert "on average over these 3 scenarios: neither each one, nor others" in summary_of(every_kind)
    form = json_of(every_kind)["hypotheses"][4]
    assert form["across"]["estimate"] == pytest.approx(-20, abs=1.5)
    assert [scenario["verdict"] for scenario in form["scenarios"]] == [None] * 3


def test_unjudged_metrics_stand_apart_from_the_claims(every_kind):
    found = sections(markdown_of(every_kind))
    assert "5.5 ± 3.6" in found["Other metrics, for description only"]  # of 0 to 11
    assert "size" not in found[RESULTS]


def test_every_kind_comes_out_in_every_format_before_and_after_its_runs(every_kind):
    registered = make_input(every_kind.current.attempt.registration.spec)
    for report in (every_kind, registered):
        jsonschema.validate(json_of(report), report_schema())
        for form in RENDERERS:
            text = next(iter(render(report, form).values()))
            assert "None" not in text
            assert "replicate round3.yaml" in text
    assert "100.0% of seeds" in printed_verdicts(every_kind)


def test_a_sweep_is_drawn_against_its_value():
    round = make_round(scenarios={}, sweeps={"load": {"load": [1, 2, 3.5]}})
    changes = dict(zip(round.scenarios, (-0.1, -0.2, -0.4), strict=True))
    svg = render(make_input(round, noisy(changes, 0)), "md")["record/round3/report/sweep-1.svg"]
    dots = ElementTree.fromstring(svg).findall("{*}circle")
    (x1, x2, x3), (y1, y2, y3) = ([float(dot.get(key).rstrip("%")) for dot in dots] for key in ("cx", "cy"))
    assert (x3 - x2) / (x2 - x1) == pytest.approx(1.5, rel=0.01)
    assert (y3 - y2) / (y2 - y1) == pytest.approx(2, rel=0.01)
    assert y1 < y2  # lower on the page


def test_the_forest_plot_has_every_claim_and_no_verdict(study):
    svg = render(study, "md")["record/round3/report/forest.svg"]
    assert len(ElementTree.fromstring(svg).findall(".//{*}circle")) == 5 + 5 + 2 + 1
    assert not any(mark in svg for mark in ("PASS", "FAIL", 'class="hollow"'))


def test_an_early_stop_shows_its_looks_its_savings_and_its_cautions():
    round = make_round(hypothesis({"improves_by": "2%"}), seeds={"heldout": 40, "looks": [5, 10, 20]})
    # At 5 seeds the changes are mixed; the next five are all good.
    news = [70, 110, 70, 110, 70, *[70 + place % 3 for place in range(35)]]
    report = make_input(round, listed(old=[100] * 40, new=news))
    summary, files = summary_of(report), render(report, "md")
    for expected in ("(90% repeated interval", "after 10 of 40 seeds", "saved 60 of 80 runs"):
        assert expected in summary
    assert "tends to flatter" in section_of(report, "Limits")
    looks = tables(files["REPORT3.md"])[3]
    assert [(look["Seeds"], look["Decision"]) for look in looks] == [("5", "go on"), ("10", "PASS")]
    assert summary.count("Up to 26% of seeds may be worse than the worst one seen") == 1  # 1 − 0.05^(1/10)
    chart = ElementTree.fromstring(files["record/round3/report/change-1.svg"])
    whiskers = [
        line for line in chart.iterfind("{*}line[@class='stroke']") if line.get("y1") == line.get("y2")
    ]
    first, second = (float(w.get("x2")[:-1]) - float(w.get("x1")[:-1]) for w in whiskers)
    assert first > second
    form = json_of(report)
    (scenario,) = form["hypotheses"][0]["scenarios"]
    assert (scenario["n"], scenario["planned"], form["runs_saved"], form["missing_runs"]) == (10, 40, 60, 0)
    assert scenario["interval"] == scenario["looks"][-1]["interval"]


def test_the_headline_says_when_a_fail_is_only_inconclusive():
    unsure = listed(old=[100, 100, 100], new=[90, 100, 110])
    report = make_input(make_round(), unsure)
    assert "Verdict: FAIL (inconclusive)" in sections(markdown_of(report))
    assert "Round 3: FAIL (inconclusive)" in printed_verdicts(report)
    assert json_of(report)["verdict"] == "FAIL"
    both = make_round(hypothesis({"within": "2%"}), hypothesis({"improves_by": "50%"}, "H2"))
    assert "Verdict: FAIL" in sections(markdown_of(make_input(both, unsure)))


def test_a_warning_of_the_verdict_rules_stands_under_the_verdict():
    round = make_round(hypothesis({"improves_by": "2%"}), seeds=30)
    report = make_input(
        round, lambda _, arm, place: 100 + place if arm == "old" else 50 + 5000 * (place == 0)
    )
    (warning, *_) = report.current.verdicts.hypotheses[0].warnings
    assert warning in " ".join(json_of(report)["warnings"])
    assert warning.replace("`", "") in summary_of(report)


def test_freezes_that_another_branch_made():
    round = make_round()
    merged = make_input(round, STEADY, earlier_attempts=[make_attempt(round, noisy(0.5))])
    assert "frozen 2 times in all, also as attempt 1 of another branch (FAIL)" in summary_of(merged)
    assert "not corrected for 2 attempts" in summary_of(merged)


def test_an_open_end_of_an_interval_is_shown_as_open():
    round = make_round(hypothesis({"improves_by": "2%", "test": "bounded", "cap": "10%"}), seeds=30)
    report = make_input(round, noisy(-0.3))
    (scenario,) = json_of(report)["hypotheses"][0]["scenarios"]
    low, high = scenario["interval"]
    assert low is None
    assert f"(90% interval: at least {-high:.1f}% lower)" in summary_of(report)
    assert tables(markdown_of(report))[2][0]["90% interval"] == f"up to −{-high:.1f}%"
    assert "M0 0l7-4v8z" in render(report, "md")["record/round3/report/change-1.svg"]  # an arrow to the left


def test_with_looks_the_correction_is_called_bonferronis():
    both = [hypothesis({"improves_by": "2%"}, id) for id in ("H1", "H2")]
    round = make_round(*both, correction="holm", seeds={"heldout": 20, "looks": [10]})
    for form in ("md", "tex", "junit"):
        text = next(iter(render(make_input(round, noisy(-0.3)), form).values()))
        assert "Bonferroni" in text and "Holm" not in text


def test_a_claim_about_capped_values_says_so_and_counts_them():
    round = make_round(hypothesis({"improves_by": "2%"}), metrics={"mean_fct": {"censor_at": 250}})
    markdown = markdown_of(make_input(round, listed(old=[100, 260, 300], new=[50, 100, 150])))
    assert "values above 250 count as 250" in markdown
    assert "2 of 3 with old and 0 of 3 with new" in markdown


def test_a_failed_replication_stands_beside_a_pass():
    round = make_round()
    failed = replication_of(round, noisy(0.5), by="Dr No")
    report = make_input(round, STEADY, replications=[replication_of(round, STEADY), failed])
    summary = sections(markdown_of(report))["Verdict: PASS"]
    assert "2 replications on other seeds: 1 failed and 1 passed." in summary
    assert "FAIL Replication by Dr No" in summary
    assert "Replication by Dr No: FAIL" in printed_verdicts(report, failed)
    second = json.loads(render(report, "json")["REPORT3.json"])["replications"][1]
    assert (second["phrase"], second["by"], second["verdict"]) == ("blue heron", "Dr No", "FAIL")
    assert second["hypotheses"][0]["scenarios"][0]["estimate"] == pytest.approx(50, abs=5)


def test_an_inconclusive_replication_is_not_shown_as_a_refutation():
    round = make_round()
    unsure = replication_of(round, listed(old=[100, 100, 100], new=[90, 100, 110]))
    summary = sections(markdown_of(make_input(round, STEADY, replications=[unsure])))["Verdict: PASS"]
    assert "1 replication on other seeds: 1 inconclusive." in summary
    assert "FAIL (inconclusive) H1:" in summary


def test_the_report_says_who_chose_the_seeds():
    assert "on the author's machine" in summary_of(make_input(make_round(), STEADY))
    waiting = make_input(make_round(), attempt={"seed_source": "challenge"})
    assert "not drawn yet" in summary_of(waiting)
    assert "heldout draw round3.yaml --phrase" in markdown_of(waiting)
    draw = Draw("challenge", "2026-02-01T08:00:00Z", "blue heron", "the editor")
    summary = summary_of(replace(waiting, current=with_facts(waiting.current, draw=draw)))
    assert "“blue heron”, recorded as chosen by the editor" in summary
    assert "a phrase that the author typed proves nothing" in summary


def test_where_git_cannot_tell_nothing_is_stated():
    markdown = markdown_of(make_input(make_round(), STEADY, anchor=Anchor("unknown", reason="it is shallow")))
    assert "Git cannot tell whether the registration came before the results: it is shallow." in markdown
    assert not any(claim in markdown for claim in ("no git anchor", "Git shows", "not in a git"))


def test_a_beacon_that_heldout_does_not_ship_is_not_called_public():
    beacon = Commitment.model_construct(chain="7e" * 32, round=1000, root="0f" * 32)
    report = make_input(make_round(), STEADY, attempt={"seed_source": "beacon", "beacon": beacon})
    assert "that heldout does not ship" in summary_of(report)
    assert "public drand beacon" not in markdown_of(report)
    assert json_of(report)["seeds"]["beacon_round"] == 1000
