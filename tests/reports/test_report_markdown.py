import csv
import io
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from heldout_prereg.record.views import Anchor, Change, Pin
from heldout_reports import criterion_sentence, render
from heldout_reports.sections.outcome import new_round
from support.report_inputs import (
    hypothesis,
    listed,
    make_attempt,
    make_input,
    make_round,
    noisy,
    sha,
    wide_input,
)
from support.report_reading import markdown_of, section_of, sections, summary_of, tables, words_outside_tables

RESULTS = "Held-out results"
STEADY = listed(old=[100, 200, 300], new=[101, 202, 303])


def test_the_sections_come_in_order(study):
    assert list(sections(markdown_of(study))) == [
        "Verdict: FAIL",
        "Limits",
        "What was tried",
        "What was frozen",
        RESULTS,
        "Worst seeds",
        "Reproduce and verify",
    ]


def test_a_report_on_one_claim_is_short():
    round = make_round(hypothesis({"improves_by": "2%"}), scenarios={"a": {}, "b": {}}, seeds=10)
    assert words_outside_tables(markdown_of(make_input(round, noisy(-0.3)))) < 400


def test_the_examples_reports_are_short_apart_from_the_authors_notes():
    for path in (Path(__file__).parents[2] / "examples/uet-congestion").glob("REPORT*.md"):
        text = path.read_text(encoding="utf-8")
        assert words_outside_tables(re.sub(r"(?s)## Notes written.*?\n(?=## )", "", text)) <= 1200, path
        assert len(text) < 32_000, path


def test_long_notes_and_the_amendments_of_earlier_rounds_are_folded():
    earlier = make_attempt(make_round(round=2), noisy(0.5), attempt=2, amend_reason="A slow arm")
    markdown = markdown_of(make_input(make_round(), STEADY, earlier_rounds=[earlier], notes="Why. " * 101))
    folds = "".join(re.findall("(?s)<details>.*?</details>", markdown))
    assert "A slow arm" in folds and folds.count("Why.") == 101


def test_the_report_says_what_code_the_runs_saw():
    keys = {"format": 2, "runner": {"kind": "command", "unpinned": ["data/"]}}
    round = make_round(hypothesis({"within": "2%"}, better="lower"), **keys)
    frozen = {"commits": {"old": "ab" * 20}, "environments": {".venv/bin/python": {"torch": "2.9.1"}}}
    report = make_input(round, STEADY, attempt=frozen)
    for form in ("md", "html", "json", "tex", "junit"):
        text = next(iter(render(report, form).values()))
        assert all(part in text for part in ("private copy of the pinned", "data/: unpinned", "ab" * 20))
    assert "| Environment of the runs: .venv/bin/python | torch 2.9.1 |" in markdown_of(report)
    in_place = make_round(*round.hypotheses, format=2, runner={"kind": "command", "in_place": True})
    assert "Runs start in place" in summary_of(make_input(in_place, STEADY))


def test_totals_are_counted(study):
    summary = summary_of(study)
    assert "2 of 4 hypotheses passed. H3 failed. H4 is inconclusive: neither shown nor refuted." in summary
    assert "342 runs on 114 held-out seeds in 7 scenarios" in summary  # 5 × 20 + 8 + 6 seeds, 3 arms
    assert "7 scenarios (6 to 20 in each)." in summary
    assert "the worst of 88 pairs" in summary


def test_the_published_incast_result():
    round = make_round(
        hypothesis({"within": "2%", "test": "point"}, claim="Incast is unchanged"),
        arms={"old": {}, "new": {}, "nscc": {}},
    )
    report = make_input(
        round, listed(old=[2450, 2455, 2460], new=[2450, 2530, 2610], nscc=[2381, 2382, 2383])
    )
    markdown = markdown_of(report)
    assert (
        "FAIL H1: Incast is unchanged. "
        "The flows' mean completion time was 3.1% higher with new than with old. To pass, it had to be "
        "within ±2%."
    ) in summary_of(report)
    *_, (result,), (worst,), appendix = tables(markdown)
    assert result == {
        "Scenario": "local",
        "Verdict": "FAIL refuted",
        "Change": "+3.1%",
        "90% interval": "−1.99% to +8.3%",  # by hand: −1.9932 and 8.2913
        "old (baseline), µs": "2,455.0 ± 5.0",
        "new (candidate), µs": "2,530.0 ± 80.0",
        "nscc (reference), µs": "2,382.0 ± 1.0",
        "Seeds": "3",
        "Wins/ties/losses": "0/1/2",
    }
    seed = report.current.attempt.registration.seeds["local"][2]
    assert (worst["Seed"], worst["Change"]) == (str(seed), "+6.1%")
    assert f"heldout explain round3.yaml --scenario local --arm new --seed {seed}\n" in markdown
    assert [row["new (candidate), µs"] for row in appendix] == ["2,450", "2,530", "2,610"]
    assert markdown.count("no error control") == 1
    assert "The point rule decides H1" in sections(markdown)["Limits"]


def test_a_median_rule_shows_medians():
    round = make_round(hypothesis({"improves_by": "2%", "test": "point", "summary": "median"}))
    report = make_input(round, listed(old=[10, 20, 90], new=[9, 10, 80]))
    assert "The median of the flows' mean completion time was 50.0% lower" in summary_of(report)
    (row,) = tables(markdown_of(report))[2]
    assert (row["old (baseline), µs"], row["new (candidate), µs"], row["Change"]) == (
        "20 ± 44",
        "10 ± 41",
        "−50.0%",
    )


def test_the_summary_quotes_the_scenario_furthest_past_the_margin():
    changes = {"fine": 0.0, "bad": 0.1, "worst": -0.3}
    round = make_round(scenarios={name: {} for name in changes})
    report = make_input(round, lambda s, arm, i: 100 * (i + 1) * (1 + changes[s] * (arm == "new")))
    assert re.search(
        r"30.0% lower with new than with old, in worst \(.*\), one of 2 scenarios that did not pass",
        summary_of(report),
    )


def test_a_figure_next_to_its_margin_gets_more_digits():
    round = make_round(hypothesis({"worst_seed": "2%"}), seeds=1)
    files = render(make_input(round, listed(old=[100_000], new=[102_004])), "md")
    assert all("+2.004%" in content and "+2.0%" not in content for content in files.values())


def test_absolute_margins_and_higher_is_better():
    keys = {"better": "higher", "baseline": "other"}
    round = make_round(
        hypothesis({"no_worse_than": {"absolute": 0.5}}, **keys), arms={"old": {}, "new": {}, "other": {}}
    )
    report = make_input(round, listed(old=[0, 0, 0], other=[5, 6, 7], new=[3, 4, 5]))
    assert (
        "The flows' mean completion time was 2 µs lower with new than with other "
        "(90% interval: 2 µs lower). To pass, it had to be less than 0.5 µs lower over the whole interval."
    ) in summary_of(report)
    assert [row["Change, µs"] for row in tables(markdown_of(report))[-1]] == ["−2"] * 3


def test_a_users_metric_gets_no_unit():
    round = make_round(hypothesis({"within": {"absolute": 5}}), runner={"kind": "python"})
    assert "µs" not in "".join(render(make_input(round, STEADY), "md").values())


def test_an_inconclusive_result_says_how_many_seeds_are_needed(study):
    needed = study.current.verdicts.hypotheses[3].seeds_needed
    assert (
        f"inconclusive. A new round would need about {needed} seeds per scenario for 80% power, "
        "if this estimate is the true value."
    ) in summary_of(study)


@pytest.mark.parametrize(("seeds", "said"), [(999, "999"), (1000, "1,000"), (10_158, "11,000")])
def test_a_large_count_of_seeds_is_rounded_up(seeds, said):
    assert f"about {said} seeds per scenario" in new_round(seeds)


@pytest.mark.parametrize(
    ("ids", "correction", "said"), [("AB", "none", 1), ("AB", "holm", 0), ("A", "none", 0)]
)
def test_an_error_rate_that_holds_per_hypothesis_says_so(ids, correction, said):
    round = make_round(*(hypothesis({"within": "2%"}, id) for id in ids), correction=correction)
    summary = summary_of(make_input(round, STEADY))
    assert summary.count("uncorrected for testing 2 claims") == said


def test_a_range_of_estimates_is_told_from_an_interval():
    changes = {"near": -0.1, "far": -0.3}
    round = make_round(hypothesis({"improves_by": "2%"}), scenarios={name: {} for name in changes})
    assert (
        "10.0% to 30.0% lower with new than with old, depending on the scenario. "
        "Nearest the margin was near: 10.0% lower (90% interval"
    ) in summary_of(make_input(round, noisy(changes, 1e-5)))


def test_refuted_scenarios_are_told_from_inconclusive_ones():
    news = {"bad": [150, 151, 152], "unsure": [90, 100, 110]}
    round = make_round(scenarios={name: {} for name in news})
    summary = summary_of(make_input(round, lambda s, arm, i: news[s][i] if arm == "new" else 100))
    assert "one of 2 scenarios that did not pass (1 inconclusive)." in summary
    assert "in every scenario. The claim is refuted." in summary


@pytest.mark.parametrize(
    ("value", "headline", "sealed"),
    [("crash", "INCOMPLETE", False), ("unfinished", "FAIL", True), (None, "FAIL", True)],
)
def test_a_run_without_a_result_is_named(value, headline, sealed):
    report = make_input(make_round(), listed(old=[1, 2, 3], new=[1, value, 3]))
    markdown = markdown_of(report)
    seed = report.current.attempt.registration.seeds["local"][1]
    assert str(seed) in sections(markdown)[f"Verdict: {headline}"]
    assert [row["new (candidate), µs"] for row in tables(markdown)[-1]] == ["1", "–", "3"]
    assert ("Seal (SHA-256)" in markdown) == sealed
    assert ("1 of 6 runs has no result yet" in markdown) != sealed
    assert not re.search(r"\b(None|nan)\b", markdown)


@pytest.mark.parametrize("arm", ["old", "new"])
def test_a_run_that_ended_without_a_result_is_the_one_to_replay(arm):
    values = {"old": [1, 2, 3], "new": [9, 2, 3]}
    values[arm][1] = "unfinished"
    report = make_input(make_round(), listed(**values))
    seed = report.current.attempt.registration.seeds["local"][1]
    assert f"--scenario local --arm {arm} --seed {seed}\n" in markdown_of(report)


def test_attempts_are_in_the_headline_and_the_history():
    round = make_round()
    first = make_attempt(round, listed(old=[100, 200, 300], new=[110, 220, 330]))
    second = make_attempt(round, attempt=2, amend_reason="Fixed a bug", pins=(Pin("sim.py", sha("a"), True),))
    third = {"attempt": 3, "amend_reason": "Undid it", "changes": (Change("alpha", "0.1", "0.05"),)}
    found = sections(markdown_of(make_input(round, STEADY, attempt=third, earlier_attempts=[first, second])))
    summary = found["Verdict: PASS at attempt 3, with 2 warnings"]
    assert "frozen before, as attempts 1 (FAIL) and 2 (not run)" in summary
    assert "Attempt 1 had the same arms and pinned files" in summary
    for expected in (
        "3, attempt 1\nFAIL",
        "H1 FAIL refuted (+10.0%)",
        "3, attempt 2\nNot run",
        "Fixed a bug",
        "Undid it",
        "from 0.1 to 0.05",
    ):
        assert expected in found["What was tried"]
    assert "not corrected for 3 attempts" in summary


def test_only_a_verdict_is_stressed():
    report = make_input(make_round(), STEADY, earlier_rounds=[make_attempt(make_round(round=2))])
    assert "| 2 | Not run |" in markdown_of(report)


def test_failed_rounds_and_pilots_stay():
    earlier = make_attempt(make_round(round=2, title="Smooth more"), noisy(0.5))
    tried = section_of(
        make_input(make_round(), STEADY, earlier_rounds=[earlier], pilots=4, pilot_runs=24), "What was tried"
    )
    assert "2\nFAIL\nSmooth more" in tried
    assert "4 pilots of this round, with 24 runs" in tried


@pytest.mark.parametrize(
    ("change", "controller", "warned"),
    [(0.5, "gated-cut", True), (0.5, "mark-cut", False), (0, "gated-cut", False)],
)
def test_a_failed_round_that_is_drawn_again_under_a_new_number_is_in_the_headline(change, controller, warned):
    arms = {"old": {"controller": "mnscc"}, "new": {"controller": controller}}
    earlier = make_attempt(make_round(round=2, arms=arms), noisy(change, 0.001))
    summary = summary_of(make_input(make_round(), STEADY, earlier_rounds=[earlier]))
    assert ("Round 2 had the same arms and pinned files" in summary) == warned


def test_a_replay_command_names_its_hypothesis(study):
    seed = study.current.verdicts.hypotheses[3].scenarios[0].worst_pair.seed
    assert f"--scenario incast-spread --arm new --seed {seed} --hypothesis H4\n" in markdown_of(study)


def test_a_p_value_says_what_it_tests():
    round = make_round(hypothesis({"improves_by": {"absolute": 0}}))
    results = section_of(make_input(round, listed(old=[10, 20, 30], new=[9, 18, 27])), RESULTS)
    assert "\n0.037\n" in results
    assert (
        "A small p (one-sided, against the margin) is evidence that the criterion is met; "
        "a pass needs 0.05 or less."
    ) in results


@pytest.mark.parametrize(
    ("change", "better", "said"),
    [(-0.2, "lower", True), (0.2, "lower", False), (0.2, "higher", True), (-0.001, "lower", False)],
)
def test_a_two_sided_claim_that_fails_for_the_better_says_so(change, better, said):
    report = make_input(make_round(hypothesis({"within": "2%"}, better=better)), noisy(change, 0.001))
    assert ("for the better, but the margin holds both ways" in summary_of(report)) == said


@pytest.mark.parametrize(
    ("criterion", "legend"),
    [
        ({"improves_by": "2%"}, "To pass: more than 2% lower"),
        ({"within": "2%", "test": "point"}, "To pass: within ±2%"),
        ({"worst_seed": "0%"}, "To pass: no higher"),
    ],
)
def test_a_chart_says_what_must_lie_in_its_shaded_range(criterion, legend):
    files = render(make_input(make_round(hypothesis(criterion)), STEADY), "md")
    assert legend in files["record/round3/report/change-1.svg"]


def test_a_reference_arm_without_a_figure_is_explained():
    round = make_round(arms={"old": {}, "new": {}, "other": {}})
    report = make_input(round, listed(old=[1, 2, 3], new=[1, 2, 3], other=[1, "unfinished", 3]))
    assert "Some runs of other have no usable result" in section_of(report, RESULTS)


def test_the_report_says_how_much_of_a_users_program_was_frozen():
    round = make_round(hypothesis({"within": "2%"}, better="lower"), runner={"kind": "command"})
    assert "No file is pinned" in summary_of(make_input(round, STEADY))
    pinned = make_input(round, STEADY, attempt={"pins": (Pin("sim.py", sha("a"), True),)})
    assert "Only the pinned files were frozen" in summary_of(pinned)
    assert "pinned" not in summary_of(make_input(make_round(), STEADY))


def test_a_clean_pass_has_no_warning():
    assert "arning" not in summary_of(make_input(make_round(), STEADY))


def test_retries_are_counted_per_arm():
    report = make_input(make_round(), STEADY, attempt={"starts": lambda _, arm, i: 1 + i * (arm == "new")})
    assert "Retries per arm: 0 for old, 3 for new." in summary_of(report)
    assert "selects results" in summary_of(report)
    assert "No run was retried" not in markdown_of(report)


def test_tied_pairs_and_constant_arms_are_in_the_headline():
    tied = make_input(make_round(), listed(old=[1, 2, 3], new=[1, 2, 3]))
    assert "H1 in local: Every pair is tied. Was a flag ignored" in summary_of(tied)
    constant = listed(old=[2, 2, 2], new=[1, 1, 1])
    for criterion in ({"improves_by": "1%"}, {"worst_seed": "0%"}):
        assert "Was the seed ignored?" in summary_of(make_input(make_round(hypothesis(criterion)), constant))
        declared = make_input(make_round(hypothesis(criterion), deterministic=True), constant)
        assert "Was the seed ignored?" not in summary_of(declared)


def test_under_holm_intervals_are_labelled_and_the_adjusted_p_is_shown():
    # Differences of 1, 2 and 3 give t = 2√3 on 2 degrees of freedom: p = 0.037, and twice that is above 0.05.
    both = [hypothesis({"improves_by": {"absolute": 0}}, id) for id in ("H1", "H2")]
    report = make_input(make_round(*both, correction="holm"), listed(old=[10, 20, 30], new=[9, 18, 27]))
    markdown = markdown_of(report)
    assert "unadjusted 90% interval" in sections(markdown)["Verdict: FAIL (inconclusive)"]
    assert "and to hold after Holm's correction." in sections(markdown)["Verdict: FAIL (inconclusive)"]
    assert summary_of(report).count("Holm") > 2  # each claim also says why it failed
    assert "90% interval (unadjusted)" in tables(markdown)[2][0]
    assert tables(markdown)[2][0]["p"] == "0.037"
    assert "Holm's adjusted p-value is 0.074; a pass needs 0.05 or less." in sections(markdown)[RESULTS]


def test_worst_seed_says_what_clean_seeds_still_allow():
    report = make_input(make_round(hypothesis({"worst_seed": "0%"}), seeds=20), noisy(-0.5))
    assert "Up to 14% of seeds may be worse than the worst one seen" in summary_of(report)
    assert "The PASS of H1 covers only the seeds that were run." in summary_of(report)
    assert "fewer than 10 seeds" not in section_of(report, "Limits")


def test_unwitnessed_runs():
    report = make_input(make_round(runner={"kind": "external"}), STEADY)
    assert "Verdict: PASS" in sections(markdown_of(report))
    assert "did not witness" in section_of(report, "Limits")
    assert not re.search("heldout explain|--rerun", markdown_of(report))


@pytest.mark.parametrize(
    ("state", "sentence"),
    [
        ("no_repository", "not in a git repository"),
        ("uncommitted", "not committed to git"),
        ("not_before_results", "not before the results (commit 0123456789ab, 2026-02-01 08:00:00 UTC)"),
        ("before_results", "committed before any result (commit 0123456789ab"),
    ],
)
def test_the_git_anchor(state, sentence):
    anchor = Anchor(state, "0123456789abcdef", "2026-02-01T08:00:00Z")
    found = sections(markdown_of(make_input(make_round(), STEADY, anchor=anchor)))
    assert sentence in found["Verdict: PASS"]
    assert "private copies" in found["Verdict: PASS"]


def test_digest_seal_and_pins_are_printed_in_full():
    pins = tuple(Pin(f"lib/{n}.py", sha(str(n)), True) for n in range(32))
    report = make_input(make_round(), STEADY, attempt={"pins": pins})
    attempt, markdown = report.current.attempt, markdown_of(report)
    for expected in (
        attempt.registration.digest,
        attempt.seal.hash,
        f"| lib/0.py | {sha('0')} |",
        "2 more files",
    ):
        assert expected in markdown


def test_before_any_run_the_report_is_the_registration():
    round = make_round()
    report = make_input(round, notes="Written early.")
    ((name, markdown),) = render(report, "md").items()
    found = sections(markdown)
    assert name == "REPORT3.md"
    assert "H1: It helps." in found["Registered, not yet run"]
    assert criterion_sentence(round, round.hypotheses[0]) in found["What was frozen"]
    assert report.current.attempt.registration.digest in found["What was frozen"]
    assert not re.search("PASS|FAIL|INCOMPLETE|Held-out results|Written early", markdown)


@pytest.mark.parametrize(
    ("criterion", "demand"),
    [
        ({"improves_by": "2%"}, "more than 2% lower{}, in local, judged by the whole 90% t interval."),
        ({"improves_by": "0%"}, "lower{}"),
        ({"improves_by": "2.5%", "test": "point"}, "at least 2.5% lower{}, in local, judged by the means"),
        ({"no_worse_than": "1%"}, "less than 1% higher{}"),
        ({"no_worse_than": "0%"}, "lower{}"),
        ({"within": {"absolute": 0.25}, "test": "wilcoxon"}, "within ±0.25 µs with new, compared with old"),
        ({"worst_seed": "0%"}, "no higher{} on every single seed, in local."),
        ({"worst_seed": "5%"}, "at most 5% higher{} on every single seed"),
        ({"no_worse_than": "5%", "share_of_seeds": "90%"}, "at most 5% higher{} on more than 90% of all"),
    ],
)
def test_criteria_as_sentences(criterion, demand):
    round = make_round(hypothesis(criterion))
    sentence = criterion_sentence(round, round.hypotheses[0])
    metric = "The flows' mean completion time (mean_fct)"
    assert sentence.startswith(f"{metric} must be {demand.format(' with new than with old')}")


def test_past_a_hundred_pairs_the_appendix_is_a_csv():
    assert len(tables(markdown_of(wide_input(2, 50)))[-1]) == 100
    report = wide_input(1, 101)
    files = render(report, "md")
    assert "[pairs.csv](record/round3/report/pairs.csv)" in files["REPORT3.md"]
    assert files["REPORT3.md"].count("\n") < 150
    rows = csv.DictReader(io.StringIO(files["record/round3/report/pairs.csv"]))
    attempt = report.current.attempt
    planned = [
        (r.seed, attempt.results[r.run_id].metrics["mean_fct"]) for r in attempt.plan if r.arm == "new"
    ]
    assert [(int(row["seed"]), float(row["candidate"])) for row in rows] == planned


def test_every_linked_file_is_written(study):
    files = render(study, "md")
    assert sorted(re.findall(r"\]\((.*?)\)", files["REPORT3.md"])) == sorted(list(files)[1:])


def test_the_same_input_gives_the_same_bytes_in_any_process_and_needs_no_engine(study):
    program = (
        "from support.report_inputs import *; from heldout_reports import render;"
        "import sys; assert 'heldout_engine' not in sys.modules;"
        "print(sha(repr([render(study_input(), form) for form in ('md', 'html', 'json')])))"
    )
    settings = {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "PYTHONHASHSEED": "1",
        "TZ": "NZDT-13",
        "LC_ALL": "C",
    }
    other = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings, text=True)
    assert other.strip() == sha(repr([render(study, form) for form in ("md", "html", "json")]))


@pytest.mark.parametrize("form", ["md", "html", "json"])
def test_line_ends_of_the_notes_change_nothing(study, form):
    assert render(replace(study, notes="a\r\n\r\nb\r\n"), form) == render(
        replace(study, notes="a\n\nb\n"), form
    )
