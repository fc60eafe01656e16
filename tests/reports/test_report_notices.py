"""Every output shows the same notices."""

import re
from dataclasses import replace

import pytest

from heldout_prereg.notices import Fact
from heldout_prereg.record.anchor import LostFreeze
from heldout_reports import (
    RENDERERS,
    RoundStatus,
    notebook_html,
    notices_of,
    render,
    status_table,
    verdict_table,
)
from support.report_inputs import (
    awkward_input,
    hypothesis,
    listed,
    make_attempt,
    make_input,
    make_round,
    noisy,
    replication_of,
    with_facts,
)
from support.report_reading import json_of, markdown_of, printed, section_of, summary_of

ROUND = make_round(hypothesis({"improves_by": "2%"}), seeds=10)


def outputs(report):
    status = RoundStatus(3, "T", "a.yaml", "sealed", report.current, report.replications, notices_of(report))
    shown = {"terminal": verdict_table(report), "status": status_table([status])}
    return {
        **{form: next(iter(render(report, form).values())) for form in RENDERERS},
        **{name: " ".join(printed(table)) for name, table in shown.items()},
        **{f"{name} in a notebook": notebook_html(table) for name, table in shown.items()},
    }


@pytest.fixture(scope="module")
def doubtful():
    """With a doubt from git, the record, the answers, the round's history and the method."""
    report = make_input(
        ROUND,
        lambda _, arm, place: 100 + place,
        facts=[Fact("lost-freeze", "round 3 attempt 1")],
        lost_freezes=[LostFreeze(3, 1, "d", "abcdef0123456789")],
        other_copies=[make_attempt(ROUND, noisy())],
    )
    results = dict(report.current.attempt.results)
    for run_id, unit in (("r0", "ms"), ("r1", "s")):
        results[run_id] = replace(results[run_id], units={"mean_fct": unit})
    stored = (Fact("unpinned-changed", "helper.py"), Fact("prose-changed", "prompt.md"))
    return replace(report, current=with_facts(report.current, facts=stored, results=results))


def test_each_code_is_in_every_output_and_the_verdict_counts_the_warnings(doubtful):
    warnings = {"lost-freeze", "run-on-another-branch", "unpinned-changed", "mixed-units", "all-tied"}
    found = notices_of(doubtful)
    assert {each.code for each in found if each.level == "warning"} == warnings
    for name, text in outputs(doubtful).items():
        assert all(word in text for word in (*warnings, "prose-changed", "prompt.md")), name
        assert name == "json" or ", with 5 warnings" in text, name
    assert json_of(doubtful)["warnings"] == [each.text for each in found[:5]]


def test_warnings_stand_above_the_claims_and_notes_among_the_limits(doubtful):
    summary = summary_of(doubtful)
    assert summary.index("helper.py") < summary.index("H1: It helps")
    assert "prompt.md" in section_of(doubtful, "Limits")
    assert all(markdown_of(doubtful).count(each.code) == 1 for each in notices_of(doubtful))
    assert "no earlier round" not in markdown_of(doubtful)


def test_a_replication_has_notices_of_its_own():
    replication = with_facts(replication_of(ROUND, noisy(-0.3)), came_empty=frozenset({"r0", "r1"}))
    report = make_input(ROUND, noisy(-0.3), replications=[replication])
    assert notices_of(report) == ()
    assert "2 runs came empty" in notices_of(report, replication)[0].text
    shown = outputs(report) | {"terminal": " ".join(printed(verdict_table(report, replication)))}
    del shown["terminal in a notebook"]
    assert [name for name, text in shown.items() if "answered-later" not in text] == []


@pytest.mark.parametrize("runner", ["engine", "external"])
def test_a_clean_study_has_no_warning(runner):
    round = make_round(hypothesis({"improves_by": "2%"}, better="lower"), runner={"kind": runner})
    report = make_input(round, noisy(-0.3))
    assert json_of(report)["warnings"] == []
    assert not any(
        re.search(r"Warning:|with \d+ warning|checkpoint", text) for text in outputs(report).values()
    )


@pytest.mark.parametrize(("metric", "timed"), [({"measure": "wall_s"}, True), ({"repeatable": False}, False)])
def test_only_what_is_measured_is_called_a_timing(metric, timed):
    report = make_input(make_round(metrics={"mean_fct": metric}), noisy())
    markdown = markdown_of(replace(report, current=with_facts(report.current, jobs=(2,))))
    assert "2 at a time" in markdown
    assert ("iming" in markdown) == timed


def test_an_inconclusive_replication_of_an_earlier_round_is_not_called_a_failure():
    unsure = replication_of(make_round(), listed(old=[100, 100, 100], new=[90, 100, 110]))
    earlier = replace(make_attempt(make_round(round=2), noisy(0, 0.001)), replications=[unsure])
    (notice,) = notices_of(make_input(ROUND, noisy(-0.3), earlier_rounds=[earlier]))
    assert notice.text == "Attempt 1 of round 2 was inconclusive in 1 of 1 replication on other seeds."


def test_code_in_our_sentences_is_set_as_code_and_the_authors_backticks_stay():
    round = make_round(limits=["As `typed`."])
    shown = outputs(make_input(round, noisy(), facts=[Fact("nothing-to-keep", "a_*.pt")]))
    assert r"matches a\_\*.pt in `keep`. (" in shown["md"] and r"As \`typed\`." in shown["md"]
    assert r"in \texttt{keep}." in shown["tex"]
    for page in ("html", "terminal in a notebook", "status in a notebook"):
        assert "a_*.pt in <code>keep</code>." in shown[page]


def test_a_notebook_gets_a_table_in_which_users_text_stays_text():
    html = notebook_html(verdict_table(awkward_input("<img src=x>$a$")))
    assert "<img" not in html
    assert re.search(r"<tr><td[^>]*>&lt;img src=x&gt;\$a\$</td>", html)
    assert "mathjax_ignore" in html
