"""What git shows about a record: when a registration was committed, what is lost, and what is ignored."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal

from heldout_prereg import git
from heldout_prereg.code.pins import RECORD_FOLDER
from heldout_prereg.notices import Fact
from heldout_prereg.record.layout import ATTEMPTS, LEDGER, REGISTRATION, REPLICATIONS, RESULTS, attempt_id
from heldout_prereg.record.logs.events import TIME_FORMAT
from heldout_prereg.record.storage.journal import json_object
from heldout_prereg.record.views import Anchor

_REGISTRATIONS = f"{RECORD_FOLDER}/{ATTEMPTS}/{REGISTRATION}"
_LEDGERS = [f"{RECORD_FOLDER}/{part}{LEDGER}" for part in ("", f"{ATTEMPTS}/", f"{ATTEMPTS}/{REPLICATIONS}/")]
_NOT_KEPT = {".lock", ".lock-held", ".draft", ".local", "pending", "report", ".DS_Store", "__pycache__"}


@dataclass(frozen=True)
class LostFreeze:
    """A freeze, or something done under one, that git's history holds, but the record no longer has.

    Attributes:
        round: The round's number.
        attempt: The attempt's number within the round.
        digest: The digest of what was frozen.
        commit: The first commit that holds it.
        extent: `whole`, or `part` if the freeze is kept, and a draw, runs, a seal or a replication is lost.
    """

    round: int
    attempt: int
    digest: str
    commit: str
    extent: Literal["whole", "part"] = "whole"

    @property
    def fact(self) -> Fact:
        name = f"round {self.round} attempt {self.attempt} (commit {self.commit[:12]})"
        return (
            Fact("lost-freeze", name) if self.extent == "whole" else Fact("lost-results", f"part of {name}")
        )


class GitHistory:
    """The history of the commit that is checked out. It is searched once for all rounds."""

    def __init__(self, study: Path) -> None:
        self._study = study
        self._ignore_facts = cache(partial(ignore_facts, study))

    def anchor(self, folder: Path, started: str | None) -> Anchor:
        """`folder` is the attempt's own, and `started` the time of its first run."""
        try:
            return self._anchor(folder, started)
        except git.NoRepository:
            return Anchor("no_repository")
        except git.GitFailed as failure:
            return Anchor("unknown", reason=str(failure))

    @property
    def lost_freezes(self) -> tuple[LostFreeze, ...]:
        """Oldest first."""
        return self._search[0]

    def facts(self, future: tuple[Path, ...] = ()) -> list[Fact]:
        """`future` are files that the record does not have yet."""
        lost, obstacle = self._search
        unsearched = [Fact("history-not-searched", obstacle)] if obstacle else []
        return [*(each.fact for each in lost), *unsearched, *self._ignore_facts(future)]

    @cached_property
    def _registrations(self) -> dict[str, list[git.Version]]:
        """By the attempt's id, and under any folder: the study may have been moved, or come as a subtree."""
        found: dict[str, list[git.Version]] = {}
        for version in git.versions(self._study, f":(top,glob)**/{ATTEMPTS}/{REGISTRATION}"):
            found.setdefault("/".join(version.path.split("/")[-3:-1]), []).append(version)
        return found

    def _anchor(self, folder: Path, started: str | None) -> Anchor:
        versions = self._registrations.get(f"{folder.parent.name}/{folder.name}", [])
        # Parsed, since a checkout may have changed the line ends.
        stored = json_object((folder / REGISTRATION).read_bytes())
        first = next(
            (v for v, content in git.contents(folder, versions) if json_object(content) == stored), None
        )
        if first is None:
            return Anchor("uncommitted")
        # The author's time is the one that survives a rebase.
        seconds, _, message = git.describe(folder, first.commit, "%at %B").partition(" ")
        time = datetime.fromtimestamp(int(seconds), UTC).strftime(TIME_FORMAT)
        results = posixpath.join(posixpath.dirname(first.path), RESULTS)
        if time <= (started or time) and not git.holds(folder, first.commit, results):
            return Anchor("before_results", first.commit, time)
        if git.is_cut_off_at(folder, first.commit):
            raise git.GitFailed(git.SHALLOW)
        if "\ngit-subtree-split:" in message:
            raise git.GitFailed("the study came in as a squashed subtree, without its earlier commits")
        return Anchor("not_before_results", first.commit, time)

    @cached_property
    def _search(self) -> tuple[tuple[LostFreeze, ...], str | None]:
        """What is lost, and why there may be more."""
        kept = {
            path.parent.relative_to(self._study / RECORD_FOLDER).as_posix(): json_object(path.read_bytes())
            for path in self._study.glob(_REGISTRATIONS)
        }
        lost: dict[str, LostFreeze] = {}
        obstacle = None
        try:
            for search in (_lost_wholes, _lost_parts):
                for identity, each in search(self._study, kept):
                    lost.setdefault(identity, each)
            obstacle = git.SHALLOW if git.is_shallow(self._study) else None
        except git.NoRepository:
            pass
        except git.GitFailed as failure:
            obstacle = str(failure)
        return tuple(lost.values()), obstacle


def ignore_facts(study: Path, future: Iterable[Path] = ()) -> list[Fact]:
    """A rule such as `*.jsonl` or `results*` also hits the record, which then looks cut in a clone."""
    record = study / RECORD_FOLDER
    present = [Path(folder, name) for folder, _, names in os.walk(record) for name in names]
    paths = [path.relative_to(record) for path in (*sorted(present), *future)]
    # An older record's copies of pinned files lie in the fifth level, and may be called anything.
    needed = [path.as_posix() for path in paths if _NOT_KEPT.isdisjoint(path.parts[:4])]
    try:
        ignored = git.ignored(record, dict.fromkeys(needed)) if needed else []
        if ignored and git.ignored(study, ["."]) and not git.ask(study, "ls-files"):
            return []  # the whole study is kept out of the repository, so no clone holds a part of it
    except git.NoRepository:
        return []
    except git.GitFailed as failure:
        return [Fact("ignore-rules-unknown", str(failure))]
    return [Fact("record-ignored", f"{RECORD_FOLDER}/{name}") for name in ignored]


def _lost_wholes(study: Path, kept: Mapping[str, Any]) -> Iterator[tuple[str, LostFreeze]]:
    present = {_identity(each) for each in kept.values() if each}
    for version, content in git.contents(study, git.versions(study, f":(glob){_REGISTRATIONS}")):
        match stored := json_object(content) or {}:
            case {
                "attempt": int(attempt),
                "digest": str(digest),
                "frozen": {"hypothesis": {"round": int(round)}},
            } if _identity(stored) not in present:
                yield _identity(stored), LostFreeze(round, attempt, digest, version.commit)


def _lost_parts(study: Path, kept: Mapping[str, Any]) -> Iterator[tuple[str, LostFreeze]]:
    """For each lost line of a ledger, with its attempt's id. No result can go without such a line."""
    paths = [path for pattern in _LEDGERS for path in study.glob(pattern)]
    present = {line for path in paths for line in path.read_bytes().splitlines()}
    for version, content in git.contents(study, git.versions(study, *(f":(glob){p}" for p in _LEDGERS))):
        for entry in (json_object(line) for line in content.splitlines() if line not in present):
            match entry:
                case {"event": "freeze"}:
                    break  # already reported as a lost freeze
                case {"round": int(round), "attempt": int(attempt), "format": format}:
                    in_folder = (id for id in kept if f"/{id}/" in version.path)
                    id = next(in_folder, attempt_id(round, attempt, None) if format == 1 else "")
                    if stored := kept.get(id):
                        digest = str(stored.get("digest"))
                        yield id, LostFreeze(round, attempt, digest, version.commit, "part")


def _identity(registration: dict[str, Any]) -> str:
    return repr([registration.get(key) for key in ("digest", "attempt", "time", "nonce")])
