"""format2_study is a real record of format 2. Every release must read it as it is: never regenerate it.

Round 1 has looks, was run on two merged branches, and is replicated. Round 2 was frozen on both. Round 3 has
a challenge, a sweep and an average. Round 4 is unfinished.
"""

import shutil
from pathlib import Path

import pytest

import heldout
from support.record_checker import check_courses

SEALS = {
    "d00489411ca67fbb63235f78ccffb9d73bc58fe70b02a7065b52cdc664dbabf4",
    "a0a443c247d22a0220b564d91dc66ffbf525aadfead393d60a73fc3455fac998",
    "b54639095fedf6561b3b3db8492be4bf3627e74ce238b7703d214b1cb8eece0b",
    "cc4d4e8b2bc0207514cf2aacd4a75fc4b7688a7983b2b2395e41497d5482168c",
    "5ce28d99e32d30ba32393d4afc273d1f1a64e10fe3bd13dfec7def7f6c1d160d",
    "ec507a7dbdffbe6cef776df1cf2b3da5ce7b1f15cf4095bed1c3d12c9b4abafe",
}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format2_study"), tmp_path / "stored")


def test_the_specification_describes_it(stored):
    assert {course.seal for course in check_courses(stored)} == {*SEALS, None}


def test_it_verifies(stored):
    first, second, third, fourth = found = heldout.verify_study(stored)
    assert [each.verdict for each in found] == ["PASS", "PASS", "PASS", "INCOMPLETE"]
    assert {first.seal, second.seal, third.seal} < SEALS and fourth.seal is None
    assert (first.finished_runs, first.runs, first.replications[0][1]) == (10, 20, "PASS")
    assert "(FAIL)" in second.warnings[0] and third.draw.by == "An editor"


def test_its_unfinished_round_can_be_finished(stored):
    file = stored / "round4.yaml"
    assert not heldout.freeze(file).is_new
    assert heldout.run(file, jobs=1).verdict == "PASS"
    assert {course.seal for course in check_courses(stored)} == {*SEALS, heldout.verify(file).seal}
