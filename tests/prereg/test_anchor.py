"""Git is never quoted for what it did not show."""

import json
import shutil

import pytest

from heldout_prereg import git as asked
from heldout_prereg.notices import notices
from heldout_prereg.record.anchor import GitHistory, LostFreeze
from support.repositories import commit, git, write

ATTEMPT = "record/round1/attempt1-0123"
STARTED = "2021-01-01T00:00:00Z"


def registration(nonce):
    return json.dumps({"attempt": 1, "digest": "d", "nonce": nonce, "frozen": {"hypothesis": {"round": 1}}})


@pytest.fixture
def repo(tmp_path):
    """A study at the top of a repository, frozen in the first commit and run in the second."""
    folder = tmp_path / "repo"
    write(folder, {f"{ATTEMPT}/registration.json": registration("a")})
    git(folder, "init", "--initial-branch=main")
    commit(folder)
    write(folder, {f"{ATTEMPT}/results.jsonl": ""})
    commit(folder)
    return folder


def anchor(study):
    return GitHistory(study).anchor(study / ATTEMPT, STARTED)


def lost_freezes(study):
    return GitHistory(study).lost_freezes


def said(study, *future):
    return {notice.code: notice.text for notice in notices(GitHistory(study).facts(future))}


def assert_is_first_commit(found, repo):
    assert (found.state, found.commit) == ("before_results", git(repo, "rev-parse", "HEAD~"))


def test_a_shallow_clone_cannot_tell_unless_it_reaches_the_freeze(repo, tmp_path):
    for depth in (1, 2):
        git(tmp_path, "clone", "--depth", depth, repo.as_uri(), depth)
    found = anchor(tmp_path / "1")
    assert found.state == "unknown" and "--unshallow" in found.reason
    assert "--unshallow" in said(tmp_path / "1")["history-not-searched"]
    assert_is_first_commit(anchor(tmp_path / "2"), repo)


@pytest.mark.parametrize("squashed", [False, True])
def test_a_subtree_keeps_its_anchor_unless_it_was_squashed(repo, tmp_path, squashed):
    paper = tmp_path / "paper"
    write(paper, {"paper.tex": ""})
    git(paper, "init")
    commit(paper)
    git(paper, "subtree", "add", *["--squash"] * squashed, "--prefix=study", repo, "main")
    found = anchor(paper / "study")
    if squashed:
        assert found.state == "unknown" and "squashed" in found.reason
    else:
        assert_is_first_commit(found, repo)


@pytest.mark.parametrize(
    "variables",
    [
        {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"},
        {"GIT_LITERAL_PATHSPECS": "1"},
        {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "diff.relative", "GIT_CONFIG_VALUE_0": "true"},
    ],
)
def test_a_hook_or_a_setting_changes_nothing(repo, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert_is_first_commit(anchor(repo), repo)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1", "another user"), ("PATH", "", "cannot be started")],
)
def test_a_failure_of_git_is_not_taken_for_an_answer(repo, monkeypatch, name, value, reason):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv(name, value)
    found = anchor(repo)
    assert found.state == "unknown" and reason in found.reason
    assert list(said(repo)) == ["history-not-searched", "ignore-rules-unknown"]
    shutil.rmtree(repo / ".git")
    assert anchor(repo).state == "no_repository"


def test_a_damaged_history_cannot_tell(repo):
    first = git(repo, "rev-parse", "HEAD~")
    (repo / ".git/objects" / first[:2] / first[2:]).unlink()
    assert anchor(repo).state == "unknown"


@pytest.mark.parametrize("folder", [ATTEMPT, "record/round1/attempt1-4567", "record/round1/attempt1"])
def test_a_freeze_that_only_git_still_has_is_found(repo, folder):
    assert lost_freezes(repo) == ()
    lost = (LostFreeze(1, 1, "d", git(repo, "rev-parse", "HEAD~")),)
    shutil.rmtree(repo / "record")
    assert lost_freezes(repo) == lost
    write(repo, {f"{folder}/registration.json": registration("b")})
    commit(repo)
    assert lost_freezes(repo) == lost


@pytest.mark.parametrize(
    ("attempt", "ledger", "format"),
    [
        (ATTEMPT, f"{ATTEMPT}/ledger.jsonl", 2),
        (ATTEMPT, f"{ATTEMPT}/replication-89/ledger.jsonl", 2),
        ("record/round1/attempt1", "record/ledger.jsonl", 1),
    ],
)
def test_a_line_that_only_git_still_has_is_found(repo, attempt, ledger, format):
    start, seal = (
        json.dumps({"format": format, "event": e, "round": 1, "attempt": 1}) for e in ("start", "seal")
    )
    write(repo, {f"{attempt}/registration.json": registration("a"), ledger: f"{start}\n{seal}\n"})
    sealed = commit(repo)
    (repo / ledger).write_bytes(f"{start}\r\n{seal}\r\n".encode())
    assert lost_freezes(repo) == ()
    write(repo, {ledger: f"{start}\n"})
    assert lost_freezes(repo) == (LostFreeze(1, 1, "d", sealed, "part"),)


def test_the_freezes_of_another_study_are_not_lost(repo):
    write(repo, {f"other/{ATTEMPT}/registration.json": registration("b")})
    commit(repo)
    assert lost_freezes(repo) == lost_freezes(repo / "other") == ()


@pytest.mark.parametrize(
    ("rule", "named"),
    [("results*", "round2/attempt1/results.jsonl"), ("*.so", "x.so"), ("*.svg\n.lock", None)],
)
def test_a_rule_that_would_drop_a_present_or_future_file_is_warned_of(repo, rule, named):
    files = [f"{ATTEMPT}/pinned/0/x.so", "record/round1/report/a.svg", "record/.lock"]
    write(repo, {".gitignore": rule} | dict.fromkeys(files, ""))
    future = repo / "record/round2/attempt1/results.jsonl"
    assert [named in warning for warning in said(repo, future).values()] == [True] * bool(named)
    write(repo, {".gitignore": f"{rule}\n!**/record/**"})
    assert said(repo, future) == {}


def test_a_partial_clone_says_that_it_cannot_look_for_what_is_lost(repo, tmp_path):
    write(repo, {f"{ATTEMPT}/registration.json": registration("b")})
    commit(repo)
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", repo.as_uri(), "partial")
    assert list(said(repo)) == ["lost-freeze"]
    assert "partial clone" in said(tmp_path / "partial")["history-not-searched"]


def test_the_history_is_searched_no_more_often_for_more_rounds(repo, monkeypatch):
    folders = [repo / f"record/round{number}/attempt1-0" for number in range(2, 6)]
    write(repo, {folder / "registration.json": registration(folder.parent.name) for folder in folders})
    commit(repo)
    searches, versions = [], asked.versions
    monkeypatch.setattr(asked, "versions", lambda *what: searches.append(what) or versions(*what))
    history = GitHistory(repo)
    assert {(history.anchor(each, STARTED).state, *history.facts()) for each in folders} == {
        ("before_results",)
    }
    assert len(searches) == 3


@pytest.mark.parametrize(("rules", "is_cut"), [("/scratch/", False), ("*.jsonl", True), ("record/", True)])
def test_only_a_study_that_a_clone_would_hold_in_part_is_warned_of(repo, rules, is_cut):
    write(repo, {".gitignore": rules, "scratch/round1.yaml": "", f"scratch/{ATTEMPT}/results.jsonl": ""})
    assert ("record-ignored" in said(repo / "scratch")) == is_cut


def test_an_ignored_study_of_which_some_files_are_tracked_is_warned_of(repo):
    write(
        repo, {".gitignore": "/scratch/", "scratch/round1.yaml": "", f"scratch/{ATTEMPT}/results.jsonl": ""}
    )
    git(repo, "add", "--force", "scratch/round1.yaml")
    assert "record-ignored" in said(repo / "scratch")
