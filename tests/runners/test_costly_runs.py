"""What a costly run needs: its files kept and read, its name, curves, a warm-up and a time limit."""

import hashlib
import math
import sys

import pytest

from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Run
from heldout_prereg.plan.seeds import design_plan
from heldout_validation.runners import make_runner, outputs, program
from heldout_validation.runners.metrics import Answers
from support.runner_studies import command_study, copied, first_run, in_turn, python_study, write_study

TWO_RUNS = {"design": [1], "heldout": 5}
CURVE = {"loss": {"type": "curve"}}
TRAIN = """
    import os, sys
    from pathlib import Path
    def simulate(seed, gain, out):
        os.makedirs("logs/today")
        Path("logs/today/loss.csv").write_text(f"{gain * 4},{gain * 2},{gain}")
        Path("best.pt").write_text(f"weights {gain}")  # in place of a stale one, which is pinned
        Path(out, "last.pt").write_text("last")
        Path("scratch.tmp").touch()
        print("trained", gain)
        print("careful", file=sys.stderr)
        if os.environ["FAIL"] == str(gain):
            sys.exit(3)
    if __name__ == "__main__":
        simulate(0, int(sys.argv[1]), sys.argv[2])
"""
READ = """
    def read(folder, stdout):
        (log,) = folder.rglob("*.csv")
        loss = [float(each) for each in log.read_text().split(",")]
        return {"score": loss[-1], "loss": loss, "told": int(stdout.split()[-1])}
"""


def training(tmp_path, kind, fail=0, **settings):
    own = {"function": "train.py:simulate"}
    if kind == "command":
        own = {"argv": [sys.executable, "-S", "train.py", "{gain}", "{out}", "{seed}"]}
    runner = {"kind": kind, **own, "read": "metrics.py:read", "env": {"FAIL": str(fail)}, **settings}
    files = {"train.py": TRAIN, "metrics.py": READ, "best.pt": "stale", "old/loss.csv": "9"}
    return write_study(tmp_path, runner, files, format=2, seeds=TWO_RUNS, declared=CURVE)


@pytest.mark.parametrize("kind", ["command", "python"])
def test_a_runs_own_files_are_read_and_kept_also_if_it_fails(tmp_path, kind):
    source = training(tmp_path, kind, fail=2, keep=["*.pt", "logs/"])
    done, broken = in_turn(copied(source, keep_outputs=True), source)
    assert (done.metrics, done.curves) == ({"score": 1, "told": 1}, {"loss": [4, 2, 1]})
    assert done.facts == (Fact("output-pinned", "best.pt"),)
    assert not broken.final
    for gain, result in enumerate((done, broken), start=1):
        folder = f"heldout-outputs/round1/{result.run_id}"
        names = {"stdout.txt", "stderr.txt", "best.pt", "last.pt", "logs/today/loss.csv"}
        assert result.outputs == {
            f"{folder}/{name}": hashlib.sha256((tmp_path / folder / name).read_bytes()).hexdigest()
            for name in names
        }
        assert (tmp_path / folder / "best.pt").read_text() == f"weights {gain}"
        assert (tmp_path / folder / "stdout.txt").read_text() == f"trained {gain}\n"
        assert (tmp_path / folder / "stderr.txt").read_text().startswith("careful\n")
    assert (tmp_path / "heldout-outputs/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("settings", "stale"),
    [
        ({"keep": ["*.pt", "old/"]}, ["best.pt", "old/loss.csv"]),
        ({"keep": ["*"]}, []),
        ({"keep": ["*.pt"], "files": ["best.pt"]}, []),
    ],
)
def test_what_an_earlier_run_left_is_pointed_out_if_it_is_pinned_unasked(tmp_path, settings, stale):
    runner = copied(training(tmp_path, "command", **settings))
    assert runner.facts == [Fact("output-pinned", name) for name in stale]


def test_a_log_that_a_run_adds_to_is_not_read_without_a_warning(tmp_path):
    files = {"log": "9\n", "m.py": "def read(folder, _): return {'score': (folder / 'log').read_text()[0]}"}
    runner = {"kind": "command", "argv": [sys.executable, "-Sc", "open('log', 'a').write('1')"]}
    source = write_study(tmp_path, runner | {"read": "m.py:read"}, files, format=2, seeds=TWO_RUNS)
    assert [each.facts for each in in_turn(copied(source), source)] == [(Fact("output-pinned", "log"),)] * 2


def test_a_second_try_overwrites_nothing_and_a_trial_keeps_nothing(tmp_path):
    source = command_study(tmp_path, "print('{\"score\": 1}')", format=2, settings={"keep": ["*.ckpt"]})
    run = design_plan(source.round)[0]
    trial = copied(source).replay(run).result
    assert (trial.outputs, trial.facts) == ({}, (Fact("nothing-to-keep", "*.ckpt"),))
    assert not (tmp_path / "heldout-outputs").exists()
    runner = copied(source, keep_outputs=True)
    tries = [min(runner.replay(run).result.outputs) for _ in range(2)]
    assert tries == [f"heldout-outputs/round1/{run.run_id}{end}/stderr.txt" for end in ("", "-2")]


def test_a_run_that_times_out_in_place_keeps_what_it_wrote_under_out(tmp_path):
    script = "import sys, time; open(sys.argv[1] + '/a.pt', 'w').close(); time.sleep(600)"
    settings = {"keep": ["*.pt"], "in_place": True, "timeout_s": 5 if sys.platform == "win32" else 1}
    source = command_study(tmp_path, script, "{out}", format=2, settings=settings)
    result = make_runner(source, keep_outputs=True).replay(design_plan(source.round)[0]).result
    assert result.error.startswith("timed out")
    assert sorted(name.rpartition("/")[2] for name in result.outputs) == ["a.pt", "stderr.txt", "stdout.txt"]


def test_a_pattern_of_keep_names_files_and_folders_at_any_depth(tmp_path):
    for name in (
        "a.pt",
        "deep/b.pt",
        "a.pth",
        "logs/x",
        "run/logs/y",
        "blogs/z",
        "ckpt/1/c.bin",
        "ckpt/d.bin",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    files, facts = outputs.chosen(tmp_path, [], ["*.pt", "./logs/", "ckpt/**/*.bin"])
    assert (list(files), facts) == (
        ["a.pt", "deep/b.pt", "logs/x", "run/logs/y", "ckpt/1/c.bin", "ckpt/d.bin"],
        [],
    )


def test_read_gets_the_end_of_a_long_output_in_whole_lines_and_that_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "MAX_READ_BYTES", 12)
    files = {"sim.py": "import sys; sys.stdout.buffer.write(b'1000\\n2000\\n3000\\n4000\\n')"}
    files["m.py"] = "def read(folder, stdout): print('mine'); return {'score': sum(map(int, stdout.split()))}"
    runner = {"kind": "command", "argv": [sys.executable, "-S", "sim.py"], "read": "m.py:read"}
    source = write_study(tmp_path, runner, files, format=2)
    transcript = copied(source).replay(design_plan(source.round)[0])
    assert (transcript.result.metrics, transcript.result.facts) == (
        {"score": 7000},
        (Fact("output-cut", "m.py:read"),),
    )
    assert transcript.stdout.startswith("1000")


def test_a_read_that_fails_is_named_in_the_runs_error(tmp_path):
    source = training(tmp_path, "command")
    (tmp_path / "metrics.py").write_text("def read(folder, stdout): (folder / 'absent.json').read_text()")
    assert in_turn(copied(source), source)[0].error.startswith("in metrics.py:read: FileNotFoundError")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"read": "metrics.read"}, "FILE.py:NAME"),
        ({"read": "train.py:simulate"}, "missing a required argument: 'out'"),
        ({"read": "metrics.py:raed"}, "no attribute 'raed'"),
        ({"metrics": {"score": "(.)"}}, "patterns would do nothing"),
        ({"keep": ["../*.pt"]}, "the run's own folder"),
        ({"warmup": 1}, "only a round with a `measure`"),
        ({"env": {"A": "{gian}"}}, r"\{gian\} has no value"),
        ({"env": {"A=B": "c"}}, "name of a variable"),
    ],
)
def test_bad_keys_are_refused_with_their_line(tmp_path, settings, cause):
    with pytest.raises(InputError, match=rf"yaml:1: .*{cause}"):
        copied(training(tmp_path, "command", **settings))


@pytest.mark.parametrize("kind", ["command", "python"])
def test_a_run_can_be_told_which_one_it_is(tmp_path, kind):
    script = """
        import os, sys
        def simulate(seed, gain, run_id, arm, scenario="mine"):
            sys.exit(" ".join([run_id, arm, scenario, os.environ["NAME"]]))
        if __name__ == "__main__":
            simulate(0, 0, *sys.argv[1:])
    """
    keys = {"settings": {"env": {"NAME": "{scenario}/{gain}"}}, "format": 2, "seeds": TWO_RUNS}
    source = python_study(tmp_path, script, **keys)
    if kind == "command":
        source = command_study(tmp_path, script, "{run_id}", "{arm}", **keys)
    old, new = in_turn(copied(source), source)
    assert f"{old.run_id} old mine only/1" in old.error and f"{new.run_id} new mine only/2" in new.error


@pytest.mark.parametrize(
    ("given", "curves", "codes"),
    [
        ([1, None, math.inf, "2.5"], {"loss": [1, None, None, 2.5]}, []),
        ("[3, nan]", {"loss": [3, None]}, []),
        (list(range(1000)), {"loss": list(range(1000))}, []),
        (list(range(1001)), {"loss": list(range(1000))}, ["curve-cut"]),
        ([[0, 1]], {}, ["curve-unreadable"]),
        (4, {}, ["curve-unreadable"]),
    ],
)
def test_a_curve_is_kept_apart_and_never_fails_a_run(tmp_path, given, curves, codes):
    answers = Answers(python_study(tmp_path, "", format=2, declared=CURVE).round)
    result = answers.from_mapping(Run("r", "only", "old", 1), {"score": 1, "loss": given})
    assert (result.metrics, result.curves, [fact.code for fact in result.facts]) == (
        {"score": 1},
        curves,
        codes,
    )


def test_a_function_may_give_a_curve_as_an_array(tmp_path):
    model = "import numpy\ndef simulate(seed, gain): return {'score': 1, 'loss': numpy.arange(5000.0)}"
    result = first_run(python_study(tmp_path, model, format=2, declared=CURVE)).result
    assert (result.curves, result.facts) == ({"loss": list(range(1000))}, (Fact("curve-cut", "loss"),))


def test_each_arm_is_warmed_up_once_and_on_a_design_seed(tmp_path):
    model = f"""
        def simulate(seed, gain):
            print(f"{{gain}}:{{seed}}", file=open({str(tmp_path / ".calls")!r}, "a"))
    """
    keys = {"declared": {"score": {"measure": "wall_s"}}, "seeds": {"design": [7, 8], "heldout": 5}}
    source = python_study(tmp_path, model, format=2, settings={"warmup": 2}, **keys)
    assert len(in_turn(copied(source), source)) == 4
    assert (tmp_path / ".calls").read_text().split() == ["1:7"] * 3 + ["2:7"] * 3 + ["1:8", "2:8"]


@pytest.mark.parametrize("study", [command_study, python_study])
def test_a_run_that_times_out_counts_as_the_limit_of_its_time(tmp_path, study):
    script = (
        "import time\ndef simulate(seed, gain): time.sleep(600)\nif __name__ == '__main__': simulate(0, 0)"
    )
    keys = {"metrics": ("took", "score"), "declared": {"took": {"measure": "wall_s", "censor_at": 0.2}}}
    result = first_run(study(tmp_path, script, format=2, settings={"timeout_s": 0.3}, **keys)).result
    assert (result.status, result.metrics) == ("ok", {"took": 0.2, "score": None})
    with pytest.raises(InputError, match=r"times out after 0\.1 s is not known to reach `censor_at: 0\.2`"):
        make_runner(study(tmp_path, script, format=2, settings={"timeout_s": 0.1}, **keys))


@pytest.mark.parametrize(
    ("printed", "kept"),
    [("inf", 50), ("Infinity", 50), ("1e999", 50), ("9" * 400, 50), ("-inf", None), ("nan", None)],
)
def test_only_plus_infinity_counts_as_the_limit(tmp_path, printed, kept):
    keys = {"format": 2, "declared": {"score": {"censor_at": 50}}}
    script = f"print('{{\"score\": {printed}}}')"
    for settings in ({}, {"metrics": {"score": r": ([\de]+)"}}):
        assert first_run(command_study(tmp_path, script, settings=settings, **keys)).result.metrics == {
            "score": kept
        }
