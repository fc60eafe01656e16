"""Runs from a private copy: each sees the frozen files, and nothing of another run."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

import heldout
from heldout_prereg.code.copies import CodeWatch
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.notices import Fact
from heldout_prereg.plan.seeds import design_plan
from heldout_validation.processes import run_folder
from heldout_validation.processes.process_group import RunFailed
from heldout_validation.runners import build, files_named, make_runner, runner_settings
from support.runner_studies import copied, in_turn, is_gone, python_study, wait_until, write_study

TWO_RUNS = {"design": [1], "heldout": 5}
FILES = {"top.txt": "1", "data/a.txt": "20", "data/deep/b.txt": "300"}
LOOK = """
import json, os, shutil, sys
from pathlib import Path
def simulate(seed=0, gain=0):
    found = [path for path in Path("..").rglob("*") if path.suffix not in (".py", ".yaml")]
    answer = {"score": sum(int(path.read_text()) for path in found if path.is_file()), "entries": len(found)}
%s
    return answer
if __name__ == "__main__":
    print(json.dumps(simulate()))
"""
AS_FROZEN = {"score": 321, "entries": 6}  # three files, two folders and the study


def study(tmp_path, kind, misdeed, files=FILES, **settings):
    program = {"sim.py": LOOK % textwrap.indent(misdeed, "    ")}
    own = {"argv": [sys.executable, "-S", "sim.py"]} if kind == "command" else {"function": "sim.py:simulate"}
    return write_study(tmp_path, {"kind": kind, **own, **settings}, files | program, format=2, seeds=TWO_RUNS)


@pytest.mark.parametrize(
    ("kind", "own_files", "misdeed"),
    [
        ("command", 200, "Path('data/a.txt').write_text('77'); os.makedirs('new/er'); Path('../up').touch()"),
        ("python", 200, "open('top.txt', 'a').write('0'); os.mkdir('new'); os.chdir('new')"),
        ("command", 0, "shutil.rmtree('data'); os.remove('top.txt'); os.mkdir('top.txt')"),
        ("python", 0, "Path('t').write_text('5'); os.replace('t', 'data/deep/b.txt')"),
        ("python", 200, "os.rename('data', 'moved'); Path('data').write_text('5')"),
    ],
)
def test_whatever_a_run_does_to_its_folder_the_next_finds_the_frozen_files(
    tmp_path, monkeypatch, kind, own_files, misdeed
):
    monkeypatch.setattr(run_folder, "MAX_OWN_FILES", own_files)
    source = study(tmp_path, kind, misdeed)
    runner = copied(source)
    (tmp_path / "top.txt").write_text("9")  # The author's folder is free.
    assert [result.metrics for result in in_turn(runner, source)] == [AS_FROZEN] * 2
    runner.copy.pins.check()
    assert [path.name for path in runner.copy.scratch.iterdir()] == ["copy"]


def test_a_large_file_is_not_copied_and_a_write_to_it_shows_in_the_watch(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "MAX_OWN_BYTES", 2)
    source = study(tmp_path, "python", "if gain == 2: open('data/deep/b.txt', 'a').write('0')")
    runner = copied(source)
    watch, folder = CodeWatch(runner.copy), run_folder.RunFolder(runner.copy)
    assert (folder.path / "data/deep/b.txt").samefile(runner.folder / "data/deep/b.txt")
    assert not (folder.path / "top.txt").samefile(runner.folder / "top.txt")
    watch.check()
    in_turn(runner, source)
    with pytest.raises(IntegrityError, match=r"b\.txt was changed"):
        watch.check()


def test_without_hard_links_every_file_is_copied_and_put_back(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(run_folder, "MAX_OWN_FILES", 0)
    source = study(tmp_path, "python", "Path('data/a.txt').write_text('77')")
    assert [result.metrics for result in in_turn(copied(source), source)] == [AS_FROZEN] * 2


@pytest.mark.skipif(os.name == "nt", reason="the run makes a symbolic link")
def test_the_sweep_follows_no_link_out_of_the_folder(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "a.txt").write_text("mine")
    misdeed = f"shutil.rmtree('data'); os.symlink({str(elsewhere)!r}, 'data')"
    source = study(tmp_path / "study", "python", misdeed)
    assert [result.metrics for result in in_turn(copied(source), source)] == [AS_FROZEN] * 2
    assert [(path.name, path.read_text()) for path in elsewhere.iterdir()] == [("a.txt", "mine")]


def test_a_run_sees_an_unpinned_folder_and_what_it_writes_there_stays(tmp_path):
    misdeed = "Path(f'data/{gain}').write_text('0'); answer['score'] = int(open('data/a.txt').read())"
    source = study(tmp_path, "python", misdeed, unpinned=["data"])
    runner = copied(source)
    assert [result.metrics["score"] for result in in_turn(runner, source)] == [20, 20]
    if (runner.folder / "data").samefile(tmp_path / "data"):  # Wine has no links to folders.
        assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["1", "2", "a.txt", "deep"]


def test_a_check_takes_neither_an_unpinned_nor_a_linked_file_for_one_that_its_runs_wrote(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(run_folder, "MAX_OWN_FILES", 0)
    argv = [sys.executable, "-S", "sim.py", "data/a.txt", "{seed}", "{gain}"]
    source = study(tmp_path, "command", "", argv=argv, unpinned=["data"])
    assert not {"runs-write-pins", "trial-files-removed"} & {
        each.code for each in heldout.check(source.path).notices
    }
    assert (tmp_path / "data/a.txt").read_text() == "20"


def test_what_the_import_makes_is_there_for_every_call(tmp_path):
    model = """
        import os
        os.mkdir("logs")
        def simulate(seed, gain):
            open(f"logs/{gain}", "w").close()
            return {"score": len(os.listdir("logs"))}
    """
    source = python_study(tmp_path, model, format=2, seeds=TWO_RUNS)
    assert [result.metrics for result in in_turn(copied(source), source)] == [{"score": 1}] * 2


def test_what_one_process_made_at_its_import_is_gone_for_the_next(tmp_path):
    model = """
        import os, pathlib
        table = pathlib.Path("data/table")
        if not table.exists():
            table.write_text(os.environ["COST"])
        def simulate(seed, gain): return {"score": int(table.read_text())}
    """
    source = python_study(
        tmp_path, model, FILES, format=2, seeds=TWO_RUNS, settings={"env": {"COST": "{gain}"}}
    )
    runner, plan = copied(source), design_plan(source.round)
    assert [result.metrics["score"] for result in in_turn(runner, source)] == [1, 2]
    assert [group.runs[0] for group in runner.groups(plan[::-1], 1)] == list(plan[::-1])


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_git_in_a_run_does_not_find_the_authors_repository(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    source = write_study(
        tmp_path, {"kind": "command", "argv": ["git", "rev-parse"]}, format=2, seeds=TWO_RUNS
    )
    assert in_turn(copied(source), source)[0].error.startswith("exit code 128")


def test_what_a_command_leaves_running_ends_before_the_next_run(tmp_path):
    misdeed = f"""
import subprocess, time
marker = Path({str(tmp_path / ".pid")!r})
if marker.exists():
    time.sleep(0.2)
    answer["entries"] = len(os.listdir("data"))
else:
    scribble = "import time\\\\nwhile True: open('data/late', 'w').close(); time.sleep(0.01)"
    child = subprocess.Popen([sys.executable, "-Sc", scribble])
    marker.write_text(str(child.pid))
"""
    source = study(tmp_path, "command", misdeed)
    assert in_turn(copied(source), source)[1].metrics == {"score": 321, "entries": 2}
    wait_until(lambda: is_gone((tmp_path / ".pid").read_text()))


def test_an_error_names_no_folder_of_this_machine(tmp_path):
    source = study(tmp_path, "command", "open(os.path.abspath('absent'))")
    error = in_turn(copied(source), source)[0].error
    assert 'File "sim.py"' in error and "FileNotFoundError" in error
    assert os.name == "nt" or tmp_path.name not in error  # There, a path in quotes has doubled backslashes.


def test_the_function_cannot_import_from_the_authors_folder(tmp_path):
    model = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import helper\ndef simulate(seed, gain): pass"
    )
    with pytest.raises(InputError, match=r"helper\.py is imported from the study folder itself"):
        copied(python_study(tmp_path, model, {"helper.py": ""}, format=2))


def test_an_absolute_path_into_the_authors_folder_is_pointed_out(tmp_path):
    paths = {name: f"{tmp_path.resolve()}/{name}" for name in ("top.txt", "data/a.txt")}
    env = {"A": f"x:{paths['top.txt']}:y", "B": paths["data/a.txt"], "C": f"{tmp_path.resolve()}2/top.txt"}
    runner = copied(study(tmp_path, "python", "", env=env, unpinned=["data"]))
    assert runner.facts == [Fact("path-into-study", "top.txt")]


def test_so_is_one_in_a_pinned_file_or_on_a_search_path_but_not_one_in_a_log(tmp_path, monkeypatch):
    here = tmp_path.resolve()
    files = {"run.cfg": f"prompt: {here}/top.txt", "old.log": str(here), "link": f"https://site{here}/a"}
    monkeypatch.setenv("CLASSPATH", str(here / "secret"))
    monkeypatch.setenv("OLDPWD", str(here))
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(here / "env"))
    files["env/pyvenv.cfg"] = ""
    assert copied(study(tmp_path, "command", "", FILES | files)).facts[-2:] == [
        Fact("path-into-study", "top.txt (in run.cfg)"),
        Fact("path-into-study", "a folder (in $CLASSPATH)"),
    ]


@pytest.mark.parametrize("start", ["~", "${HOME}", "-I{}/linked", "/bin/sh {}/my home"])
def test_a_path_into_the_study_is_known_however_it_is_spelt(tmp_path, monkeypatch, start):
    monkeypatch.setenv("HOME", str(home := tmp_path / "my home"))
    (tmp_path / "linked").symlink_to(home)
    files = {"run.sh": f"{start.replace('{}', str(tmp_path))}/exp/top.txt /opt/exp/other.txt"}
    facts = copied(study(home / "exp", "command", "", FILES | files)).facts
    assert [fact.subject for fact in facts if fact.code == "path-into-study"] == ["top.txt (in run.sh)"]


def commits_study(tmp_path, **runner):
    arms = {"old": {"commit": "v1"}, "new": {"commit": "v2"}}
    return write_study(tmp_path, runner, format=2, arms=arms, seeds=TWO_RUNS)


@pytest.mark.parametrize(
    "runner",
    [
        {"kind": "command", "argv": [sys.executable, "-S", "{code}/sim.py", "{seed}"]},
        {"kind": "python", "function": "sim.py:simulate", "env": {"PYTHONPATH": "{code}"}},
    ],
)
def test_each_arm_runs_the_code_of_its_tree(tmp_path, runner):
    trees = {arm: tmp_path / ".heldout" / arm for arm in ("old", "new")}
    for score, tree in enumerate(trees.values()):
        tree.mkdir(parents=True)
        (tree / "part.py").write_text(f"ANSWER = {{'score': {score}}}")
        (tree / "sim.py").write_text(
            "import json, part\nprint(json.dumps(part.ANSWER))\ndef simulate(seed): return part.ANSWER"
        )
    source = commits_study(tmp_path, **runner)
    shutil.copy(tree / "sim.py", tmp_path)
    assert files_named(source) == (("sim.py",) if "function" in runner else ())
    made = copied(source, trees)
    assert [result.metrics["score"] for result in in_turn(made, source)] == [0, 1] and made.facts == []
    shutil.copy(
        tree / "part.py", tmp_path
    )  # It comes first for a function, but not for a script in the tree.
    assert copied(source, trees).facts == [Fact("commit-hidden", "part")] * ("function" in runner)


def test_a_stale_binary_is_not_named_but_a_script_under_code_is(tmp_path):
    runner = {"kind": "command", "argv": [sys.executable, "{code}/sim", "{seed}", "{gain}", "../above.cfg"]}
    (tmp_path / "above.cfg").touch()

    def named(**more):
        return files_named(write_study(tmp_path / "study", runner | more, {"sim": ""}, format=2))

    assert (named(), named(build=["make"])) == (("../above.cfg", "sim"), ("../above.cfg",))


def test_a_build_gets_its_tree_and_variables_and_a_failed_one_shows_both_streams(tmp_path):
    script = (
        "import os, sys; print('out', os.environ['CC'], 'SEED' in os.environ); sys.exit(sys.argv[1][-4:])"
    )
    keys = {"build": [sys.executable, "-Sc", script, "{code}/made"], "env": {"CC": "cc9", "SEED": "{seed}"}}
    settings = runner_settings(commits_study(tmp_path, kind="command", argv=["{code}/sim"], **keys))
    with pytest.raises(RunFailed, match=r"^exit code 1\nout cc9 False\nmade$"):
        build(settings, tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ({"kind": "command", "argv": ["./sim"]}, r":2: arms\.old\.commit: .*would not use it"),
        ({"kind": "command", "argv": ["{code}/sim"], "in_place": True}, "cannot run in place"),
        ({"kind": "engine"}, "needs the command, python or htsim runner"),
        ({"kind": "command", "argv": ["{code}/sim"], "build": ["make", "{seed}"]}, r"only \{code\}"),
    ],
)
def test_a_commit_or_a_build_that_could_not_work_is_refused(tmp_path, runner, cause):
    with pytest.raises(InputError, match=cause):
        runner_settings(commits_study(tmp_path, **runner))


def test_in_format_1_commit_and_the_names_of_placeholders_are_ordinary_parameters(tmp_path):
    argv = [sys.executable, "-Sc", "print('{{\"score\": {commit}{arm}{code}}}'[1:-1])"]
    arms = {name: {"commit": 1, "arm": 2, "code": 3} for name in ("old", "new")}
    source = write_study(tmp_path, {"kind": "command", "argv": argv}, arms=arms, seeds=TWO_RUNS)
    assert in_turn(make_runner(source), source)[0].metrics == {"score": 123}
