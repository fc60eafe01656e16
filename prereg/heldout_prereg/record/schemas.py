"""The shapes of the record's JSON files. docs/record.md specifies them.

They give types to what is stored. Hashes are always taken of the stored bytes or the stored JSON, never of
a dump of these models, so that a member added later cannot change an old digest.
"""

import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Case
from heldout_prereg.public import Commitment

FORMAT = 3
SeedSource = Literal["local", "challenge", "beacon"]
CASE: TypeAdapter[Case | None] = TypeAdapter(Case | None)  # in a pilot's results


def stored_facts(facts: Iterable[Fact]) -> list[dict[str, Any]]:
    """As JSON holds them: with lists for tuples, and null for a number that is not finite."""
    members = [{key: value for key, value in vars(fact).items() if value} for fact in facts]
    return list(json.loads(json.dumps(members, default=dict), parse_constant=lambda _: None))


def read_facts(stored: Iterable[dict[str, Any]]) -> tuple[Fact, ...]:
    return tuple(Fact(each["code"], each.get("subject", ""), each.get("figures", {})) for each in stored)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())


class FrozenContent(Stored):
    """What a digest covers."""

    hypothesis: dict[str, Any]
    parameters: dict[str, dict[str, Any]]  # by scenario and arm
    pins: dict[str, str]  # the hash of each pinned file, by its path from the study
    model_version: int | None
    rules_version: int
    # From format 3 on, each left out if it is empty:
    commits: dict[str, str] = {}  # by arm
    pools: dict[str, str] = {}  # the hash of the listing of each scenario's pool


class RegistrationFile(Stored):
    format: int
    attempt: int
    time: str
    file: str
    amend_reason: str | None
    digest: str
    frozen: FrozenContent
    pin_roots: tuple[str, ...]
    only_hashed: tuple[str, ...]
    environment: dict[str, str]
    seed_source: SeedSource
    nonce: str
    seeds: dict[str, tuple[int, ...]]  # empty if they are drawn later
    # From format 2 on:
    amends: str | None = None  # the attempt that this one replaces
    beacon: Commitment | None = None
    # From format 3 on. The digest has none of these, since they depend on the machine or the record:
    executable: tuple[str, ...] = ()  # the pinned files that have their run bit
    exact: dict[str, str] = {}  # the hash of a pinned file's very bytes, where CRLF makes it another
    environments: dict[str, dict[str, str]] = {}
    spent: dict[str, list[str]] = {}  # the keys of the held-out items that the study had run, by scenario


class PilotFile(Stored):
    format: int
    code: str  # a hash of the runner's settings and pins
    parameters: dict[str, dict[str, Any]]
    results: tuple[dict[str, Any], ...]  # as in a result log
    # From format 2 on; format 1 has these in the ledger:
    round: int = 0
    pilot: int = 0
    time: str = ""
    nonce: str = ""  # keeps two pilots of the same second apart
    seeds: tuple[int, ...] = ()
    # From format 3 on:
    reused: int = 0  # how many of the results are those of earlier pilots


class SealedComparison(Stored):
    """What a seal keeps of the verdict on one scenario, or on an average."""

    verdict: str | None  # None for a scenario that only counts toward an average
    reason: str | None
    n: int
    estimate: float | None
    interval: tuple[float | None, float | None] | None
