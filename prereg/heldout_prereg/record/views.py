"""Read-only views of the record. Times are UTC, as in `2026-01-31T09:30:00Z`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any, Literal

from heldout_prereg.canonical import canonical
from heldout_prereg.code.surroundings import Drift
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Plan, Result, Run
from heldout_prereg.public import Commitment
from heldout_prereg.record.schemas import SeedSource
from heldout_prereg.spec.schema import Round

# A round that pins its whole folder takes these in too, but a change in them makes no new code.
_ABOUT_THE_CODE = re.compile(r"(^|/)readme(\.\w+)?$|\.log$", re.IGNORECASE)


@dataclass(frozen=True)
class Pin:
    """A file that the freeze fixed. Large files are only hashed, not `copied` into the record."""

    path: str  # relative to the study
    sha256: str  # with CRLF read as LF
    copied: bool
    # Records before format 3 have neither of these.
    executable: bool = field(default=False, compare=False)
    exact_sha256: str | None = field(default=None, compare=False)  # of the very bytes that were frozen


@dataclass(frozen=True)
class Change:
    """A field or pinned file that differs between two freezes. None stands for absent."""

    field: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{self.field} was {'added' if self.before is None else 'removed'}"
        return f"{self.field} changed from {self.before} to {self.after}"


@dataclass(frozen=True)
class Registration:
    """One freeze of a round. In an `Attempt`, `nonce` and `seeds` are those of its draw, if it has one."""

    spec: Round
    attempt: int  # two freezes have the same number if they were made on branches that were merged later
    digest: str
    nonce: str
    time: str
    file: str  # the hypothesis file's name at the freeze
    seeds: Mapping[str, tuple[int, ...]]  # held-out, by scenario; empty until they are drawn
    pins: tuple[Pin, ...]
    model_version: int | None
    rules_version: int
    environment: Mapping[str, str]  # package versions, `python`, `platform` and perhaps `git_commit`
    amend_reason: str | None = None
    changes: tuple[Change, ...] = ()  # against the attempt that it amends
    seed_source: SeedSource = "local"
    pin_roots: tuple[str, ...] = ()  # the files, folders and globs that the runner named
    id: str = ""  # its folder in the record, such as `round2/attempt1-381920475611`
    amends: str | None = None  # the id of the attempt that it replaces
    beacon: Commitment | None = None
    commits: Mapping[str, str] = field(default_factory=dict)  # the hash of each arm's commit
    # The packages of each Python that the runs use, and under `describe` that command's `output`.
    environments: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # By scenario, the keys of the held-out items of its pool that the study had run before.
    spent: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @property
    def number(self) -> int:
        return self.spec.round

    @property
    def pin_hashes(self) -> dict[str, str]:
        return {pin.path: pin.sha256 for pin in self.pins}

    def same_arms_and_pins(self, other: "Registration") -> bool:
        """Whether both freezes test the same code, so that the later one is a second draw for it."""
        same_arms = canonical(self.spec.arms) == canonical(other.spec.arms)
        return same_arms and (self._code(), self.commits) == (other._code(), other.commits)

    def _code(self) -> list[Pin]:
        """A pool is what the code is tested on, so more items make no new code."""
        pools = [pool.path.replace("**/", "*") for pool in self.spec.pools.values()]
        code = (pin for pin in self.pins if not _ABOUT_THE_CODE.search(pin.path))
        return [pin for pin in code if not any(fnmatchcase(pin.path, pool) for pool in pools)]


@dataclass(frozen=True)
class Pilot:
    """Runs on design seeds. `code` is a hash of the runner's settings and pins."""

    code: str
    parameters: Mapping[str, Mapping[str, Any]]  # by scenario and arm
    runs: tuple[Run, ...]
    results: Mapping[str, Result]  # by run_id
    reused: int = 0  # how many of them it took over from earlier pilots


@dataclass(frozen=True)
class Draw:
    """Where seeds came from that the freeze did not draw.

    Attributes:
        kind: `challenge`, `beacon` or `replication`.
        time: When the draw was recorded, by that machine's clock.
        phrase: What the seeds follow from, with the digest. None for a beacon.
        by: Who chose the phrase, as typed. Nothing proves it.
        signature: The beacon's signature, in hexadecimal.
    """

    kind: Literal["challenge", "beacon", "replication"]
    time: str
    phrase: str | None = None
    by: str | None = None
    signature: str | None = None


@dataclass(frozen=True)
class Seal:
    """The ledger line that ends a finished attempt. `verdicts` are as they were judged then."""

    hash: str
    time: str
    verdicts: Mapping[str, Any]


class Stage(StrEnum):
    """How far an attempt or a replication has come. It passes through these in this order."""

    AWAITING_DRAW = "awaiting_draw"  # only if the seeds come from a challenge or a beacon
    READY = "ready"  # it has its seeds, and no run has started
    STARTED = "started"
    SEALED = "sealed"


@dataclass(frozen=True)
class Attempt:
    """A freeze and all that has been run under it, or one replication of it."""

    registration: Registration
    plan: Plan  # empty until the seeds are drawn
    results: Mapping[str, Result]  # the latest, by run_id
    starts: Mapping[str, int]  # by run_id; more than one means that the run was tried again
    seal: Seal | None = None
    started: str | None = None  # when the first run or import began
    draw: Draw | None = None
    kills: tuple[str, ...] = ()  # the start times of `run` commands with no stop event
    came_empty: frozenset[str] = frozenset()  # the runs for which an import had an empty row
    jobs: tuple[int, ...] = ()  # of a timed round: how many runs at a time, at each start
    drift: Drift = field(default_factory=Drift)  # all that any start or stop found changed near the study
    gaps: tuple[str, ...] = ()  # a sentence for each part of the surroundings that has no fingerprints
    id: str = ""  # its folder in the record
    facts: tuple[Fact, ...] = ()  # all that it stores or shows; a replication has none of the freeze's

    @property
    def stage(self) -> Stage:
        if self.seal:
            return Stage.SEALED
        if self.starts:
            return Stage.STARTED
        return Stage.READY if self.plan else Stage.AWAITING_DRAW

    @property
    def is_replication(self) -> bool:
        return self.draw is not None and self.draw.kind == "replication"

    @property
    def missing(self) -> list[Run]:
        """The planned runs without a final result. Looks may have made some of them needless."""
        return Plan(self.plan).missing(self.results)


@dataclass(frozen=True)
class Anchor:
    """What git's history shows about a registration.

    Attributes:
        state: `before_results` if it was committed before its first run; `not_before_results` if it is
            committed, but with its results or after its first run; `uncommitted`; `no_repository`; or
            `unknown` if git cannot tell.
        commit: The first commit that holds the registration.
        time: That commit's time, by its author's clock.
        reason: Why git cannot tell.
    """

    state: Literal["no_repository", "uncommitted", "before_results", "not_before_results", "unknown"]
    commit: str | None = None
    time: str | None = None
    reason: str | None = None
