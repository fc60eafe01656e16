"""What git's history shows about a registration. Without git, or outside a repository, it shows nothing."""

import json
import posixpath
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from heldout_prereg.record.history import Anchor, Attempt
from heldout_prereg.record.ledger import TIME_FORMAT
from heldout_prereg.record.reader import REGISTRATION, RESULTS

_TIMEOUT_S = 60


def head_commit(folder: Path) -> str | None:
    return (_git(folder, "rev-parse", "--verify", "HEAD") or "").strip() or None


def ignored_files(folder: Path) -> list[str]:
    """The files under `folder` that `git add` would pass over, by their paths from it."""
    listed = _git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard") or ""
    return listed.split("\0")[:-1]


def find_anchor(folder: Path, attempt: Attempt) -> Anchor:
    """`folder` is the attempt's own."""
    if _git(folder, "rev-parse", "--git-dir") is None:
        return Anchor("no_repository")
    stored = json.loads((folder / REGISTRATION).read_bytes())
    options = ("--follow", "--find-renames=100%", "--name-only", "--no-relative", "--no-show-signature")
    log = _git(folder, "log", *options, "-z", "--format=%x00%H %at", "--", REGISTRATION) or ""
    fields = [field.removeprefix("\n") for field in log.split("\0") if field]
    # Oldest first. The author's time is the one that survives a rebase.
    for header, path in reversed(list(zip(fields[::2], fields[1::2], strict=False))):
        commit, _, seconds = header.partition(" ")
        if _json_in(folder, commit, path) == stored:
            time = datetime.fromtimestamp(int(seconds), UTC).strftime(TIME_FORMAT)
            results = f"{commit}:{posixpath.join(posixpath.dirname(path), RESULTS)}"
            late = _git(folder, "cat-file", "-e", results) is not None or time > (attempt.started or time)
            return Anchor("not_before_results" if late else "before_results", commit, time)
    return Anchor("uncommitted")


def _json_in(folder: Path, commit: str, path: str) -> object:
    try:
        return json.loads(_git(folder, "cat-file", "blob", f"{commit}:{path}") or "")
    except ValueError:
        return None


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="surrogateescape") if done.returncode == 0 else None
