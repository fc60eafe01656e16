"""A doubt from any source reaches every output, and the reference page lists every code."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest

import heldout
from heldout_prereg.notices import Fact, notices, wordings
from support.repositories import commit, git, write
from support.studies import cli

ROUND = """\
format: 2
round: 1
title: Doubts
limits: [A test.]
runner: %s
arms: {old: {took: %s}, new: {took: %s}, same: {took: 900ms}}
baseline: old
seeds: {design: 1-2, heldout: 12}
hypotheses:
  - {id: H1, claim: Faster., candidate: new, metric: took, better: lower, criterion: {improves_by: 5%%}}
"""
ECHO = """{kind: command, argv: [sh, -c, 'echo "took: $0" | sed "s/[a-z]*$/$1&/"', "{took}", "{seed}"], \
metrics: {took: 'took: ([0-9.]+)'}}"""
TIED = "  - {id: H2, claim: Same., candidate: same, metric: took, better: lower, criterion: {within: 5%}}\n"


def codes(found):
    return {notice.code for notice in found}


def outputs(file):
    """What every command prints and every report holds."""
    ended = [cli(*line) for line in (["run", file], ["verify", file], ["status", file.parent])]
    reports = [heldout.report(file, format) for format in ("md", "html", "json", "tex", "junit")]
    assert cli("verify", file, "--reports").code == 0
    return [each.out + each.err for each in ended] + [path.read_text(encoding="utf-8") for path in reports]


def assert_everywhere(file, result, expected):
    assert expected <= codes(result.notices)
    assert result.notices == heldout.verify(file).notices == heldout.status(file.parent).rounds[0].notices
    for text in outputs(file):
        assert [code for code in codes(result.notices) if code not in text] == []
    report = json.loads(file.with_name("REPORT1.json").read_bytes())
    assert report["notices"] == [vars(notice) for notice in result.notices]
    doubts = [notice.text for notice in result.notices if notice.level == "warning"]
    assert report["warnings"] == list(result.warnings) == doubts
    headline = rf"Verdict: {result.verdict}( at attempt 2)?, with {len(doubts)} warning"
    assert re.search(headline, result.report.read_text(encoding="utf-8"))


def test_doubts_from_the_file_an_answer_a_method_git_and_the_record_are_shown_everywhere(tmp_path):
    file = tmp_path / "round1.yaml"
    file.write_text((ROUND % (ECHO, "900.0ms", "1.2s") + TIED).replace("900ms", "900.0ms"))
    git(tmp_path, "init")
    heldout.freeze(file)
    commit(tmp_path)
    shutil.rmtree(tmp_path / "record")
    heldout.freeze(file)
    file.write_text(file.read_text().replace("title: Doubts", "title: Doubts of issue #7"))
    heldout.freeze(file, amend="A better title")
    result = heldout.run(file, jobs=1)
    assert result.verdict == "PASS"
    expected = {"text-cut-at-comment", "mixed-units", "all-tied", "lost-freeze", "frozen-before"}
    assert_everywhere(file, result, expected)


def test_doubts_of_an_import_are_kept_and_merged(tmp_path):
    file = tmp_path / "round1.yaml"
    file.write_text(ROUND % ("{kind: external}", 9, 1) + TIED)
    heldout.freeze(file)
    rows = [
        f"{run['run_id']},{1 if run['arm'] == 'new' else 9}.{run['seed']},diverged\n"
        for run in csv.DictReader(io.StringIO(heldout.plan(file)))
    ]
    write(tmp_path, {"results.csv": "run_id,took,success\n" + "".join(rows).replace("diverged", "False")})
    result = heldout.import_results(file, tmp_path / "results.csv")
    (tmp_path / "results.csv").unlink()
    assert_everywhere(file, result, {"row-sign-of-failure"})
    assert [notice.code for notice in result.notices].count("row-sign-of-failure") == 1


def test_what_the_trial_of_check_found_enters_the_record_of_that_code_alone(tmp_path):
    model = "import os\ndef f(seed, took):\n    return {'took': took + int.from_bytes(%s) / 1e12}\n"
    file = tmp_path / "round1.yaml"
    write(
        tmp_path,
        {file.name: ROUND % ('{kind: python, function: "m.py:f"}', 9, 1), "m.py": model % "os.urandom(4)"},
    )
    file.write_text(file.read_text().replace("900ms", "9"))
    assert "trial-not-repeatable" in codes(heldout.check(file, wait=60).notices)
    write(tmp_path, {"README.md": "An edit that mends nothing"})
    heldout.freeze(file)
    assert "trial-not-repeatable" in codes(heldout.run(file, jobs=1).notices)
    write(tmp_path, {"m.py": model % "seed.to_bytes(4)"})
    assert "trial-not-repeatable" not in codes(heldout.freeze(file, amend="Seeded").notices)


@pytest.mark.parametrize("runner", ["python", "command"])
def test_a_clean_study_has_no_warning(tmp_path, runner):
    file = heldout.init(tmp_path, runner=runner)
    file.write_text(re.sub(r"  (busy|erratic):.*\n", "", file.read_text()))
    assert heldout.freeze(file).warnings == heldout.run(file).warnings == heldout.verify(file).warnings == ()


def test_many_facts_of_one_code_make_one_short_line():
    figures = ({"scenario": "s", "seed": seed, "error": "no"} for seed in range(10_000))
    (notice,) = notices(Fact("trial-failed", "arm", each) for each in figures)
    assert notice.text.endswith("And 9,997 more of this kind.") and len(notice.text) < 400


def test_many_doubts_of_one_code_in_a_file_hide_no_other(tmp_path):
    file = tmp_path / "round1.yaml"
    file.write_text(ROUND % ("{kind: external}", f"[{', '.join(['no'] * 200)}]", "010"))
    assert {fact.code for fact in heldout.load(file).facts} == {"read-as-text", "leading-zero"}


def test_a_code_of_a_later_release_is_a_warning():
    assert [(each.code, each.level) for each in notices([Fact("not-yet-known")])] == [
        ("not-yet-known", "warning")
    ]


def test_the_reference_page_lists_each_code_once_with_its_level():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "notices.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `([\w-]+)` \| (\w+) \| \S.* \| \S.* \|$", page, re.MULTILINE)
    assert sorted(listed) == sorted((code, wording.level) for code, wording in wordings().items())
