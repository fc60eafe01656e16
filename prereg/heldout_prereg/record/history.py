"""Read-only views of the record. Times are UTC, as in `2026-01-31T09:30:00Z`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from heldout_prereg.canonical import canonical
from heldout_prereg.plan.runs import Plan, Result, Run
from heldout_prereg.spec.schema import Round


@dataclass(frozen=True)
class Pin:
    """A file that the freeze fixed. Large files are only hashed, not `copied` into the record."""

    path: str  # relative to the study
    sha256: str
    copied: bool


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
    """One freeze of a round."""

    spec: Round
    attempt: int
    digest: str
    nonce: str
    time: str
    file: str  # the hypothesis file's name at the freeze
    seeds: Mapping[str, tuple[int, ...]]  # held-out, by scenario
    pins: tuple[Pin, ...]
    model_version: int | None
    rules_version: int
    environment: Mapping[str, str]  # package versions, `python`, `platform` and perhaps `git_commit`
    amend_reason: str | None = None
    changes: tuple[Change, ...] = ()  # against the attempt before
    seed_source: str = "local"
    pin_roots: tuple[str, ...] = ()  # the files and folders that the runner named

    @property
    def number(self) -> int:
        return self.spec.round

    def same_arms_and_pins(self, other: "Registration") -> bool:
        """Whether both freezes test the same code, so that the later one is a second draw for it."""
        return canonical(self.spec.arms) == canonical(other.spec.arms) and self.pins == other.pins


@dataclass(frozen=True)
class Pilot:
    """Runs on design seeds. `code` is a hash of the runner's settings and pins."""

    code: str
    parameters: Mapping[str, Mapping[str, Any]]  # by scenario and arm
    runs: tuple[Run, ...]
    results: Mapping[str, Result]  # by run_id


@dataclass(frozen=True)
class Seal:
    """The ledger line that ends a finished attempt. `verdicts` are as they were judged then."""

    hash: str
    time: str
    verdicts: Mapping[str, Any]


@dataclass(frozen=True)
class Attempt:
    """A freeze and all that has been run under it."""

    registration: Registration
    plan: Plan
    results: Mapping[str, Result]  # the latest, by run_id
    starts: Mapping[str, int]  # by run_id; more than one means that the run was tried again
    seal: Seal | None = None
    started: str | None = None  # when the first run or import began

    @property
    def missing(self) -> list[Run]:
        return Plan(self.plan).missing(self.results)


@dataclass(frozen=True)
class Anchor:
    """What git's history shows about a registration.

    `before_results`: it was committed before its first run. `not_before_results`: it is committed, but with
    its results or after its first run. `commit` and `time` are those of the first commit that holds it.
    `unknown`: git cannot tell, and `reason` says why.
    """

    state: Literal["no_repository", "uncommitted", "before_results", "not_before_results", "unknown"]
    commit: str | None = None
    time: str | None = None
    reason: str | None = None
