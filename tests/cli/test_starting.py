"""`init` and `demo`, and a round on the engine."""

from pathlib import Path

import pytest

import heldout
import heldout._api.init
from support.record_checker import check_record
from support.studies import Study, cli

TINY = """\
round: 3
title: Slower links
limits: [A test.]
arms: {fast: {link_gbps: 200}, slow: {link_gbps: 100}}
baseline: fast
scenarios: {tiny: {traffic: {pattern: permutation, hosts: 16, size: 100 KB}}}
seeds: {heldout: 2}
hypotheses:
  - {id: H1, claim: Slow links are no slower., candidate: slow, metric: max_fct, criterion: {worst_seed: 0%}}
"""


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "model.py").write_text("mine")
    ended = cli("init", tmp_path, "--runner", "python")
    assert ended.code == 2 and "model.py already exists" in ended.err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.py", "mine")]
    assert cli("init", tmp_path / "model.py").code == 2


def test_init_names_the_runners(tmp_path):
    ended = cli("init", tmp_path / "new", "--runner", "../cli")
    assert ended.code == 2 and "command, engine, external, htsim, python" in ended.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["check", "freeze"])
def test_an_unknown_controller_gives_one_line_and_writes_nothing(tmp_path, command):
    study = Study.create(tmp_path, TINY.replace("link_gbps: 100", "controller: mnsc"))
    ended = study(command, expect=2)
    assert "round1.yaml:4: arms.slow.controller" in ended.err and "mnscc" in ended.err
    assert ended.err.count("\n") == 1 and not (tmp_path / "record").exists()


def test_the_demo_is_the_published_round_at_its_published_size(tmp_path):
    checked = heldout.check(heldout.init_demo(tmp_path))
    round = checked.round
    seeds = {"ele16": 5, "ele8": 5, "p16": 3, "failed8": 3, "n1024": 2, "incast-local": 3, "incast-spread": 3}
    assert {name: round.seed_count(name) for name in round.scenarios} == seeds
    assert [
        (h.metric, h.criterion.kind, h.criterion.margin.value, len(h.scenarios)) for h in round.hypotheses
    ] == [
        ("max_fct", "improves_by", 2, 5),
        ("max_fct", "worst_seed", 0, 5),
        ("mean_fct", "within", 2, 2),
        ("max_fct", "within", 2, 2),
    ]
    rules = [(h.criterion.test, h.criterion.summary) for h in round.hypotheses if h.id != "H2"]
    assert rules == [("point", "median"), ("point", "mean"), ("point", "mean")]
    compared = {
        (round.arms[h.candidate]["controller"], round.arms[round.baseline_of(h)]["controller"])
        for h in round.hypotheses
    }
    assert compared == {("gated-cut", "mnscc")}
    assert (round.round, checked.runs, checked.warnings) == (3, 96, ()) and "reconstruction" in round.limits[
        0
    ]


def test_the_demo_takes_a_new_folder_and_exits_0_whatever_the_verdict(tmp_path, monkeypatch):
    # The real study takes about a minute, so a tiny one stands in its place.
    (tmp_path / "package/demo_study").mkdir(parents=True)
    (tmp_path / "package/demo_study/round3.yaml").write_text(TINY)
    monkeypatch.setattr(heldout._api.init, "files", lambda _: tmp_path / "package")
    monkeypatch.chdir(tmp_path)
    Path("heldout-demo").mkdir()
    ended = cli("demo", "--jobs", "1")
    assert ended.code == 0 and "FAIL" in ended.out
    assert "FAIL" in Path("heldout-demo-2/REPORT3.md").read_text(encoding="utf-8")
    assert len(check_record("heldout-demo-2")[0][3, 1]) == 4
    assert cli("demo", "heldout-demo-2").code == 2
