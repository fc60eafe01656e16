"""`heldout explain` on real studies: which seeds it takes, and what it shows."""

import csv
import random

import pytest

import heldout
from support.studies import HYPOTHESIS, Study, replace_in

ENGINE = """\
round: 1
title: Another balancer
limits: [A small fabric.]
arms:
  old: {balancer: oblivious}
  ../new: {balancer: reps}
baseline: old
scenarios:
  slow: {degraded_links: 2, traffic: {pattern: permutation, hosts: 16, size: 300 KB}}
seeds: {design: 1-2, heldout: 3}
hypotheses:
  - {id: H1, claim: It is no slower., candidate: ../new, metric: max_fct, criterion: {worst_seed: 500%}}
"""


def explain(study, *options, expect=0):
    return study("explain", "--scenario", "light", "--arm", "new", "--jobs", "1", *options, expect=expect)


def worst_of(seeds):
    """By the formula of the study's model."""

    def time(seed, gain):
        return gain * (100 + random.Random(f"{seed} {gain}").random())

    return max(seeds, key=lambda seed: time(seed, 0.9) / time(seed, 1.0))


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study")


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("finished"))
    study("freeze", expect=0)
    study("run", expect=0)
    return study


@pytest.fixture
def finished(finished_once, tmp_path):
    return finished_once.copy(tmp_path / "study")


def test_before_a_freeze_it_takes_the_worst_design_seed_and_writes_nothing(study):
    before = study.contents()
    assert f"design seed {worst_of([1, 2, 3])}, the worst for new against old by time" in explain(study).out
    assert study.contents() == before


def test_a_pilot_spares_the_search_for_the_worst_seed(study):
    study("pilot", expect=0)
    calls = len(study.calls())
    explain(study)
    assert study.calls()[calls:] == [worst_of([1, 2, 3])]


def test_it_shows_the_command_and_the_output(study):
    replace_in(study.model, "    with (HERE", "    print('load', load, '\\x1b[2J')\n    with (HERE")
    shown = explain(study, "--seed", 2).out
    assert "seed=2" in shown and "gain=0.9" in shown
    assert "load 1 \\x1b[2J" in shown
    assert study.calls() == [2]


def test_held_out_seeds_stay_unseen_until_they_are_run(study):
    assert "nothing is frozen" in explain(study, "--seed", 99, expect=2).err
    study("freeze", expect=0)
    seed = study.seeds()["light"][0]
    assert "has not been run" in explain(study, "--seed", seed, expect=2).err
    assert "design seed" in explain(study).out
    study.edit("design: 1-3", f"design: [{seed}]")
    assert "is held out" in explain(study, "--seed", seed, expect=2).err
    assert "is held out" in explain(study, expect=2).err
    assert set(study.calls()) <= {1, 2, 3}


def test_after_the_run_it_takes_the_worst_held_out_seed(finished):
    before, seeds = finished.contents(), finished.seeds()
    ended = explain(finished)
    assert f"held-out seed {worst_of(seeds['light'])}, the worst" in ended.out and "warning" not in ended.err
    assert "design seed 1" in explain(finished, "--seed", 1).out
    assert "does not hold it out for light" in explain(finished, "--seed", seeds["heavy"][0], expect=2).err
    assert finished.contents() == before


def test_a_held_out_run_needs_the_frozen_file_and_code(finished):
    finished.edit("gain: 0.9", "gain: 0.8")
    explain(finished, expect=4)
    finished.edit("gain: 0.8", "gain: 0.9")
    replace_in(finished.model, "100 +", "200 +")
    assert "model.py" in explain(finished, expect=4).err
    explain(finished, "--seed", 1)


def test_a_repeat_that_differs_from_the_record_is_pointed_out(finished):
    finished.trigger("crash", len(finished.calls()) + 1)
    ended = explain(finished)
    assert "This is not the run on record" in ended.err and "the model broke" in ended.out


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("light:", "lights:", [], "there is no scenario 'light'; did you mean 'lights'?"),
        ("new", "next", [], "there is no arm 'new'"),
        ("", "", ["--hypothesis", "H9"], "there is no hypothesis 'H9'"),
        ("  design: 1-3\n", "", [], "needs design seeds"),
        ('python, function: "model.py:simulate"', "external", [], "cannot repeat them"),
    ],
)
def test_refusals(tmp_path, old, new, options, message):
    study = Study.create(tmp_path, HYPOTHESIS.replace(old, new))
    assert message in explain(study, *options, expect=2).err


def test_the_engine_traces_the_run_on_record(tmp_path):
    study = Study.create(tmp_path, ENGINE)
    heldout.freeze(study.file)
    worst = heldout.run(study.file, jobs=1).hypotheses[0].scenarios[0].worst_pair
    found = heldout.explain(study.file, scenario="slow", arm="../new")
    assert (found.seed, found.held_out, found.warnings) == (worst.seed, True, ())
    assert found.summary.count(" µs") == 2
    page, chart, trace = found.files
    assert {path.parent for path in found.files} == {tmp_path / "explain"}
    assert f"]({chart.name})" in page.read_text(encoding="utf-8")
    rows = list(csv.DictReader(trace.read_text(encoding="utf-8").splitlines()))
    for arm, slowest in (("../new", worst.candidate), ("old", worst.baseline)):
        own = [row for row in rows if row["arm"] == arm]
        assert float(own[-1]["time_us"]) == pytest.approx(slowest)
        assert sum(float(row["new_bytes"]) for row in own) == 300_000 + 74 * 64  # 74 packets' headers
    shown = study("explain", "--scenario", "slow", "--arm", "../new", expect=0).out
    assert found.flows["old"][1] in shown and f"Wrote {chart}" in shown
