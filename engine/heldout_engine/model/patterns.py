"""Traffic patterns, which draw the placement of their flows from the run's seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from heldout_engine.base import values
from heldout_engine.base.draws import shuffled
from heldout_engine.base.errors import EngineError, unknown
from heldout_engine.base.units import MAX_FLOWS, MAX_HOSTS, MAX_PACKETS, MSS, NEVER
from heldout_engine.model.dependencies import with_dependencies
from heldout_engine.model.matrix import NO_TRIGGER, Matrix, Trigger


@dataclass(frozen=True)
class Pattern:
    hosts: int
    size: int  # bytes of each flow, unless the pattern says otherwise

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
        rings = order[:measured], order[measured:]
        destination = np.concatenate([part for ring in rings for part in (ring[1:], ring[:1])])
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
    """Flows among `ranks` random hosts, most of which wait for others."""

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
        """Flows per rank, on average and rounded up."""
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


@dataclass(frozen=True)
class HalvingDoublingAllreduce(Collective):
    """Pairs of ranks swap a half of a vector of `size` bytes, other pairs a quarter, and so on, and back.

    A rank takes its next step when both flows of its last swap are complete.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ranks & (self.ranks - 1):
            raise EngineError(
                f"ranks must be a power of two, such as {2 ** (self.steps // 2)}, not {self.ranks}",
                ("traffic", "ranks"),
            )

    @property
    def steps(self) -> int:
        return 2 * (self.ranks.bit_length() - 1)

    def matrix(self, seed: int) -> Matrix:
        host = shuffled(seed, self.hosts)
        step, rank = np.divmod(np.arange(self.ranks * self.steps), self.ranks)
        parts = 2 << np.minimum(step, self.steps - 1 - step)  # of the vector: 2, 4, 8, 8, 4, 2
        partner = rank ^ (self.ranks // parts)
        matrix = Matrix.simultaneous(self.hosts, host[rank], host[partner], -(-self.size // parts))
        swaps = np.stack([rank, partner], axis=1) + (step * self.ranks)[:, None]  # each flow, and its return
        return with_dependencies(matrix, [()] * self.ranks + swaps[: -self.ranks].tolist())


@dataclass(frozen=True)
class TreeAllreduce(Collective):
    """The vector is summed up a binary tree, and the sum passed down. Rank r's parent is (r - 1) // 2."""

    @property
    def steps(self) -> int:
        return 2

    def matrix(self, seed: int) -> Matrix:
        host, child = shuffled(seed, self.hosts), np.arange(1, self.ranks)
        parent = (child - 1) // 2
        ends = host[np.concatenate([child, parent])], host[np.concatenate([parent, child])]
        # Flow r - 1 goes up from rank r, and flow `edges` + r - 1 comes down to it.
        edges = self.ranks - 1
        from_children = [range(2 * rank, min(2 * rank + 2, edges)) for rank in range(self.ranks)]
        has_sum = [from_children[0], *([edges + rank - 1] for rank in range(1, self.ranks))]
        after = [*from_children[1:], *(has_sum[rank] for rank in parent)]
        return with_dependencies(Matrix.simultaneous(self.hosts, *ends, self.size), after)


PATTERNS: dict[str, type[Pattern]] = {
    "permutation": Permutation,
    "incast": Incast,
    "all-to-all": AllToAll,
    "ring-allreduce": RingAllreduce,
    "halving-doubling-allreduce": HalvingDoublingAllreduce,
    "tree-allreduce": TreeAllreduce,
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
