"""Small studies on disk, for the tests of runners and execution."""

import json
import shutil
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

from heldout_prereg.code.copies import Code, lay_out, work_folder
from heldout_prereg.code.pins import PinSet, expand
from heldout_prereg.plan.runs import MemoryLog
from heldout_prereg.plan.seeds import design_plan
from heldout_prereg.spec.source import read_source
from heldout_validation.execution import RunOptions, execute
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners import OUTPUTS_FOLDER, make_runner

PYTHON_RUNNER = {"kind": "python", "function": "model.py:simulate"}


def write_study(folder: Path, runner, files=None, *, metrics=("score",), declared=None, **changes):
    """A hypothesis file with one key to a line, in the order below, and the study's other files."""
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    claim = {"claim": "It is no worse.", "candidate": "new", "better": "lower"}
    content = {
        "runner": runner,
        "arms": {"old": {"gain": 1}, "new": {"gain": 2}},
        "scenarios": {"only": {}},
        "hypotheses": [
            {"id": f"H{number}", **claim, "metric": metric, "criterion": {"no_worse_than": "200%"}}
            for number, metric in enumerate(metrics, start=1)
        ],
        "seeds": {"design": [1, 2, 3], "heldout": 5},
        "round": 1,
        "title": "A test",
        "limits": ["A test."],
        "baseline": "old",
    } | changes
    if declared:
        content["metrics"] = declared
    path = folder / "round1.yaml"
    path.write_text(
        "".join(f"{key}: {json.dumps(value)}\n" for key, value in content.items()), encoding="utf-8"
    )
    return read_source(path)


def python_study(folder: Path, model: str, files=None, *, settings=None, **changes):
    return write_study(
        folder, PYTHON_RUNNER | (settings or {}), {"model.py": model, **(files or {})}, **changes
    )


def command_study(folder: Path, program: str, *arguments: str, settings=None, **changes):
    runner = {"kind": "command", "argv": [sys.executable, "-S", "sim.py", *arguments], **(settings or {})}
    return write_study(folder, runner, {"sim.py": program}, **changes)


def first_run(source):
    """The transcript of the baseline on design seed 1."""
    return make_runner(source).replay(design_plan(source.round)[0])


def design_results(source, **options):
    """Results by arm and seed."""
    log, plan = MemoryLog(), design_plan(source.round)
    execute(make_runner(source), plan, log, RunOptions(**{"keep_going": True, **options}))
    return {(run.arm, run.seed): log.results[run.run_id] for run in plan}


def copied(source, trees=None, **options):
    """The runner of a format 2 study, on a private copy of all of its files but the hidden and unpinned."""
    study, unpinned = source.folder.resolve(), tuple(source.round.runner.get("unpinned", ()))
    scratch = Path(tempfile.mkdtemp(dir=work_folder(study, "tests")))
    left_out = (OUTPUTS_FOLDER, source.path.name, *unpinned)
    names = [name for name in expand(study, ["*"]) if not name.startswith(left_out)]
    folder = lay_out(scratch / "copy", study, names, unpinned, lambda name, to: shutil.copy(study / name, to))
    code = Code(study, folder, PinSet.take(folder, names), scratch, unpinned, trees or {})
    return make_runner(source, code=code, **options)


def in_turn(runner, source):
    """The results of the design runs, made one after another by one worker."""
    with ProcessGroup(runner.folder) as processes:
        return [runner.attempt([run], processes)[0] for run in design_plan(source.round)]


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def install_htsim_stand_in(path: Path):
    path.write_text(f"#!{sys.executable} -S\n{Path(__file__).with_name('htsim_stand_in.py').read_text()}")
    path.chmod(0o755)
