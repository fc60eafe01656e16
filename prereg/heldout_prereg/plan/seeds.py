"""Held-out seeds and run ids, which follow from a freeze's digest and a nonce.

See docs/reference/record.md.
"""

import itertools
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence, Set

from heldout_prereg.canonical import sha256
from heldout_prereg.plan.cases import case_of, design_items, held_out_items
from heldout_prereg.plan.runs import Plan, Run
from heldout_prereg.spec.items import Item
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.values import MAX_SEED


def derive_seeds(round: Round, digest: str, nonce: str, seen: Set[int]) -> dict[str, tuple[int, ...]]:
    """Each scenario's seeds: none in `seen`, none a design seed, and none twice."""
    taken = {*seen, *round.seeds.design}
    seeds: dict[str, tuple[int, ...]] = {}
    for scenario in sorted(round.scenarios):
        hashes = (sha256(f"seed:{digest}:{nonce}:{i}:{scenario}".encode()) for i in itertools.count())
        drawn: list[int] = []
        while len(drawn) < round.seed_count(scenario):
            if (seed := 1 + int(next(hashes)[:16], 16) % MAX_SEED) not in taken:
                taken.add(seed)
                drawn.append(seed)
        seeds[scenario] = tuple(drawn)
    return {scenario: seeds[scenario] for scenario in round.scenarios}


def normal_phrase(typed: str) -> str:
    """One spelling, however a keyboard composes accents or a mail program breaks lines."""
    return " ".join(unicodedata.normalize("NFC", typed).split())


def drawn_nonce(kind: str, text: str) -> str:
    """The nonce of a challenge's or a replication's phrase, or of a beacon's randomness.

    It holds nothing that the author could vary, such as the freeze's own nonce. Whoever knows the digest and
    the phrase knows the seeds, so freezing the same claims again in private gains nothing.
    """
    return sha256(f"{kind}:{text}".encode())


def make_plan(
    round: Round,
    nonce: str,
    seeds: Mapping[str, Sequence[int]],
    spent: Mapping[str, Collection[str]] | None = None,
    *,
    unspent_first: bool = True,
) -> Plan:
    """Every arm on every seed, in the file's order. `spent` has the keys of spent items, by scenario."""
    spent_keys = {name: set((spent or {}).get(name, ())) for name in round.pools}
    items = {
        name: held_out_items(round.items_of(name), seeds.get(name, ()), keys if unspent_first else set())
        for name, keys in spent_keys.items()
    }
    return Plan(_runs(round, nonce, seeds, items, spent_keys))


def design_plan(round: Round) -> Plan:
    """A pool with few design items leaves the last design seeds unused."""
    items = {name: design_items(round.items_of(name), round.seeds.design) for name in round.pools}
    return Plan(_runs(round, "design", dict.fromkeys(round.scenarios, round.seeds.design), items, {}))


def _runs(
    round: Round,
    nonce: str,
    seeds: Mapping[str, Sequence[int]],
    items: Mapping[str, Iterator[Item]],
    spent: Mapping[str, Set[str]],
) -> Iterator[Run]:
    """An id is a hash, so a mistyped one, or one of another freeze, names no run at all."""
    for scenario in round.scenarios:
        drawn = round.drawn.get(scenario)
        for seed, item in zip(
            seeds.get(scenario, ()), items.get(scenario, itertools.repeat(None)), strict=False
        ):
            case = case_of(drawn, seed, item, spent.get(scenario, ())) if drawn else None
            for arm in round.arms:
                run_id = "r" + sha256(f"run:{nonce}:{seed}:{scenario}\n{arm}".encode())[:16]
                yield Run(run_id, scenario, arm, seed, case)
