"""record3_study was written by release 0.3.0, in its three new formats. Never regenerate it."""

import shutil
from pathlib import Path

import pytest

import heldout
from heldout.cli.endings import exit_code
from support.record_checker import check_record

SEALS = {
    (1, 1): "71cc789a215e7bc03bb6242d7458b6989f0bef7e404240336726c30c038027e0",
    (2, 1): "2a9f72d82d5995ff2458b1c87914f74b560bc0aefb59452e0c2d47b37ab0fc36",
}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("record3_study"), tmp_path / "stored")


def test_it_verifies_with_its_reports_and_keeps_its_verdicts_and_doubts(stored):
    first, second, third = heldout.verify_study(stored, reports=True)
    assert [each.verdict for each in (first, second, third)] == ["FAIL", "PASS", "INCOMPLETE"]
    assert [first.seal, second.seal] == list(SEALS.values())
    assert SEALS.items() <= check_record(stored)[1].items()
    assert (first.finished_runs, [verdict for _, verdict in second.replications]) == (20, ["PASS"])
    assert {"items-spent", "answer-says-failed"} <= {notice.code for notice in third.notices}


def test_its_record_alone_repeats_runs_and_finishes_the_last_round(stored):
    for name in ("model.py", "items.jsonl"):
        (stored / name).unlink()
    assert heldout.verify(stored / "round1.yaml", rerun=4, jobs=1).repeated_runs == 4
    assert heldout.run(stored / "round3.yaml", jobs=1).seal == check_record(stored)[1][3, 1]


def test_a_finished_round_says_where_its_files_are_kept(stored, capsys):
    assert exit_code(["run", str(stored / "round1.yaml")]) == 1
    assert f"Kept files: {stored / 'heldout-outputs' / 'round1'} " in capsys.readouterr().out
