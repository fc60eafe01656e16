"""Traffic patterns, which draw the placement of their flows from the run's seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.draws import shuffled
from heldout_engine.base.errors import EngineError, unknown
from heldout_engine.base.units import MAX_FLOWS, MAX_HOSTS, MAX_PACKETS, MSS, NEVER
from heldout_engine.model.matrix import NO_TRIGGER, Matrix, Trigger


@dataclass(frozen=True)
class Pattern:
    hosts: int
    size: int  # bytes of each flow

    def matrix(self, seed: int) -> Matrix:
        raise NotImplementedError


@dataclass(frozen=True)
class Permutation(Pattern):
    """Each host sends one flow and receives one. Elephants do the same among themselves."""

    elephants: int = 0

    def __post_init__(self) -> None:
        values.whole(self.elephants, 0, self.hosts - 2, "traffic", "elephants")
        if self.elephants == 1:
            raise EngineError("a single elephant would send to itself", ("traffic", "elephants"))

    def matrix(self, seed: int) -> Matrix:
        order = shuffled(seed, self.hosts)
        measured = self.hosts - self.elephants
        destination = np.concatenate([np.roll(ring, -1) for ring in np.split(order, [measured])])
        matrix = Matrix.simultaneous(self.hosts, order, destination, self.size)
        return replace(matrix, elephant=np.arange(self.hosts) >= measured)


@dataclass(frozen=True)
class Incast(Pattern):
    """Many hosts send to one: hosts 1 to n to host 0 (`local`), or random ones (`spread`)."""

    senders: int
    placement: str = "spread"

    def __post_init__(self) -> None:
        values.whole(self.senders, 1, self.hosts - 1, "traffic", "senders")
        values.choice(self.placement, ("local", "spread"), "traffic", "placement")

    def matrix(self, seed: int) -> Matrix:
        order = np.arange(self.hosts) if self.placement == "local" else shuffled(seed, self.hosts)
        senders = order[1 : self.senders + 1]
        return Matrix.simultaneous(self.hosts, senders, np.full_like(senders, order[0]), self.size)


@dataclass(frozen=True)
class Collective(Pattern):
    """Chains of flows among `ranks` random hosts."""

    ranks: int

    def __post_init__(self) -> None:
        values.whole(self.ranks, 2, self.hosts, "traffic", "ranks")
        flows = self.ranks * self.steps
        if flows > MAX_FLOWS:
            raise EngineError(
                f"{self.ranks} ranks make {flows:,} flows; the limit is {MAX_FLOWS:,}", ("traffic", "ranks")
            )

    @property
    def steps(self) -> int:
        return self.ranks - 1

    def _chained(self, matrix: Matrix, lag: int) -> Matrix:
        """Flows are listed chain by chain. Each waits until the one `lag` places before it is complete."""
        later = np.flatnonzero(np.arange(len(matrix)) % self.steps >= lag)
        start, (waits_for, fires) = matrix.start.copy(), np.full((2, len(matrix)), NO_TRIGGER)
        start[later] = NEVER
        waits_for[later] = fires[later - lag] = np.arange(len(later))
        triggers = (Trigger(),) * len(later)
        return replace(matrix, start=start, waits_for=waits_for, fires_when_acked=fires, triggers=triggers)


@dataclass(frozen=True)
class AllToAll(Collective):
    """Each rank sends to every other in turn, with `parallel` flows open at a time."""

    parallel: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        values.whole(self.parallel, 1, self.steps, "traffic", "parallel")

    def matrix(self, seed: int) -> Matrix:
        host = shuffled(seed, self.hosts)
        rank, step = np.divmod(np.arange(self.ranks * self.steps), self.steps)
        matrix = Matrix.simultaneous(self.hosts, host[rank], host[(rank + step + 1) % self.ranks], self.size)
        return self._chained(matrix, self.parallel)


@dataclass(frozen=True)
class RingAllreduce(Collective):
    """Each rank starts one chunk, which is passed on round the ring 2·(ranks - 1) times."""

    @property
    def steps(self) -> int:
        return 2 * (self.ranks - 1)

    def matrix(self, seed: int) -> Matrix:
        host = shuffled(seed, self.hosts)
        chunk, step = np.divmod(np.arange(self.ranks * self.steps), self.steps)
        source, destination = host[(chunk + step) % self.ranks], host[(chunk + step + 1) % self.ranks]
        return self._chained(Matrix.simultaneous(self.hosts, source, destination, self.size), 1)


PATTERNS: dict[str, type[Pattern]] = {
    "permutation": Permutation,
    "incast": Incast,
    "all-to-all": AllToAll,
    "ring-allreduce": RingAllreduce,
}


def pattern_options(
    traffic: Mapping[str, Any], known: Sequence[str], needed: Sequence[str]
) -> dict[str, Any]:
    """The keys of `traffic` beside `pattern`, once none is unknown or missing."""
    given = {key: value for key, value in traffic.items() if key != "pattern"}
    for key in given:
        if key not in known:
            raise unknown(f"option of {traffic['pattern']}", key, known, ("traffic", key))
    for key in needed:
        if key not in given:
            raise EngineError(f"the pattern {traffic['pattern']} needs '{key}'", ("traffic",))
    return given


def parse_pattern(traffic: Mapping[str, Any]) -> Pattern:
    """Any pattern but `poisson`, which needs the link rate too and has a module of its own."""
    kind = PATTERNS[values.choice(traffic["pattern"], [*PATTERNS, "poisson"], "traffic", "pattern")]
    known = [field.name for field in fields(kind)]
    given = pattern_options(traffic, known, ("hosts", "size"))
    for key in given.keys() - {"size", "placement"}:
        given[key] = values.whole(given[key], 2 if key == "hosts" else 0, MAX_HOSTS, "traffic", key)
    given["size"] = values.size(given["size"], 1, MAX_PACKETS * MSS, "traffic", "size")
    everyone = {"senders": given["hosts"] - 1, "ranks": given["hosts"]}
    return kind(**{key: value for key, value in everyone.items() if key in known} | given)
