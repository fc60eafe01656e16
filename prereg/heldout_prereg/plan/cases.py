"""Which case each seed gets, and which items a study has already run. See docs/reference/record.md."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from heldout_prereg.canonical import sha256
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Case, Run
from heldout_prereg.spec.cases import Drawn, Pool
from heldout_prereg.spec.items import KEY_DIGITS, Item, Items
from heldout_prereg.spec.schema import Round


def case_of(drawn: Mapping[str, Drawn], seed: int, item: Item | None, spent: Container[str] = ()) -> Case:
    settings: dict[str, Any] = {
        key: str(item) if isinstance(each, Pool) else each.draw(_bits(f"case:{seed}:{key}"))
        for key, each in drawn.items()
    }
    return Case(settings, item, item is not None and item.key in spent)


def held_out_items(items: Items, seeds: Sequence[int], spent: Set[str]) -> Iterator[Item]:
    """One for each seed, without replacement. A spent one comes only when no other is left."""
    unspent, others = list[bytes](), list[bytes]()
    for line in items.held_out:
        (others if spent and line[:KEY_DIGITS].decode() in spent else unspent).append(line)
    for seed in seeds:
        left = unspent or others
        place = _bits(f"item:{seed}") % len(left)
        left[place], left[-1] = left[-1], left[place]
        yield items.item(left.pop())


def design_items(items: Items, seeds: Sequence[int]) -> Iterator[Item]:
    """In turn while they last, from the first seed's number on, so that other seeds give other items."""
    for turn in range(min(len(seeds), len(items.design))):
        yield items.item(items.design[(seeds[0] + turn) % len(items.design)])


def find_spent(round: Round, earlier: Iterable[Run]) -> tuple[dict[str, list[str]], list[Fact]]:
    """The keys of the held-out items that those runs had, by scenario, and facts on items that were lost.

    Two files may well number their rows alike, so a key counts only in a pool of the same path.
    """
    if not round.pools:
        return {}, []
    used = {run.case.item for run in earlier if run.case and run.case.item}
    contents = {content for item in used for content in (item.content, item.without_id) if content}
    spent, facts, found_anywhere = {}, {}, set()
    for scenario, pool in round.pools.items() if used else ():
        items, own = round.items_of(scenario), {item.key: item for item in used if item.pool == pool.path}
        known = _known_again(map(items.item, (*items.design, *items.held_out)), own, contents)
        design = {line[:KEY_DIGITS].decode() for line in items.design}
        if keys := [item.key for item in known if item.key not in design]:
            spent[scenario] = keys
        found = {mark for item in known for mark in (item.key, item.content, item.without_id) if mark}
        if lost := sum(found.isdisjoint((key, item.content, item.without_id)) for key, item in own.items()):
            facts[pool.path] = Fact("items-untraceable", pool.path, {"items": lost})
        found_anywhere |= found
    paths = {pool.path for pool in round.pools.values()}
    for item in sorted((item for item in used if item.pool not in paths), key=str):
        if found_anywhere.isdisjoint((item.content, item.without_id)):
            facts[item.pool] = Fact("pool-replaced", item.pool)
    return spent, list(facts.values())


def _known_again(items: Iterable[Item], keys: Container[str], contents: Container[str]) -> list[Item]:
    """A row that has got another id is known by its other columns, unless they fit other rows as well."""
    alike = [
        each for each in items if each.key in keys or each.content in contents or each.without_id in contents
    ]
    uses = Counter(each.without_id for each in alike)
    return [
        each for each in alike if each.key in keys or each.content in contents or uses[each.without_id] == 1
    ]


def spent_facts(runs: Iterable[Run]) -> list[Fact]:
    cases = _cases_with_items(runs)
    drawn = Counter(name for name, _ in cases)
    spent = Counter(name for (name, _), case in cases.items() if case.is_spent)
    return [Fact("items-spent", name, {"spent": spent[name], "items": drawn[name]}) for name in spent]


def overlap_facts(replication: Iterable[Run], original: Iterable[Run]) -> list[Fact]:
    cases = _cases_with_items(replication)
    shared = Counter(name for name, _ in cases.keys() & _cases_with_items(original).keys())
    drawn = Counter(name for name, _ in cases)
    return [Fact("items-overlap", name, {"shared": shared[name], "items": drawn[name]}) for name in drawn]


def _cases_with_items(runs: Iterable[Run]) -> dict[tuple[str, str], Case]:
    """By scenario and key, so that the arms count once."""
    return {(run.scenario, run.case.item.key): run.case for run in runs if run.case and run.case.item}


def _bits(text: str) -> int:
    return int(sha256(text.encode()), 16)
