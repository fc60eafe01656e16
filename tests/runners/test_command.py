import functools
import re
import shlex
import sys
from pathlib import Path

import pytest

from heldout_prereg.errors import InputError
from heldout_prereg.notices import Fact, notices
from heldout_prereg.plan.runs import Result, Run
from heldout_validation.processes.output import KEPT_BYTES
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners import make_runner
from heldout_validation.runners.metrics import Answers, as_number, finite_or_none
from heldout_validation.runners.patterns import PatternReader
from heldout_validation.runners.placeholders import fill
from heldout_validation.runners.units import mixed_units
from support.runner_studies import command_study, design_results, first_run, is_gone, wait_until, write_study

PRODUCT = """
    import json, sys
    print("warming up")
    print(json.dumps({"score": int(sys.argv[1]) * int(sys.argv[2]), "host": "anything"}), end="\\r\\n\\n")
"""


def test_each_run_gets_its_parameters_and_seed(tmp_path):
    results = design_results(command_study(tmp_path, PRODUCT, "{gain}", "{seed}"))
    assert {key: result.metrics for key, result in results.items()} == {
        (arm, seed): {"score": gain * seed} for arm, gain in (("old", 1), ("new", 2)) for seed in (1, 2, 3)
    }


def test_shell_syntax_in_a_parameter_stays_one_argument(tmp_path):
    text = "; touch x $(touch y) {seed}"
    program = "import sys; print(sys.argv[1:]); print('{\"score\": 1}')"
    transcript = first_run(command_study(tmp_path, program, "{text}", defaults={"text": text}))
    assert transcript.stdout.splitlines()[0] == repr([text])
    assert shlex.split(transcript.command)[-1] == text
    assert {path.name for path in tmp_path.iterdir()} == {"round1.yaml", "sim.py"}


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("--rate={rate}", ["--rate=0.5"]),
        ("{on}", ["true"]),
        ("{flags}", ["-n", "3"]),
        ("x{flags}", ['x["-n", 3]']),
        ("{net.hosts}", ["16"]),
        ("{{rate}}", ["{rate}"]),
        ('{"a": {"b": {rate}}}', ['{"a": {"b": 0.5}}']),
        ("{print $1}", ["{print $1}"]),
    ],
)
def test_placeholders(argument, expected):
    assert fill([argument], {"rate": 0.5, "on": True, "flags": ["-n", 3], "net": {"hosts": 16}}) == expected


def test_a_run_starts_in_the_study_with_an_empty_scratch_folder_that_is_then_removed(tmp_path):
    program = """
        import os, sys
        print(os.getcwd(), sys.argv[1], sep="\\n")
        print('{"score": %d}' % len(os.listdir(sys.argv[1])))
        open(os.path.join(sys.argv[1], "log"), "w").close()
    """
    source = command_study(tmp_path, program, "{out}")
    assert {result.metrics["score"] for result in design_results(source, jobs=1).values()} == {0}
    cwd, out, _ = first_run(source).stdout.splitlines()
    assert Path(cwd) == tmp_path.resolve()
    assert not Path(out).parent.exists()


def test_a_crash_is_no_answer_and_keeps_the_tail_of_standard_error(tmp_path):
    program = "import sys; print('{\"score\": 1}'); sys.stderr.write('x' * 10**7 + __file__); sys.exit(7)"
    result = first_run(command_study(tmp_path, program)).result
    assert (result.status, result.metrics) == ("error", {})
    assert result.error.startswith("exit code 7") and result.error.endswith("xsim.py")
    assert len(result.error) < 2100


def test_a_timeout_ends_descendants_even_in_a_session_of_their_own(tmp_path):
    program = """
        import os, subprocess, time
        children = [subprocess.Popen(["sleep", "600"], start_new_session=new) for new in (False, True)]
        print(os.getpid(), *(child.pid for child in children), flush=True)
        time.sleep(600)
    """
    transcript = first_run(command_study(tmp_path, program, settings={"timeout_s": 2}))
    assert transcript.result.error == "timed out after 2 s"
    pids = transcript.stdout.split()
    assert len(pids) == 3
    wait_until(lambda: all(map(is_gone, pids)))


def test_a_timeout_ends_a_program_that_has_left_its_process_group(tmp_path):
    program = "import os, time; os.setpgrp(); print(os.getpid(), flush=True); time.sleep(600)"
    assert is_gone(first_run(command_study(tmp_path, program, settings={"timeout_s": 1})).stdout)


def test_a_background_process_neither_holds_up_its_run_nor_outlives_it(tmp_path):
    program = "import subprocess; print('{\"score\": %d}' % subprocess.Popen(['sleep', '600']).pid)"
    result = first_run(command_study(tmp_path, program)).result
    wait_until(lambda: is_gone(result.metrics["score"]))


def test_patterns_see_all_of_a_long_output_of_which_little_is_kept(tmp_path):
    program = """
        import sys
        noise = ("x" * 999 + "\\n") * 5000
        print("score = 1", noise, "score = -2.5e1", noise, sep="\\n", flush=True)
        sys.stdout.buffer.write(b"\\xff" * 9_000_000)
    """
    transcript = first_run(
        command_study(tmp_path, program, settings={"metrics": {"score": r"^score = (\S+)$"}})
    )
    assert transcript.result.metrics == {"score": -25.0}
    assert len(transcript.stdout) <= 3 * KEPT_BYTES


def last_line(tmp_path, output, names, format=2):
    answers = Answers(command_study(tmp_path, "", metrics=names, format=format).round)
    return answers.from_last_line(Run("r", "only", "old", 1), output)


@pytest.mark.parametrize(
    "value", ["NaN", "nan", "-nan", "-nan(ind)", "inf", "-Infinity", "null", '"NaN"', "1e999"]
)
def test_a_value_that_is_not_finite_is_an_answer(tmp_path, value):
    assert last_line(tmp_path, f'{{"infinite nan": 2, "x": {value}}}', ["x", "infinite nan"]).metrics == {
        "x": None,
        "infinite nan": 2,
    }


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", "printed nothing"),
        ('{"x": 1}\ndone', """not a JSON object: 'done'; an earlier line is, '{"x": 1}'"""),
        ("[1]", "expected a mapping"),
        ('{"y": 1}', r"no metric 'x'; it has \['y'\]"),
        ('{"x": true}', "not a number; for a yes or no, declare"),
        ('{"x": 1, "x": 2}', r"is both 1 and 2, which is not a number"),
        ('{"x": "1_000"}', "not a number"),
        ('{"x": "1,5"}', "not a number"),
        pytest.param("[" * 100_000, "not a JSON object", id="deep"),
    ],
)
def test_output_without_the_metric_is_no_answer(tmp_path, output, cause):
    with pytest.raises(RunFailed, match=cause):
        last_line(tmp_path, output, ["x"])


def test_format_1_takes_the_last_of_a_repeated_key_as_the_first_release_did(tmp_path):
    result = last_line(tmp_path, '{"x": 1, "x": 2, "inner": {"y": 1, "y": 2}}', ["x"], format=1)
    assert (result.metrics, result.facts) == (
        {"x": 2},
        (Fact("ambiguous-value", "x", {"was": "both 1 and 2"}),),
    )


def reading(pattern, text, strict):
    reader = PatternReader({"x": re.compile(pattern, re.MULTILINE)}, strict=strict)
    reader.scan(text)
    return finite_or_none(as_number("x", reader.value("x"))), [fact.code for fact in reader.facts]


def read_by(pattern, text):
    value, doubts = reading(pattern, text, strict=True)
    assert not doubts
    return value


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"x=([\d.]+)", "x=1.5e-05"),
        (r"x=([\d.]+).*", "x=1.5e-05 ms"),
        (r"x=(\d+)", "x=1.5"),
        (r"x=([\d.]+)", "x=1,234"),
        (r"(\d+) ms", "took -3 ms"),
        (r"(\d+) ms", "-3 ms"),
        (r"(\d+) ms", "took (−3 ms)"),
        (r"(\d+) ms", "took 1.5 ms"),
        (r"(\d+) ms", "took .5 ms"),
        (r"([\d.]+) ms", "took 1.5e-05 ms"),
        (r"took.*?([\d.]+) ms", "took 1,234 ms"),
        (r"took.*(\d+\.\d+)", "took 12.5"),
        *[
            (r"x=([\d.]+)", f"x={number}")
            for number in [
                *("0.12D+04", "0.12d4", "1.5Q-2", "0.12+104", "1.5*^-3", "1.2×10^3", "1.2 x 10⁻³", "2^10"),
                *("1_000", "1'000", "1\u202f000", "1:30", "3/4", "1m30s", "1.2k", "12M", "0x1F", "0b11"),
            ]
        ],
        *[
            (r"([\d.]+) s", f"took {number} s")
            for number in ["0.12D+04", "0.12+104", "1_000", "1:30.5", "3/4", "1m30", "0x10", "–3", "10^3"]
        ],
    ],
)
def test_a_pattern_that_cuts_a_number_short_is_not_believed(pattern, text):
    with pytest.raises(RunFailed, match="only part of the number"):
        read_by(pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        (r"^\d+,(\d+),", "1,234,5", 234),
        (r"p99(.*)", "p99 1.5", 1.5),
        (r"x\.+(\d+)", "x....5.", 5),
        (r"run-(\d+)", "run-7", 7),
        (r"x=(\S+)", "x=0.12D+04", 1200),
        (r"x=(\d+)/", "x=3/4", 3),
        (r"x=\d+/(\d+)", "x=3/4", 4),
        (r"x=([\d.]+)K", "x=273.1K", 273.1),
        (r"x=([\d.]+)", "x=4.2ms", 4.2),
        (r"x=([\d.]+)", "x=12MB", 12),
        (r"x=([\d.]+)", "x=2.5x faster", 2.5),
        (r"p99\W(\d+)", "p99:30", 30),
        (r"(\d+) ms", "p99:30 ms", 30),
        (r"speed(\d+)", "speed30", 30),
        (r"inf norm: ([\d.]+)", "inf norm: 2", 2),
        (r"x.*?(\d+)", "x in nanoseconds: 2", 2),
        (r"x=([\d.]+)", "x=nan\nx=2 y=nan", 2),
        (r"x=([\d.]+)", "x=2\nx=nan", None),
        (r"x=(\d+\.\d+) ms", "x=2.5 ms\nx=-inf ms", None),
        (r"x=(\d+) ms", "x=Infinity ms", None),
        (r"x.*?([\d.]+)", "x is NaN after 100 steps", None),
    ],
)
def test_the_last_match_counts_even_where_it_is_not_finite(pattern, text, value):
    assert read_by(pattern, text) == value


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"reward: ([\d.]+)", "reward: 20.5\nreward: -80.5"),
        (r"reward: ([\d.]+)", "epoch 1 reward: 20.5\nfinal reward: -80.5\nbye"),
        (r"(?<=reward: )[\d.]+", "reward: 20.5\nreward: -80.5"),
        (r"loss: ([\d.]+) ms", "loss: 2.5 ms\nloss: 3.1e+12 ms"),
        (r"loss: ([\d.]+) ms", "loss: 2.5 ms\nloss: 1,200.5 ms"),
        (r"loss: ([\d.]+)", "loss: 2.5\nloss: -8.5 after divergence"),
        (r"loss=(\d+\.\d+)", "loss=2.5\nloss=100"),
        (r"loss: ([\d.]+)", "loss: 2.5\nloss: None"),
        (r"loss:\s+([\d.]+)", "loss:   2.5\nloss:******"),
        (r"^wait: (\S+) ms", "wait: 800.5 ms\nwait: 12.5 s"),
        (r"^wait: ([\d.]+)ms$", "wait: 800.5ms\nwait: 2min"),
        (r"used (\d+) MiB", "used 900 MiB\nused 1.2 GiB"),
    ],
)
def test_an_earlier_line_does_not_stand_in_for_a_last_one_that_the_pattern_misses(pattern, text):
    with pytest.raises(RunFailed, match="but not the later"):
        read_by(pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text", "doubt"),
    [
        (r"x: ([\d.]+)", "x: -1\nx: None\nx: 12", None),
        (r"^x: ([\d.]+)", "x: 12\nmax: -1\nbest x: -1", None),
        (r"layer 1: (\S+)", "layer 1: 12\nlayer 2: 5", None),
        (r"x: (\S+) \(test\)", "x: 12 (test)\nx: 5 (train)", None),
        (r"^(\d+)$", "12\n******\ndone", None),
        (r"x: (\d+) \d+", "x: 12 345", None),
        (r"x: \x1b\[1m(\d+)", "x: \x1b[1m12\x1b[0m", None),
        (r"x: (\d+)/", "x: 12/50", None),
        (r"x: ([\d.]+)", "x: 12\nx: diverged", "later-line-missed"),
        (r"x: (\S+) ms", "x: 12 ms\nx: 30 samples", "later-line-missed"),
        (r"x: (\S+) ms", "mean x: 12 ms\ntotal x: 3 s", "later-line-missed"),
        (r"x: ([\d.]+)", "x: 12\nbaseline x: None", "later-line-missed"),
        (r"x: (\d+\.\d+)", "x: 12.0\nx: 3 spikes", "later-line-missed"),
        (r"x: (\d+)", "x: 12\nlowest x: -5", "later-line-missed"),
        *[(r"x: ([\d.]+)", f"x: 12{rest}", "part-of-number") for rest in (" 345", "/50", ":30", "M", "d4h")],
        (r"(\d+) passed", "job 7:12 passed", "part-of-number"),
    ],
)
def test_what_the_first_release_may_have_read_as_meant_fails_no_run_of_format_1(pattern, text, doubt):
    assert reading(pattern, text, strict=False) == (12, [doubt] if doubt else [])


@pytest.mark.parametrize("text", ["x: 1.5e-05", "x: 1,234", "x: 0.12D+04", "x: 20.5\nx: -80.5"])
def test_what_nobody_can_have_meant_fails_in_format_1_too(text):
    with pytest.raises(RunFailed, match="the pattern of metric 'x'"):
        reading(r"x: ([\d.]+)", text, strict=False)


def test_doubts_about_many_runs_are_in_their_results_and_make_one_line(tmp_path):
    program = "import sys; print(f'correct: 4{sys.argv[1]}/50')"
    source = command_study(tmp_path, program, "{seed}", settings={"metrics": {"score": r"correct: (\d+)"}})
    results = design_results(source, jobs=1)
    assert results["new", 3].metrics == {"score": 43}
    (notice,) = notices(fact for result in results.values() for fact in result.facts)
    assert notice.code == "part-of-number" and "takes 41 out of" in notice.text and "6 runs" in notice.text


def test_a_missed_line_is_found_in_a_later_block_of_output():
    reader = PatternReader({"x": re.compile(r"x=(\d+)")}, strict=False)
    for block in ("x=1\n", "x=-2\n", "bye\n"):
        reader.scan(block)
    with pytest.raises(RunFailed, match="later 'x=-2'"):
        reader.value("x")
    reader.scan("x=3\n")
    assert reader.value("x") == "3"


def test_neither_a_colour_code_nor_the_infinity_of_windows_is_a_one():
    assert read_by(r"x=([\d.]+)", "x=1.#INF00") is None
    assert read_by(r"x=([\d.]+)", "x=2\nx=-1.#IND") is None
    with pytest.raises(RunFailed, match="colour code"):
        read_by(r"x:\D*([\d.]+)", "x: \x1b[1;31m50.5\x1b[0m")


def test_a_unit_that_differs_between_runs_is_pointed_out(tmp_path):
    program = "import sys; print('took', {'1': '900ms', '2': '1.2s'}[sys.argv[1]])"
    source = command_study(tmp_path, program, "{gain}", settings={"metrics": {"score": r"took ([\d.]+)"}})
    results = [make_runner(source).replay(Run(arm, "only", arm, 1)).result for arm in ("old", "new")]
    assert mixed_units(results) == [Fact("mixed-units", "score", {"units": ["ms", "s"]})]


@pytest.mark.parametrize(
    ("words", "is_mixed"),
    [
        *[
            (pair, True)
            for pair in ("us ms", "m ms", "usec msec", "seconds minute", "kB MiB", " k", "furlongs ells")
        ],
        *[(pair, False) for pair in ("ms ms", "step steps", "converged stopped", " improved")],
    ],
)
def test_units_are_told_from_remarks_without_knowing_any(words, is_mixed):
    results = [Result("r", "ok", units={"x": word}) for word in words.split(" ")]
    assert bool(mixed_units([*results, Result("of an earlier release", "ok")])) == is_mixed


def test_a_nested_value_that_never_reaches_the_program_is_pointed_out(tmp_path):
    defaults = {"opt": {"lr": 1, "momentum": 2}, "whole": {"a": 1}}
    source = command_study(tmp_path, "", "{seed}", "{gain}", "{opt.lr}", "{whole}", defaults=defaults)
    assert make_runner(source).facts == [Fact("parameter-unused", "opt.momentum")]


def test_files_that_the_command_names_are_pinned(tmp_path):
    files = dict.fromkeys(["a.json", "b.json", "tool/run.py", "lib/x.py", "unrelated.txt"], "")
    argv = [sys.executable, "-m", "tool.run", "--config={config}", "x" * 5000, "{seed}"]
    arms = {"old": {"config": "./a.json"}, "new": {"config": str(tmp_path.resolve() / "b.json")}}
    runner = make_runner(
        write_study(tmp_path, {"kind": "command", "argv": argv, "files": ["lib/"]}, files, arms=arms)
    )
    assert runner.files == ("a.json", "b.json", "lib", "tool/run.py")
    assert runner.facts == []


def test_a_package_that_is_run_as_a_module_is_pinned(tmp_path):
    runner = {"kind": "command", "argv": [sys.executable, "-m", "tool", "{seed}", "{gain}"]}
    assert make_runner(write_study(tmp_path, runner, {"tool/__main__.py": ""})).files == ("tool",)


def test_what_the_command_names_but_the_freeze_would_not_pin_is_pointed_out(tmp_path):
    study, outside = tmp_path / "study", tmp_path / "model.cfg"
    (study / "data").mkdir(parents=True)
    outside.touch()
    for name in ("../model.cfg", str(outside), "data"):
        write = functools.partial(command_study, study, "", "{seed}", "{gain}", name)
        assert make_runner(write()).facts == [Fact("named-not-pinned", name)]
        assert make_runner(write(settings={"files": [name]})).facts == []


def test_a_command_that_pins_nothing_is_pointed_out(tmp_path):
    runner = {"kind": "command", "argv": ["sh", "-c", "python3 sim.py {gain} {seed}"]}
    assert make_runner(write_study(tmp_path, runner, {"sim.py": ""})).facts == [Fact("nothing-pinned")]


def test_values_that_never_reach_the_program_are_pointed_out(tmp_path):
    assert [notice.text for notice in notices(make_runner(command_study(tmp_path, "")).facts)] == [
        "argv has no {gain}, so the program never sees that parameter.",
        "argv has no {seed}, so the program never sees its seed.",
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kind": "comand"}, "did you mean 'command'"),
        ({"timeout": 5}, "did you mean 'timeout_s'"),
        ({"timeout_s": 0}, "greater than 0"),
        ({"argv": "python3 sim.py"}, "must be a list"),
        ({"argv": ["echo hello"]}, "no shell"),
        ({"argv": ["no-such-program"]}, "no such program"),
        ({"argv": ["./sim.py"]}, "make it executable"),
        ({"argv": ["echo", "{gian}"]}, "{gian} has no value"),
        ({"argv": ["echo", {"seed": None}]}, "quote"),
        ({"files": ["gone.py"]}, "gone.py does not exist"),
        ({"metrics": {"score": "("}}, "not a regular expression"),
        ({"metrics": {"score": "(a)(b)"}}, "one group"),
    ],
)
def test_bad_settings_are_refused_with_their_line(tmp_path, settings, cause):
    with pytest.raises(InputError, match=rf"round1\.yaml:1: .*{re.escape(cause)}"):
        make_runner(command_study(tmp_path, "", settings=settings))


def test_a_metric_without_a_pattern_is_refused(tmp_path):
    with pytest.raises(InputError, match=r":4: .*no metric 'score'"):
        make_runner(command_study(tmp_path, "", settings={"metrics": {"scor": "x"}}))


def test_a_parameter_cannot_replace_the_seed(tmp_path):
    with pytest.raises(InputError, match=r":3: .*\{seed\} is set by heldout"):
        make_runner(command_study(tmp_path, "", "{seed}", scenarios={"only": {"seed": 4}}))
