"""format1_study was written by release 0.1.0. Every release must read it as it is: never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

import heldout
from heldout_validation.runners import engine
from support.record_checker import check_record
from support.studies import cli, replace_in

SEALS = {
    (1, 1): "26b9248cfc9ea3718d119960f826357250cde1914e7cb09e752a8ec538c50492",
    (1, 2): "9e4f224b835a7959bb29e0a11a6951b5c7b01264bbd40bb0eae4ea11bb88f89a",
    (2, 1): "bd6a885fddadd2a1239e74aac35e03c50ec94105e9c2831646367d9abcb1ecd4",
    (3, 1): "6b6d63a113ebeb760118432e727b75a48af84cea2d3380fc6df07cd0e5b9049b",
}


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1_study"), tmp_path / "old")


def test_the_specification_describes_it(old):
    assert check_record(old)[1] == SEALS


@pytest.mark.parametrize(
    ("round", "attempt", "reasons"), [(1, 2, [None]), (2, 1, [None, "refuted"]), (3, 1, [None, "no_result"])]
)
def test_it_verifies_and_reports(old, round, attempt, reasons):
    file = old / f"round{round}.yaml"
    assert heldout.verify(file).seal == SEALS[round, attempt]
    report = json.loads(heldout.report(file, "json").read_bytes())
    assert [hypothesis["reason"] for hypothesis in report["hypotheses"]] == reasons
    assert SEALS[round, attempt] in heldout.report(file).read_text(encoding="utf-8")


def test_its_unchanged_file_is_still_the_frozen_one_and_it_can_be_amended(old):
    file = old / "round1.yaml"
    assert not heldout.freeze(file).is_new and heldout.verify(file, rerun=2, jobs=1).repeated_runs == 2
    replace_in(file, "5%", "6%")
    assert heldout.freeze(file, amend="Stricter.").attempt == 3
    assert (1, 3) in check_record(old)[0]


def test_only_running_needs_the_frozen_model_version(old, monkeypatch):
    monkeypatch.setattr(engine, "MODEL_VERSION", 999)
    file = old / "round2.yaml"
    assert [cli(*command).code for command in (["verify", file], ["report", file], ["status", old])] == [
        0,
        0,
        0,
    ]
    for command in (["run", file], ["verify", file, "--rerun", "1"]):
        ended = cli(*command)
        assert ended.code == 4 and "has version 999; running it needs heldout 0.1.0" in ended.err
    assert "model version changed" in cli("freeze", file, "--amend", "A newer model.").out
