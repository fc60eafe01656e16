import os
import py_compile
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

from heldout_prereg.code.copies import Code
from heldout_prereg.code.pins import PinSet
from heldout_prereg.errors import InputError
from heldout_validation.processes.host import _plain
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners import make_runner
from heldout_validation.runners.metrics import as_number, finite_or_none
from support.runner_studies import command_study, design_results, first_run, python_study

PRODUCT = "def simulate(seed, gain): return {'score': seed * gain}"


def test_the_function_imports_its_own_siblings_and_nothing_of_heldout(tmp_path):
    model = """
        import sys, engine
        from lib.scale import FACTOR
        def simulate(seed, gain):
            print("chatter", file=sys.__stdout__)
            assert not any(name.startswith(("heldout", "numpy")) for name in sys.modules)
            return {"score": engine.BASE + FACTOR * gain * seed, "extra": object()}
    """
    files = {"engine.py": "BASE = 100", "lib/scale.py": "FACTOR = 10"}
    source = python_study(tmp_path, model, files, settings={"files": ["engine.py", "lib/"]})
    assert make_runner(source).files == ("engine.py", "lib", "model.py")
    assert design_results(source)["new", 3].metrics == {"score": 160}
    transcript = first_run(source)
    assert (transcript.command, transcript.stdout) == ("model.py:simulate(seed=1, gain=1)", "chatter\n")
    assert not list(tmp_path.rglob("__pycache__"))


def test_a_function_inside_a_package_may_import_relatively(tmp_path):
    files = {
        "sim/__init__.py": "",
        "sim/base.py": "BASE = 7",
        "sim/model.py": "from .base import BASE\ndef simulate(seed, gain): return {'score': BASE}",
    }
    source = python_study(
        tmp_path, "", files, settings={"function": "sim/model.py:simulate", "files": ["sim"]}
    )
    assert first_run(source).result.metrics == {"score": 7}


def test_numpy_values_are_numbers(tmp_path):
    model = "import numpy\ndef simulate(seed, gain): return {'a': numpy.float32(1.5), 'b': numpy.ma.masked}"
    result = first_run(python_study(tmp_path, model, metrics=("a", "b"))).result
    assert (result.status, result.metrics) == ("ok", {"a": 1.5, "b": None})


def test_only_what_is_one_real_number_is_taken_for_one():
    import numpy as np
    import pandas as pd

    def taken(value):
        return finite_or_none(as_number("x", _plain(value)))

    numbers = [np.int64(2), np.array(2.0), np.ma.array([2.0]), Decimal(2), Fraction(4, 2), np.longdouble(2)]
    assert [taken(value) for value in numbers] == [2] * 6
    assert [taken(b"12\n"), taken(np.bytes_(b"12"))] == [12, 12]  # as the first release read them
    nothing = [np.ma.masked, np.ma.masked_invalid([np.nan]), np.ma.masked_equal(3, 3), pd.NA, None]
    assert [taken(value) for value in nothing] == [None] * 5
    for value in [
        *(np.timedelta64(5, "ns"), np.datetime64(5, "ns"), pd.Timedelta(5), pd.NaT, np.complex64(2), 2j),
        *(b"twelve", np.array([1, 2]), np.ma.masked_all(2), [2], np.True_),
    ]:
        with pytest.raises(RunFailed, match="not a number"):
            taken(value)


def test_the_ticks_of_a_duration_count_with_a_doubt_in_format_1_and_not_at_all_in_format_2(tmp_path):
    model = "import numpy\ndef simulate(seed, gain): return {'score': numpy.timedelta64(5, 'ns')}"
    old, new = (first_run(python_study(tmp_path, model, format=number)).result for number in (1, 2))
    assert (old.metrics, [fact.code for fact in old.facts]) == ({"score": 5}, ["ambiguous-value"])
    assert "is a duration or a date" in new.error


def test_a_run_cannot_change_the_parameters_of_the_next(tmp_path):
    model = "def simulate(seed, gain, items): items.append(0); return {'score': len(items)}"
    results = design_results(python_study(tmp_path, model, defaults={"items": []}), jobs=1)
    assert {result.metrics["score"] for result in results.values()} == {1}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (
            "1 / 0",
            'ZeroDivisionError: division by zero\nTraceback (most recent call last):\n  File "model.py"',
        ),
        ("sys.exit(0)", "SystemExit"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("time.sleep(600)", "timed out after 2 s"),
        ("return 1.5", "expected a mapping"),
    ],
)
def test_one_failing_run_spoils_no_other(tmp_path, statement, cause):
    model = f"""
        import os, sys, time
        def simulate(seed, gain):
            if (seed, gain) == (2, 1):
                {statement}
            return {{"score": seed}}
    """
    results = design_results(python_study(tmp_path, model, settings={"timeout_s": 2}), jobs=1)
    broken = results.pop(("old", 2))
    assert broken.status == "error" and cause in broken.error
    assert all(result.metrics == {"score": seed} for (_, seed), result in results.items())


@pytest.mark.parametrize(
    "statement",
    [
        "import helper",
        "import runpy; runpy.run_path('helper.py')",
        "try: import helper\nexcept BaseException: pass",
    ],
)
def test_unpinned_code_is_refused_before_any_run(tmp_path, statement):
    with pytest.raises(
        InputError, match=r"yaml:1: .*helper\.py is imported from the study folder but is not pinned"
    ):
        make_runner(python_study(tmp_path, f"{statement}\n{PRODUCT}", {"helper.py": ""}))


def test_bytecode_without_a_source_must_be_pinned_too(tmp_path):
    source = python_study(tmp_path, f"import helper\n{PRODUCT}", {"gone.py": ""})
    py_compile.compile(tmp_path / "gone.py", tmp_path / "helper.pyc")
    (tmp_path / "gone.py").unlink()
    with pytest.raises(InputError, match=r"helper\.pyc is imported"):
        make_runner(source)


def test_an_unpinned_import_inside_the_function_stops_the_runs(tmp_path):
    source = python_study(tmp_path, "def simulate(seed, gain): import helper", {"helper.py": ""})
    with pytest.raises(InputError, match=r"helper\.py .* not pinned"):
        design_results(source)


def test_a_glob_pins_what_it_matched_at_the_freeze_and_no_more(tmp_path):
    source = python_study(
        tmp_path, f"import late\n{PRODUCT}", {"late.py": ""}, settings={"files": ["**/*.py"]}
    )
    assert make_runner(source).pinned == ("late.py", "model.py")
    with pytest.raises(InputError, match=r"late\.py is imported"):
        make_runner(source, code=Code.in_place(PinSet.take(tmp_path, ["model.py"])))


def test_packages_installed_inside_the_study_folder_need_no_pin(tmp_path):
    model = f"import sys; sys.path.append('.venv/lib/site-packages'); import tool\n{PRODUCT}"
    source = python_study(tmp_path, model, {".venv/lib/site-packages/tool.py": ""})
    assert first_run(source).result.metrics == {"score": 1}


@pytest.mark.parametrize("kind", ["python", "command"])
@pytest.mark.parametrize("pinned", ["lib", "lib/value.py"])
def test_stale_bytecode_never_stands_in_for_a_pinned_source(tmp_path, kind, pinned):
    helper = tmp_path / "lib/value.py"
    helper.parent.mkdir()
    helper.write_text("VALUE = 1")
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = helper.stat()
    helper.write_text("VALUE = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    code = "from lib.value import VALUE\nprint('{\"score\": %d}' % VALUE)\n"
    assert subprocess.check_output([sys.executable, "-Sc", code], cwd=tmp_path) == b'{"score": 1}\n'

    code += "def simulate(seed, gain): return {'score': VALUE}"
    study = python_study if kind == "python" else command_study
    results = design_results(study(tmp_path, code, settings={"files": [pinned]}), jobs=1)
    assert {result.metrics["score"] for result in results.values()} == {2}


@pytest.mark.parametrize(
    ("model", "function", "cause"),
    [
        (PRODUCT, "model.simulate", "FILE.py:NAME"),
        (PRODUCT, "gone.py:simulate", "does not exist"),
        (PRODUCT, "../model.py:simulate", "must lie in the study folder"),
        (PRODUCT, "model.py:simulat", "no attribute 'simulat'"),
        ("def simulate(:", "model.py:simulate", "SyntaxError"),
        ("simulate = 3", "model.py:simulate", "not a callable"),
        ("def simulate(seed, gian): pass", "model.py:simulate", "unexpected keyword argument 'gain'"),
        ("def simulate(seed, gain, load): pass", "model.py:simulate", "missing a required argument: 'load'"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused(tmp_path, model, function, cause):
    with pytest.raises(InputError, match=rf"yaml:1: runner\.function: .*{cause}"):
        make_runner(python_study(tmp_path, model, settings={"function": function}))


def test_a_run_needs_only_the_metrics_of_its_own_scenario(tmp_path):
    common = {"claim": "c", "candidate": "new", "better": "lower", "criterion": {"no_worse_than": "1%"}}
    source = python_study(
        tmp_path,
        "def simulate(seed, gain, name): return {name: 4}",
        scenarios={name: {"name": name} for name in "ab"},
        hypotheses=[{"id": name, "metric": name, "scenarios": [name], **common} for name in "ab"],
    )
    assert first_run(source).result.metrics == {"a": 4}
