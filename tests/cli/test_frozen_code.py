"""Format 2: runs see the frozen files and no others."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import heldout
from support.repositories import commit, git, write
from support.studies import cli, replace_in

ROUND = """\
format: 2
round: 1
title: A smaller gain
limits: [A test.]
runner: {kind: python, function: "model.py:simulate"%s}
arms: {old: {scale: 2}, new: {scale: 1}}
baseline: old
seeds: {design: 1-2, heldout: 3}
hypotheses: [{id: H1, claim: Lower., candidate: new, metric: y, better: lower, criterion: {improves_by: 5%%}}]
"""
MODEL = """\
import random
from pathlib import Path

def simulate(seed, scale):
    return {"y": scale * float(Path("%s").read_text()) + random.Random(f"{seed} {scale}").random() / 100}
"""


def make(folder, keys="", reads="level.txt", **files):
    write(folder, {"round1.yaml": ROUND % keys, "model.py": MODEL % reads, reads: "10", **files})
    return folder / "round1.yaml"


def levels(file):
    """The values of the arm whose scale is 1, which show what it read."""
    return {round(row["y"]) for row in heldout.export(file) if row["arm"] == "new"}


def codes(notices):
    return [notice.code for notice in notices]


def test_the_whole_folder_is_pinned_but_for_what_is_ignored_hidden_or_heldouts_own(tmp_path):
    left_out = [
        "secret.json",
        "logs/a.txt",
        ".env",
        ".cache/x",
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "notes1.md",
    ]
    left_out += ["REPORT1.md", "explain/a.md", "heldout-outputs/a", "sub/__pycache__/a.pyc", "sub/local.txt"]
    files = dict.fromkeys([*left_out, "prompt.md", "sub/helper.py"], "")
    files |= {
        ".gitignore": "secret.json\nlogs/\n",
        "sub/.gitignore": "local.txt\n",
        "round2.yaml": ROUND % "",
    }
    file, pinned = make(tmp_path / "study", **files), ("level.txt", "model.py", "prompt.md", "sub/helper.py")
    assert heldout.check(file).pinned == pinned  # in no repository
    git(tmp_path, "init")
    assert heldout.check(file).pinned == pinned
    write(tmp_path, {".gitignore": "study/\n"})
    assert heldout.check(file).pinned == pinned  # in a folder that is ignored as a whole
    write(tmp_path, {".gitignore": "prompt.md\n"})
    heldout.freeze(file)
    record = b"".join(path.read_bytes() for path in (file.parent / "record").rglob("*") if path.is_file())
    assert b"helper.py" in record and b"secret" not in record and b"prompt" not in record


def test_another_repository_and_a_linked_folder_inside_the_study_are_searched_too(tmp_path):
    file = make(tmp_path / "study", **{"lib/a.py": "", "lib/b.o": "", "lib/.gitignore": "*.o"})
    write(tmp_path, {"shared/c.py": ""})
    git(file.parent / "lib", "init")
    git(tmp_path, "init")
    (file.parent / "shared").symlink_to("../shared")
    (file.parent / "lib" / "up").symlink_to("..")
    assert heldout.check(file).pinned == ("level.txt", "lib/a.py", "model.py", "shared/c.py")


def test_neither_a_link_to_what_git_ignores_nor_an_export_is_pinned_but_a_programs_yaml_is(tmp_path):
    files = {".gitignore": "private/", "private/v3/key.txt": "", "config.yaml": "num_hypotheses: 5"}
    file = make(tmp_path, **files, **{"runs.csv": "run_id,y\nr0123456789abcdef,1\n"})
    git(tmp_path, "init")
    (tmp_path / "latest").symlink_to("private/v3")
    (tmp_path / "key").symlink_to("private/v3/key.txt")
    assert heldout.check(file).pinned == ("config.yaml", "level.txt", "model.py")


def test_a_glob_from_above_pins_a_file_once_and_what_git_ignores_there_is_named(tmp_path):
    file = make(tmp_path / "study", ', files: ["../**/*.py", level.txt]')
    write(tmp_path, {"src/local.py": "", ".gitignore": "local.py"})
    git(tmp_path, "init")
    checked = heldout.check(file)
    assert checked.pinned == ("../src/local.py", "level.txt", "model.py")
    assert any("Git ignores ../src/local.py" in notice.text for notice in checked.notices)


def test_an_accent_of_two_characters_in_a_files_name_stops_nothing(tmp_path):
    file = make(tmp_path, **{"cafe\u0301.txt": ""})
    assert "caf\u00e9.txt" in heldout.check(file).pinned
    heldout.freeze(file)
    assert not heldout.run(file, jobs=1).remarks


def test_a_new_readme_does_not_hide_that_the_code_is_the_same(tmp_path):
    file = make(tmp_path, **{"README.md": "Before"})
    heldout.freeze(file)
    write(tmp_path, {"README.md": "After"})
    heldout.freeze(file, amend="Only the README")
    assert "same-code-again" in codes(heldout.verify(file).notices)


def test_runs_that_write_under_unpinned_get_a_warning(tmp_path):
    file = make(tmp_path, ", unpinned: [data/]", reads="data/level.txt")
    replace_in(tmp_path / "model.py", "    return", '    Path("data/cache").touch()\n    return')
    heldout.freeze(file)
    heldout.run(file, jobs=1)
    assert "unpinned-written" in codes(heldout.verify(file).notices)


def test_check_shows_what_is_published_and_names_what_git_ignores(tmp_path):
    file = make(
        tmp_path, ", files: [level.txt, big.bin, keys/]", **{".gitignore": "*.pem", "keys/a.pem": "k"}
    )
    (tmp_path / "big.bin").write_bytes(bytes(2_000_000))
    git(tmp_path, "init")
    ended, size = cli("check", file), len(MODEL % "level.txt") + 3
    assert f"3 files in the record, {size} bytes; only the hash of big.bin (2.0 MB)" in ended.out
    assert "Git ignores keys/a.pem" in ended.err


def test_the_folder_is_free_after_the_freeze(tmp_path):
    file = make(tmp_path)
    heldout.freeze(file)
    write(tmp_path, {"level.txt": "77"})
    (tmp_path / "model.py").unlink()
    assert heldout.verify(file).verdict is None and heldout.status(tmp_path).rounds[0].state == "frozen"
    with pytest.raises(heldout.IntegrityError, match=r"another version of level\.txt and model\.py"):
        heldout.freeze(file)
    ended = cli("run", file, "--jobs", "1")
    assert (ended.code, levels(file)) == (0, {10})
    assert [line for line in ended.err.splitlines() if "runs" not in line.lower()[:16]] == [
        "note: The study's folder differs from the frozen code in level.txt and model.py. Runs test what was "
        "frozen; `heldout freeze --amend REASON` registers the change. [folder-differs]"
    ]
    assert heldout.verify(file).warnings == ()


def test_the_folder_and_the_file_may_go_in_mid_run(tmp_path):
    file = make(tmp_path)
    heldout.freeze(file)

    def vandalise(progress):
        if progress.done == 1:
            write(tmp_path, {"level.txt": "77", "model.py": "raise SystemExit"})
            file.unlink()

    result = heldout.run(file, jobs=1, on_progress=vandalise)
    assert not file.exists() and (result.verdict, result.warnings) == ("PASS", ())
    file.write_text(ROUND % "")
    assert levels(file) == {10}


def test_a_clone_needs_only_the_record_and_keeps_the_layout_above_the_study(tmp_path):
    file = make(tmp_path / "deep" / "study", ", files: [../src]", reads="../src/level.txt")
    heldout.freeze(file)
    heldout.run(file, jobs=1)
    clone = tmp_path / "clone"
    shutil.copytree(file.parent / "record", clone / "record")
    file = shutil.copy(file, clone)
    assert heldout.verify(file, rerun=2, jobs=1).repeated_runs == 2
    assert heldout.replicate(file, phrase="a heron", by="A reader", jobs=1).verdict == "PASS"
    explained = heldout.explain(file, scenario="default", arm="new")
    assert explained.held_out and "y = 10.0" in explained.summary and not explained.warnings


def test_a_large_file_comes_from_the_folder_or_from_git_or_is_named(tmp_path):
    file, large = make(tmp_path), "10" + " " * 1_000_000
    write(tmp_path, {"level.txt": large})
    heldout.freeze(file)
    write(tmp_path, {"level.txt": "77"})
    with pytest.raises(heldout.IntegrityError, match=r"level\.txt is too large for the record.*SHA-256"):
        heldout.run(file)
    git(tmp_path, "init")
    for content in (large, "77"):
        write(tmp_path, {"level.txt": content})
        commit(tmp_path)
    assert heldout.run(file, jobs=1).verdict == "PASS" and levels(file) == {10}


def test_a_file_that_the_copy_lacks_is_named_before_and_after_the_freeze(tmp_path):
    file = make(tmp_path, ", files: []", **{f"a{n}.txt": "" for n in range(9)})
    (lacking,) = [each for each in heldout.check(file).notices if each.code == "copy-lacks-files"]
    assert "and not level.txt, a0.txt" in lacking.text and "runner.unpinned" in lacking.text
    piloted = cli("pilot", file, "--jobs", "1")
    assert piloted.code == 3 and "and not level.txt" in piloted.err
    heldout.freeze(file)
    result = heldout.run(file, jobs=1)
    assert "copy-lacks-files" in codes(result.remarks) and len(result.errors) == 3 and result.stopped


def test_a_module_that_the_copy_lacks_is_named(tmp_path):
    file = make(tmp_path, ", files: [level.txt]", **{"helper.py": ""})
    replace_in(tmp_path / "model.py", "import random", "import random, helper")
    with pytest.raises(heldout.InputError, match=r"and not helper\.py"):
        heldout.freeze(file)


def test_an_unpinned_folder_is_seen_as_it_is_and_the_report_says_so(tmp_path):
    file = make(tmp_path, ", unpinned: [data/]", reads="data/level.txt")
    assert heldout.check(file).pinned == ("model.py",)
    heldout.freeze(file)
    write(tmp_path, {"data/level.txt": "77"})
    report = heldout.run(file, jobs=1).report.read_text(encoding="utf-8")
    assert levels(file) == {77} and any("data" in line and "pinned" in line for line in report.splitlines())
    assert (tmp_path / "data" / "level.txt").exists()
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(heldout.InputError, match="data is missing"):
        heldout.verify(file, rerun=1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("unpinned: [.]", "the study itself"),
        ("unpinned: [..]", "the study itself"),
        ("unpinned: [model.py]", "model.py lies in this, and must be pinned"),
        ("unpinned: [absent]", "absent does not exist"),
        ("unpinned: [data], files: [data/level.txt]", "data/level.txt lies in this"),
    ],
)
def test_a_faulty_unpinned_is_refused_at_its_line(tmp_path, keys, cause):
    with pytest.raises(heldout.InputError, match=rf"round1\.yaml:5: runner\.unpinned.*{cause}"):
        heldout.check(make(tmp_path, f", {keys}", reads="data/level.txt"))


def test_copies_are_ignored_by_git_and_those_of_a_killed_command_are_cleared_away(tmp_path):
    file = make(tmp_path)
    git(tmp_path, "init")
    script = "import heldout, os, sys; heldout.pilot(sys.argv[1], on_progress=lambda _: os._exit(9))"
    assert subprocess.run([sys.executable, "-c", script, file]).returncode == 9
    assert list(tmp_path.glob(".heldout/copies/*/*/*/model.py"))
    assert ".heldout" not in git(tmp_path, "status", "--porcelain")
    heldout.freeze(file)
    assert not list(tmp_path.glob(".heldout/copies/*"))


def test_a_pilot_reuses_only_what_is_sure_to_be_the_same(tmp_path):
    def runs_made(**options):
        seen = []
        found = heldout.pilot(file, jobs=1, on_progress=seen.append, **options)
        assert ("pilot-reused" in codes(found.notices)) == (seen[-1].total < 4)
        return seen[-1].total

    file = make(tmp_path, **{"data/a": ""})
    assert runs_made() == 4
    replace_in(file, "5%", "9%")
    assert (runs_made(), runs_made(fresh=True)) == (0, 4)
    replace_in(file, "{scale: 1}", "{scale: 1.5}")
    assert runs_made() == 2
    write(tmp_path, {"level.txt": "11"})
    assert runs_made() == 4
    file.write_text(ROUND % "" + "metrics: {y: {repeatable: false}}\n")
    assert runs_made() == 4
    file.write_text(ROUND % ", unpinned: [data]")
    assert (runs_made(), runs_made()) == (4, 4)


COMMITS = """\
format: 2
round: 1
title: My branch
limits: [A test.]
runner:
  kind: command
  repo: ../simulator
  build: [sh, "{code}/build.sh"]
  argv: ["{code}/sim", "{seed}"]
arms: {main: {commit: v1.4}, mine: {commit: mine}}
baseline: main
seeds: {design: 1-2, heldout: 3}
hypotheses: [{id: H1, claim: Lower., candidate: mine, metric: y, better: lower, criterion: {improves_by: 5%}}]
"""
# As make would, it builds only what is older than its source.
BUILD = '[ sim -nt sim.src ] || { cp sim.src sim; chmod +x sim; echo built >> "$BUILD_LOG"; }\n'
SIM = '#!/bin/sh\necho "{\\"y\\": %d.00$1}"\n'


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = tmp_path / "simulator"
    write(repo, {"build.sh": BUILD, "sim.src": SIM % 20, ".gitattributes": "sim.src export-ignore\n"})
    git(repo, "init")
    commit(repo)
    git(repo, "tag", "v1.4")
    git(repo, "checkout", "-b", "mine")
    write(repo, {"sim.src": SIM % 10})
    commit(repo)
    write(tmp_path, {"study/round1.yaml": COMMITS, "builds": ""})
    monkeypatch.setenv("BUILD_LOG", str(tmp_path / "builds"))
    return repo


def values(file):
    return {row["arm"]: round(row["y"]) for row in heldout.export(file)}


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_two_commits_are_built_once_each_and_stay_frozen_when_the_branch_moves(repo, tmp_path):
    file, mine, before = tmp_path / "study" / "round1.yaml", git(repo, "rev-parse", "mine"), state_of(repo)
    assert heldout.check(file).commits == {"main": git(repo, "rev-parse", "v1.4"), "mine": mine}
    digest = heldout.freeze(file).digest
    assert state_of(repo) == before
    write(repo, {"sim.src": SIM % 30})
    commit(repo)
    result = heldout.run(file, jobs=1)
    assert values(file) == {"main": 20, "mine": 10} and (tmp_path / "builds").read_text().count("built") == 2
    assert mine[:12] in result.report.read_text(encoding="utf-8") and "arm mine" in result.remarks[0].text
    amended = heldout.freeze(file, amend="The branch has moved")
    assert amended.digest != digest and "the commit of arm mine" in amended.changes[0]


def test_a_built_tree_that_was_tampered_with_is_built_again(repo, tmp_path):
    file = tmp_path / "study" / "round1.yaml"
    heldout.freeze(file)
    for program in file.parent.glob(".heldout/trees/*/sim"):
        program.write_text(SIM % 99)
    heldout.run(file, jobs=1)
    assert values(file) == {"main": 20, "mine": 10}


def test_a_run_that_writes_into_its_tree_gives_no_result(repo, tmp_path):
    write(repo, {"sim.src": SIM % 10 + 'echo x >> "$(dirname "$0")/state"\n'})
    commit(repo)
    file = tmp_path / "study" / "round1.yaml"
    heldout.freeze(file)
    with pytest.raises(heldout.IntegrityError, match=r"tree that \{code\} stands for was changed"):
        heldout.run(file, jobs=1)
    assert "mine" not in (values(file) if heldout.verify(file).finished_runs else ())


def test_a_stale_program_in_the_authors_folder_is_built_anew(repo, tmp_path):
    text = COMMITS.replace("  repo: ../simulator\n", "").replace("{commit: mine}", "{}")
    write(repo, {"round1.yaml": text, "sim": SIM % 99})
    (repo / "sim").chmod(0o755)
    os.utime(repo / "sim.src", (0, 0))
    heldout.freeze(repo / "round1.yaml")
    heldout.run(repo / "round1.yaml", jobs=1)
    assert values(repo / "round1.yaml") == {"main": 20, "mine": 10}


def test_a_stale_binary_is_not_left_to_a_build_that_ignores_dates(repo, tmp_path):
    write(repo, {"sim": SIM % 99 + "exit\n\0", "build.sh": BUILD.replace("sim -nt sim.src", "-e sim")})
    (repo / "sim").chmod(0o755)
    commit(repo)
    heldout.freeze(file := tmp_path / "study" / "round1.yaml")
    heldout.run(file, jobs=1)
    assert values(file) == {"main": 20, "mine": 10}


@pytest.mark.parametrize(("script", "is_warned"), [("sh sim.src", True), ("sh {code}/sim.src", False)])
def test_a_commit_that_reads_the_working_version_of_its_file_gets_a_warning(repo, script, is_warned):
    os.utime(probe := repo / "build.sh", (1, 1))
    if probe.read_bytes() and probe.stat().st_atime == 1:
        pytest.skip("this file system does not note reads")
    runner = f'runner: {{kind: command, argv: [sh, -c, "{script} {{seed}}", "{{code}}"]}}\narms'
    text = re.sub(r"(?s)runner:.*arms", runner, COMMITS).replace("{commit: mine}", "{}")
    write(repo, {"round1.yaml": text})
    heldout.freeze(repo / "round1.yaml")
    result = heldout.run(repo / "round1.yaml", jobs=1)
    assert values(repo / "round1.yaml") == {"main": 10 if is_warned else 20, "mine": 10}
    assert ("commit-file-passed-over" in codes(result.notices)) == is_warned


@pytest.mark.parametrize("leads_back", [True, False])
def test_a_committed_link_to_the_working_files_gets_a_warning(repo, tmp_path, leads_back):
    (repo / "settings").symlink_to(repo / "sim.src" if leads_back else "sim.src")
    commit(repo)
    heldout.freeze(file := tmp_path / "study" / "round1.yaml")
    texts = [each.text for each in heldout.run(file, jobs=1).notices if each.code == "path-into-study"]
    assert ["sim.src (by the link settings)" in text for text in texts] == [True] * leads_back


def test_a_build_cannot_find_the_authors_repository(repo):
    write(repo, {"round1.yaml": COMMITS, "build.sh": "git rev-parse HEAD || echo no repository; exit 7"})
    commit(repo)
    with pytest.raises(heldout.InputError, match=r"(?s):8: runner\.build.*'mine'.*code 7.*no repository"):
        heldout.freeze(repo / "round1.yaml")
    assert not (repo / "record").exists()
    write(repo, {"build.sh": BUILD})
    commit(repo)
    heldout.freeze(repo / "round1.yaml")
    assert len(list(repo.glob(".heldout/trees/*/build.sh"))) == 2  # the failed one is cleared away


def test_two_arms_on_one_commit_get_a_warning(repo, tmp_path):
    git(repo, "tag", "--force", "v1.4", "mine")
    said = cli("freeze", tmp_path / "study" / "round1.yaml").err
    assert "[same-commit]" in said and said.count("Building in ") == 1


def test_a_missing_commit_is_named(repo, tmp_path):
    file = tmp_path / "study" / "round1.yaml"
    replace_in(file, "v1.4", "--all")
    with pytest.raises(heldout.InputError, match=r":10: arms\.main\.commit: .* has no commit '--all'"):
        heldout.check(file)


def test_a_submodule_and_an_lfs_file_are_taken_from_the_clone_or_named(repo, tmp_path):
    file, key = tmp_path / "study" / "round1.yaml", "ab" * 32
    write(repo, {"lib/sim.src": f"version https://git-lfs.github.com/spec/v1\noid sha256:{key}\nsize 40\n"})
    git(repo / "lib", "init")
    commit(repo / "lib")
    write(repo, {"build.sh": "cp lib/sim.src sim; chmod +x sim"})
    commit(repo)
    with pytest.raises(heldout.InputError, match=r"sim\.src in commit .* is a Git LFS pointer"):
        heldout.freeze(file)
    write(repo, {f"lib/.git/lfs/objects/ab/ab/{key}": SIM % 5})
    (repo / "lib").rename(tmp_path / "away")
    with pytest.raises(heldout.InputError, match=r"the submodule at .*lib is needed.*git submodule update"):
        heldout.freeze(file)
    (tmp_path / "away").rename(repo / "lib")
    heldout.freeze(file)
    heldout.run(file, jobs=1)
    assert values(file) == {"main": 20, "mine": 5}
