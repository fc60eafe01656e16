"""The Pythons that runs use, and what `describe` says of anything else."""

import json
import os
import platform
import shutil
import subprocess
import sys
import venv

import pytest

from heldout_prereg.notices import Fact
from heldout_validation.runners import files_named, make_runner
from support.runner_studies import command_study, copied, in_turn, python_study, write_study

TWO_RUNS = {"design": [1], "heldout": 5}
SCRIPT = "import tool; print('{\"score\": %d}' % tool.VERSION)"


def environment(folder, version):
    """A virtual environment with one package, `tool`. Returns its site-packages."""
    venv.create(folder)
    (packages,) = {path.resolve() for path in folder.rglob("site-packages")}
    (packages / "tool.py").write_text(f"VERSION = {version}")
    install(packages, "Tool", version)
    return packages


def install(packages, name, version, **files):
    (about := packages / f"{name}-{version}.dist-info").mkdir()
    for file, text in {"METADATA": f"Name: {name}\nVersion: {version}\n", **files}.items():
        (about / file).write_text(text)


def test_each_arm_may_have_its_own_python_which_is_found_recorded_and_not_pinned(tmp_path):
    for version in (1, 2):
        environment(tmp_path / f"env{version}", version)
    runner = {"kind": "command", "argv": ["env{gain}/bin/python", "sim.py", "{seed}"]}
    source = write_study(tmp_path, runner, {"sim.py": SCRIPT}, format=2, seeds=TWO_RUNS)
    assert files_named(source) == ("sim.py",)
    for made in (make_runner(source), copied(source)):
        assert [result.metrics["score"] for result in in_turn(made, source)] == [1, 2]
        assert made.facts == []
        assert made.environments() == {
            f"env{version}/bin/python": {"python": platform.python_version(), "tool": str(version)}
            for version in (1, 2)
        }


@pytest.mark.skipif(sys.platform == "win32", reason="a script is started by its first line")
@pytest.mark.parametrize(
    ("first_line", "label"), [("#!{}/.venv/bin/python", "./run"), ("#!/bin/sh", ".venv")]
)
def test_the_python_behind_a_script_is_recorded(tmp_path, first_line, label):
    environment(tmp_path / ".venv", 3)
    source = write_study(
        tmp_path, {"kind": "command", "argv": ["./run"]}, {"run": first_line.format(tmp_path)}
    )
    (tmp_path / "run").chmod(0o755)
    assert {name: found["tool"] for name, found in make_runner(source).environments().items()} == {label: "3"}


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell")
def test_the_python_that_a_shell_would_find_is_recorded_if_the_code_has_some(tmp_path, monkeypatch):
    environment(tmp_path / "elsewhere", 3)
    monkeypatch.setenv("PATH", f"{tmp_path / 'elsewhere/bin'}{os.pathsep}{os.environ['PATH']}")
    runner = {"kind": "command", "argv": ["sh", "run.sh"]}
    assert copied(write_study(tmp_path / "study", runner, {"run.sh": ""}, format=2)).environments() == {}
    source = write_study(tmp_path / "study", runner, {"sim.py": SCRIPT}, format=2)
    assert copied(source).environments()["python"]["tool"] == "3"


def test_an_editable_install_from_elsewhere_is_pointed_out_if_the_code_imports_it(tmp_path):
    packages, project = environment(tmp_path / "study/.venv", 1), tmp_path.resolve() / "project"
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    install(packages, "project", 1, **{"direct_url.json": json.dumps(origin), "top_level.txt": "mine\n"})
    runner = {"kind": "command", "argv": [".venv/bin/python", "sim.py", "{seed}", "{gain}"]}
    for line, facts in {"import tool": [], "from mine.parts import a": [Fact("live-code", "mine")]}.items():
        assert copied(write_study(tmp_path / "study", runner, {"sim.py": line}, format=2)).facts == facts


def test_a_function_runs_in_heldouts_own_python(tmp_path):
    found = make_runner(python_study(tmp_path, "def simulate(seed, gain): pass")).environments()
    assert list(found) == ["python"] and found["python"]["pytest"] == pytest.__version__


def test_where_python3_is_missing_heldouts_own_stands_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    runner = {"kind": "command", "argv": ["python3", "-S", "sim.py"]}
    source = write_study(tmp_path, runner, {"sim.py": "print('{\"score\": 4}')"}, seeds=TWO_RUNS)
    assert in_turn(make_runner(source), source)[0].metrics == {"score": 4}


@pytest.mark.parametrize("by_path", [True, False])
def test_an_editable_install_of_the_authors_code_is_pointed_out_until_the_copy_comes_first(tmp_path, by_path):
    packages = environment(tmp_path / ".venv", 1)
    origin = {"url": tmp_path.resolve().as_uri(), "dir_info": {"editable": True}}
    install(packages, "project", 1, **{"direct_url.json": json.dumps(origin), "top_level.txt": "mine\n"})
    if by_path:
        (packages / "project.pth").write_text(str(tmp_path / "src"))
    runner = {"kind": "command", "argv": [".venv/bin/python", "sim.py", "{seed}", "{gain}"]}
    files = {"sim.py": "import mine; print('{\"score\": %d}' % mine.GAIN)", "src/mine.py": "GAIN = 1"}
    assert copied(write_study(tmp_path, runner, files, format=2)).facts == [Fact("live-code", "mine")]

    source = write_study(tmp_path, runner | {"env": {"PYTHONPATH": "{code}/src"}}, format=2, seeds=TWO_RUNS)
    mended = copied(source)
    (tmp_path / "src/mine.py").write_text("GAIN = 2")
    assert mended.facts == [] and in_turn(mended, source)[0].metrics == {"score": 1}


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_an_import_path_into_the_studys_repository_is_pointed_out_but_no_ignored_name(tmp_path, monkeypatch):
    files = {"../src/lib.py": "", "../src/secret.py": "", "../.gitignore": "secret.py", "near/own.py": ""}
    source = python_study(tmp_path / "study", "def simulate(seed, gain): pass", files, format=2)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'src'}{os.pathsep}{tmp_path / 'study/near'}")
    assert copied(source).facts == [Fact("live-code", "lib"), Fact("live-code", "what git ignores")]


def test_describe_gives_both_streams_without_this_machines_paths(tmp_path):
    tell = "import os, sys; print('v', sys.argv[1], os.getcwd()); print('java 9', file=sys.stderr)"

    def described(*arguments):
        settings = {"describe": [sys.executable, "-Sc", tell, *arguments]}
        runner = copied(command_study(tmp_path, "", "{seed}", "{gain}", format=2, settings=settings))
        return runner.environments()["describe"]["output"], [fact.code for fact in runner.facts]

    assert described("1") == ("v 1 .\njava 9", [])
    assert described("{gain}") == ("old:\nv 1 .\njava 9\nnew:\nv 2 .\njava 9", [])
    failure, codes = described()
    assert failure.startswith("failed: exit code 1") and codes == ["describe-failed"]
