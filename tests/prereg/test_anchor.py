"""Git is never quoted for what it did not show."""

import json
import shutil
from types import SimpleNamespace

import pytest

from heldout_prereg.record.anchor import LostFreeze, find_anchor, ignore_warnings, lost_freezes
from support.repositories import commit, git, write

ATTEMPT = "record/round1/attempt1-0123"
STARTED = SimpleNamespace(started="2021-01-01T00:00:00Z")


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
    return find_anchor(study / ATTEMPT, STARTED)


def assert_is_first_commit(found, repo):
    assert (found.state, found.commit) == ("before_results", git(repo, "rev-parse", "HEAD~"))


def test_a_shallow_clone_cannot_tell_unless_it_reaches_the_freeze(repo, tmp_path):
    for depth in (1, 2):
        git(tmp_path, "clone", "--depth", depth, repo.as_uri(), depth)
    found = anchor(tmp_path / "1")
    assert found.state == "unknown" and "--unshallow" in found.reason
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
    assert "cannot tell" in ignore_warnings(repo)[0]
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
    future = [repo / "record/round2/attempt1/results.jsonl"]
    assert [named in warning for warning in ignore_warnings(repo, future)] == [True] * bool(named)
    write(repo, {".gitignore": f"{rule}\n!**/record/**"})
    assert ignore_warnings(repo, future) == []
